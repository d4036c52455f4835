"""The proof: a lower bound on the optimum from any dual values. It knows no algorithm.

For slopes t and multipliers m, weak duality gives F* >= F(x) - (a sum of Fenchel-Young gaps), one
for the loss and one for each penalty and constraint. Summing those gaps, none of them negative,
loses far fewer digits than subtracting the dual value from the objective.
"""

from dataclasses import dataclass

import numpy as np

from solvers.kernels.gaps import separable_gaps
from solvers.losses import Bend, LargestResidual, Point
from solvers.problem import Array, Indices
from solvers.program import Program
from solvers.regularizer import Multipliers

EPS = float(np.finfo(float).eps)


@dataclass(frozen=True)
class DualPoint:
    """Slopes in the conjugate's domain, X' S times them, and the loss's Fenchel-Young gap."""

    slopes: Array
    gradient: Array
    loss_gap: float
    is_own: bool = False  # the slopes are those of the loss at the point


def dual_point(program: Program, point: Point, slopes: Array | None = None) -> DualPoint:
    """These slopes, or by default the point's own."""
    if slopes is None:
        return DualPoint(point.slopes, point.gradient, 0.0, is_own=True)
    slopes = np.array(slopes, order="C")
    gap = program.loss.young_gap(point.z, slopes)
    return DualPoint(slopes, program.loss.gradient(program.design, slopes), gap)


def bent(
    program: Program, point: Point, dual: DualPoint | None, rows: Indices, bend: Bend
) -> DualPoint:
    """`dual`, or else the point's own, with the slopes in `rows` changed as by a move."""
    every = dual.slopes.copy() if dual else point.derivatives.copy_slopes()
    loss, z, slopes, others = program.loss.take(rows), point.z[rows], every[rows], 0.0
    if dual:
        others = max((1 + 1e-13) * dual.loss_gap - loss.young_gap(z, slopes.copy()), 0.0)
    change, gap = loss.bend(program.design.take(rows), z, slopes, bend)
    every[rows] = slopes
    return DualPoint(every, (dual or point).gradient + change, others + gap)


def gradient_rounding(program: Program, slopes: Array) -> Array:
    """How far rounding alone can move each entry of X' S slopes."""
    design, weights = program.design, program.loss.weights
    probe = design.probe
    sizes = np.abs(slopes[probe]).reshape(len(probe), -1).max(axis=1) * weights[probe]
    sizes *= design.n / len(probe)
    terms = design.probed.moments(sizes, absolute=True)[0]
    if program.g.loose[: -program.loss.classes].any():  # a column's rows may all need a slope of 0
        terms += (sizes.sum() or np.max(weights @ np.abs(slopes))) * design.smallest
    return np.repeat(terms, program.loss.classes) * EPS * (16 + np.sqrt(design.n) / 4)


def lower_bound(
    program: Program, point: Point, dual: DualPoint, multipliers: Multipliers | None = None
) -> float:
    """A number that the optimum is not below; 0 if the dual values are not feasible."""
    g, x = program.g, point.x
    # Only rounding is forgiven: a dual point that is merely close to feasible proves nothing.
    pull, noise = -dual.gradient, gradient_rounding(program, dual.slopes)
    multipliers = multipliers or g.no_multipliers()
    rows, balls, groups = multipliers.rows, multipliers.balls, multipliers.groups
    if not g.separable:
        rows = np.where(g.equal, rows, np.maximum(rows, 0))
        balls, groups = balls * g.ball_masks, groups * (g.group_weights > 0)
        pull -= g.force(Multipliers(rows, balls, groups))
        noise += 8 * EPS * (g.absolute_A.T @ np.abs(rows) + np.abs(balls).sum(axis=0) + abs(groups))

    # What l1, l2 and the bounds cannot take goes to a ball, a group, or a shrinking of it all.
    separable_gaps(g.terms, x, pull, gaps := noise)
    gap, shrink, excess = dual.loss_gap + gaps.sum(), 1.0, pull
    for ball, mask in zip(balls, g.ball_masks, strict=True):
        ball += excess * mask
        excess *= ~mask
    if g.grouped:
        member = g.group_weights > 0
        groups += excess * member
        excess *= ~member
        shrink = max(g.group_norms(np.where(member, groups / g.group_weights, 0)).max(), 1.0)
        gap += g.group_norms(g.group_weights * x).sum() - groups @ x
    if excess.any():
        over = np.flatnonzero(excess)
        shrink = max(shrink, 1 + (np.abs(excess[over]) / g.l1[over]).max())
        gap -= excess @ x
    if g.coupled:
        gap += rows @ (g.b - g.A @ x) + g.ball_radii @ g.ball_norms(balls, dual=True)
        gap -= balls.sum(axis=0) @ x
        gap += 2 * EPS * np.abs(rows) @ (g.absolute_A @ np.abs(x) + np.abs(g.b))
    # The dual function is concave and at least 0 at 0, so shrinking costs only this factor.
    # A point far from the optimum has a large gap, whose own rounding then counts.
    bound = (point.loss + g.value(x) - gap - 1e-12 * abs(gap)) / shrink
    return float(bound) if bound > 0 and np.isfinite(bound) else 0.0


def rounding(program: Program, x: Array) -> float:
    """How far F moves when each z moves by a few eps of the terms summed in it."""
    probe = program.take(program.design.probe)
    loss, design = probe.loss, probe.design
    shaped = np.abs(loss.shaped(x).reshape(design.d + 1, -1)).max(axis=1)
    terms = design.absolute_times(shaped) + 2 * np.abs(design.centre) @ shaped[:-1]
    moves = 4 * EPS * (terms if loss.offset is None else terms + np.abs(loss.offset))
    if isinstance(loss, LargestResidual):
        return float(moves.max())
    if loss.kinked:
        _, slopes, _ = loss.terms(probe.predictions(x) - loss.y * moves * loss.formula.signed)
        steepest = max(-loss.formula.low, loss.formula.high)
        return float(loss.weights @ (moves * (abs(slopes) if loss.formula.signed else steepest)))
    _, slopes, curvatures = loss.terms(probe.predictions(x))
    if loss.classes > 1:
        return float(loss.weights @ (moves * np.abs(slopes).sum(axis=1)))
    return float(loss.weights @ (moves * (np.abs(slopes) + curvatures * moves / 2)))
