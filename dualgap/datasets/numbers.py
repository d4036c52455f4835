"""Numbers as people and spreadsheets write them."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from solvers.problem import Array

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")
MISSING_NUMBER = (*MISSING, "None", "none", "na", "NAN", "Null", "-nan", ".")
_CURRENCY = "[$€£¥₹]"
_SPACE = " \u00a0\u202f\u2009"
_GROUPING = _SPACE + "'\u2019"


def _pattern(mark: str) -> str:
    """A number with this decimal mark, and perhaps its thousands set apart."""
    other = "," if mark == "." else "."
    grouped = f"[1-9][0-9]{{0,2}}(,[0-9]{{2}})*([{other}{_GROUPING}][0-9]{{3}})+"
    if mark == ",":  # pairs of digits, as in India, go with a decimal point only
        grouped = grouped.replace("(,[0-9]{2})*", "")
    return f"^[-+]?(({grouped}|[0-9]+)([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_COMPILED = {mark: re.compile(pattern) for mark, pattern in _PATTERNS.items()}
_DECORATION = re.compile(f"^[-+(\u2212{_SPACE}]*{_CURRENCY}?[{_SPACE}]*|[-%){_SPACE}€$£]+$")


def marks_that_fit(cell: str) -> str:
    """The decimal marks under which a cell is a number: none, one or both."""
    bare = _DECORATION.sub("", cell.strip())
    return "".join(mark for mark, pattern in _COMPILED.items() if pattern.match(bare))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the telling cells use, if any cell tells."""
    votes = Counter(marks_that_fit(cell) for cell in cells if "." in cell or "," in cell)
    if not votes["."] and not votes[","]:
        return None
    return "," if votes[","] > votes["."] else "."


def parse_numbers(cells: pa.Array, mark: str) -> Array:
    """The value of each trimmed cell, or NaN if it is no finite number."""
    try:
        values = _floats(cells if mark == "." else _swap_marks(cells))
    except pa.ArrowInvalid:
        values = _decorated(cells, mark)
    return np.where(np.isfinite(values), values, np.nan)


def _floats(cells: pa.Array) -> Array:
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)


def _swap_marks(cells: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")


def _decorated(cells: pa.Array, mark: str) -> Array:
    """A currency or percent sign counts only if the column agrees on it."""
    is_full_width = pc.match_substring_regex(cells, "^[\uff05-\uff19]+$")
    cells = pc.if_else(is_full_width, pc.utf8_normalize(cells, "NFKC"), cells)
    symbols = pc.unique(pc.extract_regex(cells, f"(?P<symbol>{_CURRENCY})").drop_null().field(0))
    if len(symbols) == 1:
        cells = pc.replace_substring_regex(cells, f"[{_SPACE}]?{_CURRENCY}[{_SPACE}]*", "")
    is_percent = pc.ends_with(cells, "%").to_numpy(zero_copy_only=False)
    for pattern, replacement in (
        (f"[{_SPACE}]?%$", ""),
        ("^\u2212", "-"),
        (r"^\((.+)\)$", r"-\1"),
        ("^(.+)-$", r"-\1"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    cells = pc.if_else(pc.match_substring_regex(cells, _PATTERNS[mark]), cells, None)
    cells = pc.replace_substring_regex(cells, f"[{',' if mark == '.' else '.'}{_GROUPING}]", "")
    values = _floats(pc.replace_substring(cells, ",", "."))
    if not is_percent.any():
        return values
    is_bare = ~is_percent & (np.nan_to_num(values) != 0)
    return np.where(is_percent, np.nan if is_bare.any() else values / 100, values)
