"""One row of X, for compiled code, whichever way X is stored.

`Store` is (matrix, centre) for dense data, where the centre is taken off every row, or
(indptr, indices, values) for CSR. The intercept's column is not part of it.
"""

from typing import Any

from numba.extending import overload

from solvers.kernels.jit import OPTIONS
from solvers.kernels.machine import prefetch
from solvers.problem import Array, Indices

Store = tuple[Any, ...]


def row_span(store: Store, i: int) -> tuple[int, int]:
    """The positions of row i's stored entries, as arguments for `range`."""
    raise NotImplementedError("for compiled code only")


def row_entry(store: Store, i: int, position: int) -> tuple[int, float]:
    """The column and the value at a position of row i."""
    raise NotImplementedError("for compiled code only")


def row_dot(store: Store, i: int, vector: Array) -> float:
    raise NotImplementedError("for compiled code only")


def row_add(store: Store, i: int, factor: float, out: Array) -> None:
    """out += factor * row i."""
    raise NotImplementedError("for compiled code only")


def add_four(store: Store, rows: Indices, factors: Array, at: int, out: Array) -> None:
    """`row_add` for four rows from rows[at]. Dense rows then share one trip through `out`."""
    raise NotImplementedError("for compiled code only")


def rows_per_block(store: Store) -> int:
    """How many rows fit in the first cache."""
    raise NotImplementedError("for compiled code only")


def fetch(store: Store, rows: Indices, at: int, first: int, last: int) -> None:
    """Start loading halves `first` up to `last` of rows[at], if there is such a row.

    The processor foresees long rows and CSR's runs by itself, but not jumps between short rows.
    """
    raise NotImplementedError("for compiled code only")


_INLINED: dict[str, Any] = {"jit_options": OPTIONS | {"forceinline": True}, "strict": False}


@overload(row_span, **_INLINED)
def _row_span(store: Any, i: Any) -> Any:
    if len(store) == 2:
        return lambda store, i: (0, store[0].shape[1])
    return lambda store, i: (store[0][i], store[0][i + 1])


@overload(row_entry, **_INLINED)
def _row_entry(store: Any, i: Any, position: Any) -> Any:
    if len(store) == 2:
        return lambda store, i, position: (position, store[0][i, position] - store[1][position])
    return lambda store, i, position: (store[1][position], store[2][position])


@overload(row_dot, **_INLINED)
def _row_dot(store: Any, i: Any, vector: Any) -> Any:
    def dot(store: Store, i: int, vector: Array) -> float:
        total = 0.0
        start, stop = row_span(store, i)
        for position in range(start, stop):
            j, value = row_entry(store, i, position)
            total += value * vector[j]
        return total

    return dot


@overload(row_add, **_INLINED)
def _row_add(store: Any, i: Any, factor: Any, out: Any) -> Any:
    def add(store: Store, i: int, factor: float, out: Array) -> None:
        start, stop = row_span(store, i)
        for position in range(start, stop):
            j, value = row_entry(store, i, position)
            out[j] += factor * value

    return add


# Reordered, this sum could take the centre off last, and lose the digits that it protects.
@overload(add_four, jit_options=OPTIONS | {"fastmath": {"contract"}}, strict=False)
def _add_four(store: Any, rows: Any, factors: Any, at: Any, out: Any) -> Any:
    def dense(store: Store, rows: Indices, factors: Array, at: int, out: Array) -> None:
        X, centre = store
        a, b, c, d = X[rows[at]], X[rows[at + 1]], X[rows[at + 2]], X[rows[at + 3]]
        p, q, r, s = factors[at], factors[at + 1], factors[at + 2], factors[at + 3]
        for j in range(len(centre)):
            m = centre[j]
            out[j] += p * (a[j] - m) + q * (b[j] - m) + r * (c[j] - m) + s * (d[j] - m)

    def one_by_one(store: Store, rows: Indices, factors: Array, at: int, out: Array) -> None:
        for i in range(at, at + 4):
            row_add(store, rows[i], factors[i], out)

    return dense if len(store) == 2 else one_by_one


@overload(rows_per_block, **_INLINED)
def _rows_per_block(store: Any) -> Any:
    if len(store) == 2:
        return lambda store: min(3200 // (store[0].shape[1] + 1) + 1, 64)
    return lambda store: 32


@overload(fetch, **_INLINED)
def _fetch(store: Any, rows: Any, at: Any, first: Any, last: Any) -> Any:
    def dense(store: Store, rows: Indices, at: int, first: int, last: int) -> None:
        d = store[0].shape[1]
        if at < len(rows) and d <= 1000:
            for j in range(first * d // 2, last * d // 2, 8):
                prefetch(store[0], rows[at] * d + j)

    return dense if len(store) == 2 else lambda store, rows, at, first, last: None
