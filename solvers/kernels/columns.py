"""What is read off the columns of X: their sizes, copies of them, and their products."""

import math

import numpy as np

from solvers.kernels.jit import kernel
from solvers.kernels.machine import prefetch
from solvers.kernels.rows import Store, fetch, row_entry, row_span, rows_per_block
from solvers.problem import Array, Indices


@kernel
def moments(store: Store, rows: Indices, weights: Array, size: int, absolute: bool) -> Array:
    """Each column's weighted sums of x, or of |x|, and of x^2, flat."""
    out, block = np.zeros(2 * size), rows_per_block(store)
    is_dense = len(store) == 2  # scattered sums are quicker side by side, on one cache line
    stride, apart = np.uint64(1 if is_dense else 2), np.uint64(size if is_dense else 1)
    for i in range(len(rows)):
        fetch(store, rows, i + block, 0, 2)
        weight = weights[i]
        start, stop = row_span(store, rows[i])
        for position in range(start, stop):
            j, value = row_entry(store, rows[i], position)
            at = stride * np.uint64(j)
            out[at] += weight * (abs(value) if absolute else value)
            out[at + apart] += weight * value * value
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
def fill_columns(store: Store, rows: Indices, weights: Array, out: Array, columns: Indices) -> None:
    """As `fill_block`, for chosen columns of dense rows. `out` may lack the intercept's."""
    for i in range(len(rows)):
        following = rows[min(i + 1, len(rows) - 1)] * store[0].shape[1]
        root = out[i, -1] = math.sqrt(weights[i])
        for j in range(len(columns)):
            prefetch(store[0], following + np.int64(columns[j]))
            out[i, j] = root * row_entry(store, rows[i], columns[j])[1]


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
