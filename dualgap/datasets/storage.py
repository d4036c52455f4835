"""A dataset's folder: arrays in NumPy's format, and a JSON file that says what they hold."""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dualgap import results
from dualgap.datasets.table import Column, Names, Table, row_blocks

_VERSION = 1
_CACHE_SECONDS = 30
_LISTED = 1_000
_LONG_COLUMN = 20_000  # rows; the statistics of a shorter one cost less to compute than to read
_TARGET_NAMES = ("y", "target", "label", "class", "outcome", "response")
_CSR_PARTS = ("data", "indices", "indptr")


@dataclass
class Contents:
    """What a reader found: a table's columns, or an array file's matrix and its other columns."""

    format: str
    columns: list[Column]
    matrix: Any = None
    matrix_names: list[str] | None = None
    has_header: bool = True
    first_index: int | None = None
    target: str | None = None
    warnings: list[str] = field(default_factory=list)


def store(contents: Contents, folder: Path, name: str) -> results.DatasetDescription:
    with TemporaryDirectory(dir=folder.parent, prefix=".storing-") as scratch:
        staged = Path(scratch) / "dataset"
        staged.mkdir()
        facts = _write_arrays(contents, staged)
        _write_json(staged / "dataset.json", facts)
        _sync(staged)
        staged.rename(folder)
        _sync(folder.parent)
    return _describe(contents, name, facts)


def load(folder: Path) -> Table:
    """Map a stored dataset. Nothing is read until it is used."""
    status = (folder / "dataset.json").stat()
    return _load(folder, status.st_mtime_ns)


@lru_cache(maxsize=16)
def _load(folder: Path, written_at: int) -> Table:
    # A file that is mapped keeps its disk space after it is deleted, so the cache is short-lived.
    expiry = threading.Timer(_CACHE_SECONDS, _load.cache_clear)
    expiry.daemon = True
    expiry.start()

    def mapped(name: str) -> NDArray[Any]:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r", allow_pickle=False))

    facts = json.loads((folder / "dataset.json").read_bytes())
    if facts["sparse"]:
        matrix = sparse.csr_array(tuple(map(mapped, _CSR_PARTS)), shape=tuple(facts["shape"]))
        matrix.has_canonical_format = True
    else:
        matrix = mapped("matrix")
    homes = {"matrix": matrix.T, "numbers": mapped("numbers"), "codes": mapped("codes")}
    columns = {}
    for stored in facts["columns"]:
        levels = stored["levels"]
        column = columns[stored["name"]] = Column(
            stored["name"],
            homes[stored["home"]][stored["slot"]],
            stored["kind"],
            folder / levels if isinstance(levels, str) else levels,
            stored["note"],
        )
        vars(column).update(stored["statistics"])
    return Table(matrix, Names(facts["matrix_names"]), columns, **facts["table"])


def _write_arrays(contents: Contents, folder: Path) -> dict[str, Any]:
    matrix, columns = contents.matrix, contents.columns
    rows = len(columns[0].values) if matrix is None else matrix.shape[0]
    inside = _likely_features(columns, contents.target) if matrix is None else []
    homes = {
        "matrix": inside,
        "numbers": [each for each in _without(columns, inside) if each.is_numeric],
        "codes": [each for each in columns if not each.is_numeric],
    }
    for home, dtype in (("numbers", np.float64), ("codes", np.int32)):
        parts = (column.values for column in homes[home])
        _write_array(folder / f"{home}.npy", (len(homes[home]), rows), dtype, parts)
    names: list[str] | int
    if matrix is None:
        shape, names = (rows, len(inside)), [column.name for column in inside]
        incomplete = [slot for slot, column in enumerate(inside) if column.missing]
        blocks = (
            np.array([column.values[block] for column in inside]).T for block in row_blocks(*shape)
        )
        _write_array(folder / "matrix.npy", shape, np.float64, blocks if inside else ())
    else:
        shape, names = matrix.shape, contents.matrix_names or matrix.shape[1]
        incomplete = np.flatnonzero(_missing_by_column(matrix)).tolist()
        for part in _CSR_PARTS if sparse.issparse(matrix) else ("matrix",):
            array = matrix if part == "matrix" else getattr(matrix, part)
            _write_array(folder / f"{part}.npy", array.shape, array.dtype, [array])
    places = {
        column: {"home": home, "slot": slot}
        for home, members in homes.items()
        for slot, column in enumerate(members)
    }
    return {
        "version": _VERSION,
        "shape": shape,
        "sparse": sparse.issparse(matrix),
        "matrix_names": names,
        "columns": [_column_facts(column, places[column], folder) for column in columns],
        "table": {
            "is_array": matrix is not None,
            "incomplete": incomplete,
            "has_header": contents.has_header,
            "first_index": contents.first_index,
            "target": contents.target,
            "warnings": contents.warnings,
        },
    }


def _without(columns: list[Column], others: list[Column]) -> list[Column]:
    left_out = set(others)
    return [column for column in columns if column not in left_out]


def _likely_features(columns: list[Column], target: str | None) -> list[Column]:
    """Numeric columns but the likely target: a job on exactly these uses the file in place."""
    named = (column.name for column in columns if column.name.lower() in _TARGET_NAMES)
    target = target or next(named, columns[-1].name)
    return [column for column in columns if column.is_numeric and column.name != target]


def _missing_by_column(matrix: Any) -> NDArray[np.intp]:
    if sparse.issparse(matrix):
        return np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=matrix.shape[1])
    counts = np.zeros(matrix.shape[1], np.intp)
    for block in row_blocks(*matrix.shape):
        if (gaps := np.isnan(matrix[block])).any():
            counts += gaps.sum(axis=0)
    return counts


def _column_facts(column: Column, place: dict[str, Any], folder: Path) -> dict[str, Any]:
    statistics: dict[str, Any] = {"missing": column.missing}
    levels: list[str] | str = column.levels
    if len(levels) > _LISTED:
        levels = f"levels-{place['slot']}.json"
        _write_json(folder / levels, column.levels)
    elif len(column.values) > _LONG_COLUMN and column.missing < len(column.values):
        if column.is_numeric:
            statistics["minimum"] = column.minimum
        seems_few = len(np.unique(column.values[:_LONG_COLUMN])) <= _LISTED
        if seems_few and len(column.distinct) <= _LISTED:
            statistics["distinct"] = column.distinct
    facts = {"name": column.name, "kind": column.kind, "note": column.note, "levels": levels}
    return facts | place | {"statistics": statistics}


def _describe(contents: Contents, name: str, facts: dict[str, Any]) -> results.DatasetDescription:
    columns = [_describe_column(column) for column in contents.columns]
    count, matrix = len(columns), contents.matrix
    if matrix is not None:
        count += matrix.shape[1]
        names = Names(facts["matrix_names"])[:_LISTED]
        missing = _missing_by_column(matrix) if facts["table"]["incomplete"] else [0] * len(names)
        columns += [
            results.Column(name=feature, type="number", missing=int(gaps))
            for feature, gaps in zip(names, missing, strict=False)
        ]
    return results.DatasetDescription(
        name=name,
        format=contents.format,
        rows=facts["shape"][0],
        columns=columns,
        column_count=count,
        target=contents.target,
        sparse=facts["sparse"],
        warnings=contents.warnings,
    )


def _describe_column(column: Column) -> results.Column:
    described = results.Column(
        name=column.name, type=column.kind, missing=column.missing, note=column.note
    )
    if not column.is_numeric:
        described.level_count = len(column.levels)
        described.levels = column.levels[:_LISTED] if column.kind == "category" else None
    elif column.missing < len(column.values):
        values = column.values[~column.gaps()] if column.missing else column.values
        described.minimum, described.maximum = column.minimum, float(values.max())
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(values.mean())
        described.mean = mean if np.isfinite(mean) else None
    return described


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_json(path: Path, value: object) -> None:
    with _durable(path) as file:
        file.write(json.dumps(value).encode())


def _write_array(path: Path, shape: tuple[int, ...], dtype: Any, parts: Iterable[Any]) -> None:
    """Plain writes, not a map: a full disk is then an error, where a map would end the process."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with _durable(path) as file:
        np.lib.format.write_array_header_1_0(file, header)
        for part in parts:
            file.write(np.ascontiguousarray(part, dtype).data)
