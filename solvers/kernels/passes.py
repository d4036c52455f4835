"""Passes over chosen rows of X. Vectors over features end with the intercept's entry."""

import numpy as np

from solvers.kernels.jit import kernel
from solvers.kernels.rows import Store, accumulate, multiply, rows_per_block
from solvers.kernels.scalars import Formula, fill_terms, slope_range
from solvers.problem import Array, Indices


@kernel
def evaluate(
    store: Store,
    rows: Indices,
    y: Array,
    weights: Array,
    z: Array,
    slopes: Array,
    curvatures: Array,
    loss: Formula,
    x: Array,
) -> Array:
    """Add X x to z, fill slopes and curvatures, and return the gradient followed by the value."""
    out, block = np.zeros(len(x) + 1), rows_per_block(store)
    gradient, values, value = out[:-1], np.empty(block), 0.0
    for start in range(0, len(rows), block):
        stop = min(start + block, len(rows))
        multiply(store, rows, start, stop, x, z, 1)
        at = slice(start, stop)
        fill_terms(y[at], z[at], values, slopes[at], curvatures[at], loss)
        for i in range(start, stop):
            value += weights[i] * values[i - start]
            values[i - start] = weights[i] * slopes[i]
        accumulate(store, rows, start, stop, values, gradient, 1)
    out[-1] = value
    return out


@kernel
def times(store: Store, rows: Indices, out: Array, x: Array) -> None:
    multiply(store, rows, 0, len(rows), x, out, 2)


@kernel
def transposed(store: Store, rows: Indices, factors: Array, size: int) -> Array:
    out = np.zeros(size)
    accumulate(store, rows, 0, len(rows), factors, out, 0)
    return out


@kernel
def bend(
    store: Store,
    rows: Indices,
    y: Array,
    weights: Array,
    curvatures: Array,
    slopes: Array,
    loss: Formula,
    x: Array,
) -> Array:
    """Add curvatures X x to the slopes, within the loss's range; give the change of gradient."""
    out, block, z = np.zeros(len(x)), rows_per_block(store), np.zeros(len(rows))
    for start in range(0, len(rows), block):
        stop = min(start + block, len(rows))
        multiply(store, rows, start, stop, x, z, 1)
        for i in range(start, stop):
            (low, high), old = slope_range(loss, y[i]), slopes[i]
            new = old + curvatures[i] * z[i]
            slopes[i] = new = low if new < low else high if new > high else new
            z[i] = weights[i] * (new - old)
        accumulate(store, rows, start, stop, z[start:], out, 1)
    return out
