"""Builds the matrix X from a table, without a copy where the table's own matrix will do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dualgap.datasets.table import Names, Rows, Table, row_blocks
from dualgap.tasks.encoding import Encoding
from dualgap.tasks.levels import level_codes
from solvers.problem import Array


def design_matrix(table: Table, names: Names, encoding: Encoding, rows: Rows = None) -> Any:
    """The core's X. `names` are the table's columns that stand for `encoding.columns`."""
    if not encoding.levels:
        return _numbers(table, names, rows, encoding.means)
    if not sparse.issparse(table.matrix):
        return _one_hot(table, names, encoding, rows)
    # Categories beside sparse columns: encode the two apart, then restore the columns' order.
    coded = sorted(encoding.levels)
    numeric = np.setdiff1d(np.arange(len(names)), coded)
    only_coded = Encoding(
        Names([names[j] for j in coded]),
        dict(enumerate(encoding.levels[j] for j in coded)),
    )
    means = None if encoding.means is None else encoding.means[numeric]
    parts = [
        _numbers(table, Names([names[j] for j in numeric]), rows, means),
        _one_hot(table, only_coded.columns, only_coded, rows),
    ]
    features = np.concatenate([encoding.starts[numeric], *map(encoding.span, coded)])
    order = encoding.without_held(np.argsort(features))
    return sparse.hstack(parts, format="csr")[:, order].sorted_indices()


def column_means(
    table: Table, names: Names, skipped: set[int], rows: Rows, weights: Array | None
) -> Array:
    """Each column's weighted mean over the cells that it has; 0 if it has none or is skipped."""
    positions = [j for j in range(len(names)) if j not in skipped]
    X = _numbers(table, Names([names[j] for j in positions]) if skipped else names, rows, None)
    weights = np.ones(X.shape[0]) if weights is None else weights / weights.max()
    weights /= weights.sum()  # so that no sum overflows
    totals, present = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    if sparse.issparse(X):
        gaps = sparse.csr_array((np.isnan(X.data), X.indices, X.indptr), X.shape)
        known = sparse.csr_array((np.nan_to_num(X.data), X.indices, X.indptr), X.shape)
        totals, present = weights @ known, weights.sum() - weights @ gaps
    else:
        for block in row_blocks(*X.shape):
            is_known = ~np.isnan(X[block])
            totals += weights[block] @ np.where(is_known, X[block], 0.0)
            present += weights[block] @ is_known
    means = np.zeros(len(names))
    means[positions] = totals / np.where(present > 0, present, 1.0)
    return means


def _slots(table: Table, names: Names) -> NDArray[np.intp]:
    """Where each name lies in the table's matrix; -1 outside it."""
    slots = (table.slot(name) for name in names)
    return np.array([-1 if slot is None else slot for slot in slots], np.intp)


def _numbers(table: Table, names: Names, rows: Rows, means: Array | None) -> Any:
    is_whole = names == table.matrix_names
    if is_whole and (means is None or not table.incomplete):
        return table.matrix if rows is None else table.matrix[rows]
    slots = _slots(table, names)
    if not sparse.issparse(table.matrix):
        return _gather(table, names, slots, rows, means, skipped=set())
    X = table.matrix
    if len(outside := np.flatnonzero(slots < 0)):
        extra = np.column_stack([table.column(names[j]).values for j in outside])
        slots[outside] = X.shape[1] + np.arange(len(outside))
        X = sparse.hstack([X, sparse.csr_array(extra)], format="csr")
    X = (X if rows is None else X[rows])[:, slots].sorted_indices()
    if means is not None:
        gaps = np.isnan(X.data)
        X.data[gaps] = means[X.indices[gaps]]
    return X


def _gather(
    table: Table,
    names: Names,
    slots: NDArray[np.intp],
    rows: Rows,
    means: Array | None,
    skipped: set[int],
) -> Array:
    """A dense copy of the named columns, with ones in place of the skipped."""
    count = table.rows if rows is None else len(rows)
    X = np.empty((count, len(names)))
    outside = [j for j in np.flatnonzero(slots < 0).tolist() if j not in skipped]
    others = {j: table.column(names[j]).values for j in outside}
    ones = sorted(skipped)
    has_inside = len(outside) + len(ones) < len(names)
    for block in row_blocks(count, max(len(names), table.matrix.shape[1])):
        source, out = block if rows is None else rows[block], X[block]
        if has_inside:
            np.take(table.matrix[source], slots, axis=1, out=out, mode="clip")
        for position, values in others.items():
            out[:, position] = values[source]
        out[:, ones] = 1.0
        if means is not None:
            np.copyto(out, means, where=np.isnan(out))
    return X


def _one_hot(table: Table, names: Names, encoding: Encoding, rows: Rows) -> Any:
    """CSR with one entry per row and column, so that it is filled like a dense array."""
    data = _gather(table, names, _slots(table, names), rows, encoding.means, set(encoding.levels))
    count, width = data.shape
    index_type = np.int32 if data.size < 2**31 else np.int64
    indices = np.empty((count, width), index_type)
    firsts = encoding.core_indices(encoding.starts[:-1]).astype(index_type)
    codes = {
        position: level_codes(table.column(names[position]).take(rows), levels)
        for position, levels in encoding.levels.items()
    }
    held = set(encoding.held)
    for block in row_blocks(count, width):
        indices[block] = firsts
        for position, column in codes.items():
            if position in held:  # its first level becomes a zero entry, removed below
                data[block, position] = column[block] > 0
                indices[block, position] += np.maximum(column[block] - 1, 0)
            else:
                indices[block, position] += column[block]
    indptr = np.arange(0, data.size + 1, width, dtype=index_type)
    X = sparse.csr_array((data.ravel(), indices.ravel(), indptr), (count, encoding.core_width))
    if held:
        X.eliminate_zeros()
    return X
