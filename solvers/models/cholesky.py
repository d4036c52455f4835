"""A Cholesky factorisation in panels, so that it shares the solve's threads and can be stopped."""

import numpy as np
from scipy import linalg

from solvers.problem import Array
from solvers.run import over_rows

_PANEL = 256


def cholesky(matrix: Array, diagonal: Array | float) -> Array:
    """L with L L' = matrix + diag(diagonal). Raises LinAlgError if rounding leaves none."""
    n = len(matrix)
    lower, added = np.zeros((n, n)), np.broadcast_to(diagonal, n)
    for first in range(0, n, _PANEL):
        at, below = slice(first, first + _PANEL), slice(first + _PANEL, None)
        done = lower[at, :first]
        corner = np.linalg.cholesky(matrix[at, at] + np.diag(added[at]) - done @ done.T)
        lower[at, at] = corner

        def fill(given: Array, rows: Array, at: slice = at, corner: Array = corner) -> None:
            rest = given[:, at] - rows[:, : at.start] @ lower[at, : at.start].T
            rows[:, at] = solve_lower(corner, rest.T).T

        over_rows(fill, (n - first) * (first + _PANEL) * _PANEL / 30, matrix[below], lower[below])
    return lower


def solve_lower(lower: Array, right: Array, transposed: bool = False) -> Array:
    return linalg.solve_triangular(lower, right, trans=transposed, lower=True, check_finite=False)


def solve_both(lower: Array, right: Array) -> Array:
    """x with L L' x = right."""
    return solve_lower(lower, solve_lower(lower, right), transposed=True)
