"""Passes over chosen rows of X. Vectors over features end with the intercept's entry."""

import math

import numpy as np

from solvers.kernels.jit import kernel
from solvers.kernels.machine import prefetch
from solvers.kernels.rows import (
    Store,
    add_four,
    fetch,
    row_add,
    row_dot,
    row_entry,
    row_span,
    rows_per_block,
)
from solvers.kernels.scalars import Formula, fill_terms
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
    values, value, total = np.empty(block), 0.0, 0.0
    for start in range(0, len(rows), block):
        stop = min(start + block, len(rows))
        for i in range(start, stop):
            fetch(store, rows, i + block, 0, 1)
            z[i] += row_dot(store, rows[i], x) + x[-1]
        at = slice(start, stop)
        fill_terms(y[at], z[at], values, slopes[at], curvatures[at], loss)
        for i in range(start, stop):
            fetch(store, rows, i + block, 1, 2)
            value += weights[i] * values[i - start]
            factor = weights[i] * slopes[i]
            if factor != 0:
                row_add(store, rows[i], factor, out)
                total += factor
    out[-2], out[-1] = total, value
    return out


@kernel
def times(store: Store, rows: Indices, out: Array, x: Array) -> None:
    block = rows_per_block(store)
    for i in range(len(rows)):
        fetch(store, rows, i + block, 0, 2)
        out[i] = row_dot(store, rows[i], x) + x[-1]


@kernel
def transposed(store: Store, rows: Indices, factors: Array, size: int) -> Array:
    out, block = np.zeros(size), rows_per_block(store)
    in_fours = len(rows) // 4 * 4 if block < 4 else 0
    for i in range(0, in_fours, 4):
        add_four(store, rows, factors, i, out)
    for i in range(in_fours, len(rows)):
        if factors[i] != 0:
            fetch(store, rows, i + block, 0, 2)
            row_add(store, rows[i], factors[i], out)
    out[-1] = factors.sum()
    return out


@kernel
def normal(store: Store, rows: Indices, weights: Array, x: Array) -> Array:
    """X' diag(weights) X x."""
    out, block = np.zeros(len(x)), rows_per_block(store)
    for i in range(len(rows)):
        if weights[i] != 0:
            fetch(store, rows, i + block, 0, 2)
            factor = weights[i] * (row_dot(store, rows[i], x) + x[-1])
            row_add(store, rows[i], factor, out)
            out[-1] += factor
    return out


@kernel
def times_matrix(store: Store, rows: Indices, out: Array, x: Array) -> None:
    for i in range(len(rows)):
        for c in range(x.shape[1]):
            out[i, c] = x[-1, c]
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            for c in range(x.shape[1]):
                out[i, c] += value * x[j, c]


@kernel
def transposed_matrix(store: Store, rows: Indices, factors: Array, size: int) -> Array:
    out = np.zeros((size, factors.shape[1]))
    for i in range(len(rows)):
        for c in range(factors.shape[1]):
            out[-1, c] += factors[i, c]
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            for c in range(factors.shape[1]):
                out[j, c] += value * factors[i, c]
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
    block = rows_per_block(store)
    for i in range(len(rows)):
        fetch(store, rows, i + block, 0, 2)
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
        following = rows[min(i + 1, len(rows) - 1)] * store[0].shape[1]
        for j in range(len(columns)):
            prefetch(store[0], following + np.int64(columns[j]))
            out[i, j] = row_entry(store, rows[i], columns[j])[1]


@kernel
def count_columns(store: Store, rows: Indices, counts: Indices, places: Indices) -> None:
    """How many entries each sparse row has in the columns whose place is not -1."""
    for i in range(len(rows)):
        count = 0
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            count += places[row_entry(store, rows[i], position)[0]] >= 0
        counts[i] = count


@kernel
def pack_columns(
    store: Store, rows: Indices, ends: Indices, places: Indices, indices: Indices, values: Array
) -> None:
    """Those entries as CSR. ends[i] is where row i starts and stops."""
    for i in range(len(rows)):
        at, position = ends[i, 0], row_span(store, rows[i])[0]
        while at < ends[i, 1]:  # an unwanted entry is overwritten, which is cheaper than a jump
            j, values[at] = row_entry(store, rows[i], position)
            indices[at] = places[j]
            at += np.uint64(places[j] >= 0)
            position += np.uint64(1)  # type: ignore[assignment]


@kernel
def sparse_gram(store: Store, rows: Indices, weights: Array, size: int) -> Array:
    """The upper triangle of X' diag(weights) X, for CSR with sorted indices."""
    out = np.zeros((size, size))
    for i in range(len(rows)):
        if weights[i] == 0:
            continue
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            factor, line = weights[i] * value, out[j]
            for later in range(position, stop):
                other, other_value = row_entry(store, rows[i], later)
                line[other] += factor * other_value
            line[size - 1] += factor
    out[size - 1, size - 1] = weights.sum()
    return out


@kernel
def mirror(matrix: Array) -> None:
    """Copy the upper triangle to the lower, in strips that stay in the cache."""
    for first in range(0, len(matrix), 16):
        for i in range(first, len(matrix)):
            for j in range(first, min(first + 16, i)):
                matrix[i, j] = matrix[j, i]
