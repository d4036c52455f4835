"""X as every algorithm reads it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from solvers.kernels import columns as by_column
from solvers.kernels import passes, softmax
from solvers.kernels.rows import Store
from solvers.kernels.scalars import PIECEWISE, Formula
from solvers.problem import Array, Indices, Matrix
from solvers.run import current, over_rows

_PROBE_ENTRIES = 40_000
_BLOCK_ENTRIES = 50_000  # a block of this size stays in the second cache
_UNBOUNDED = Formula(PIECEWISE, -np.inf, np.inf, 1.0)


def _read_only(array: Any, dtype: Any) -> Any:
    """One array type for the kernels, whether or not the caller's data is a memory map."""
    view = np.ascontiguousarray(array, dtype).view(np.ndarray)
    view.flags.writeable = False
    return view


def spread(count: int, total: int) -> Indices:
    """`count` of `total` rows, evenly spaced but with no period that data could share."""
    if count >= total:
        return np.arange(total)
    edges = np.arange(count + 1) * total // count
    return edges[:-1] + (np.diff(edges) * (np.arange(count) ** 2 * 0.6180339887 % 1)).astype(int)


class Design:
    """Chosen rows of a dense or CSR matrix, less a centre, followed by a column of ones.

    A vector over the features has d + 1 entries, or d + 1 rows of one entry per class.
    """

    def __init__(self, matrix: Matrix, rows: Indices | None = None, centre: Array | None = None):
        self.is_sparse = sparse.issparse(matrix)
        self.d: int = matrix.shape[1]
        self.rows = np.arange(matrix.shape[0]) if rows is None else rows
        self.n = len(self.rows)
        self.centre = np.zeros(self.d) if centre is None else centre
        self.store: Store
        if self.is_sparse:  # any centre has already been taken off the stored values
            self.matrix = matrix = matrix.tocsr()
            if not matrix.has_canonical_format:
                self.matrix = matrix = matrix.copy()
                matrix.sum_duplicates()
            self.store = (  # unsigned indices spare the kernels a test for negative ones
                _read_only(matrix.indptr, np.uint64),
                _read_only(matrix.indices, np.int32).view(np.uint32),
                _read_only(matrix.data, float),
            )
            self.row_size = matrix.nnz / max(matrix.shape[0], 1) + 1
        else:
            self.matrix = _read_only(matrix, float)
            self.store = (self.matrix, self.centre)
            self.row_size = self.d + 1
        self.entries = self.n * self.row_size

    @property
    def is_thin(self) -> bool:
        """Whether rows are so sparse that scattered sums beat dense products."""
        return self.row_size * 6 < self.d + 1

    def take(self, rows: Indices) -> "Design":
        """A view of some rows."""
        view = object.__new__(Design)
        shared = ("is_sparse", "d", "centre", "matrix", "store", "row_size")
        view.__dict__ = {name: self.__dict__[name] for name in shared}
        view.rows, view.n, view.entries = self.rows[rows], len(rows), len(rows) * self.row_size
        return view

    def columns(self, columns: Indices) -> "Design":
        """A copy of some columns, in rising order."""
        if self.is_sparse:
            places, starts = np.full(self.d, -1, np.int32), np.zeros(self.n + 1, np.uint64)
            places[columns] = np.arange(len(columns))
            if len(columns):
                self._pass(by_column.count_columns, (starts[1:],), places)
            np.cumsum(starts, out=starts)
            entries = np.empty(starts[-1], np.int32), np.empty(starts[-1])
            self._pass(
                by_column.pack_columns,
                (np.column_stack([starts[:-1], starts[1:]]),),
                places,
                *entries,
            )
            pointers = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
            packed = sparse.csr_array((entries[1], entries[0], pointers), (self.n, len(columns)))
            packed.has_canonical_format = True
            return Design(packed)
        out = np.empty((self.n, len(columns)))
        if len(columns):
            self._pass(by_column.fill_columns, (np.ones(self.n), out), columns.astype(np.uint64))
        return Design(out)

    def centred(self) -> "Design":
        """The same rows, less the mean of each column whose mean would drown its variation."""
        if self.is_sparse:
            mean, square = self.probed.moments()[:, :-1]
            drowned = mean**2 > 0.999 * square
            if drowned.any():  # a column with gaps cannot be shifted in place
                drowned &= (
                    np.bincount(self.matrix.indices, minlength=self.d) == self.matrix.shape[0]
                )
            if not drowned.any():
                return self
            first = self.matrix[self.rows[:1]].toarray()[0]
            centre = np.where(drowned, first, 0.0)
            shifted = self.matrix.astype(float)
            shifted.data -= centre[shifted.indices]
            return Design(shifted, self.rows, centre)
        first = self.matrix[self.rows[0]]
        probe = Design(self.matrix, self.rows[self.probe], first.copy())
        mean, square = probe.moments()[:, :-1]
        drowned = (first + mean) ** 2 > square - mean**2
        return Design(self.matrix, self.rows, np.where(drowned, first + mean, 0.0))

    def _pass(
        self, kernel: Callable[..., Any], sliced: tuple[Any, ...], *shared: Any, cost: int = 1
    ) -> Any:
        current().entries += self.entries
        work = cost * (self.entries * (7 if self.is_sparse else 1) + 30 * self.n)
        return over_rows(lambda *part: kernel(self.store, *part, *shared), work, self.rows, *sliced)

    def evaluate(
        self, loss: Formula, y: Array, weights: Array, z: Array, x: Array
    ) -> tuple[float, Array, Array, Array]:
        """In one pass: add X x to z, and give the loss, its gradient, slopes and curvatures."""
        slopes, curvatures = np.empty(self.n), np.empty(self.n)
        out = self._pass(passes.evaluate, (y, weights, z, slopes, curvatures), loss, x)
        return out[-1], out[:-1], slopes, curvatures

    def evaluate_classes(self, y: Array, weights: Array, z: Array, x: Array) -> tuple[float, Array]:
        """The same for cross-entropy, without the slopes and curvatures."""
        laid, by_class = self._layout(x)
        out = self._pass(softmax.evaluate, (y, weights, z), laid, by_class, cost=x.shape[1])
        return out[-1], out[:-1].reshape(x.shape, order="F" if by_class else "C")

    def _layout(self, x: Array) -> tuple[Array, bool]:
        """A matrix of coefficients with its long side contiguous, and whether that is turned."""
        by_class = not self.is_sparse and self.d >= x.shape[1]
        return np.ascontiguousarray(x.T if by_class else x), by_class

    def times(self, x: Array) -> Array:
        out = np.zeros((self.n, *x.shape[1:]))
        if x.ndim == 1:
            self._pass(passes.times, (out,), x)
        else:
            self._pass(softmax.times, (out,), *self._layout(x), cost=x.shape[1])
        return out

    def transposed(self, factors: Array) -> Array:
        if factors.ndim == 1:
            return self._pass(passes.transposed, (factors,), self.d + 1)
        like, by_class = self._layout(np.empty((self.d + 1, factors.shape[1])))
        out = self._pass(softmax.transposed, (factors,), like, by_class, cost=factors.shape[1])
        return out.T if by_class else out

    def bend(
        self, loss: Formula, y: Array, weights: Array, curvatures: Array, slopes: Array, x: Array
    ) -> Array:
        """In one pass: add curvatures X x to the slopes, and give the change of gradient."""
        return self._pass(passes.bend, (y, weights, curvatures, slopes), loss, x)

    def normal(self, weights: Array, x: Array) -> Array:
        """X' diag(weights) X x, in one pass."""
        return self.bend(_UNBOUNDED, weights, weights, np.ones(self.n), np.zeros(self.n), x)

    def moments(self, weights: Array | None = None, absolute: bool = False) -> Array:
        """Each column's weighted sums of x, or of |x|, and of x^2; by default their means."""
        weights = np.full(self.n, 1 / self.n) if weights is None else weights
        flat = self._pass(by_column.moments, (weights,), self.d + 1, absolute)
        sums = flat.reshape(2, -1, order="F" if self.is_sparse else "C")
        sums[:, -1] = weights.sum()
        return sums

    def squares(self, weights: Array | None = None) -> Array:
        """The diagonal of X' diag(weights) X."""
        return self.moments(weights)[1].copy()

    def absolute_times(self, x: Array) -> Array:
        return by_column.absolute_times(self.store, self.rows, x)

    def gram(
        self,
        weights: Array,
        dtype: Any = np.float64,
        shares: Array | None = None,
        only: Indices | None = None,
    ) -> Array:
        """X' diag(weights) X; with `shares`, each row is first its Kronecker product with them.

        Without `shares`, `only` can name the rows of the result that are wanted.
        """
        size = (self.d + 1) * (1 if shares is None else shares.shape[1])
        if self.is_thin and shares is not None:
            count, columns = shares.shape[1], np.ascontiguousarray(shares.T)
            blocks = np.empty((self.d + 1, count, self.d + 1, count))
            for a, b in zip(*np.triu_indices(count), strict=True):
                blocks[:, a, :, b] = blocks[:, b, :, a] = self.gram(
                    weights * columns[a] * columns[b]
                )
            return blocks.reshape(size, size)
        if self.is_thin:
            upper = self._pass(by_column.sparse_gram, (weights,), size)
            by_column.mirror(upper)
            return upper if only is None else upper[only]
        run = current()

        def accumulate(rows: Indices, weights: Array, *shares: Array) -> Array:
            total: Any = None
            for at, block in self._blocks(
                rows, weights, dtype, max(size, min(150_000 // size, 1024), len(rows) // 200)
            ):
                run.check()
                if shares:
                    part = shares[0][at].astype(dtype)
                    block = np.einsum("ij,ic->ijc", block, part).reshape(len(block), size)
                product = (block if only is None else block.take(only, 1)).T @ block
                total = product if total is None else np.add(total, product, out=total)
            return np.zeros((size, size)) if total is None else total

        run.entries += self.entries
        extra = () if shares is None else (shares,)
        work = self.n * size * (size if only is None else 2 * len(only) + 100) / 30
        return over_rows(accumulate, work, self.rows, weights, *extra)

    def _blocks(
        self, rows: Indices, weights: Array | None = None, dtype: Any = np.float64, height: int = 0
    ) -> Iterator[tuple[slice, Array]]:
        """Successive dense blocks of rows, in one reused buffer."""
        height = max(min(height or _BLOCK_ENTRIES // (self.d + 1), len(rows)), 1)
        buffer = np.empty((height, self.d + 1), dtype)
        weights = np.ones(len(rows)) if weights is None else weights
        for start in range(0, len(rows), height):
            at = slice(start, start + height)
            block = buffer[: len(rows[at])]
            self._fill(rows[at], weights[at], block)
            yield at, block

    def _fill(self, rows: Indices, weights: Array, block: Array) -> None:
        if self.is_sparse:
            block.fill(0)
        by_column.fill_block(self.store, rows, weights, block)

    def root(self, weights: Array, ones: bool = True, mixing: Array | None = None) -> Array:
        """R with R' R = X' diag(weights) X, by QR, which keeps the digits that the Gram loses.

        With `mixing`, each row is first its Kronecker product with its own small matrix.
        """
        size = (self.d + ones) * (1 if mixing is None else mixing.shape[1])
        root: Any = np.zeros((0, size))
        for at, block in self._blocks(self.rows, weights, height=max(4 * (self.d + 1), 2048)):
            current().check()
            block = block[:, : self.d + ones]
            if mixing is not None:
                block = np.einsum("ij,irc->irjc", block, mixing[at]).reshape(-1, size)
            root = np.linalg.qr(np.vstack([root, block]), "r")
        return root

    def explicit(self) -> Matrix:
        """The rows as a plain matrix with its column of ones; CSR if X is sparse and not tiny."""
        if self.is_sparse and self.n * self.d > 2 * _BLOCK_ENTRIES:
            return self._explicit
        return next(self._blocks(self.rows, height=self.n), (0, np.zeros((0, self.d + 1))))[1]

    @cached_property
    def _explicit(self) -> Matrix:
        ones = sparse.csr_array(np.ones((self.n, 1)))
        return sparse.hstack([sparse.csr_array(self.matrix[self.rows]), ones], format="csr")

    @cached_property
    def transpose(self) -> "Design":
        """A copy with a row for each column, the ones included."""
        return Design(self.explicit().T)

    @cached_property
    def probe(self) -> Indices:
        """A few rows that stand for all in estimates of size."""
        return spread(max(int(_PROBE_ENTRIES / self.row_size), 32), self.n)

    @cached_property
    def probed(self) -> "Design":
        return self.take(self.probe)

    @cached_property
    def sizes(self) -> Array:
        """Each column's root mean square, or 1 if it is empty.

        For dense data it is estimated from the probe, where that meets the column at all.
        """
        seen = self if self.is_sparse else self.probed
        square = seen.squares()
        if seen.n < self.n and not square.all():
            square = self.squares()
        return np.where(square > 0, np.sqrt(square), 1.0)

    @cached_property
    def smallest(self) -> Array:
        """Each column's smallest magnitude above 0, in the probe if it is there; 0 if empty."""
        found = by_column.smallest_entries(self.store, self.probed.rows, self.d + 1)
        if self.probed.n < self.n and np.isinf(found).any():
            found = by_column.smallest_entries(self.store, self.rows, self.d + 1)
        return np.where(np.isinf(found), 0.0, found)

    def deviations(self, weights: Array) -> Array:
        """Each column's standard deviation under weights that sum to 1."""
        mean, square = self.centred().moments(weights)[:, :-1]
        variance = square - mean**2
        return np.sqrt(np.where(variance > 1e-14 * square, variance, 0.0))
