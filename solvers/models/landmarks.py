"""The rows that a kernel model compares others with, and that comparison."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from solvers.problem import Array, Matrix

_DENSE_FEATURES = 1000  # up to which sparse rows are quicker to compare as dense ones
_PARTS = ("data", "indices", "indptr")


def _sparse_l1_distances(X: Matrix, points: Matrix, out: Array) -> None:
    """The sum of the two norms, corrected in the columns where both rows have an entry."""
    X = X.tocsc()
    np.add(abs(X).sum(axis=1)[:, None], abs(points).sum(axis=1), out=out)
    for k, (start, stop) in enumerate(zip(points.indptr, points.indptr[1:], strict=False)):
        shared = X[:, points.indices[start:stop]]
        own = np.repeat(points.data[start:stop], np.diff(shared.indptr))
        excess = abs(shared.data) + abs(own) - abs(shared.data - own)
        out[:, k] -= np.bincount(shared.indices, excess, len(out))


@dataclass(frozen=True)
class Landmarks:
    """k(x, p) = exp(-gamma distance), between rows whose columns are divided by `scales`."""

    kernel: str
    gamma: float
    scales: Array
    points: Matrix  # as given, before scaling

    def state(self) -> dict[str, Array]:
        state = {"gamma": np.array(self.gamma), "scales": self.scales}
        if sparse.issparse(self.points):
            return state | {part: getattr(self.points, part) for part in _PARTS}
        return state | {"points": self.points}

    @classmethod
    def from_state(cls, kernel: str, state: dict[str, Array]) -> "Landmarks":
        points: Any = state.get("points")
        if points is None:
            shape = len(state["indptr"]) - 1, len(state["scales"])
            points = sparse.csr_array(tuple(state[part] for part in _PARTS), shape)
        return cls(kernel, float(state["gamma"]), state["scales"], points)

    @cached_property
    def _is_sparse(self) -> bool:
        return sparse.issparse(self.points) and len(self.scales) > _DENSE_FEATURES

    @cached_property
    def _centre(self) -> Array:
        return self.points.mean(axis=0)

    def _scaled(self, X: Matrix) -> Matrix:
        """Rows between which the distance includes gamma. Centring keeps the product's digits."""
        factors = (np.sqrt(self.gamma) if self.kernel == "rbf" else self.gamma) / self.scales
        if self._is_sparse:
            return sparse.csr_array(X, dtype=float) @ sparse.diags_array(factors)
        return ((X.toarray() if sparse.issparse(X) else X) - self._centre) * factors

    @cached_property
    def _own(self) -> Matrix:
        return self._scaled(self.points)

    @cached_property
    def _right(self) -> Matrix:
        """With `_fill`'s left factor, one product gives 2 x.p - x.x - p.p."""
        own = self._own
        parts = [2 * own, np.ones((own.shape[0], 1)), -(own * own).sum(axis=1)[:, None]]
        return sparse.hstack(parts).T.tocsr() if self._is_sparse else np.hstack(parts).T.copy()

    def _fill(self, X: Matrix, out: Array) -> None:
        if self.kernel == "rbf":
            parts = [X, -(X * X).sum(axis=1)[:, None], np.ones((len(out), 1))]
            if self._is_sparse:
                (sparse.hstack(parts, format="csr") @ self._right).toarray(out=out)
            else:
                np.matmul(np.hstack(parts), self._right, out=out)
        else:
            if self._is_sparse:
                _sparse_l1_distances(X, self._own, out)
            else:
                cdist(X, self._own, "cityblock", out=out)
            np.negative(out, out=out)
        # The floor keeps later products clear of subnormal numbers, which are very slow.
        np.exp(np.clip(out, -200.0, 0.0, out=out), out=out)

    @property
    def block_rows(self) -> int:
        """How many rows to compare at a time."""
        if self._is_sparse and self.kernel != "rbf":
            return 2000
        return int(np.clip(100_000 // self.points.shape[0], min(len(self.scales), 256), 4096))

    def similarities(self, X: Matrix, out: Array | None = None) -> Array:
        """The kernel between each row of X and each point."""
        out = np.empty((X.shape[0], self.points.shape[0])) if out is None else out
        self._fill(self._scaled(X), out)
        return out
