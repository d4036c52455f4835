"""Passes over chosen rows of X. Vectors over features end with the intercept's entry."""

import math

import numpy as np

from solvers.kernels.jit import kernel
from solvers.kernels.rows import Store, row_add, row_dot, row_entry, row_span
from solvers.kernels.scalars import Formula, terms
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
    out = np.zeros(len(x) + 1)
    value = total = 0.0
    # Blocks that stay in the first cache: the loops overlap better apart than fused.
    for start in range(0, len(rows), 8):
        stop = min(start + 8, len(rows))
        for i in range(start, stop):
            z[i] += row_dot(store, rows[i], x) + x[-1]
        for i in range(start, stop):
            row_value, slopes[i], curvatures[i] = terms(loss, y[i], z[i])
            value += weights[i] * row_value
        for i in range(start, stop):
            factor = weights[i] * slopes[i]
            if factor != 0:
                row_add(store, rows[i], factor, out)
                total += factor
    out[-2], out[-1] = total, value
    return out


@kernel
def times(store: Store, rows: Indices, out: Array, x: Array) -> None:
    for i in range(len(rows)):
        out[i] = row_dot(store, rows[i], x) + x[-1]


@kernel
def transposed(store: Store, rows: Indices, factors: Array, size: int) -> Array:
    out = np.zeros(size)
    for i in range(len(rows)):
        if factors[i] != 0:
            row_add(store, rows[i], factors[i], out)
            out[-1] += factors[i]
    return out


@kernel
def normal(store: Store, rows: Indices, weights: Array, x: Array) -> Array:
    """X' diag(weights) X x."""
    out = np.zeros(len(x))
    for i in range(len(rows)):
        if weights[i] != 0:
            factor = weights[i] * (row_dot(store, rows[i], x) + x[-1])
            row_add(store, rows[i], factor, out)
            out[-1] += factor
    return out


@kernel
def moments(store: Store, rows: Indices, weights: Array, size: int) -> Array:
    """Each column's weighted sums of x, x^2 and |x|."""
    out = np.zeros((3, size))
    for i in range(len(rows)):
        weight = weights[i]
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            out[0, j] += weight * value
            out[1, j] += weight * value * value
            out[2, j] += weight * abs(value)
    out[:, -1] = weights.sum()
    return out


@kernel
def squares(store: Store, rows: Indices, weights: Array, size: int) -> Array:
    out = np.zeros(size)
    for i in range(len(rows)):
        weight = weights[i]
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            out[j] += weight * value * value
    out[-1] = weights.sum()
    return out


@kernel
def smallest_entries(store: Store, rows: Indices, size: int) -> Array:
    """Each column's smallest magnitude other than 0; infinite where there is none."""
    out = np.full(size, np.inf)
    for row in rows:
        start, stop = row_span(store, row)
        for position in range(start, stop):
            j, value = row_entry(store, row, position)
            out[j] = min(out[j], abs(value) if value != 0 else np.inf)
    out[-1] = 1.0
    return out


@kernel
def absolute_times(store: Store, rows: Indices, x: Array) -> Array:
    """|X| |x|: the size of the terms summed in each z."""
    out = np.empty(len(rows))
    for i in range(len(rows)):
        total = abs(x[-1])
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            total += abs(value * x[j])
        out[i] = total
    return out


@kernel
def fill_block(store: Store, rows: Indices, weights: Array, out: Array) -> None:
    """Dense rows, each with its 1 for the intercept, times the root of their weights."""
    for i in range(len(rows)):
        root = math.sqrt(weights[i])
        line = out[i]
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            line[j] = root * value
        line[-1] = root


@kernel
def fill_columns(store: Store, rows: Indices, out: Array, columns: Indices) -> None:
    """Chosen columns of dense rows."""
    for i in range(len(rows)):
        for j in range(len(columns)):
            out[i, j] = row_entry(store, rows[i], columns[j])[1]


@kernel
def sparse_gram(store: Store, rows: Indices, weights: Array, size: int) -> Array:
    """The lower triangle of X' diag(weights) X, for CSR with sorted indices."""
    out = np.zeros((size, size))
    for i in range(len(rows)):
        if weights[i] == 0:
            continue
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            factor = weights[i] * value
            for earlier in range(start, stop):
                if earlier > position:
                    break
                other, other_value = row_entry(store, rows[i], earlier)
                out[j, other] += factor * other_value
            out[size - 1, j] += factor
        out[size - 1, size - 1] += weights[i]
    return out
