"""From a job's spec and data to what the core solves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualgap.datasets.table import Rows, Table
from dualgap.errors import InvalidInput, TooLarge, enforce
from dualgap.settings import Limits
from dualgap.spec import InlineData, JobSpec
from dualgap.tasks.design import column_means, design_matrix
from dualgap.tasks.encoding import Encoding
from dualgap.tasks.levels import level_codes
from dualgap.tasks.roles import check_offsets, check_target, total_offset
from dualgap.tasks.sizes import check_model_size
from dualgap.tasks.source import Source, inline_source, stored_source
from dualgap.tasks.start import starting_point
from dualgap.tasks.terms import resolve_terms
from solvers.catalogue import refusal
from solvers.problem import Array, Loss, Method, Model, Options, Problem

_OFFSETS = ("offset", "exposure")


@dataclass(frozen=True)
class Task:
    problem: Problem
    model: Model
    options: Options
    encoding: Encoding
    warnings: tuple[str, ...] = ()
    coefficient_count: int = 0


@dataclass(frozen=True)
class Sample:
    X: Any
    y: Array
    weights: Array | None
    offset: Array | None


@dataclass(frozen=True)
class Selection:
    """A job that has passed every check. Its `rows` are positions from 0 to size - 1."""

    source: Source
    outline: Task  # complete but for the data
    fills_gaps: bool

    @property
    def size(self) -> int:
        return self.source.size

    @cached_property
    def y(self) -> Array:
        """The targets as the core takes them."""
        target, classes = self.source.roles["target"].column, self.outline.encoding.classes
        if classes is None:
            return np.ascontiguousarray(target.values)
        if self.outline.problem.classes:
            return level_codes(target, classes).astype(np.float64)
        last = classes[1] if target.is_numeric else target.levels.index(str(classes[1]))
        return (target.values == last) * 2.0 - 1.0

    @cached_property
    def weights(self) -> Array | None:
        role = self.source.roles.get("weights")
        return np.ascontiguousarray(role.column.values) if role else None

    @cached_property
    def folds(self) -> NDArray[np.int32] | None:
        """The fold column's values as codes from 0."""
        role = self.source.roles.get("folds")
        return level_codes(role.column, role.labels()) if role else None

    def task(self, rows: Rows = None) -> Task:
        """The job on some of its rows. Means are learned there; levels and classes on all rows."""
        source, encoding = self.source, self.outline.encoding
        if self.fills_gaps:
            means = column_means(
                source.table,
                source.features,
                set(source.levels),
                self._in_table(rows),
                _subset(self.weights, rows),
            )
            encoding = replace(encoding, means=means)
        task = replace(self.outline, encoding=encoding)
        return replace(task, problem=replace(task.problem, **vars(self.sample(task, rows))))

    def sample(self, task: Task, rows: Rows = None) -> Sample:
        """Some rows, encoded as `task` encodes its own."""
        source = self.source
        return Sample(
            design_matrix(source.table, source.features, task.encoding, self._in_table(rows)),
            _subset(self.y, rows),
            _subset(self.weights, rows),
            total_offset(source.roles.get("offset"), source.roles.get("exposure"), rows),
        )

    def _in_table(self, rows: Rows) -> Rows:
        kept = self.source.rows
        return rows if kept is None else _subset(kept, rows)


def _subset(values: Any, rows: Rows) -> Any:
    return values if values is None or rows is None else values[rows]


def select(
    spec: JobSpec,
    dataset: Table | None,
    limits: Limits,
    start: bytes | None = None,
    fold_column: str | None = None,
) -> Selection:
    """Check a job against its data. `start` is the packed fit of the job that `start.job` names."""
    if spec.time_limit is not None and spec.time_limit > limits.max_run_seconds:
        detail = f"A job may run for {limits.max_run_seconds:g} seconds (DUALGAP_MAX_RUN_SECONDS)."
        raise TooLarge("/time_limit", detail)
    if isinstance(spec.data, InlineData):
        source, fills_gaps = inline_source(spec.data, limits), False
    elif dataset is None:
        raise InvalidInput("/data/dataset", "There is no dataset with this id.")
    else:
        source = stored_source(spec.data, dataset, fold_column)
        fills_gaps = spec.data.missing == "mean"
    return Selection(source, _outline(spec, source, limits, start), fills_gaps)


def _encoding(spec: JobSpec, source: Source, limits: Limits) -> Encoding:
    roles, table = source.roles, source.table
    if spec.loss.type == "max_absolute" and "weights" in roles:
        raise InvalidInput("/data/weights", "The max_absolute loss takes no weights.")
    offsets = {name: role.column.name for name, role in roles.items() if name in _OFFSETS}
    if spec.loss.type == "multinomial" and offsets:
        detail = "With multinomial this would shift every class alike, which changes nothing."
        raise InvalidInput(f"/data/{next(iter(offsets))}", detail)
    check_offsets(roles.get("offset"), roles.get("exposure"))
    return Encoding(
        source.features,
        source.levels,
        classes=check_target(roles["target"], spec.loss.type, limits),
        offsets=offsets,
        file_columns=[] if table.is_array else list(table.columns),
        target=roles["target"].column.name,
        first_index=table.first_index,
    )


def _outline(spec: JobSpec, source: Source, limits: Limits, start: bytes | None) -> Task:
    encoding = _encoding(spec, source, limits)
    enforce(limits, "max_rows", source.size, "rows", "/data")
    enforce(limits, "max_features", encoding.width, "features", "/data")
    classes = len(encoding.classes or ()) if spec.loss.type == "multinomial" else 0
    model = _model(spec)
    count = check_model_size(model, source.size, encoding.width, max(classes, 1), limits)
    encoding, penalty, constraints = resolve_terms(spec, encoding, limits)
    names = encoding.features.given
    nothing = np.broadcast_to(0.0, (source.size, encoding.core_width))
    problem = Problem(
        X=nothing,
        y=nothing[:, 0],
        loss=Loss(spec.loss.type, getattr(spec.loss, "tau", getattr(spec.loss, "delta", 0.0))),
        penalty=penalty,
        constraints=constraints,
        intercept=spec.intercept,
        standardize=spec.standardize,
        classes=classes,
        features=encoding.without_held(np.array(names, object)).tolist()
        if encoding.held
        else names,
    )
    method = Method(name=spec.solver.type, **spec.solver.model_dump(exclude={"type"}))
    if reason := refusal(problem, model, method):
        blames_solver = method.name != "auto" and not refusal(problem, model, Method())
        raise InvalidInput("/solver" if blames_solver else "/model", reason)
    options = Options(
        method=method,
        tolerance=spec.tolerance,
        max_iterations=spec.max_iterations,
        time_limit=spec.time_limit,
        seed=spec.seed,
        start=starting_point(spec, model, encoding, start),
    )
    return Task(problem, model, options, encoding, tuple(source.warnings), count)


def _model(spec: JobSpec) -> Model:
    options = spec.model.model_dump(exclude={"type"})
    if "hidden" in options:
        options["hidden"] = tuple(options["hidden"])
    return Model(kind=spec.model.type, **options)
