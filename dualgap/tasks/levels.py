"""Matching cells to the levels of a category or the classes of a target."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualgap.datasets.table import Column, tidy

Level = int | float | str | None  # None stands for a missing cell
_TRUTHS = {"true": 1.0, "false": 0.0}


def as_number(value: Any) -> float | None:
    if isinstance(value, str) and value.strip().lower() in _TRUTHS:
        return _TRUTHS[value.strip().lower()]
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if np.isfinite(number) else None


def level_finder(levels: Sequence[Level]) -> Callable[[Any], int | None]:
    """Finds a value among levels. One file's text "7" or "TRUE" is another's number 7 or 1."""
    exact = {level: code for code, level in enumerate(levels)}

    @cache
    def by_number() -> dict[float | None, int | None]:
        codes: dict[float | None, int | None] = {None: None}
        for code, level in enumerate(levels):
            number = as_number(level)
            codes[number] = None if number in codes else code
        return codes

    def find(value: Any) -> int | None:
        if value not in exact and isinstance(value, str):
            value = tidy(value)
        return exact[value] if value in exact else by_number().get(as_number(value))

    return find


def level_codes(column: Column, levels: Sequence[Level]) -> NDArray[np.int32]:
    """Each cell's position among `levels`, or -1 if it is not there."""
    if not column.is_numeric and levels == column.levels:
        return column.values
    if column.is_numeric:
        cells = np.array(column.distinct, np.float64)
        positions = np.searchsorted(cells, column.values)  # NaN sorts last
    else:
        positions = column.values
    find = level_finder(levels)
    codes = map(find, [*(column.distinct if column.is_numeric else column.levels), None])
    return np.array([-1 if code is None else code for code in codes], np.int32)[positions]
