"""Methods that sample rows. Each yields once a pass."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from solvers import certificate
from solvers.methods.dual_loop import dual_steps, uniform_inverse
from solvers.methods.row_sizes import row_squares
from solvers.methods.sampler import Sampler
from solvers.methods.setting import Setting
from solvers.program import Iterate

_STAIR = 10  # a falling step is held while t grows by one part in this many


def _passes(setting: Setting, sampler: Sampler, sweep: Callable[[float], None]) -> Iterator[bool]:
    """Call `sweep` with L_max again and again, and say whether its pass was kept.

    Where the loss has no L_max, the present curvature stands in, and a pass that blows up is
    undone and taken again with half the step.
    """
    constants, program = setting.constants, setting.program
    if constants.curvature or program.loss.kinked or setting.method.step is not None:
        smoothness = constants.row_smoothness(constants.curvature or 0.0)
        while True:
            sweep(smoothness)
            yield True
    when_fitted = program.loss.y if program.loss.name == "poisson" else 1.0
    point, caution = constants.point, 1.0
    while True:
        saved = sampler.saved()
        sweep(caution * constants.row_smoothness(np.maximum(point.curvatures, when_fitted)))
        trial = setting.full_gradient(sampler.x.copy())
        if is_kept := setting.objective(trial) <= 2 * constants.first_objective:
            point = trial
        else:
            sampler.restore(saved)
            caution *= 2
        yield is_kept


class _Schedule:
    """SGD's step at step t, from 1."""

    def __init__(self, setting: Setting, sampler: Sampler):
        self.setting, self.sampler = setting, sampler
        constants, method, batch = setting.constants, setting.method, sampler.batch
        self.per_pass = -(-sampler.design.n // batch)
        self.kind = method.schedule or "constant"
        if method.step is not None:
            return
        self.is_smooth = not setting.program.loss.kinked
        self.is_known = constants.radius is not None and constants.row_lipschitz is not None
        self.noise = (
            constants.row_lipschitz if self.is_known else constants.first_row_gradient
        ) or 1.0
        self.noise /= math.sqrt(batch) if self.is_smooth else 1.0
        self.reach = constants.first_reach
        if method.schedule is None and not self.is_known:
            self.kind = "inverse_sqrt"
        if self.kind == "inverse_linear" and constants.convexity == 0:
            self.kind = "inverse_sqrt"
            setting.warnings.append("mu is 0, so the step is inverse_sqrt, not 1 / (mu t).")

    def holds_for(self, t: int) -> int:
        is_fixed = self.kind == "constant" and (self.setting.method.step or self.is_known)
        return self.per_pass if is_fixed else t // _STAIR + 1

    def __call__(self, t: int, row_smoothness: float) -> float:
        setting, constants, batch = self.setting, self.setting.constants, self.sampler.batch
        if setting.method.step is not None:
            fall = {"constant": 1, "inverse_sqrt": math.sqrt(t), "inverse_linear": t}[self.kind]
            return setting.method.step / fall
        # A gradient with no limit needs a step under 1 / L, and a batch earns one near it.
        stiffness = row_smoothness if self.is_smooth and constants.row_lipschitz is None else 0.0
        if batch > 1 and self.is_smooth:
            whole = constants.smoothness or row_smoothness
            stiffness = whole + max(row_smoothness - whole, 0.0) / batch
        if self.kind == "inverse_linear":
            return 1 / (stiffness + constants.convexity * t)
        if constants.radius is None:  # in its place, the farthest that the method has gone
            self.reach = max(self.reach, float(np.linalg.norm(self.sampler.x - setting.start)))
        steps = self.per_pass * setting.limit if self.kind == "constant" else t
        radius = self.reach if constants.radius is None else constants.radius
        return radius / (stiffness * radius + self.noise * np.sqrt(float(steps)))


def sgd(setting: Setting) -> Iterator[Iterate]:
    """Yields the mean of the points at which gradients were taken."""
    yield Iterate(setting.start, setting.constants.first_objective)
    sampler, taken = Sampler(setting), 0
    schedule = _Schedule(setting, sampler)

    def sweep(row_smoothness: float) -> None:
        picks, t = sampler.draw(), taken + 1
        while len(picks):
            steps = schedule.holds_for(t)
            sampler.run(picks[: steps * sampler.batch], schedule(t, row_smoothness), 1.0, 0.0)
            picks, t = picks[steps * sampler.batch :], t + steps

    for is_kept in _passes(setting, sampler, sweep):
        taken += schedule.per_pass * is_kept
        yield Iterate(
            (setting.start + sampler.total - sampler.x) / taken if taken else setting.start
        )


def variance_reduced(setting: Setting) -> Iterator[Iterate]:
    """SAG steps along the mean of remembered gradients; SAGA and SVRG correct it by the new one.

    SAG and SAGA remember each row's latest slope, and SVRG those at the start of the pass.
    """
    yield Iterate(setting.start, setting.constants.first_objective)
    name, sampler, n = setting.method.name, Sampler(setting), setting.program.design.n
    share, kick, learn = {
        "sag": (1.0, 0.0, 1 / n),
        "saga": (1 / 3, 1 - 1 / n, 1 / n),
        "svrg": (1 / 3, 1.0, 0.0),
    }[name]
    is_anchored = name == "svrg" or setting.is_warm  # an empty memory would throw a start away

    def sweep(row_smoothness: float) -> None:
        if is_anchored:
            sampler.remember(setting.full_gradient(sampler.x.copy()))
        step = setting.method.step or share / (row_smoothness or 1.0)
        sampler.run(sampler.draw(), step, kick, learn)

    for _ in _passes(setting, sampler, sweep):
        is_anchored = name == "svrg"
        yield Iterate(sampler.x.copy())


def dual_ascent(setting: Setting) -> Iterator[Iterate]:
    """SDCA maximises the dual in one row's slope; MISO moves that slope toward the loss's own."""
    program, g, constants = setting.program, setting.program.g, setting.constants
    yield Iterate(setting.start, constants.first_objective)
    sampler, design, is_exact = Sampler(setting), program.design, setting.method.name == "sdca"
    inverse = np.where(g.l2 > 0, 1 / g.l2, 0.0)
    stiffness = program.loss.weights * row_squares(design, inverse[:-1])
    share = 1.0 if is_exact else 1 / max(2 * (constants.curvature or 0.0) * stiffness.max(), 1.0)
    dual = certificate.dual_point(program, constants.point)
    if setting.is_warm and certificate.lower_bound(program, constants.point, dual) > 0:
        sampler.remember(constants.point)  # its slopes are a better dual point than 0
    pull = -sampler.drift
    x = g.clip((pull - np.clip(pull, -g.l1, g.l1)) * inverse)
    rule = (stiffness, float(setting.method.step or share), is_exact, uniform_inverse(g))
    while True:
        for sampled in sampler.portions(sampler.draw(), design.row_size + 100):
            dual_steps(design.store, sampled, *rule, (g.l1, inverse, g.lower, g.upper), pull, x)
        yield Iterate(x.copy())
