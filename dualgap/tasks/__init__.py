"""Between requests and the core: checks, problems, results by name and predictions."""

import numpy as np
import orjson

from dualgap.datasets.table import Names, Table
from dualgap.results import ResultSummary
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
    "report",
    "select",
]


def check(spec: JobSpec, dataset: Table | None, limits: Limits, start: bytes | None = None) -> None:
    """Raise `InvalidInput` for whatever can be known to be wrong without solving."""
    select(spec, dataset, limits, start)


def build(spec: JobSpec, dataset: Table | None, limits: Limits, start: bytes | None = None) -> Task:
    return select(spec, dataset, limits, start).task()


def report(task: Task, solution: Solution) -> tuple[bytes, bytes]:
    """The JSON of a `Result`, and of its `ResultSummary`."""
    encoding, coefficients, intercept = task.encoding, solution.coefficients, solution.intercept
    facts = vars(solution) | {
        "rows": task.problem.X.shape[0],
        "warnings": [*task.warnings, *solution.warnings],
    }
    if solution.status == "no_minimizer":
        facts["message"] = held_cause(task.problem, encoding) + solution.message
    summary = ResultSummary.model_validate(facts).model_dump_json().encode()
    # These may hold millions of entries, so none becomes a Python object.
    if coefficients is not None:
        coefficients = np.ascontiguousarray(encoding.with_held(coefficients), np.float64)
    features = encoding.features if solution.features is None else Names(list(solution.features))
    point = {
        "coefficients": coefficients,
        "intercept": None if intercept is None else np.asarray(intercept, np.float64).tolist(),
        "features": orjson.Fragment(features.json),
        "classes": encoding.classes,
    }
    rest = memoryview(orjson.dumps(point, option=orjson.OPT_SERIALIZE_NUMPY))[1:]
    return b",".join((summary[:-1], rest)), summary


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
