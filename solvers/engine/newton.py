"""Proximal Newton for smooth losses: rows build a quadratic model, and g stays exact in it."""

from collections.abc import Iterator

import numpy as np

from solvers import certificate
from solvers.design import spread
from solvers.engine.curvature import CHEAP, Care, Curvature, first_care, gram_cost, spread_of
from solvers.engine.implicit import ImplicitCurvature
from solvers.engine.model import Step
from solvers.engine.progress import Progress, progress
from solvers.engine.search import Anderson, search
from solvers.kernels.scalars import PIECEWISE
from solvers.losses import Point
from solvers.problem import Array
from solvers.program import Program


def predicted_gain(program: Program, point: Point, step: Step, curvature: Curvature) -> float:
    g, move = program.g, step.x - point.x
    curved = move @ curvature.times(move)
    gain = g.value(point.x) - g.value(step.x) - point.gradient @ move - curved / 2
    return max(gain, (curved + g.l2 @ move**2) / 2)


def certified(
    program: Program, point: Point, step: Step, curvature: Curvature, rounds: int
) -> Progress:
    """The bound from the slopes that the step predicts.

    They are feasible as far as the Hessian is exact. What is left over is measured on the rows
    and solved for again, up to `rounds` times.
    """
    rows, g = curvature.rows, program.g
    slopes = point.slopes if rows is None else point.slopes[rows]
    change, best, origin = step.move, None, step.move
    for left in reversed(range(rounds)):
        slopes = slopes + curvature.slope_change(change)
        dual = certificate.dual_point(program, point, slopes, rows)
        found = progress(program, point, dual, step.multipliers)
        best = found if best is None or found.lower > best.lower else best
        if not left or (found.lower > 0 and found.estimate <= 3 * abs(dual.loss_gap)):
            break
        # The model again, about the end of the step, with the gradient that the rows gave.
        slopes = dual.slopes if rows is None else dual.slopes[rows]
        again = curvature.settle(dual.gradient, point.x + origin, g, found.objective, step)
        if again is None:
            break
        step, change, origin = again, again.move, origin + again.move
    assert best is not None
    return best


def _damped(program: Program, point: Point, damping: float) -> Array:
    """Curvatures that, where a loss is linear, lean toward those of reweighted least squares."""
    formula = program.loss.formula
    if formula.family != PIECEWISE or not damping or np.isinf(formula.high - formula.low):
        return point.curvatures
    secant = (formula.high - formula.low) / 2 / np.abs(point.z - program.loss.y)
    return np.where(
        point.curvatures > 0, point.curvatures, damping * np.minimum(secant, 1 / formula.softness)
    )


def _drift(program: Program, old: Array, new: Array) -> float:
    """How much of the curvature has changed, judged on a few rows."""
    rows = spread(2000, len(old)) if len(old) > 4000 else slice(None)
    weights, old, new = program.loss.weights[rows], old[rows], new[rows]
    change = np.abs(new - old) if old.ndim == 1 else np.abs(new - old).sum(axis=1)
    return weights @ change / (weights @ spread_of(new) + 1e-300)


def _rough_start(program: Program, x: Array, care: Care) -> Array:
    """The answer on a small part of the rows, to within its own sampling error."""
    n, rows = program.design.n, max(care.rows, program.design.n // 12)
    if 4 * rows > n or program.loss.name == "squared":
        return x
    part, accuracy = program.take(spread(rows, n)), program.g.size / rows
    for count, found in enumerate(Newton(part).iterates(x, 0.0, prove=False)):
        if found.estimate <= accuracy * found.objective or count == 10:
            break
    other = program.take(spread(rows // 4 + 1, n - 1) + 1)  # it may have fitted noise
    return found.ahead if other.objective(found.ahead) < other.objective(x) else x


class Newton:
    """Keeps its Hessian and last step, so that a run with another g can start from them."""

    def __init__(self, program: Program):
        self.program, self.care = program, first_care(program)
        self.curvature: Curvature | None = None
        self.step: Step | None = None
        self.point: Point | None = None

    def iterates(
        self, x: Array, accuracy: float, cold: bool = True, prove: bool = True
    ) -> Iterator[Progress]:
        """`accuracy` says when a dual point becomes worth its full cost."""
        program, g = self.program, self.program.g
        if cold:
            x = _rough_start(program, x, self.care)
        point = self.point if self.point and self.point.x is x else program.evaluate(x)
        cheap = program.design.n * gram_cost(program) + g.size**3 < CHEAP
        mixer, damping, last, poor, stale = Anderson(g), float(cold), np.inf, 0, False
        while True:
            self.point, objective = point, point.loss + g.value(point.x)
            if not np.isfinite(objective):
                return
            curvatures = _damped(program, point, damping)
            drift = _drift(program, self.curvature.source, curvatures) if self.curvature else 1
            fresh = (
                drift > (0.0 if cheap or stale or self.care.effort else 0.25)
                or self.curvature.care != self.care
            )
            if fresh:
                kind = ImplicitCurvature if self.care.effort else Curvature
                self.curvature, mixer = kind(program, curvatures, self.care), Anderson(g)
            curvature = self.curvature
            step = curvature.minimise(point.gradient, point.x, g, objective, self.step)
            found, length, gain = progress(program, point), 0.0, np.inf
            if step is not None:
                self.step, gain = step, predicted_gain(program, point, step, curvature)
                close = gain <= accuracy * objective
                if prove and (
                    close or (gain < objective / 10 and (cheap or curvature.rows is not None))
                ):
                    found = certified(program, point, step, curvature, 4 if close else 1)
                found.estimate, found.ahead = gain, step.x
                found.multipliers = found.multipliers or step.multipliers
                found.provisional = bool(((step.x == 0) & (point.x != 0) & g.sparsifying).any())
            yield found
            if step is not None:
                point, length = search(
                    program, point, step.x, gain, mixer.mix(point.x, step.x, curvature)
                )
            damping = (
                min(1.0, 10 * damping + 1e-3) if length < 0.3 else damping / 10 * (damping > 0.005)
            )

            # Slow progress, or a finished point with no proof: first a new Hessian, then a better one.
            unproved = prove and gain <= accuracy * objective and not found.within(accuracy)
            slow = gain > 0.3 * last and (drift < 0.02 or not fresh)
            poor = poor + 1 if slow or unproved or length < 0.1 else 0
            stale, last = poor > 0, gain
            if poor >= 3 or (length == 0 and (fresh or drift == 0)):
                more = self.care.more(program.design.n, g.size)
                if more is None and (length == 0 or poor >= 8):
                    return
                if more is not None:
                    self.care, poor = more, 0
