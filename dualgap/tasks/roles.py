"""Columns with a role: the target, the weights, the offset and the exposure."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from dualgap.datasets.table import EXACT_INTEGERS, Column, Rows
from dualgap.errors import InvalidInput, enforce, listing, quoted
from dualgap.results import Label
from dualgap.settings import Limits
from solvers.catalogue import LOSSES
from solvers.problem import Array


@dataclass(frozen=True)
class Role:
    """A column that knows which field of the request to blame for a bad cell."""

    column: Column
    pointer: str
    is_inline: bool = False
    rows: Rows = None  # where its cells lie in the source

    def take(self, rows: Rows) -> "Role":
        return replace(self, column=self.column.take(rows), rows=rows)

    def refuse(self, at_fault: NDArray[np.bool_], reason: str) -> NoReturn:
        """Name the first cell at fault. Files count rows from 1, and JSON from 0."""
        first = int(np.argmax(at_fault))
        row = first if self.rows is None else int(self.rows[first])
        name = self.column.name
        value = "missing" if self.column.gaps()[first] else quoted(self.column.cell(first))
        if self.is_inline:
            detail = f"{name} is {value} in row {row} (counting from 0). {reason}"
            raise InvalidInput(f"{self.pointer}/{row}", detail)
        count = np.count_nonzero(at_fault)
        others = f" (and {count - 1:,} more)" if count > 1 else ""
        detail = f"Column {quoted(name)} is {value} in row {row + 1}{others}. {reason}"
        raise InvalidInput(self.pointer, detail)

    def numbers(self, reason: str = "It must hold numbers.") -> Array:
        if self.column.is_numeric:
            return self.column.values
        if self.column.kind == "mixed":
            raise InvalidInput(self.pointer, str(self.column.note))
        self.refuse(~self.column.gaps(), reason)

    def require_positive(self, reason: str, *, or_zero: bool = False) -> None:
        values = self.numbers()
        if self.column.minimum < 0 or (self.column.minimum == 0 and not or_zero):
            self.refuse(values < 0 if or_zero else values <= 0, reason)

    def labels(self) -> list[Any]:
        """The distinct values, as classes or levels."""
        found = self.column.distinct
        if self.column.is_numeric and found and max(-found[0], found[-1]) >= EXACT_INTEGERS:
            reason = "Numbers this large cannot be told apart exactly; write them as text."
            self.refuse(np.abs(self.column.values) >= EXACT_INTEGERS, reason)
        return found


def check_offsets(offset: Role | None, exposure: Role | None) -> None:
    if offset:
        offset.numbers()
    if exposure:
        exposure.require_positive("Exposure must be positive, since its log is taken.")


def total_offset(offset: Role | None, exposure: Role | None, rows: Rows = None) -> Array | None:
    terms = [offset.column.take(rows).values] if offset else []
    if exposure:
        terms.append(np.log(exposure.column.take(rows).values))
    return np.sum(terms, axis=0) if terms else None


def check_target(target: Role, loss: str, limits: Limits) -> list[Label] | None:
    """Refuse a target that the loss cannot take, and return a classifier's classes."""
    kind = LOSSES[loss].targets
    if kind in ("binary", "classes"):
        return _classes(target, loss, kind == "binary", limits)
    target.numbers(f"The {loss} loss needs numbers; for classes use logistic or multinomial.")
    if kind == "nonnegative":
        target.require_positive(f"The {loss} loss takes no negative target.", or_zero=True)
    if kind == "positive":
        target.require_positive(f"The {loss} loss needs positive targets.")
    return None


def _classes(target: Role, loss: str, is_binary: bool, limits: Limits) -> list[Label]:
    classes = target.labels()
    if len(classes) == 1:
        detail = f"The target has only one class, {quoted(classes[0])}; a classifier needs two."
        raise InvalidInput(target.pointer, detail)
    if is_binary and len(classes) > 2:
        raise InvalidInput(
            target.pointer,
            f"The {loss} loss needs exactly two classes, but the target has {len(classes):,}: "
            f"{listing(classes)}. For more than two use multinomial.",
        )
    enforce(limits, "max_classes", len(classes), "classes", target.pointer)
    return classes
