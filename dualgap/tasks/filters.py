"""The row filters of `where`."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualgap.datasets.table import Column, Table
from dualgap.errors import InvalidInput, quoted, unknown
from dualgap.spec.data import Filter
from dualgap.tasks.levels import as_number, level_finder

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def passing_rows(table: Table, filters: Sequence[Filter]) -> NDArray[np.bool_]:
    passing = np.ones(table.rows, bool)
    for index, test in enumerate(filters):
        pointer = f"/data/where/{index}"
        column = table.column(table.require(test.column, f"{pointer}/column"))
        compare = _ordered if test.op in _ORDERS else _matching
        passing &= compare(column, test, f"{pointer}/value")
        if not passing.any():
            raise InvalidInput(pointer, "No row is left after this filter.")
    return passing


def _number(column: Column, value: Any, pointer: str) -> float:
    if (number := as_number(value)) is None:
        detail = f"Column {quoted(column.name)} holds numbers, and {quoted(value)} is not one."
        raise InvalidInput(pointer, detail)
    return number


def _ordered(column: Column, test: Filter, pointer: str) -> NDArray[np.bool_]:
    compare = _ORDERS[test.op]
    if column.is_numeric:
        return compare(column.values, _number(column, test.value, pointer))
    if not isinstance(test.value, str):
        detail = f"Column {quoted(column.name)} holds text, which has no order with a number."
        raise InvalidInput(pointer, f"{detail} {column.note or ''}".strip())
    if column.kind == "date" and not all(
        text[:4].isdigit() for text in [test.value, *column.levels]
    ):
        detail = f"Dates compare only when written year first, in {quoted(column.name)} and here."
        raise InvalidInput(pointer, detail)
    passes = [compare(level, test.value) for level in column.levels]
    return np.array([*passes, False])[column.values]


def _matching(column: Column, test: Filter, pointer: str) -> NDArray[np.bool_]:
    listed = test.value if isinstance(test.value, list) else [test.value]
    values = [value for value in listed if value is not None]
    if column.is_numeric:
        found = np.isin(column.values, [_number(column, value, pointer) for value in values])
    else:
        find, chosen = level_finder(column.levels), np.zeros(len(column.levels) + 1, bool)
        for value in values:
            if (code := find(value)) is None:  # a misspelt level would filter nothing, silently
                detail = unknown(f"level of {quoted(column.name)}:", str(value), column.levels)
                raise InvalidInput(pointer, detail)
            chosen[code] = True
        found = chosen[column.values]
    if test.op in ("!=", "not_in"):
        return ~found & ~column.gaps()
    return found | column.gaps() if None in listed else found
