"""Some columns of a dense design, where a copy of them would take too much memory."""

from functools import cached_property
from typing import Any

import numpy as np

from solvers.design import Design
from solvers.kernels.columns import fill_columns
from solvers.kernels.scalars import Formula
from solvers.problem import Array, Indices

_LARGEST_COPY, _SMALL_COPY = 1 / 6, 200_000  # a share of the columns, and a count of entries


def on_columns(design: Design, columns: Indices) -> Design:
    """A copy if it is small, and otherwise a view."""
    is_small = len(columns) <= max(_LARGEST_COPY * design.d, _SMALL_COPY / design.n)
    if design.is_sparse or is_small or isinstance(design, ColumnView):
        return design.columns(columns)
    return ColumnView(design, columns)


class ColumnView(Design):
    """Its passes read whole rows, with 0 for the other coefficients. It has no `store`."""

    def __init__(self, whole: Design, columns: Indices):
        self.whole, self.at = whole, np.append(columns, whole.d)
        self.is_sparse, self.d, self.centre = False, len(columns), np.zeros(len(columns))
        self.rows, self.n, self.row_size = whole.rows, whole.n, len(self.at)
        self.entries = self.n * self.row_size
        self.latest: tuple[Any, ...] = (None,)  # slopes, and their gradient over every column

    def _widened(self, x: Array) -> Array:
        wide = np.zeros((self.whole.d + 1, *x.shape[1:]))
        wide[self.at] = x
        return wide

    def take(self, rows: Indices) -> Design:
        return ColumnView(self.whole.take(rows), self.at[:-1])

    def columns(self, columns: Indices) -> Design:
        return self.whole.columns(self.at[columns])

    def evaluate(
        self, loss: Formula, y: Array, weights: Array, z: Array, x: Array
    ) -> tuple[float, Array, Array, Array]:
        value, gradient, slopes, bends = self.whole.evaluate(loss, y, weights, z, self._widened(x))
        self.latest = slopes, gradient
        return value, gradient[self.at], slopes, bends

    def evaluate_classes(self, y: Array, weights: Array, z: Array, x: Array) -> tuple[float, Array]:
        value, gradient = self.whole.evaluate_classes(y, weights, z, self._widened(x))
        return value, gradient[self.at]

    def times(self, x: Array) -> Array:
        return self.whole.times(self._widened(x))

    def transposed(self, factors: Array) -> Array:
        return self.whole.transposed(factors)[self.at]

    def bend(
        self, loss: Formula, y: Array, weights: Array, curvatures: Array, slopes: Array, x: Array
    ) -> Array:
        return self.whole.bend(loss, y, weights, curvatures, slopes, self._widened(x))[self.at]

    def moments(self, weights: Array | None = None, absolute: bool = False) -> Array:
        return self.whole.moments(weights, absolute)[:, self.at]

    def absolute_times(self, x: Array) -> Array:
        return self.whole.absolute_times(self._widened(x))

    def _fill(self, rows: Indices, weights: Array, block: Array) -> None:
        fill_columns(self.whole.store, rows, weights, block, self.at[:-1].astype(np.uint64))

    @cached_property
    def smallest(self) -> Array:
        return self.whole.smallest[self.at]
