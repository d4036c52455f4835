"""Decides what a column holds, and says so when it is no feature as it stands."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dualgap.datasets.numbers import MISSING, MISSING_NUMBER, marks_that_fit, parse_numbers
from dualgap.datasets.table import Column, Kind, tidy
from dualgap.errors import quoted
from solvers.problem import Array

_FEW = 20  # distinct values that are plausible as levels whatever they look like
_OR_CATEGORICAL = "or name it in categorical to get a feature per value."
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d{4}|\d\d)|(19|20)\d\d[-/](0\d|1[0-2])"
    rf"|\d\d?[-. ]+{_MONTH}([-, ]+\d{{2,4}})?|{_MONTH}[- ]\d{{1,4}}(,? \d{{4}})?"
    r"|\d\d?:\d\d[:.\d]*)([T ,].*)?",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(
    r"[-+]?[\d.,]*\d\s*([^\d\s.,+-]\D{0,11}[23]?)|(?:[A-Z]{3} |[$€£¥₹] ?)[\d.,]+"
)


@dataclass(frozen=True)
class Spelling:
    """How a file writes its cells."""

    missing: tuple[str, ...] = ()  # beyond the usual spellings
    mark: str | None = None  # the decimal mark, if it is known
    point_is_likely: bool = True  # false where 1.234 could as well be over a thousand
    is_typed: bool = False  # the file says which columns are text


def number_column(name: str, values: Array, spelling: Spelling) -> Column:
    if spelling.missing:
        named = parse_numbers(pa.array(spelling.missing), spelling.mark or ".")
        values = np.where(np.isin(values, named), np.nan, values)
    if np.isinf(values).any():
        cells = pa.chunked_array([pc.cast(pa.array(values, from_pandas=True), pa.string())])
        return text_column(name, cells, Spelling(spelling.missing, "."))
    return Column(name, values)


def text_column(name: str, cells: pa.ChunkedArray, spelling: Spelling) -> Column:
    """Every test runs on the distinct cells, which are usually few."""
    encoded = pc.dictionary_encode(cells).combine_chunks()
    distinct = pc.utf8_trim_whitespace(pc.fill_null(encoded.dictionary.cast(pa.string()), ""))
    distinct = pa.concat_arrays([distinct, pa.array([""])])
    codes = pc.fill_null(encoded.indices.cast(pa.int32()), len(distinct) - 1).to_numpy()
    counts = np.bincount(codes, minlength=len(distinct))

    is_gap = _among(distinct, (*MISSING_NUMBER, *spelling.missing)) | (counts == 0)
    numbers, is_open = np.full(len(distinct), np.nan), np.zeros(len(distinct), bool)
    numbers[~is_gap], is_open[~is_gap] = _numbers(distinct.filter(~is_gap), spelling)
    is_number = ~np.isnan(numbers)
    is_word = ~is_number & ~is_gap
    declared_text = spelling.is_typed and 0 < is_number.sum() <= _FEW
    if not is_word.any() and not is_open.any() and not declared_text:
        return number_column(name, numbers[codes], spelling)

    column = _categories(name, distinct, codes, counts, spelling)
    mostly_numbers = counts[is_number].sum() >= counts[is_word].sum()
    # Such as 2,5 where the other columns have 2.5.
    mostly_numbers |= bool(column.levels) and all(map(marks_that_fit, column.levels))
    if is_word.any() and (mostly_numbers or is_number.sum() > max(_FEW, is_word.sum())):
        row = int(np.argmax(is_word[codes]))
        column.kind, column.note = "mixed", _stray_note(name, distinct[codes[row]].as_py(), row)
    elif is_open.any():
        row = int(np.argmax(is_open[codes]))
        column.kind = "mixed"
        column.note = (
            f"Column {quoted(name)} has {quoted(column.cell(row))} in row {row + 1}, where the "
            "mark could set off thousands or decimals. Upload it with the option decimal set to "
            "'.' or ','."
        )
    else:
        column.kind, column.note = _judge(column)
    return column


def _among(cells: pa.Array, options: tuple[str, ...]) -> NDArray[np.bool_]:
    return pc.is_in(cells, pa.array(options)).to_numpy(zero_copy_only=False)


def _numbers(cells: pa.Array, spelling: Spelling) -> tuple[Array, Any]:
    """Each cell's value, and whether it depends on a decimal mark that nothing settles."""
    if spelling.mark:
        return parse_numbers(cells, spelling.mark), False
    by_point, by_comma = parse_numbers(cells, "."), parse_numbers(cells, ",")
    lead = np.isnan(by_comma).sum() - np.isnan(by_point).sum()
    has_comma = pc.any(pc.match_substring(cells, ",")).as_py()
    if lead or (spelling.point_is_likely and not has_comma):
        return by_comma if lead < 0 else by_point, False
    return by_point, (by_point != by_comma) & ~np.isnan(by_point)


def _categories(
    name: str, distinct: pa.Array, codes: Any, counts: Any, spelling: Spelling
) -> Column:
    texts = [
        tidy(text) if count else ""
        for text, count in zip(distinct.to_pylist(), counts, strict=True)
    ]
    levels = set(texts) - {"", *spelling.missing, *(() if spelling.is_typed else MISSING)}
    if len(levels) > 1 and all(re.fullmatch("[A-Z]{2}|EMEA|APAC|LATAM", level) for level in levels):
        # Among region codes, NA is North America or Namibia.
        levels |= {"NA"} & set(texts) - set(spelling.missing)
    ordered = sorted(levels)
    code_of = {level: code for code, level in enumerate(ordered)}
    recoded = np.array([code_of.get(text, -1) for text in texts], np.int32)
    return Column(name, recoded[codes], "category", ordered)


def _stray_note(name: str, word: str, row: int) -> str:
    advice = "Correct it, or name it in the upload's missing_values"
    if marks_that_fit(word):
        advice = "Write the file's numbers with one decimal mark, and the column's with one unit"
    return (
        f"Column {quoted(name)} holds numbers, but row {row + 1} has {quoted(word)}. {advice}; "
        f"or exclude the column, {_OR_CATEGORICAL}"
    )


def _judge(column: Column) -> tuple[Kind, str | None]:
    """Tell a category from dates, measurements with a unit, ids and free text."""
    count, present = len(column.levels), len(column.values) - column.missing
    if not present:
        return "category", None
    sample = column.levels[:: max(1, count // 200)]
    first = int(np.argmax(column.values >= 0))
    subject = f"Column {quoted(column.name)}"
    example = f"({quoted(column.cell(first))} in row {first + 1})"
    if sum(bool(_DATE.fullmatch(level)) for level in sample) > len(sample) / 2:
        advice = "Exclude it, turn it into a number such as days elapsed,"
        return "date", f"{subject} holds dates or times {example}. {advice} {_OR_CATEGORICAL}"
    units = Counter(match.groups() for level in sample if (match := _WITH_UNIT.fullmatch(level)))
    # A few bands such as 10th, 11th and 12th among other words are levels, not measurements.
    if count > 2 and max(units.values(), default=0) > len(sample) * (0.5 if count > _FEW else 0.9):
        advice = "Remove the unit from its cells, exclude it,"
        return "mixed", f"{subject} holds numbers with a unit {example}. {advice} {_OR_CATEGORICAL}"
    rows_per_level = 20 if count > 1_000 else 2 if count > _FEW else 1.01 if count >= 10 else 0
    if present < count * rows_per_level:
        found = f"has {count:,} different values in {present:,} rows {example}"
        return "text", f"{subject} {found}, like an id or free text. Exclude it, {_OR_CATEGORICAL}"
    return "category", _lookalike_note(column)


def _lookalike_note(column: Column) -> str | None:
    """Red, RED and red. may be one level. Short codes, such as the genotypes AA and Aa, are not."""
    seen: dict[str, int] = {}
    for code, level in enumerate(column.levels):
        key = " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
        if len(key) > 2 and (twin := seen.setdefault(key, code)) != code:
            first, second = (
                f"{quoted(column.levels[each])} in row {np.argmax(column.values == each) + 1}"
                for each in (twin, code)
            )
            found = f"Column {quoted(column.name)} has both {first} and {second}"
            return f"{found}. Spell them alike, or name it in categorical to keep them apart."
    return None
