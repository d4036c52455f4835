"""Proximal Newton for smooth losses: rows build a quadratic model, and g stays exact in it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from solvers import certificate
from solvers.engine.balance import balanced
from solvers.engine.curvature import CHEAP, Care, Curvature, drift, first_care, gram_cost
from solvers.engine.implicit import ImplicitCurvature
from solvers.engine.model import Step
from solvers.engine.progress import Progress, between_proofs, progress
from solvers.engine.search import Anderson, search
from solvers.kernels.scalars import PIECEWISE
from solvers.losses import Point
from solvers.problem import Array
from solvers.program import Program
from solvers.run import current


def predicted_gain(program: Program, point: Point, step: Step, curvature: Curvature) -> float:
    g, move = program.g, step.x - point.x
    curved = move @ curvature.times(move)
    gain = g.value(point.x) - g.value(step.x) - point.gradient @ move - curved / 2
    return max(gain, (curved + g.l2 @ move**2) / 2)


def certified(
    program: Program, point: Point, step: Step, curvature: Curvature, insist: bool
) -> Progress:
    """The bound from the slopes that the step predicts.

    They are feasible as far as the Hessian is exact. What is left over is measured on the rows
    and solved for again, a few times.
    """
    rows, g = curvature.rows, program.g
    slopes = point.slopes if rows is None else point.slopes[rows]
    change, best, origin = step.move, None, step.move
    for left in reversed(range(4 if insist else 1 + curvature.care.single * g.polyhedral)):
        slopes = slopes + curvature.slope_change(change)
        dual = certificate.dual_point(program, point, slopes, rows)
        found = progress(program, point, dual, step.multipliers)
        best = found if best is None or found.lower > best.lower else best
        if not left or (
            found.lower > 0 and found.estimate <= 3 * abs(dual.loss_gap) + 1e-13 * found.objective
        ):
            break
        # The model again, about the end of the step, with the gradient that the rows gave.
        slopes = dual.slopes if rows is None else dual.slopes[rows]
        again = curvature.settle(dual.gradient, point.x + origin, g, found.objective, step)
        if again is None:
            break
        step, change, origin = again, again.move, origin + again.move
    assert best is not None
    if insist and best.lower == 0 and not curvature.care.single:
        return balanced(program, point, dual, step.multipliers)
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


def _sample_start(program: Program, x: Array, curvature: Curvature) -> Array:
    """For least squares, the Hessian's sample gives its own answer for one more small pass."""
    assert curvature.rows is not None
    loss = program.loss.take(curvature.rows)
    loss = replace(loss, weights=loss.weights * curvature.inflation)
    point = loss.evaluate(curvature.design, x)
    size, step = point.loss + program.g.value(x), None
    for _ in range(2):  # descent stops when its gains shrink, and the first ones are huge
        step = curvature.minimise(point.gradient, x, program.g, size, step, True)
        if step is None or not step.rough:
            break
    return x if step is None else step.x


def _next_curvature(program: Program, curvatures: Array, care: Care, patience: float) -> float:
    """Build a Hessian unless the last has drifted by under `patience`; give its drift."""
    old = program.memory.get("curvature")
    moved = drift(program, old.source, curvatures) if old else np.inf
    if old is None or moved > patience or old.care != care:
        kind = ImplicitCurvature if care.effort else Curvature
        program.memory["curvature"] = kind(program, curvatures, care)
    return moved


def newton(program: Program, x: Array, accuracy: float, cold: bool = True) -> Iterator[Progress]:
    """`accuracy` says when a dual point becomes worth its cost; at 0 none is built."""
    current().mechanism = "newton"
    g, memory, design = program.g, program.memory, program.design
    care = memory["curvature"].care if "curvature" in memory else first_care(program)
    if cold and program.loss.name == "squared" and care.rows < design.n:
        _next_curvature(program, np.ones(design.n), care, 0.0)
        x = _sample_start(program, x, memory["curvature"])
    point = program.recall(x)
    cheap = design.n * gram_cost(program) + g.size**3 < CHEAP
    refining, shift = cheap and accuracy > 0 and program.loss.name == "squared", np.inf
    wait, slowed = between_proofs(program, cold), False
    mixer, damping, last, poor, unproved_for = Anderson(g), float(cold), np.inf, 0, 0
    while np.isfinite(objective := point.loss + g.value(point.x)):
        old, patience = memory.get("curvature"), 0.0 if cheap or poor or care.effort else 0.25
        moved = _next_curvature(program, _damped(program, point, damping), care, patience)
        curvature, memory["point"] = memory["curvature"], point
        fresh = curvature is not old
        mixer = Anderson(g) if fresh else mixer
        # A sampled Hessian is a few percent off, so its model needs solving no better than that.
        rough = not accuracy or (curvature.rows is not None and not slowed)
        found, length, expected = progress(program, point), 0.0, np.inf
        while step := curvature.minimise(
            point.gradient, point.x, g, objective, memory.get("step"), rough
        ):
            memory["step"], gain = step, predicted_gain(program, point, step, curvature)
            # The dual point differs only in the sample's rows, so its gap is larger in proportion.
            expected = gain * (1 + design.n / care.rows) / 2 / objective if gain else 0.0
            provisional = bool(((step.x == 0) & (point.x != 0) & g.sparsifying).any())
            if refining:  # on a small least squares problem, every digit is nearly free
                shift, before = np.max(np.abs(step.move) / (np.abs(step.x) + 1e-300)), shift
                needs_qr = shift > max(before / 100, 1e-9) and gain <= 1e3 * accuracy * objective
                if needs_qr and not care.root and not g.coupled:
                    care, shift = Care(design.n, root=True), 1e9
                elif gain <= accuracy * objective:
                    refining = 1e-11 < shift < before / 2
                refining &= shift > 1e-11
                provisional |= refining
            unproved_for += design.entries if gain < objective / 3 else 0
            due = accuracy and ((expected <= accuracy and not provisional) or unproved_for > wait)
            if due and step.rough:
                rough = False
                continue
            if due:
                found, unproved_for = (
                    certified(program, point, step, curvature, expected <= accuracy),
                    0,
                )
            found.estimate, found.ahead, found.provisional = gain, step.x, provisional
            found.multipliers = found.multipliers or step.multipliers
            break
        yield found
        if step is not None:
            mixed = mixer.mix(point.x, step.x, curvature)
            point, length = search(program, point, step.x, gain, mixed)
        damping = (
            min(1.0, 10 * damping + 1e-3) if length < 0.3 else damping / 10 * (damping > 0.005)
        )

        # After slow progress, or an end with no proof: first a new Hessian, then a better one.
        unproved = (
            accuracy
            and expected <= accuracy / 4
            and not (found.provisional or found.within(accuracy))
        )
        gain = found.estimate if step else np.inf
        slow = gain > 0.3 * last and (moved < 0.02 or not fresh)
        poor, last = poor + 1 if slow or unproved or length < 0.1 else 0, gain
        slowed |= poor > 0
        if poor >= 3 or (length == 0 and (fresh or moved == 0)):
            more = care.more(design.n)
            if more is None and (length == 0 or poor >= 8):
                return
            if more is not None:
                care, poor = more, 0
