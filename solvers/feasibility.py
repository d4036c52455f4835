"""Whether a point meets the constraints, and the small move that makes a near miss meet them."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import lsmr

from solvers.problem import Array, Matrix
from solvers.regularizer import Regularizer

PROMISED = 1e-9  # of the size of a constraint's terms; the contract allows ten times more
_AIMED = 1e-14


def _excesses(g: Regularizer, x: Array) -> tuple[Array, Array]:
    """By how much each row and ball is passed, and the size of its terms."""
    over = np.concatenate([g.A @ x - g.b, g.ball_norms(x) - g.ball_radii])
    return over, np.concatenate([g.absolute_A @ np.abs(x) + np.abs(g.b), g.ball_radii])


def _two_sided(g: Regularizer) -> Array:
    return np.concatenate([g.equal, np.zeros(len(g.ball_radii), bool)])


def violation(g: Regularizer, x: Array) -> float:
    """The most by which any constraint is broken."""
    worst = np.abs(x - g.clip(x)).max()
    if g.coupled:
        over = _excesses(g, x)[0]
        worst = max(worst, np.where(_two_sided(g), np.abs(over), over).max())
    return float(worst)


def is_feasible(g: Regularizer, x: Array, tolerance: float = PROMISED) -> bool:
    if not ((x >= g.lower) & (x <= g.upper)).all():
        return False
    if not g.coupled:
        return True
    over, size = _excesses(g, x)
    return bool((np.where(_two_sided(g), np.abs(over), over) <= tolerance * size).all())


def _least_move(normals: Matrix, freedom: Array, over: Array) -> Array:
    """The move, smallest when measured in `freedom`, that changes normals . x by `over`."""
    scaled = normals * freedom
    lengths = np.sqrt((scaled * scaled).sum(axis=1))
    lengths[lengths == 0] = 1.0
    scaled, over = scaled / lengths[:, None], over / lengths
    if sparse.issparse(scaled):
        return freedom * lsmr(scaled.tocsr(), over, atol=1e-14, btol=1e-14, maxiter=2000)[0]
    return freedom * linalg.lstsq(scaled, over, 1e-13, lapack_driver="gelsy", check_finite=False)[0]


def restore(g: Regularizer, x: Array, freedom: Array | None = None) -> Array | None:
    """A feasible point near x, or None if a few least-squares moves find none.

    By default entries move in proportion to their size, so zeros and bounds stay exact.
    """
    x = g.clip(x)
    if not g.coupled or not np.isfinite(x).all():
        return x if np.isfinite(x).all() else None
    tight, first = _two_sided(g), x
    for count in range(12):
        over, size = _excesses(g, x)
        tight |= over > _AIMED * size
        if not (np.abs(over) > _AIMED * size)[tight].any():
            return x
        if count >= 2:  # in a chain each mended row breaks the next, so hold those nearly tight
            tight |= over > -(10.0 ** (count - 14)) * size
        rows, balls = np.split(tight, [len(g.b)])
        normals = g.A[np.flatnonzero(rows)]
        if balls.any():
            lengths = np.maximum(g.ball_norms(x), 1e-300)[:, None]
            outward = np.where(g.ball_orders[:, None] == 1, np.sign(x), x / lengths) * g.ball_masks
            stack = sparse.vstack if sparse.issparse(normals) else np.vstack
            normals = stack([normals, outward[balls]])
        room = np.abs(x) * ((x > g.lower) & (x < g.upper)) if freedom is None else freedom
        x = x - _least_move(normals, room, over[tight])
        if not np.isfinite(x).all():
            return None
        x = g.clip(np.where(np.abs(x) < 1e-10 * np.abs(first), 0.0, x))
    return x if is_feasible(g, x) else None
