"""What each method's theorem promises of F - F*, and the analysis that a result reports."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from solvers.methods.setting import Setting

_DESCENT = ("gd", "projected_gd", "proximal_gd")
_ACCELERATED = ("nesterov", "fista")
_FINITE_SUMS = ("sag", "saga", "svrg", "sdca", "miso")
_MOST = 2**62


@dataclass(frozen=True)
class Guarantee:
    """`at(t, E0)` holds after t iterations; `needs(eps, E0)` iterations reach eps."""

    at: Callable[[int, float], float]
    horizon: Callable[[float], float] | None = None  # for a step that depends on T

    def needs(self, error: float, excess: float) -> int | None:
        if excess <= error:
            return 0
        if self.horizon is None:
            count: float = bisect_left(
                range(_MOST), True, 1, key=lambda t: self.at(t, excess) <= error
            )
        else:
            count = self.horizon(error) if error > 0 else _MOST
        return math.ceil(count) if count < _MOST else None


def _decay(rate: float, t: int) -> float:
    return math.exp(t * math.log1p(-rate)) if rate < 1 else 0.0


def _constant_step(R: float, G: float, per_iteration: int, limit: int, lag: float) -> Guarantee:
    """For the step R / (G sqrt T). `lag` is the first point's penalty, which a prox leaves out."""
    root = math.sqrt(per_iteration * max(limit, 1))

    def at(t: int, excess: float) -> float:
        steps = t * per_iteration
        return R * G * (root / steps + 1 / root) / 2 + lag / steps

    def horizon(error: float) -> float:
        half = min(R * G / (2 * error), 1e100)
        return (half + math.sqrt(half**2 + lag / error)) ** 2 / per_iteration

    return Guarantee(at, horizon)


def _lacks(setting: Setting, constant: str) -> None:
    loss, given = setting.program.loss.name, setting.constants
    bounded = "intercept: false with a bounded constraint set"
    remedies = {
        "radius": "the distance to the optimum is unknown. Give the solver a radius, or set "
        f"{bounded} or with l2 on every feature",
        "smoothness": f"the {loss} loss has no global smoothness constant, so steps are found by "
        "backtracking",
        "lipschitz": f"the {loss} loss's gradient has no known limit. Set {bounded}"
        + ("" if given.radius is None else " small enough to give one"),
    }
    setting.warnings.append(f"The trace has no bound: {remedies[constant]}.")


def _for_sgd(setting: Setting) -> Guarantee | None:
    constants, method = setting.constants, setting.method
    if constants.radius is None or constants.row_lipschitz is None:
        if method.schedule != "inverse_linear":
            _lacks(setting, "radius" if constants.radius is None else "lipschitz")
        return None
    is_batched = method.batch_size > 1 and not setting.program.loss.kinked
    if is_batched or method.schedule not in (None, "constant"):
        return None
    steps = -(-setting.program.design.n // method.batch_size)
    lag = setting.program.g.value(setting.start)
    return _constant_step(constants.radius, constants.row_lipschitz, steps, setting.limit, lag)


def guarantee(setting: Setting) -> Guarantee | None:
    """None where the theorem does not apply; a missing constant adds a warning."""
    constants, name = setting.constants, setting.method.name
    if setting.method.step is not None or setting.method.restart:
        return None
    if name == "sgd":
        return _for_sgd(setting)
    if name not in (*_DESCENT, *_ACCELERATED, "subgradient"):
        return None
    R, mu = constants.radius, constants.convexity
    steepness = "lipschitz" if name == "subgradient" else "smoothness"
    L = getattr(constants, steepness)
    if R is None or L is None:
        _lacks(
            setting,
            steepness if R is not None or (L, steepness) == (None, "smoothness") else "radius",
        )
        return None
    if name == "subgradient":
        return _constant_step(R, L, 1, setting.limit, 0.0)
    if name in _DESCENT:
        return Guarantee(lambda t, E0: _decay(mu / L, t) * E0 if mu else L * R * R / (2 * t))
    if mu:
        return Guarantee(lambda t, E0: _decay(math.sqrt(mu / L), t) * (E0 + mu * R * R / 2))
    return Guarantee(lambda t, E0: 2 * L * R * R / (t + 1) ** 2)


def _plain(value: float | None) -> float | None:
    if value is None or not math.isfinite(value):
        return None
    return value if isinstance(value, int) else float(value)


def analysis(setting: Setting, predicted: int | None) -> dict[str, float | None]:
    constants, name = setting.constants, setting.method.name
    mu = constants.convexity
    L, condition = constants.smoothness, None
    if L is not None and mu > 0 and math.isfinite(L / mu):
        condition = L / mu
    found = {
        "smoothness": L,
        "strong_convexity": mu,
        "condition_number": condition,
        "lipschitz": constants.row_lipschitz if name == "sgd" else constants.lipschitz,
        "radius": constants.radius,
        "predicted_iterations": predicted,
        "estimation_bound": constants.estimation_bound,
    }
    if name in _FINITE_SUMS and L is not None and constants.curvature is not None:
        found["row_smoothness"] = constants.row_smoothness(constants.curvature)
    return {key: _plain(value) for key, value in found.items()}
