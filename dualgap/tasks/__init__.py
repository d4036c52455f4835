"""Between requests and the core: checks, problems, results by name and predictions."""

from dataclasses import fields

import numpy as np

from dualgap.datasets.table import Table
from dualgap.results import Result
from dualgap.settings import Limits
from dualgap.spec import JobSpec
from dualgap.tasks.fitted import Fitted
from dualgap.tasks.prediction import predict
from dualgap.tasks.selection import Sample, Selection, Task, select
from dualgap.tasks.separation import held_cause
from solvers.outcome import Solution

__all__ = [
    "Sample",
    "Selection",
    "Task",
    "build",
    "check",
    "pack",
    "predict",
    "select",
    "to_result",
]


def check(spec: JobSpec, dataset: Table | None, limits: Limits, start: bytes | None = None) -> None:
    """Raise `InvalidInput` for whatever can be known to be wrong without solving."""
    select(spec, dataset, limits, start)


def build(spec: JobSpec, dataset: Table | None, limits: Limits, start: bytes | None = None) -> Task:
    return select(spec, dataset, limits, start).task()


def to_result(task: Task, solution: Solution) -> Result:
    encoding, coefficients, intercept = task.encoding, solution.coefficients, solution.intercept
    reported = {
        "coefficients": None if coefficients is None else encoding.with_held(coefficients).tolist(),
        "intercept": None if intercept is None else np.asarray(intercept, np.float64).tolist(),
        "features": list(encoding.features if solution.features is None else solution.features),
        "classes": encoding.classes,
        "rows": task.problem.X.shape[0],
        "warnings": [*task.warnings, *solution.warnings],
    }
    if solution.status == "no_minimizer":
        reported["message"] = held_cause(task.problem, encoding) + solution.message
    facts = {field.name: getattr(solution, field.name) for field in fields(solution)}
    return Result.model_validate(facts | reported)


def pack(task: Task, solution: Solution) -> bytes | None:
    """What `predict` and `start.job` need of a job; None if it has no coefficients."""
    if solution.coefficients is None:
        return None
    intercept = np.asarray(0.0 if solution.intercept is None else solution.intercept, np.float64)
    return Fitted(
        task.problem.loss.name,
        task.model,
        task.encoding,
        solution.coefficients,
        intercept,
        solution.model_state,
    ).to_bytes()
