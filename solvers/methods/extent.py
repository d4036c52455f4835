"""How far the constraints let a point be from a given one."""

import numpy as np
from scipy import optimize, sparse

from solvers.problem import Array
from solvers.regularizer import Regularizer
from solvers.run import current

_PROGRAMMED_ENTRIES = 60  # each costs two linear programs


def _covers(g: Regularizer, x: Array) -> list[tuple[float, Array]]:
    """Distances from x that hold on some of the entries, from balls and simplex-like rows."""
    covers = [
        (radius + np.linalg.norm(x[mask]), mask)
        for radius, mask in zip(g.ball_radii, g.ball_masks, strict=True)
    ]
    A = sparse.csr_array(g.A)
    for row in np.flatnonzero(((A < 0).sum(axis=1) == 0) & (np.diff(A.indptr) > 1))[:100]:
        normal = A[[row]].toarray()[0]
        mask = normal > 0
        corner = g.lower[mask]
        if mask.any() and np.isfinite(corner).all():  # the farthest point is one of its vertices
            edges, start = (g.b[row] - normal[mask] @ corner) / normal[mask], x[mask] - corner
            covers.append(
                (np.sqrt(start @ start + max((edges * (edges - 2 * start)).max(), 0)), mask)
            )
    return covers


def _programmed_reach(g: Regularizer, x: Array, j: int) -> float:
    """How far the rows and bounds together let entry j be from x."""
    cap = np.where(g.ball_masks, g.ball_radii[:, None], np.inf).min(axis=0, initial=np.inf)
    bounds = np.column_stack([np.maximum(g.lower, -cap), np.minimum(g.upper, cap)])
    below, equal, reach = np.flatnonzero(~g.equal), np.flatnonzero(g.equal), 0.0
    for sign in (1.0, -1.0):
        current().check()
        cost = sign * (np.arange(g.size) == j)
        end = optimize.linprog(cost, g.A[below], g.b[below], g.A[equal], g.b[equal], bounds)
        if not end.success:
            return np.inf
        reach = max(reach, abs(end.x[j] - x[j]))
    return reach


def farthest(g: Regularizer, x: Array) -> float | None:
    """A bound on the distance from x to every feasible point, if one can be shown."""
    if not g.fixed[-1]:
        return None
    squares, total = np.maximum(g.upper - x, x - g.lower) ** 2, 0.0
    covers = sorted(_covers(g, x), key=lambda cover: cover[0] ** 2 / max(cover[1].sum(), 1))
    for distance, mask in covers:
        if distance**2 < squares[mask].sum():
            total, squares[mask] = total + distance**2, 0.0
    loose = np.flatnonzero(np.isinf(squares))
    if len(loose) and (len(loose) > _PROGRAMMED_ENTRIES or not len(g.b)):
        return None
    for j in loose:
        squares[j] = np.float64(_programmed_reach(g, x, int(j))) ** 2
        if np.isinf(squares[j]):
            return None
    return float(np.sqrt(total + squares.sum()))
