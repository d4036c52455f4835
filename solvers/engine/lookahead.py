"""What a model's step says about the optimum: an estimate of the gain left, and a dual point."""

from solvers import certificate
from solvers.certificate import DualPoint
from solvers.engine.balance import balanced, levelled
from solvers.engine.curvature import Curvature
from solvers.engine.model import Step
from solvers.engine.progress import Progress, progress
from solvers.losses import Bend, Point
from solvers.problem import Array
from solvers.program import Program


def predicted_gain(program: Program, point: Point, step: Step, curvature: Curvature) -> float:
    g, move = program.g, step.x - point.x
    curved = move @ curvature.times(move)
    gain = g.value(point.x) - g.value(step.x) - point.gradient @ move - curved / 2
    return max(gain, (curved + g.l2 @ move**2) / 2)


def _moved(
    program: Program, point: Point, dual: DualPoint | None, curvature: Curvature, move: Array
) -> DualPoint:
    """The slopes that a Hessian predicts after a move. If it has a sample, only those change."""
    if curvature.rows is None:
        slopes = (dual or point).slopes + curvature.slope_change(move)
        return certificate.dual_point(program, point, slopes)
    bend = Bend(curvature.curvatures, move, curvature.inflation)
    return certificate.bent(program, point, dual, curvature.rows, bend)


def certified(
    program: Program, point: Point, step: Step, curvature: Curvature, insist: bool
) -> Progress:
    """The bound from the slopes that the step predicts.

    They are feasible as far as the Hessian is exact. What is left over is measured on the rows
    and solved for again, a few times.
    """
    g, dual = program.g, None
    change, best, origin = step.move, None, step.move
    for left in reversed(range(4 if insist else 1 + curvature.care.single * g.polyhedral)):
        dual = _moved(program, point, dual, curvature, change)
        if curvature.care.single and g.loose[-1] and not g.loose[: -program.loss.classes].any():
            # Float32 misses the intercept by so little that a few rows can make up for it.
            dual = levelled(program, point, dual, 200 + program.design.n // 200)
        found = progress(program, point, dual, step.multipliers)
        best = found if best is None or found.lower > best.lower else best
        if not left or (
            found.lower > 0 and found.estimate <= 3 * abs(dual.loss_gap) + 1e-13 * found.objective
        ):
            break
        # The model again, about the end of the step, with the gradient that the rows gave.
        again = curvature.settle(dual.gradient, point.x + origin, g, found.objective, step)
        if again is None:
            break
        step, change, origin = again, again.move, origin + again.move
    assert best and dual
    if insist and best.lower < 0.99 * best.objective and not curvature.care.single:
        mended = balanced(program, point, dual, step.multipliers)
        return mended if mended.lower >= best.lower else best
    return best
