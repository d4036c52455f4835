"""Methods that take one gradient of all the rows at each step."""

import math
from collections.abc import Iterator

import numpy as np

from solvers.methods.setting import Setting
from solvers.problem import Array
from solvers.program import Iterate


class _Stepper:
    """Proximal gradient steps: the user's, 1 / L, or by backtracking where there is no L."""

    def __init__(self, setting: Setting):
        self.setting, self.prox = setting, setting.prox_of("l1", "group_weights")
        constants, step = setting.constants, setting.method.step
        self.backtracks = step is None and constants.smoothness is None
        if self.backtracks:  # a guess on the long side, since it can only shrink
            guess = 4 * constants.first_objective / constants.first_gradient**2
            self.step = guess if guess < math.inf else 1.0
        else:
            self.step = step or 1 / (constants.smoothness or 1.0)

    def __call__(self, x: Array, value: float, gradient: Array) -> Array:
        program = self.setting.program
        while True:
            ahead = self.prox(x - self.step * gradient, self.step)
            if not self.backtracks or self.step < 1e-300:
                return ahead
            move = ahead - x
            reached = program.loss.value(program.predictions(ahead)) + program.g.l2 @ ahead**2 / 2
            if reached <= value * (1 + 1e-15) + gradient @ move + move @ move / (2 * self.step):
                return ahead
            self.step /= 2


def proximal_gradient(setting: Setting) -> Iterator[Iterate]:
    """Gradient descent, projected gradient descent and ISTA: they differ only in the prox."""
    g, x = setting.program.g, setting.start
    yield Iterate(x, setting.constants.first_objective)
    stepper, (value, gradient) = _Stepper(setting), setting.smooth(x)
    while not np.array_equal(ahead := stepper(x, value, gradient), x):
        x, (value, gradient) = ahead, setting.smooth(ahead)
        yield Iterate(x, value - g.l2 @ x**2 / 2 + g.value(x))
        if stepper.backtracks:
            stepper.step *= 1.1


def accelerated(setting: Setting) -> Iterator[Iterate]:
    x = lead = setting.start
    yield Iterate(x, setting.constants.first_objective)
    stepper, mu, weight = _Stepper(setting), setting.constants.convexity, 1.0
    while True:
        ahead = stepper(lead, *setting.smooth(lead))
        if np.array_equal(ahead, x) and np.array_equal(lead, x):
            return
        yield Iterate(ahead)
        if mu > 0:
            root = math.sqrt(min(mu * stepper.step, 1.0))
            momentum = (1 - root) / (1 + root)
        else:
            before, weight = weight, (1 + math.sqrt(1 + 4 * weight**2)) / 2
            momentum = (before - 1) / weight
        if setting.method.restart and (lead - ahead) @ (ahead - x) > 0:
            momentum, weight = 0.0, 1.0
        x, lead = ahead, ahead + momentum * (ahead - x)


def subgradient(setting: Setting) -> Iterator[Iterate]:
    """Yields the best point so far."""
    program, g, constants, x = setting.program, setting.program.g, setting.constants, setting.start
    best = Iterate(x, constants.first_objective)
    yield best
    project, root = setting.prox_of(), math.sqrt(setting.limit)
    step, radius = setting.method.step, constants.radius
    if step is None and radius is not None and constants.lipschitz:
        step = radius / (constants.lipschitz * root)
    point, least, reach = program.evaluate(x), constants.first_objective, constants.first_reach
    while True:
        direction = point.gradient + g.l2 * x + g.l1 * np.sign(x)
        if g.grouped:
            norms = g.group_norms(g.group_weights * x)[g.group_of]
            direction += g.group_weights**2 * x / np.where(norms > 0, norms, 1.0)
        steepness = np.linalg.norm(direction[~g.fixed])
        if not 0 < steepness < math.inf:
            return
        # In place of an unknown R, the farthest that the method has gone.
        reach = max(reach, float(np.linalg.norm(x - setting.start)))
        x = project(x - (step or (radius or reach) / (steepness * root)) * direction)
        point = program.evaluate(x)
        setting.watch(value := setting.objective(point))
        if value < least:
            best, least = Iterate(x, value), value
        yield best
