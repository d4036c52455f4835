"""Gauss-Jordan elimination of constraint rows whose columns differ wildly in scale."""

import numpy as np

from solvers.kernels.jit import kernel
from solvers.problem import Array, Indices


@kernel
def eliminate(rows: Array, ease: Array) -> Indices:
    """Reduce `rows` in place, pivoting on the variable that is easiest to move.

    Columns past len(ease) are carried along. Gives each row's pivot, or -1 if it is redundant.
    An entry that cancels becomes exactly 0, or its noise could outweigh a small true entry.
    """
    count, width = rows.shape
    pivots = np.full(count, -1)
    for i in range(count):
        largest = 0.0
        for j in range(len(ease)):
            size = abs(rows[i, j]) * ease[j]
            if size > largest:
                largest, pivots[i] = size, j
        if pivots[i] < 0:
            continue
        row = rows[i]
        row /= row[pivots[i]]
        for k in range(count):
            other = rows[k]
            factor = other[pivots[i]]
            if k != i and factor != 0:
                for j in range(width):
                    left = other[j] - factor * row[j]
                    other[j] = left if abs(left) > 1e-12 * abs(other[j]) else 0.0
    return pivots
