"""Rows of X, for compiled code, whichever way X is stored.

`Store` is (matrix, centre) for dense data, where the centre is taken off every row, or
(indptr, indices, values) for CSR. The intercept's column is not part of it.
"""

from typing import Any

from numba.extending import overload

from solvers.kernels.jit import OPTIONS, PART, inlined, part
from solvers.kernels.machine import prefetch
from solvers.problem import Array, Indices

Store = tuple[Any, ...]
Four = tuple[float, float, float, float]
_CACHED_ENTRIES = 2_000_000  # fewer stay in the cache, and fetching them only costs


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


def dot_four(store: Store, rows: Indices, at: int, vector: Array) -> Four:
    """`row_dot` for four rows from rows[at]. Dense rows then share one trip through `vector`."""
    raise NotImplementedError("for compiled code only")


def add_four(store: Store, rows: Indices, at: int, factors: Four, out: Array) -> None:
    """The same for `row_add`."""
    raise NotImplementedError("for compiled code only")


def rows_per_block(store: Store) -> int:
    """How many rows fit in the first cache. Longer rows go four at a time."""
    raise NotImplementedError("for compiled code only")


def fetch(store: Store, rows: Indices, at: int, first: int, last: int) -> None:
    """Start loading halves `first` up to `last` of rows[at], if there is such a row.

    The processor foresees long rows by itself, but not jumps between short ones.
    """
    raise NotImplementedError("for compiled code only")


_INLINED: dict[str, Any] = {"jit_options": OPTIONS | PART, "strict": False}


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


@overload(dot_four, **_INLINED)
def _dot_four(store: Any, rows: Any, at: Any, vector: Any) -> Any:
    def dense(store: Store, rows: Indices, at: int, vector: Array) -> Four:
        X, centre = store
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        p = q = r = s = 0.0
        for j in range(len(centre)):
            m, v = centre[j], vector[j]
            p, q = p + (X[a, j] - m) * v, q + (X[b, j] - m) * v
            r, s = r + (X[c, j] - m) * v, s + (X[d, j] - m) * v
        return p, q, r, s

    def one_by_one(store: Store, rows: Indices, at: int, vector: Array) -> Four:
        p, q = row_dot(store, rows[at], vector), row_dot(store, rows[at + 1], vector)
        return p, q, row_dot(store, rows[at + 2], vector), row_dot(store, rows[at + 3], vector)

    return dense if len(store) == 2 else one_by_one


@inlined
def _combined(factors: Four, entries: Four, m: float) -> float:
    """Reordered, this sum could take the centre off last, and lose the digits that it protects."""
    (p, q, r, s), (a, b, c, d) = factors, entries
    return p * (a - m) + q * (b - m) + r * (c - m) + s * (d - m)


@overload(add_four, **_INLINED)
def _add_four(store: Any, rows: Any, at: Any, factors: Any, out: Any) -> Any:
    def dense(store: Store, rows: Indices, at: int, factors: Four, out: Array) -> None:
        X, centre = store
        a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
        for j in range(len(centre)):
            out[j] += _combined(factors, (X[a, j], X[b, j], X[c, j], X[d, j]), centre[j])

    def one_by_one(store: Store, rows: Indices, at: int, factors: Four, out: Array) -> None:
        for i in range(4):
            if factors[i] != 0:
                row_add(store, rows[at + i], factors[i], out)

    return dense if len(store) == 2 else one_by_one


@overload(rows_per_block, **_INLINED)
def _rows_per_block(store: Any) -> Any:
    if len(store) == 2:
        return lambda store: min(max(3200 // (store[0].shape[1] + 1) + 1, 4), 64)
    return lambda store: 32


@overload(fetch, **_INLINED)
def _fetch(store: Any, rows: Any, at: Any, first: Any, last: Any) -> Any:
    def dense(store: Store, rows: Indices, at: int, first: int, last: int) -> None:
        d = store[0].shape[1]
        if at < len(rows) and d < 800:
            for j in range(first * d // 2, last * d // 2, 8):
                prefetch(store[0], rows[at] * d + j)

    def compressed(store: Store, rows: Indices, at: int, first: int, last: int) -> None:
        if at < len(rows) and last == 2 and len(store[2]) > _CACHED_ENTRIES:
            for position in range(int(store[0][rows[at]]), int(store[0][rows[at] + 1]), 8):
                prefetch(store[1], position)
                prefetch(store[2], position)

    return dense if len(store) == 2 else compressed


@part
def multiply(
    store: Store, rows: Indices, start: int, stop: int, x: Array, out: Array, last: int
) -> None:
    """out[i] += row i . x, with the intercept, for some rows. It fetches up to half `last`."""
    fours = start + (stop - start) // 4 * 4 * (rows_per_block(store) == 4)
    ahead = rows_per_block(store)
    for i in range(start, fours, 4):
        products = dot_four(store, rows, i, x)
        for k in range(4):
            out[i + k] += products[k] + x[-1]
    for i in range(fours, stop):
        fetch(store, rows, i + ahead, 0, last)
        out[i] += row_dot(store, rows[i], x) + x[-1]


@part
def accumulate(
    store: Store, rows: Indices, start: int, stop: int, factors: Array, out: Array, first: int
) -> None:
    """The transpose, with factors[0] for row `start`. It fetches from half `first` on."""
    fours = start + (stop - start) // 4 * 4 * (rows_per_block(store) == 4)
    ahead, total = rows_per_block(store), 0.0
    for i in range(start, fours, 4):
        k = i - start
        add_four(store, rows, i, (factors[k], factors[k + 1], factors[k + 2], factors[k + 3]), out)
    for i in range(fours, stop):
        fetch(store, rows, i + ahead, first, 2)
        if factors[i - start] != 0:
            row_add(store, rows[i], factors[i - start], out)
    for k in range(stop - start):
        total += factors[k]
    out[-1] += total
