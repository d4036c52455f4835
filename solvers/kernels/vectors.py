"""Losses over a vector of predictions."""

import numpy as np

from solvers.kernels.elementary import exp_and_less_one, log, log1p
from solvers.kernels.jit import exact_kernel, kernel
from solvers.kernels.scalars import Formula, divergence, fill_young_gaps, slope_range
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
def softmax_terms(y: Array, z: Array, values: Array, slopes: Array, shares: Array) -> None:
    """Cross-entropy, its slopes and the probabilities, accurate when one class has nearly all."""
    classes = z.shape[1]
    for i in range(len(y)):
        top = z[i, 0]
        for c in range(classes):
            top = max(top, z[i, c])
        for c in range(classes):
            shares[i, c] = z[i, c] - top
        values[i] = top - z[i, int(y[i])]
    flat, rests = shares.reshape(-1), np.empty(len(y))
    for at in range(len(flat)):
        flat[at] = exp_and_less_one(flat[at])[0]
    for i in range(len(y)):
        label, wrong = int(y[i]), 0.0
        for c in range(classes):
            wrong += shares[i, c] if c != label else 0.0
        own = shares[i, label]
        rests[i], scale = wrong if own == 1 else (wrong - 1) + own, 1 / (wrong + own)
        for c in range(classes):
            shares[i, c] = slopes[i, c] = shares[i, c] * scale
        slopes[i, label] = -wrong * scale
    for i in range(len(y)):
        values[i] += log1p(rests[i]) if rests[i] <= 1 else log(1 + rests[i])


@exact_kernel
def softmax_gaps(y: Array, weights: Array, z: Array, values: Array, slopes: Array) -> float:
    """As `young_gaps`. The dual values are probabilities, less 1 for the row's own class."""
    masses, logs, total = np.empty(z.shape), np.empty(z.shape), 0.0
    for i in range(len(y)):
        label, wrong = int(y[i]), 0.0
        for c in range(z.shape[1]):
            slopes[i, c] = 0.0 if c == label or slopes[i, c] < 0 else slopes[i, c]
            wrong += slopes[i, c]
        for c in range(z.shape[1]):
            masses[i, c] = slopes[i, c] = slopes[i, c] / wrong if wrong > 1 else slopes[i, c]
            logs[i, c] = z[i, c] - z[i, label] - values[i]
        slopes[i, label], masses[i, label] = -min(wrong, 1.0), 1 - min(wrong, 1.0)
    gaps, others = masses.reshape(-1), logs.reshape(-1)
    for at in range(len(gaps)):
        gaps[at] = divergence(gaps[at], others[at])
    for i in range(len(y)):
        for c in range(z.shape[1]):
            total += weights[i] * masses[i, c]
    return total


@exact_kernel
def softmax_bend(shares: Array, moved: Array) -> None:
    """Multiply each row of `moved` by the Hessian of its cross-entropy."""
    for i in range(len(shares)):
        top, mean = 0, 0.0
        for c in range(shares.shape[1]):
            top = c if shares[i, c] > shares[i, top] else top
        level = moved[i, top]  # measured from the likeliest class, nothing cancels
        for c in range(shares.shape[1]):
            mean += shares[i, c] * (moved[i, c] - level)
        for c in range(shares.shape[1]):
            moved[i, c] = shares[i, c] * (moved[i, c] - level - mean)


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
