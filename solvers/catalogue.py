"""What each loss needs, and what each method and model accepts. It loads no compiled code."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from solvers.problem import Method, Model, Problem

EXACT_KERNEL_ROWS = 20_000


@dataclass(frozen=True)
class LossFacts:
    targets: Literal["real", "binary", "classes", "nonnegative", "positive"]
    curvature: float | None  # the largest second derivative; None at a kink


LOSSES = {
    "squared": LossFacts("real", 1.0),
    "huber": LossFacts("real", 1.0),
    "logistic": LossFacts("binary", 0.25),
    "squared_hinge": LossFacts("binary", 2.0),
    "multinomial": LossFacts("classes", 0.5),
    "poisson": LossFacts("nonnegative", math.inf),
    "gamma": LossFacts("positive", math.inf),
    "absolute": LossFacts("real", None),
    "quantile": LossFacts("real", None),
    "hinge": LossFacts("binary", None),
    "max_absolute": LossFacts("real", None),
}
BOUNDS = frozenset({"nonnegative", "box"})
BALLS = frozenset({"l1_ball", "l2_ball"})
LINEAR = frozenset({"simplex", "halfspace", "linear_equality", "linear_inequality", "monotone"})
SMOOTH = frozenset(name for name, facts in LOSSES.items() if facts.curvature)
_SUMS = frozenset(LOSSES) - {"max_absolute"}


@dataclass(frozen=True)
class MethodFacts:
    losses: frozenset[str] = frozenset(LOSSES)
    penalties: tuple[str, ...] = ("l1", "l2", "group")
    constraints: frozenset[str] = BOUNDS | BALLS | LINEAR
    needs_l2: bool = False  # on every coefficient, which rules out an intercept


_PROXIMAL = MethodFacts(SMOOTH)
_PLAIN = MethodFacts(SMOOTH, ("l2",), frozenset())
_DUAL = MethodFacts(_SUMS - {"multinomial"}, ("l1", "l2"), BOUNDS, needs_l2=True)
METHODS = {
    "auto": MethodFacts(),
    "gd": _PLAIN,
    "projected_gd": MethodFacts(SMOOTH, ("l2",)),
    "subgradient": MethodFacts(),
    "proximal_gd": _PROXIMAL,
    "nesterov": _PROXIMAL,
    "fista": _PROXIMAL,
    "newton": _PROXIMAL,
    "lbfgs": _PLAIN,
    "coordinate_descent": MethodFacts(SMOOTH, ("l1", "l2"), BOUNDS),
    "sgd": MethodFacts(_SUMS),
    "sag": _PLAIN,
    "saga": _PROXIMAL,
    "svrg": _PROXIMAL,
    "sdca": _DUAL,
    "miso": replace(_DUAL, losses=frozenset({"squared", "huber", "logistic", "squared_hinge"})),
}
NETWORK_METHODS = ("auto", "lbfgs", "gd", "sgd")


def refusal(problem: Problem, model: Model, method: Method) -> str | None:
    """Why this model or method cannot solve the problem, and which can. None if it can."""
    if reason := _model_obstacle(problem, model):
        return reason
    if reason := _obstacle(problem, model, method):
        able = [name for name in METHODS if not _obstacle(problem, model, Method(name))]
        return f"{method.name} {reason} These can solve this problem: {', '.join(able)}."
    return None


def _first_outside(names: Iterable[str], allowed: Iterable[str]) -> str | None:
    return next((name for name in names if name not in allowed), None)


def _penalties(problem: Problem) -> list[str]:
    return [name for name in ("l1", "l2", "group") if getattr(problem.penalty, name) > 0]


def _obstacle(problem: Problem, model: Model, method: Method) -> str | None:
    facts, loss = METHODS[method.name], problem.loss.name
    if model.kind == "network":
        if method.name not in NETWORK_METHODS:
            return "relies on convexity, and a network is not convex."
        if method.schedule == "inverse_linear" and method.step is None:
            return "needs a step for inverse_linear, since a network is not strongly convex."
        return None
    if loss not in facts.losses:
        return _loss_obstacle(loss, facts)
    if penalty := _first_outside(_penalties(problem), facts.penalties):
        if "l1" in facts.penalties:
            return "updates each coefficient on its own, and the group penalty ties them together."
        return f"needs a gradient, and the {penalty} penalty has none at 0."
    if kind := _first_outside((each.kind for each in problem.constraints), facts.constraints):
        if facts.constraints:
            return f"updates each coefficient on its own, and {kind} ties them together."
        return f"has no projection, so it cannot keep to {kind}."
    if facts.needs_l2 and (missing := _l2_obstacle(problem, model)):
        return f"needs a strongly convex penalty: {missing}."
    falling = method.schedule == "inverse_linear" and method.step is None
    if falling and loss != "squared" and (missing := _l2_obstacle(problem, model)):
        return (
            f"with inverse_linear steps by 1 / (mu t), and mu is 0 here: {missing}, or give a "
            "step or another schedule."
        )
    return None


def _loss_obstacle(loss: str, facts: MethodFacts) -> str:
    if loss == "max_absolute" and facts.losses != SMOOTH:
        return "samples the terms of a sum, and max_absolute is not a sum over rows."
    if loss not in SMOOTH:
        return f"needs a smooth loss, and {loss} has a kink."
    if loss == "multinomial":
        return "keeps one dual value for each row, and multinomial has one for each class."
    return f"needs a bound on the loss's curvature, and {loss} has none."


def _l2_obstacle(problem: Problem, model: Model) -> str | None:
    """What it would take for l2 to reach every entry."""
    factors = problem.penalty.factors
    needs = {
        "set l2 above 0": problem.penalty.l2 == 0,
        "set intercept to false": problem.intercept,
        "keep every factor above 0": factors is not None and not np.all(factors),
        # A constant column has a deviation of 0, and so no penalty.
        "set standardize to false": problem.standardize and model.kind != "kernel",
    }
    return " and ".join(need for need, unmet in needs.items() if unmet) or None


def _model_obstacle(problem: Problem, model: Model) -> str | None:
    kinds = [constraint.kind for constraint in problem.constraints]
    if problem.loss.name == "multinomial" and (kind := _first_outside(kinds, BOUNDS | BALLS)):
        return f"multinomial takes nonnegative, box, l1_ball and l2_ball, but not {kind}."
    if model.kind in ("linear", "polynomial"):
        return None
    extra = _first_outside([*_penalties(problem), *kinds], ["l2"])
    if extra or problem.penalty.factors is not None:
        return (
            f"A {model.kind} model has no coefficient for each feature, so it takes an l2 penalty "
            f"but not {extra or 'factors'}. The linear and polynomial models take them all."
        )
    rows = problem.X.shape[0]
    if model.kind == "network":
        if problem.loss.name not in SMOOTH:
            return (
                f"A network stops when its gradient is small, and {problem.loss.name} has a kink. "
                "Use a smooth loss, such as huber or squared_hinge, or the kernel model."
            )
    elif (model.rank or rows) >= rows and problem.penalty.l2 == 0:
        return "An exact kernel can fit any targets perfectly. Give an l2 penalty, or a rank."
    elif min(model.rank or rows, rows) > EXACT_KERNEL_ROWS:
        return (
            f"A kernel is exact up to {EXACT_KERNEL_ROWS:,} rows, and there are {rows:,}. "
            "Give a smaller rank, such as 1000, for a Nystrom approximation."
        )
    return None
