"""Loops over one number for each row."""

import numpy as np

from solvers.kernels.jit import kernel
from solvers.kernels.scalars import Formula, fill_young_gaps, slope_range
from solvers.problem import Array, Indices


@kernel
def young_gaps(y: Array, weights: Array, z: Array, slopes: Array, loss: Formula) -> float:
    """Move the slopes into the conjugate's domain, and sum their Fenchel-Young gaps."""
    gaps, total = np.empty(len(y)), 0.0
    for i in range(len(y)):
        low, high = slope_range(loss, y[i])
        slopes[i] = low if slopes[i] < low else high if slopes[i] > high else slopes[i]
    fill_young_gaps(y, z, slopes, gaps, loss)
    for i in range(len(y)):
        total += weights[i] * gaps[i]
    return total


@kernel
def sample_rows(importance: Array, count: int, shift: float) -> tuple[Indices, Array]:
    """About `count` rows, evenly spread by importance, with one over each row's chance."""
    scale = count / importance.sum()
    rows, inflation = np.empty(count + 2, np.int64), np.empty(count + 2)
    taken, due = 0, shift
    for i in range(len(importance)):
        chance = min(importance[i] * scale, 1.0)
        due += chance
        if due >= 1 and taken < len(rows):
            rows[taken], inflation[taken] = i, 1 / chance
            taken, due = taken + 1, due - 1
    return rows[:taken], inflation[:taken]
