"""Solving a path on all rows, or on all but one fold."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualgap.studies.folds import assign_folds
from dualgap.studies.shared_sums import folds_share_rows, from_text
from dualgap.studies.study import Study
from dualgap.tasks import Sample, Selection, Task
from solvers.fit import decision_values, fit_grid, fit_path
from solvers.losses import mean_loss
from solvers.outcome import Monitor, Solution
from solvers.problem import Array
from solvers.run import Run, running

Json = dict[str, Any]

_CERTIFICATE = ("status", "objective", "lower_bound", "gap", "iterations", "seconds")
_BATCH_NUMBERS = 2**23
_OUT_OF_TIME = "The path was cut short by the longest run allowed (DUALGAP_MAX_RUN_SECONDS)."


def falling_values(study: Study) -> list[float]:
    """The values to solve for, strongest first. Every fold uses those found on all rows."""
    path = study.spec.path
    assert path
    if path.count is None:
        return sorted(set(path.values or ()), reverse=True)
    task = study.selection.task()
    values = fit_grid(task.problem, task.model, path.penalty, path.count)
    return list(dict.fromkeys(map(float, values)))


@dataclass(frozen=True)
class Path:
    """One job's walk down `values`, which has to end by the monotonic clock's `deadline`."""

    study: Study
    values: list[float]
    monitor: Monitor
    deadline: float
    sums: str | None = None  # of the rows that it fits

    def on_all_rows(self) -> Json:
        """The path with its coefficients."""
        task = self.study.selection.task()
        features, warnings, points = list(task.encoding.features), list(task.warnings), []
        for solution in self._solutions(task):
            point = {name: getattr(solution, name) for name in _CERTIFICATE}
            point |= {"training_loss": solution.loss, "intercept": solution.intercept}
            if solution.coefficients is not None:
                reported = task.encoding.with_held(solution.coefficients)
                point["coefficients"] = np.array(reported, order="C")
            points.append(point)
            features = solution.features or features
            warnings += solution.warnings
            if solution.status in ("infeasible", "no_minimizer"):
                warnings.append(solution.message)
        return {
            "values": self.values,
            "points": points,
            "features": features,
            "classes": task.encoding.classes,
            "warnings": list(dict.fromkeys(warnings)),
        }

    def without_fold(self, fold: int) -> Json:
        """The path without one fold's rows, and each point's loss on them."""
        assert self.study.spec.folds
        selection = self.study.selection
        folds = assign_folds(selection, self.study.spec.folds)
        task = _training_task(selection, folds != fold)
        held_out = selection.sample(task, np.flatnonzero(folds == fold))

        # Scoring many points in one product reads the held-out rows once, not once for each.
        numbers = max(held_out.X.shape) * max(task.problem.classes, 1)
        batch_size = max(1, _BATCH_NUMBERS // numbers) if task.model.kind == "linear" else 1
        solutions, points = self._solutions(task), []
        while batch := list(islice(solutions, batch_size)):
            with running(Run()):
                scores = _decision_values(task, list(filter(_is_usable, batch)), held_out)
                for fit in batch:
                    loss = _loss(task, held_out, next(scores)) if _is_usable(fit) else None
                    points.append({"status": fit.status, "training": fit.loss, "validation": loss})
        weight = len(held_out.y) if held_out.weights is None else held_out.weights.sum()
        return {"points": points, "weight": float(weight)}

    def _solutions(self, task: Task) -> Iterator[Solution]:
        """A cancel ends the path at the last complete point. The deadline leaves the rest empty."""
        assert self.study.spec.path

        def stopped() -> bool:
            return self.monitor.cancelled() or time.monotonic() > self.deadline

        monitor = Monitor(cancelled=stopped, threads=self.monitor.threads)
        options = replace(task.options, threads=self.monitor.threads())
        if self.sums:
            options = replace(options, sums=from_text(self.sums, task.problem.X.shape[1]))
        penalty, unsolved = self.study.spec.path.penalty, len(self.values)
        for solution in fit_path(task.problem, task.model, penalty, self.values, options, monitor):
            if solution.status == "cancelled":
                break
            yield solution
            unsolved -= 1
            if stopped():
                break
        if not self.monitor.cancelled():
            yield from [Solution("time_limit", "", "", warnings=[_OUT_OF_TIME])] * unsolved


def _training_task(selection: Selection, trains: NDArray[np.bool_]) -> Task:
    if not folds_share_rows(selection):
        return selection.task(np.flatnonzero(trains))
    task = selection.task()  # the core passes over rows of weight 0, so none is copied
    weights = np.where(trains, 1.0 if selection.weights is None else selection.weights, 0.0)
    return replace(task, problem=replace(task.problem, weights=weights))


def _is_usable(solution: Solution) -> bool:
    return solution.coefficients is not None


def _decision_values(task: Task, solutions: list[Any], rows: Sample) -> Iterator[Array]:
    if task.model.kind != "linear":
        for s in solutions:
            yield decision_values(task.model, s.model_state, s.coefficients, s.intercept, rows.X)
        return
    stacked = np.stack([solution.coefficients for solution in solutions], axis=1)
    products = stacked.reshape(len(stacked), -1).T @ rows.X.T
    for z, solution in zip(products.reshape(*stacked.shape[1:], -1), solutions, strict=True):
        yield z.T + solution.intercept


def _loss(task: Task, rows: Sample, z: Array) -> float | None:
    z = z if rows.offset is None else z + rows.offset
    loss = mean_loss(task.problem.loss, rows.y, z, rows.weights)
    return loss if np.isfinite(loss) else None
