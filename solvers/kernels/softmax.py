"""The multinomial loss, and passes over X with a column for each class."""

import numpy as np

from solvers.kernels.elementary import exp_and_less_one, log, log1p
from solvers.kernels.jit import exact_kernel, kernel, part
from solvers.kernels.rows import (
    Store,
    add_four,
    dot_four,
    fetch,
    row_add,
    row_dot,
    row_entry,
    row_span,
    rows_per_block,
)
from solvers.kernels.scalars import divergence
from solvers.problem import Array, Indices


@kernel
def softmax_terms(y: Array, z: Array, values: Array, shares: Array, as_slopes: bool) -> None:
    """Cross-entropy, and the probabilities or slopes, accurate when one class has nearly all."""
    classes = z.shape[1]
    for i in range(len(y)):
        top = z[i, 0]
        for c in range(classes):
            top = max(top, z[i, c])
        for c in range(classes):
            shares[i, c] = z[i, c] - top
        values[i] = top - z[i, int(y[i])]
    flat, rests = shares.reshape(-1), np.empty(len(y))
    for at in range(z.size):
        flat[at] = exp_and_less_one(flat[at])[0]
    for i in range(len(y)):
        label, wrong = int(y[i]), 0.0
        for c in range(classes):
            wrong += shares[i, c] if c != label else 0.0
        own = shares[i, label]
        rests[i], scale = wrong if own == 1 else (wrong - 1) + own, 1 / (wrong + own)
        for c in range(classes):
            shares[i, c] *= scale
        shares[i, label] = (-wrong if as_slopes else own) * scale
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


@part
def _multiply(
    store: Store, rows: Indices, start: int, stop: int, x: Array, out: Array, by_class: bool
) -> None:
    """out[i] += row i . x. With `by_class`, x has a row for each class, else for each feature."""
    fours, ahead = stop - (stop - start) % 4, rows_per_block(store)
    for i in range(start, stop):
        fetch(store, rows, i + ahead, 0, 2)
        if not by_class:
            for c in range(x.shape[1]):
                out[i, c] += x[-1, c]
            first, last = row_span(store, rows[i])
            for position in range(first, last):
                j, value = row_entry(store, rows[i], position)
                for c in range(x.shape[1]):
                    out[i, c] += value * x[j, c]
        elif i >= fours:
            for c in range(len(x)):
                out[i, c] += row_dot(store, rows[i], x[c]) + x[c, -1]
        elif (i - start) % 4 == 0:
            for c in range(len(x)):
                products = dot_four(store, rows, i, x[c])
                for k in range(4):
                    out[i + k, c] += products[k] + x[c, -1]


@part
def _accumulate(store: Store, rows: Indices, factors: Array, out: Array, by_class: bool) -> None:
    fours = len(rows) - len(rows) % 4
    for i in range(len(rows)):
        if not by_class:
            for c in range(factors.shape[1]):
                out[-1, c] += factors[i, c]
            first, last = row_span(store, rows[i])
            for position in range(first, last):
                j, value = row_entry(store, rows[i], position)
                for c in range(factors.shape[1]):
                    out[j, c] += value * factors[i, c]
        elif i >= fours:
            for c in range(len(out)):
                row_add(store, rows[i], factors[i, c], out[c])
                out[c, -1] += factors[i, c]
        elif i % 4 == 0:
            for c in range(len(out)):
                four = factors[i, c], factors[i + 1, c], factors[i + 2, c], factors[i + 3, c]
                add_four(store, rows, i, four, out[c])
                out[c, -1] += four[0] + four[1] + four[2] + four[3]


@kernel
def times(store: Store, rows: Indices, out: Array, x: Array, by_class: bool) -> None:
    _multiply(store, rows, 0, len(rows), x, out, by_class)


@kernel
def transposed(store: Store, rows: Indices, factors: Array, like: Array, by_class: bool) -> Array:
    out = np.zeros(like.shape)
    _accumulate(store, rows, factors, out, by_class)
    return out


@kernel
def evaluate(
    store: Store, rows: Indices, y: Array, weights: Array, z: Array, x: Array, by_class: bool
) -> Array:
    """Add X x to z, and return the gradient, laid out as x, followed by the value."""
    out, block = np.zeros(x.size + 1), 32
    gradient = out[:-1].reshape(x.shape)
    values, slopes = np.empty(block), np.empty((block, z.shape[1]))
    for start in range(0, len(rows), block):
        stop = min(start + block, len(rows))
        _multiply(store, rows, start, stop, x, z, by_class)
        softmax_terms(y[start:stop], z[start:stop], values, slopes, True)
        for i in range(stop - start):
            out[-1] += weights[start + i] * values[i]
            for c in range(z.shape[1]):
                slopes[i, c] *= weights[start + i]
        _accumulate(store, rows[start:stop], slopes, gradient, by_class)
    return out
