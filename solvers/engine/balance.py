"""Mend dual values that just miss the equalities which unpenalised entries put on them.

It is `feasibility.restore` for the dual: each value moves in proportion to its room.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from solvers import certificate
from solvers.certificate import DualPoint
from solvers.design import spread
from solvers.engine.curvature import DENSE_LIMIT, Care, Curvature, spread_of
from solvers.engine.progress import Progress, progress
from solvers.losses import Bend, Derivatives, LargestResidual, Point
from solvers.problem import Array
from solvers.program import Program
from solvers.regularizer import Multipliers


def _room(program: Program, point: Point, slopes: Array) -> Array:
    """How freely each row's dual value moves, in the form of a curvature."""
    loss, formula = program.loss, program.loss.formula
    if isinstance(loss, LargestResidual):
        return np.abs(slopes)
    if loss.classes > 1:
        return slopes + (loss.y[:, None] == np.arange(loss.classes))
    if formula.low == formula.high:
        return point.curvatures
    turned = slopes * loss.y if formula.signed else slopes
    return np.minimum(np.minimum(turned - formula.low, formula.high - turned), np.abs(slopes).max())


def _solve(matrix: Array, right: Array) -> Array:
    units = np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf) ** -0.5
    scaled = matrix * units * units[:, None]
    scaled.flat[:: len(right) + 1] += 1e-14
    if not (np.isfinite(scaled).all() and np.isfinite(units * right).all()):
        return 0 * right
    return units * linalg.lstsq(scaled, units * right, 1e-13, lapack_driver="gelsy")[0]


def levelled(program: Program, point: Point, dual: DualPoint | None, count: int) -> DualPoint:
    """`dual`, or else the point's own, with `count` rows changed so as to meet the intercept."""
    rows, classes = spread(count, program.design.n), program.loss.classes
    loss, move = program.loss.take(rows), np.zeros(program.g.size)
    curvatures, missed = loss.curvatures(point.z[rows]), (dual or point).gradient[-classes:]
    if classes == 1:
        move[-1] = -missed[0] / (loss.weights @ curvatures or np.inf)
    else:
        shared = (curvatures.T * loss.weights) @ curvatures
        np.fill_diagonal(shared, 0)
        move[-classes:] = _solve(np.diag(shared.sum(axis=1)) - shared, -missed)
    return certificate.bent(program, point, dual, rows, Bend(curvatures, np.nan_to_num(move)))


def _mended(
    program: Program, point: Point, dual: DualPoint, multipliers: Multipliers | None = None
) -> Progress:
    g = program.g
    multipliers = multipliers or g.no_multipliers()
    rows = np.where(g.equal, multipliers.rows, np.maximum(multipliers.rows, 0))
    # An l1 that rounding in the model can outweigh is all but an equality too.
    faint = (g.l1 > 0) & (g.l2 + g.group_weights == 0) & ~g.ball_masks.any(axis=0)
    faint &= g.l1 < 1e-7 * point.loss * program.scales if faint.any() and dual.loss_gap else False
    tight = g.loose & (point.x > g.lower) & (point.x < g.upper)
    missed, tried = np.inf, []
    for left in reversed(range(7)):
        if left < 6 or not dual.is_own or not tight.any():
            found = progress(program, point, dual, replace(multipliers, rows=rows))
            tried.append(found)
            if found.lower > (0.9999999 * found.objective if faint.any() else 0) or not left:
                break
        pull = -dual.gradient - rows @ g.A if len(rows) else -dual.gradient
        if faint.any():
            pull -= np.clip(pull, -g.l1, g.l1) * faint
        tight |= (g.loose | (faint & (pull != 0))) & np.isinf(np.where(pull > 0, g.upper, g.lower))
        if not 0 < np.count_nonzero(tight) <= DENSE_LIMIT:
            break
        columns = program.columns_of(tight)
        entries, room = program.entries_of(columns), _room(program, point, dual.slopes)
        part = program.on_columns(columns)
        curvature, at = Curvature(part, room, Care(len(room))), np.flatnonzero(tight[entries])
        matrix, A = curvature.hessian[np.ix_(at, at)], g.A[:, entries[at]]
        A, freedom = A.toarray() if sparse.issparse(A) else A, np.abs(rows)
        if len(rows):
            units = (np.abs(A) / program.scales[entries[at]]).max(axis=1)
            units = np.where(units > 0, 1 / units, 0)
            freedom = units * (freedom + g.equal * units * (program.loss.weights @ spread_of(room)))
            matrix += (A.T * freedom) @ A
        move = np.zeros(len(entries))
        move[at] = _solve(matrix, pull[entries[at]])
        before, missed = missed, float(move[at] @ pull[entries[at]])
        if left < 4 and missed > before / 4:  # values that have no room are being pushed back
            break
        slopes, mended = dual.slopes + curvature.slope_change(move), rows + freedom * (A @ move[at])
        rows = np.where(g.equal | (mended > 1e-7 * rows), mended, 0.0)
        if isinstance(program.loss, LargestResidual):  # all must shrink together to fit its ball
            excess = max(program.loss.weights @ np.abs(slopes), 1.0)
            slopes, rows = slopes / excess, rows / excess
        dual = certificate.dual_point(program, point, slopes)
    tried = tried or [progress(program, point, dual, replace(multipliers, rows=rows))]
    return max(reversed(tried), key=lambda each: each.lower)


def balanced(
    program: Program, point: Point, dual: DualPoint, multipliers: Multipliers | None = None
) -> Progress:
    """As `progress`, with a few rounds of mending if the values as given prove nothing."""
    found = _mended(program, point, dual, multipliers)
    if point.loss < 1e-4 * found.objective < found.estimate:
        # Where the fit is perfect, the slopes are mere noise about 0, and only the penalty counts.
        zero = certificate.dual_point(program, point, 0 * dual.slopes)
        flat = replace(point, derivatives=Derivatives(point.slopes, 0 * point.curvatures))
        others = _mended(program, flat, zero, multipliers), progress(program, point, zero)
        found = replace(max(found, *others, key=lambda each: each.lower), point=point)
    return found
