"""Losses over a vector of predictions."""

import math

import numpy as np

from solvers.kernels.jit import kernel
from solvers.kernels.scalars import Formula, slope_range, terms, young_gap
from solvers.problem import Array, Indices


@kernel
def row_terms(y: Array, z: Array, out: Array, loss: Formula) -> None:
    """Each row's value, slope and curvature."""
    for i in range(len(y)):
        out[i, 0], out[i, 1], out[i, 2] = terms(loss, y[i], z[i])


@kernel
def young_gaps(y: Array, weights: Array, z: Array, slopes: Array, loss: Formula) -> float:
    """Move the slopes into the conjugate's domain, and sum their Fenchel-Young gaps."""
    total = 0.0
    for i in range(len(y)):
        low, high = slope_range(loss, y[i])
        slopes[i] = min(max(slopes[i], low), high)
        total += weights[i] * young_gap(loss, y[i], z[i], slopes[i])
    return total


@kernel
def softmax_terms(y: Array, z: Array, values: Array, slopes: Array, shares: Array) -> None:
    """Cross-entropy, its slopes and the probabilities, accurate when one class has nearly all."""
    classes = z.shape[1]
    for i in range(len(y)):
        label, top = int(y[i]), 0
        for c in range(classes):
            top = c if z[i, c] > z[i, top] else top
        rest = wrong = 0.0
        for c in range(classes):
            shares[i, c] = math.exp(z[i, c] - z[i, top])
            rest += shares[i, c] if c != top else 0.0
        scale = 1 / (1 + rest)
        for c in range(classes):
            shares[i, c] *= scale
            slopes[i, c] = shares[i, c]
            wrong += shares[i, c] if c != label else 0.0
        slopes[i, label] = -wrong
        values[i] = math.log1p(rest) + (z[i, top] - z[i, label])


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
