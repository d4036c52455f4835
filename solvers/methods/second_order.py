"""Methods that use the loss's curvature: Newton, L-BFGS and coordinate descent."""

from collections.abc import Iterator

import numpy as np

from solvers.engine.curvature import DENSE_LIMIT, Care, Curvature
from solvers.engine.implicit import ImplicitCurvature, hessian_product
from solvers.kernels.descent import column_sweep
from solvers.losses import Point
from solvers.methods import quasi_newton
from solvers.methods.setting import Setting
from solvers.problem import Array
from solvers.program import Iterate
from solvers.run import current

_INNER_STEPS = 300


def _backtrack(setting: Setting, point: Point, target: Array) -> tuple[Point, float]:
    """Armijo's rule toward a feasible target, or the user's step. A length of 0 is a failure."""
    program, g, move = setting.program, setting.program.g, target - point.x
    if (step := setting.method.step) is not None:
        x = point.x + step * move
        return program.evaluate(setting.prox_of()(x) if step > 1 else g.clip(x)), step
    before, length = setting.objective(point), 1.0
    promised = min(point.gradient @ move + g.value(target) - g.value(point.x), 0.0)
    for _ in range(200 if move.any() and np.isfinite(move).all() else 0):
        trial = program.evaluate(target if length == 1 else g.clip(point.x + length * move))
        if setting.objective(trial) < before + 0.1 * length * promised:
            return trial, length
        length /= 2
        if -length * promised <= 1e-16 * before:
            break
    return point, 0.0


def _floored(setting: Setting, point: Point, damping: float) -> Array:
    """Huber's curvature is 0 in its tails: there it borrows from the secant through its centre."""
    loss = setting.program.loss
    if loss.name != "huber":
        return point.curvatures
    secant = loss.formula.high / np.abs(point.z - loss.y)
    return np.where(point.curvatures > 0, point.curvatures, damping * secant)


def _redamped(damping: float, length: float) -> float:
    return max(damping / 10, 1e-12) if length >= 1 else min(10 * damping, 1.0)


def _by_products(setting: Setting, point: Point, curvatures: Array) -> Array:
    """Minimise a model too large to store, by accelerated proximal steps on it."""
    product = hessian_product(setting.program, curvatures)
    prox = setting.prox_of("l1", "l2", "group_weights")
    current().calls["hessian"] += 1
    x = lead = point.x
    pull = lead_pull = np.zeros(len(x))  # the Hessian times the move from the point
    steepest = product(point.gradient) @ point.gradient / (point.gradient @ point.gradient)
    steepest, first, run = steepest if steepest > 0 else 1.0, 0.0, 0
    for _ in range(_INNER_STEPS):
        ahead = prox(lead - (point.gradient + lead_pull) / steepest, 1 / steepest)
        ahead_pull, move = product(ahead - point.x), ahead - lead
        if (ahead_pull - lead_pull) @ move > steepest * (move @ move):
            steepest *= 2
            continue
        first, run = first or move @ move, run + 1 if move @ (ahead - x) >= 0 else 0
        lead = ahead + run / (run + 3) * (ahead - x)
        x, pull, lead_pull = ahead, ahead_pull, ahead_pull + run / (run + 3) * (ahead_pull - pull)
        if move @ move <= 1e-6 * first:
            break
    return x


def newton(setting: Setting) -> Iterator[Iterate]:
    program, g, n = setting.program, setting.program.g, setting.program.design.n
    yield Iterate(setting.start, setting.constants.first_objective)
    is_implicit = g.separable and (g.quadratic or program.loss.classes == 1)
    point, warm, damping, by_qr = program.evaluate(setting.start), None, 1e-3, False
    while True:
        curvatures, size = _floored(setting, point, damping), setting.objective(point)
        if g.size <= DENSE_LIMIT or is_implicit:
            kind = Curvature if g.size <= DENSE_LIMIT else ImplicitCurvature
            care = Care(n, root=by_qr, effort=0 if g.size <= DENSE_LIMIT else 16 if by_qr else 4)
            warm = kind(program, curvatures, care).minimise(point.gradient, point.x, g, size, warm)
            target = point.x if warm is None else warm.x
        else:
            target = _by_products(setting, point, curvatures)
        point, length = _backtrack(setting, point, target)
        if length == 0 and by_qr:
            return
        # A step that fails, or gains next to nothing, may have lost its digits in the Gram matrix.
        by_qr, damping = by_qr or length == 0, _redamped(damping, length)
        if length:
            yield Iterate(point.x, setting.objective(point))


def lbfgs(setting: Setting) -> Iterator[Iterate]:
    for x, value, _ in quasi_newton.descend(setting.smooth, setting.start, setting.method.step, 10):
        yield Iterate(x, value)


def coordinate_descent(setting: Setting) -> Iterator[Iterate]:
    """Shuffled sweeps on the loss's quadratic model, which for the squared loss is the loss."""
    program, g, classes = setting.program, setting.program.g, setting.program.loss.classes
    yield Iterate(setting.start, setting.constants.first_objective)
    design, point, damping = program.design, program.evaluate(setting.start), 1.0
    while True:
        moved = False
        for at in (slice(first, None, classes) for first in range(classes)):
            own = _floored(setting, point, damping).reshape(design.n, classes)[:, at.start]
            weights = program.loss.weights * (own if classes == 1 else own * (1 - own))
            diagonal = design.squares(weights)
            diagonal += 1e-12 * program.scales[at] ** 2 * (diagonal == 0)
            part, target = point.x[at].copy(), point.x.copy()
            column_sweep(
                design.transpose.store,
                setting.rng.permutation(np.flatnonzero(~g.fixed[at])),
                weights,
                point.gradient[at].copy(),
                diagonal,
                part,
                np.zeros(design.n),
                tuple(values[at].copy() for values in g.terms),
            )
            current().entries += design.entries
            target[at] = part
            point, length = _backtrack(setting, point, target)
            moved, damping = moved or length > 0, _redamped(damping, length)
        if not moved:
            return
        yield Iterate(point.x, setting.objective(point))
