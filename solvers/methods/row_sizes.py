"""The rows' squared norms."""

import numpy as np

from solvers.design import Design
from solvers.kernels.jit import kernel
from solvers.kernels.rows import Store, row_entry, row_span
from solvers.problem import Array, Indices
from solvers.run import over_rows


@kernel
def _fill(store: Store, rows: Indices, out: Array, factors: Array) -> None:
    for i in range(len(rows)):
        total = 0.0
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            total += value * value * factors[j]
        out[i] = total


def row_squares(design: Design, factors: Array) -> Array:
    """The sum over features j of factors_j x_ij^2, for each row i."""
    out = np.empty(design.n)
    over_rows(lambda *part: _fill(design.store, *part, factors), design.entries, design.rows, out)
    return out
