"""The entry for every model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from solvers import solve
from solvers.driver import MESSAGES, Clock, Stop
from solvers.methods import warming
from solvers.models import decision_values, monomials
from solvers.models.continuing import solve_on
from solvers.models.kernel import KernelModel
from solvers.models.network import NetworkModel
from solvers.outcome import Monitor, Solution
from solvers.path import penalty_grid, solve_path
from solvers.problem import Array, Loss, Model, Options, Penalty, Problem
from solvers.run import Run, current, running

__all__ = ["decision_values", "fit", "fit_grid", "fit_path", "warm_up"]


def _expanded(problem: Problem, model: Model) -> Problem:
    """The polynomial model as a linear problem. Its terms already index the expanded features."""
    given = problem.features or [f"x{j}" for j in range(problem.X.shape[1])]
    X = monomials.expand(problem.X, model.degree, current().check)
    return replace(problem, X=X, features=monomials.names(given, model.degree))


class PolynomialModel:
    def __init__(self, problem: Problem, model: Model, seed: int):
        self.problem = _expanded(problem, model)

    def solve(self, penalty: Penalty, clock: Clock) -> Solution:
        solution = solve_on(clock, replace(self.problem, penalty=penalty), clock.options.start)
        return replace(solution, features=self.problem.features)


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
    if model.kind in ("linear", "polynomial"):
        linear = problem if model.kind == "linear" else _expanded(problem, model)
        return penalty_grid(linear, name, count)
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
    if model.kind == "polynomial":
        linear = _expanded(problem, model)
        solutions = solve_path(linear, name, values, options, monitor)
        return (replace(solution, features=linear.features) for solution in solutions)
    penalties = (replace(problem.penalty, **{name: value}) for value in values)  # type: ignore[arg-type]
    return _fits(problem, model, penalties, options or Options(), monitor or Monitor())


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    solve.warm_up()
    with running(Run()):
        warming.exercise_kernels()
    fit(Problem(np.eye(2), np.array([-1.0, 1.0]), Loss("hinge"), Penalty(l2=1.0)), Model("kernel"))
