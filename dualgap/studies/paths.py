"""Solving a path on all rows, or on all but one fold."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from solvers.fit import decision_values
from solvers.path import penalty_grid, solve_path
from threadpoolctl import threadpool_limits

from dualgap.studies.folds import UNUSED, assign_folds
from dualgap.studies.study import Study
from dualgap.tasks import Sample, Task
from solvers.losses import mean_loss
from solvers.outcome import Monitor, Solution
from solvers.problem import Array

Json = dict[str, Any]

_CERTIFICATE = ("status", "objective", "lower_bound", "gap", "iterations", "seconds")
_BATCH_NUMBERS = 2**23


def falling_values(study: Study, threads: int) -> list[float]:
    """The values to solve for, strongest first. Every fold uses those found on all rows."""
    path = study.spec.path
    assert path
    if path.count is None:
        return sorted(set(path.values or ()), reverse=True)
    problem = study.selection().task().problem
    with threadpool_limits(threads):
        return [float(value) for value in penalty_grid(problem, path.penalty, path.count)]


def whole_path(study: Study, values: list[float], threads: int, monitor: Monitor) -> Json:
    """The path on all rows, with its coefficients."""
    task = study.selection().task()
    features, warnings, points = list(task.encoding.features), list(task.warnings), []
    for solution in _solutions(study, task, values, threads, monitor):
        point = {name: getattr(solution, name) for name in _CERTIFICATE}
        point |= {"training_loss": solution.loss, "intercept": solution.intercept}
        if solution.coefficients is not None:
            point["coefficients"] = np.array(solution.coefficients, order="C")
        points.append(point)
        features = solution.features or features
        warnings += solution.warnings
        if solution.status in ("infeasible", "no_minimizer"):
            warnings.append(solution.message)
    return {
        "values": values,
        "points": points,
        "features": features,
        "classes": task.encoding.classes,
        "warnings": list(dict.fromkeys(warnings)),
    }


def fold_path(study: Study, values: list[float], fold: int, threads: int, monitor: Monitor) -> Json:
    """The path without one fold's rows, and each point's loss on them."""
    assert study.spec.folds
    selection = study.selection()
    folds = assign_folds(selection, study.spec.folds)
    task = selection.task(np.flatnonzero((folds != fold) & (folds != UNUSED)))
    held_out = selection.sample(task, np.flatnonzero(folds == fold))

    # Scoring many points in one product reads the held-out rows once, not once for each.
    numbers = max(held_out.X.shape) * max(task.problem.classes, 1)
    batch_size = max(1, _BATCH_NUMBERS // numbers) if task.model.kind == "linear" else 1
    solutions, points = _solutions(study, task, values, threads, monitor), []
    while batch := list(islice(solutions, batch_size)):
        with threadpool_limits(threads), np.errstate(all="ignore"):
            scores = _decision_values(task, [s for s in batch if _is_usable(s)], held_out)
            for solution in batch:
                loss = _loss(task, held_out, next(scores)) if _is_usable(solution) else None
                points.append(
                    {"status": solution.status, "training": solution.loss, "validation": loss}
                )
    weight = len(held_out.y) if held_out.weights is None else held_out.weights.sum()
    return {"points": points, "weight": float(weight)}


def _solutions(
    study: Study, task: Task, values: list[float], threads: int, monitor: Monitor
) -> Iterator[Solution]:
    """A cancel ends the path at the last point that was complete."""
    assert study.spec.path
    options = replace(task.options, threads=threads)
    for solution in solve_path(task.problem, study.spec.path.penalty, values, options, monitor):
        if solution.status == "cancelled":
            return
        yield solution
        if monitor.cancelled():
            return


def _is_usable(solution: Solution) -> bool:
    return solution.coefficients is not None


def _decision_values(task: Task, solutions: list[Any], rows: Sample) -> Iterator[Array]:
    if task.model.kind != "linear":
        for s in solutions:
            yield decision_values(task.model, s.model_state, s.coefficients, s.intercept, rows.X)
        return
    stacked = np.stack([solution.coefficients for solution in solutions], axis=1)
    products = rows.X @ stacked.reshape(len(stacked), -1)
    products = products.reshape(len(products), *stacked.shape[1:])
    for index, solution in enumerate(solutions):
        yield products[:, index] + solution.intercept


def _loss(task: Task, rows: Sample, z: Array) -> float | None:
    z = z if rows.offset is None else z + rows.offset
    loss = mean_loss(task.problem.loss, rows.y, z, rows.weights)
    return loss if np.isfinite(loss) else None
