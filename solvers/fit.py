"""The entry for every model."""

from collections.abc import Iterator

from solvers import solve
from solvers.outcome import Monitor, Solution
from solvers.problem import Array, Matrix, Model, Options, Problem


def fit(
    problem: Problem, model: Model, options: Options | None = None, monitor: Monitor | None = None
) -> Solution:
    if model.kind != "linear":
        raise NotImplementedError(f"The {model.kind} model is not built yet.")
    return solve.solve(problem, options, monitor)


def fit_grid(problem: Problem, model: Model, name: str, count: int) -> Array:
    """Falling values of one penalty, for a path."""
    from solvers.path import penalty_grid

    return penalty_grid(problem, name, count)


def fit_path(
    problem: Problem,
    model: Model,
    name: str,
    values: list[float],
    options: Options,
    monitor: Monitor,
) -> Iterator[Solution]:
    """What `fit` gives at each value of one penalty, with the features mapped only once."""
    from solvers.path import solve_path

    if model.kind != "linear":
        raise NotImplementedError(f"The {model.kind} model is not built yet.")
    return solve_path(problem, name, values, options, monitor)


def decision_values(
    model: Model, state: dict[str, Array], coefficients: Array, intercept: Array | float, X: Matrix
) -> Array:
    """z for new rows, without any offset."""
    return X @ coefficients + intercept


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    solve.warm_up()
