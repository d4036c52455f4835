"""A job, and a study made of jobs."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, WrapValidator, model_validator

from dualgap.spec.base import (
    Flag,
    Id,
    NonNegative,
    Number,
    Numbers,
    Positive,
    Spec,
    Text,
    either,
    examples,
    one_of,
    refuse,
    whole_number,
)
from dualgap.spec.data import Data, DenseMatrix, StoredData
from dualgap.spec.methods import AutoSolver, LinearModel, ModelSpec, SolverSpec
from dualgap.spec.objective import ConstraintSpec, LossSpec, PenaltySpec

_VECTOR, _ROWS = TypeAdapter[Any](Numbers), TypeAdapter[Any](DenseMatrix)


def _vector_or_rows(values: object, _: Callable[..., Any]) -> Any:
    nested = isinstance(values, list) and bool(values) and isinstance(values[0], list)
    return (_ROWS if nested else _VECTOR).validate_python(values)


class StartSpec(Spec):
    """Where the solver begins: at given coefficients, or at the result of an earlier job."""

    coefficients: Annotated[Numbers | DenseMatrix, WrapValidator(_vector_or_rows)] | None = None
    """One per feature; for multinomial, one row per feature and one column per class."""
    intercept: Annotated[Number | Numbers, either({list: Numbers}, Number)] | None = None
    """One number; for multinomial, one per class."""
    job: Id | None = None
    """A job that is done, whose coefficients are matched by feature name."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.coefficients is None) == (self.job is None):
            refuse("Give either coefficients or job.")
        if self.job is not None and self.intercept is not None:
            refuse("The intercept comes from the job; leave it out.", "intercept")
        return self


Statistical = Annotated[Literal["statistical"], one_of("statistical")]
_EXAMPLE_DATA: dict[str, Any] = {
    "X": [[1, 2], [3, 5], [4, 1], [2, 2], [0, 4], [5, 3]],
    "y": [1, 0, 1, 0, 0, 1],
}


class JobSpec(Spec):
    """Minimise the weighted mean loss plus the penalty, subject to the constraints."""

    model_config = examples(
        {
            "data": _EXAMPLE_DATA,
            "loss": "logistic",
            "penalty": {"l2": 0.01},
            "constraints": ["nonnegative", {"type": "l1_ball", "radius": 3}],
        },
        {
            "data": {**_EXAMPLE_DATA, "features": ["dose", "age"]},
            "loss": {"type": "quantile", "tau": 0.9},
            "constraints": [{"type": "box", "on": ["dose"], "lower": 0, "upper": 1}],
        },
    )

    data: Data
    """The rows to fit: inline, or from an uploaded dataset."""
    loss: LossSpec
    """What a prediction costs."""
    penalty: PenaltySpec = Field(default_factory=PenaltySpec)
    """None by default."""
    constraints: Annotated[list[ConstraintSpec], Field(fail_fast=True, max_length=10_000)] = Field(
        default=[]
    )
    """Conditions on the coefficients, which all hold together."""
    intercept: Flag = True
    """Fit a constant term, which is never penalised or constrained."""
    standardize: Flag = False
    """Penalise each coefficient times its column's standard deviation. Constraints and results
    stay in the data's units."""
    model: ModelSpec = Field(default_factory=lambda: LinearModel(type="linear"))
    """What stands between the features and the loss; `linear` by default."""
    solver: SolverSpec = Field(default_factory=lambda: AutoSolver(type="auto"))
    """`auto` by default, or a named method."""
    tolerance: Annotated[Positive | Statistical, either({str: Statistical}, Positive)] = 1e-6
    """The gap to reach, relative to the objective; `statistical` is 1 / rows."""
    max_iterations: Annotated[int, *whole_number(0, 10**12)] | None = None
    """Stop after this many iterations, keeping the best point."""
    time_limit: Annotated[Positive, Field(le=1e9)] | None = None
    """Stop after this many seconds, keeping the best point."""
    seed: Annotated[int, *whole_number(0, 2**32 - 1)] = 0
    """The seed of anything random."""
    start: StartSpec | None = None
    """A point to begin from."""

    @property
    def dataset_id(self) -> str | None:
        return self.data.dataset if isinstance(self.data, StoredData) else None


class PathSpec(Spec):
    """The values of one penalty to solve for, each starting from the solution before."""

    penalty: Annotated[Literal["l1", "l2", "group"], one_of("l1", "l2", "group")] = "l1"
    """The penalty that varies. The job's other penalties stay as they are."""
    count: Annotated[int, *whole_number(1, 1_000)] | None = None
    """How many values to take, falling from where the first coefficient enters; 50 by default."""
    values: Annotated[list[NonNegative], Field(min_length=1, max_length=1_000)] | None = None
    """The values themselves, in place of `count`."""

    @model_validator(mode="after")
    def _count_or_values(self) -> Self:
        if self.values is not None and self.count is not None:
            refuse("Give count or values, not both.", "values")
        if self.values is None and self.count is None:
            self.count = 50
        return self


class FoldColumn(Spec):
    """Folds given by the data."""

    column: Text
    """Rows with the same value in this column are held out together. It is not a feature."""


FoldCount = Annotated[int, *whole_number(2, 100)]


class StudySpec(Spec):
    """A regularisation path, with or without cross-validation, or a comparison of solvers."""

    model_config = examples(
        {
            "job": {"data": _EXAMPLE_DATA, "loss": "squared"},
            "path": {"penalty": "l1", "count": 10},
            "folds": 3,
        },
        {
            "job": {"data": _EXAMPLE_DATA, "loss": "logistic", "penalty": {"l2": 0.1}},
            "compare": ["gd", "nesterov", "newton"],
        },
    )

    job: JobSpec
    """The problem under study."""
    path: PathSpec | None = None
    """Solve the job along a penalty's values."""
    folds: Annotated[FoldCount | FoldColumn, either({dict: FoldColumn}, FoldCount)] | None = None
    """Cross-validate the path: a number of seeded folds (stratified for classes), or a column."""
    compare: Annotated[list[SolverSpec], Field(min_length=1, max_length=32)] | None = None
    """Solve the job once with each of these solvers, in place of `path`."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.path is None) == (self.compare is None):
            refuse("Give either path or compare.")
        if self.path is None and self.folds is not None:
            refuse("Folds go with a path, not with a comparison.", "folds")
        if self.path and self.path.penalty == "group" and not self.job.penalty.groups:
            refuse("A path over the group penalty needs groups.", "job", "penalty", "groups")
        if isinstance(self.folds, FoldColumn) and self.job.dataset_id is None:
            refuse("Folds by column need a stored dataset.", "folds", "column")
        return self
