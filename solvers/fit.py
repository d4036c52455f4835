"""The entry for every model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from solvers import solve
from solvers.driver import MESSAGES, Clock, Stop
from solvers.methods import warming
from solvers.models import decision_values
from solvers.models.kernel import KernelModel
from solvers.models.network import NetworkModel
from solvers.models.polynomial import PolynomialModel
from solvers.outcome import Monitor, Solution
from solvers.path import penalty_grid, solve_path
from solvers.problem import Array, Loss, Model, Options, Penalty, Problem
from solvers.run import Run, running

__all__ = ["decision_values", "fit", "fit_grid", "fit_path", "warm_up"]


_MODELS: dict[str, type[PolynomialModel | KernelModel | NetworkModel]] = {
    "polynomial": PolynomialModel,
    "kernel": KernelModel,
    "network": NetworkModel,
}


def _fits(
    problem: Problem, model: Model, penalties: Iterable[Penalty], options: Options, monitor: Monitor
) -> Iterator[Solution]:
    prepared = None
    for penalty in penalties:
        clock = Clock(options, monitor)
        clock.run.check = clock.check
        with running(clock.run):
            try:
                prepared = prepared or _MODELS[model.kind](problem, model, options.seed)
                solution = prepared.solve(penalty, clock)
            except Stop as stop:
                solution = Solution(stop.status, MESSAGES[stop.status], options.method.name)
        yield replace(solution, seconds=clock.seconds)


def fit(
    problem: Problem, model: Model, options: Options | None = None, monitor: Monitor | None = None
) -> Solution:
    if model.kind == "linear":
        return solve.solve(problem, options, monitor)
    return next(
        _fits(problem, model, [problem.penalty], options or Options(), monitor or Monitor())
    )


def fit_grid(problem: Problem, model: Model, name: str, count: int) -> Array:
    """Falling values of one penalty, for a path."""
    if model.kind == "linear":
        return penalty_grid(problem, name, count)
    if model.kind == "polynomial":
        expanded = PolynomialModel(problem, model)
        if expanded.overflows:  # each point will say so
            return np.geomspace(1.0, 1e-3, count)
        return penalty_grid(expanded.linear, name, count)
    # A kernel's features have a norm of 1 in every row, and a network's are near that.
    unit = replace(problem, X=np.ones((len(problem.y), 1)), standardize=False, features=None)
    return penalty_grid(unit, name, count) / 10


def fit_path(
    problem: Problem,
    model: Model,
    name: str,
    values: Iterable[float],
    options: Options | None = None,
    monitor: Monitor | None = None,
) -> Iterator[Solution]:
    """What `fit` gives at each value of one penalty, with the features mapped only once."""
    if model.kind == "linear":
        return solve_path(problem, name, values, options, monitor)
    if model.kind == "polynomial" and not (expanded := PolynomialModel(problem, model)).overflows:
        solutions = solve_path(expanded.linear, name, values, options, monitor)
        return (replace(solution, features=expanded.linear.features) for solution in solutions)
    penalties = (replace(problem.penalty, **{name: value}) for value in values)  # type: ignore[arg-type]
    return _fits(problem, model, penalties, options or Options(), monitor or Monitor())


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    solve.warm_up()
    with running(Run()):
        warming.exercise_kernels()
    fit(Problem(np.eye(2), np.array([-1.0, 1.0]), Loss("hinge"), Penalty(l2=1.0)), Model("kernel"))
