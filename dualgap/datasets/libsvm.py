"""LIBSVM text: on each line a label, then index:value pairs."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dualgap.datasets.npz import canonical
from dualgap.datasets.storage import Contents
from dualgap.datasets.table import Column
from dualgap.errors import InvalidInput, enforce, quoted
from dualgap.settings import Limits

_BLOCK = 1 << 22
_LONGEST_LINE = 1 << 26
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_PAIR = re.compile(f"[0-9]{{1,18}}:({_NUMBER}|nan)")
_IGNORED = r"#.*|\bqid:[0-9]+|^```.*|\x{feff}|\x1a"


def resembles(path: Path) -> bool:
    with path.open(encoding="utf-8-sig") as file:
        lines = [line.split("#")[0].strip() for line in file.read(1 << 16).splitlines()[:20]]
    start = re.compile(rf"({_NUMBER}\s+)?(qid:\S+\s+)?{_PAIR.pattern}(\s+{_PAIR.pattern}|$)")
    used = [bool(start.match(line)) for line in lines if " " in line or "\t" in line]
    return sum(used) > len(used) / 2


def read_libsvm(path: Path, limits: Limits) -> Contents:
    blocks, first_line, rows, entries = [], 1, 0, 0
    for lines in _line_blocks(path):
        try:
            blocks.append(block := _parse(lines, first_line))
        except pa.ArrowInvalid:
            _refuse_line(lines, first_line)
        first_line += len(lines)
        rows, entries = rows + len(block[0]), entries + len(block[3])
        enforce(limits, "max_rows", rows, "rows")
        enforce(limits, "max_features", int(block[3].max(initial=0)), "features")
        enforce(limits, "max_decompressed_bytes", 12 * entries, "bytes once read as numbers")
    if not entries:
        raise InvalidInput("", "The file has no index:value pairs, so it is not in LIBSVM format.")
    line_numbers, labels, counts, indices, values = map(np.concatenate, zip(*blocks, strict=True))
    first_index = min(int(indices.min()), 1)
    indices -= first_index
    indptr = np.concatenate([[0], np.cumsum(counts)])
    matrix = canonical(sparse.csr_array((values, indices, indptr), (rows, indices.max() + 1)))
    if matrix.nnz < entries:
        line = line_numbers[np.argmax(np.diff(matrix.indptr) < counts)]
        raise InvalidInput("", f"Line {line} has the same index twice.")
    columns = [] if np.isnan(labels).all() else [Column("y", labels)]
    return Contents("libsvm", columns, matrix, first_index=first_index)


def _line_blocks(path: Path) -> Iterator[pa.Array]:
    """Lines without their comments."""
    with path.open(encoding="utf-8") as file:
        while text := file.read(_BLOCK):
            rest = file.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise InvalidInput("", f"A line is over {_LONGEST_LINE:,} characters long.")
            lines = pc.split_pattern(pa.array([(text + rest).removesuffix("\n")]), "\n").flatten()
            yield pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, _IGNORED, ""))


def _parse(lines: pa.Array, first_line: int) -> tuple[Any, ...]:
    """Line numbers, labels and counts of pairs by row; then the indices and the values."""
    used = np.flatnonzero(pc.binary_length(lines).to_numpy())
    words = pc.utf8_split_whitespace(lines.take(used))
    starts = words.offsets.to_numpy()
    halves = pc.split_pattern(words.flatten(), ":", max_splits=1)
    places, parts = halves.offsets.to_numpy(), halves.flatten()
    is_pair = np.diff(places) == 2
    is_labelled = ~is_pair[starts[:-1]]
    if np.count_nonzero(~is_pair) > np.count_nonzero(is_labelled):
        raise pa.ArrowInvalid("a word is not a pair")
    labels = np.full(len(used), np.nan)
    labels[is_labelled] = parts.take(places[starts[:-1][is_labelled]]).cast(pa.float64())
    pairs = places[:-1][is_pair]
    indices = parts.take(pairs).cast(pa.int64()).to_numpy()
    values = parts.take(pairs + 1).cast(pa.float64()).to_numpy()
    if np.isinf(values).any() or np.isinf(labels).any() or (indices < 0).any():
        raise pa.ArrowInvalid("a number is out of range")
    return first_line + used, labels, np.diff(starts) - is_labelled, indices, values


def _refuse_line(lines: pa.Array, first_line: int) -> NoReturn:
    for number, line in enumerate(lines.to_pylist(), first_line):
        for position, word in enumerate(line.split()):
            is_label = position == 0 and re.fullmatch(_NUMBER, word)
            if not (is_label or _PAIR.fullmatch(word)) or np.isinf(float(word.split(":")[-1])):
                wanted = "an index:value pair" if position else "a label, which is one number"
                raise InvalidInput("", f"Line {number} has {quoted(word)} in place of {wanted}.")
    raise InvalidInput("", f"The lines from {first_line} on are not in LIBSVM format.")
