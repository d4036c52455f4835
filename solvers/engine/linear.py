"""Minimise a quadratic under linear equalities: the one factorisation behind every dense step."""

import numpy as np
from scipy.linalg import blas, lapack

from solvers.kernels.elimination import eliminate
from solvers.kernels.matrices import principal
from solvers.problem import Array
from solvers.run import current

FLAT = 1e-60  # stands for a curvature of exactly 0
RIDGE = 1e-13  # of the diagonal: enough to factor a singular matrix


class Factorisation:
    """Minimises v' M v / 2 + slope . v subject to rows v = right, for any slope and right.

    The equalities are eliminated, so redundant rows are harmless, and no step depends on the
    variables' scales. Given `root`, with M = root' root, an SVD of it keeps the digits that M has
    lost. `matrix` is overwritten.
    """

    def __init__(self, matrix: Array, rows: Array, root: Array | None = None, ridge: float = RIDGE):
        current().check()
        size, self.count = len(matrix), len(rows)
        diagonal = np.maximum(matrix.diagonal(), FLAT)
        self.size = size
        if self.count:
            work = np.hstack([rows, np.eye(self.count)])
            pivots = eliminate(work, diagonal**-0.5)
            self.basic, work = pivots[pivots >= 0], work[pivots >= 0]
            self.rest = np.delete(np.arange(size), self.basic)
            self.follow, self.combine = work[:, self.rest], work[:, size:]
            self.basic_rows = matrix[self.basic]
            diagonal = diagonal[self.rest] + diagonal[self.basic] @ self.follow**2
        self.scale = diagonal**-0.5
        self.vectors: Array | None = None
        if root is not None:
            self._decompose(self._reduce(root) * self.scale)
            return
        if self.count:
            half = self._reduce(self.basic_rows) + 0.5 * matrix[self.basic][:, self.basic] @ (
                self.follow
            )
            matrix = principal(matrix, self.rest, np.empty((len(self.rest),) * 2))
            if len(matrix) and len(half):
                left, right = np.vstack([self.follow, half]), np.vstack([half, self.follow])
                matrix = blas.dgemm(-1.0, left.T, right, 1.0, matrix.T, overwrite_c=1).T
        self._factor(matrix, diagonal, ridge)

    def _reduce(self, matrix: Array) -> Array:
        """The matrix times a basis of the moves that keep the equalities."""
        if not self.count:
            return matrix
        return matrix[..., self.rest] - matrix[..., self.basic] @ self.follow

    def _factor(self, matrix: Array, diagonal: Array, ridge: float) -> None:
        own = matrix.diagonal().copy()
        while len(matrix):
            np.fill_diagonal(matrix, own + ridge * diagonal)
            self.lower, failed = lapack.dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
            if not failed or ridge > 1:
                return
            # The failed attempt overwrote one triangle only.
            matrix, ridge = np.tril(matrix) + np.tril(matrix, -1).T, max(ridge, RIDGE) * 100

    def _decompose(self, root: Array) -> None:
        if not root.size or not np.isfinite(root).all():
            self.vectors = np.zeros((0, root.shape[1]))
            return
        _, values, vectors, failed = lapack.dgesdd(root, full_matrices=0)
        if failed:
            _, values, vectors, _ = lapack.dgesvd(root, full_matrices=0)
        kept = values > 2e-15 * max(values[0], 1.0)
        self.vectors = vectors[kept] / values[kept, None] * self.scale

    def _inverse(self, vector: Array) -> Array:
        if self.vectors is not None:
            return self.vectors.T @ (self.vectors @ vector)
        if not len(vector):
            return vector
        return blas.dtrsv(self.lower, blas.dtrsv(self.lower, vector, lower=1), lower=1, trans=1)

    def solve(self, slope: Array, right: Array) -> tuple[Array, Array]:
        """The minimiser, and the multipliers of the rows."""
        if not self.count:
            return -self._inverse(slope), right
        move = np.zeros(self.size)
        move[self.basic] = self.combine @ right
        move[self.rest] = -self._inverse(self._reduce(slope + move[self.basic] @ self.basic_rows))
        move[self.basic] -= self.follow @ move[self.rest]
        return move, -(slope[self.basic] + self.basic_rows @ move) @ self.combine
