"""What the service answers. These models load no server or compiled code."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from dualgap.spec.base import examples

# Not imported from the core: a client's working folder may have a `solvers` of its own.
Status = Literal[
    "optimal",
    "stationary",
    "iteration_limit",
    "time_limit",
    "stalled",
    "cancelled",
    "diverged",
    "infeasible",
    "no_minimizer",
]
State = Literal["queued", "running", "finished", "failed", "cancelled"]
Label = int | float | str
Coefficients = list[float] | list[list[float]]
Intercept = float | list[float]


class Reply(BaseModel):
    # Unknown fields are ignored, so that a client keeps working against a newer server.
    model_config = ConfigDict(use_attribute_docstrings=True, from_attributes=True)


class TracePoint(Reply):
    """The state of a solver after one iteration."""

    iteration: int
    """0 is the start. For a method that samples rows, an iteration is one pass."""
    seconds: float
    """Time since the solve began."""
    passes: float
    """Work so far, in passes over the data."""
    objective: float | None = None
    """The objective of the best feasible point so far."""
    lower_bound: float | None = None
    """A dual value: the optimum is not below it."""
    gap: float | None = None
    """objective - lower_bound."""
    bound: float | None = None
    """What a named method's theorem guarantees of objective - optimum, where it is known."""


class Trace(Reply):
    """A job's progress. A long trace is thinned, keeping its first and last points."""

    points: list[TracePoint]


class ResultSummary(Reply):
    """Why the solver stopped, and how far from the optimum it is proved to be."""

    status: Status
    """`optimal` promises that the gap met the tolerance."""
    message: str
    """What the status means here, and what to do about it."""
    objective: float | None = None
    """The objective at exactly the point returned."""
    lower_bound: float | None = None
    """A dual value, never above the optimum beyond rounding; null where none is known."""
    gap: float | None = None
    """objective - lower_bound."""
    rounding: float | None = None
    """How far rounding errors in the predictions can move the objective."""
    violation: float | None = None
    """The largest amount by which a constraint is broken."""
    solver: str
    """The method that ran."""
    iterations: int = 0
    """Steps taken, or passes for a method that samples rows."""
    seconds: float = 0.0
    """From data in memory to certified answer, with every conversion counted."""
    rows: int | None = None
    """How many rows were fitted, after `where` and `missing`."""
    oracle_calls: dict[str, int] = {}
    """Evaluations of the function, gradient, Hessian and projection."""
    warnings: list[str] = []
    """What was skipped or assumed, in reading the data or in solving."""
    analysis: dict[str, int | float | None] | None = None
    """A named method's constants, predicted iterations and estimation bound, where known."""
    gradient_norm: float | None = None
    """For a network, which has no gap."""


class Result(ResultSummary):
    """A solution and its certificate."""

    coefficients: Coefficients | None = None
    """One per feature; for multinomial, a row per feature and a column per class. Null if no
    feasible point was found."""
    intercept: Intercept | None = None
    """One number, or one per class for multinomial."""
    features: list[str] = []
    """The coefficients' names. A category's are `column=level`."""
    classes: list[Label] | None = None
    """A classifier's labels, sorted. Of two, the last is the positive one."""


class Failure(Reply):
    """Why work ended without a result."""

    code: str
    """A fixed word for the cause, such as `memory_limit`."""
    message: str
    """The cause, as a sentence."""


class Lifecycle(Reply):
    id: str
    state: State
    """`finished` says that the solver stopped, and the result's `status` says why."""
    done: bool
    """True once the state is final: finished, failed or cancelled."""
    error: Failure | None = None
    """Why it failed, if it did."""
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None


class Attempted(Lifecycle):
    attempts: int = 0
    """How many times a worker has started it."""
    progress: TracePoint | None = None
    """The latest trace point, while it runs."""


class Job(Attempted):
    """A job, and its result once there is one."""

    model_config = examples(
        {
            "id": "054327286045169a78e42b1f",
            "state": "finished",
            "done": True,
            "attempts": 1,
            "created_at": "2027-01-04T10:00:00Z",
            "result": {
                "status": "optimal",
                "message": "The gap to the optimum is proved to be within the tolerance.",
                "objective": 0.5,
                "lower_bound": 0.5,
                "gap": 0.0,
                "coefficients": [1.0],
                "intercept": 0.5,
                "features": ["dose"],
                "solver": "newton",
                "iterations": 1,
            },
        }
    )

    result: Result | None = None
    """Null until the solver stops."""


class JobSummary(Attempted):
    """A job without its coefficients."""

    result: ResultSummary | None = None


class JobList(Reply):
    """Jobs, newest first."""

    items: list[JobSummary]
    next: str | None = None
    """The `cursor` of the following page; null on the last."""


class Predictions(Reply):
    """One prediction per row, in the rows' order."""

    model_config = examples(
        {"predictions": ["yes"], "probabilities": [[0.2, 0.8]], "classes": ["no", "yes"]}
    )

    predictions: list[float] | list[Label]
    """Labels for a classifier, exp(z) for poisson and gamma, and z otherwise."""
    probabilities: list[list[float]] | None = None
    """Rows by `classes`, for logistic and multinomial."""
    classes: list[Label] | None = None
    """A classifier's labels, sorted."""
    warnings: list[str] | None = None
    """What was skipped or assumed in reading the dataset, if anything was."""


class Column(Reply):
    """One column of a dataset."""

    name: str
    type: Literal["number", "category", "date", "text", "mixed"]
    """A `date`, a `text` (an id or free text) or a `mixed` column (numbers with words among them)
    is a feature only if `categorical` names it."""
    missing: int = 0
    """How many cells are missing."""
    levels: list[str] | None = None
    """A category's levels, sorted; the first 1,000 of them."""
    level_count: int | None = None
    """How many different values a column has, unless it holds numbers."""
    minimum: float | None = None
    """Of a column of numbers, like `maximum` and `mean`."""
    maximum: float | None = None
    mean: float | None = None
    note: str | None = None
    """Why the column is not a feature as it stands, and what to do about it."""


class DatasetDescription(Reply):
    """What reading a file found."""

    name: str
    format: str
    """The format in which it was read."""
    rows: int
    """Rows of data, without titles, totals and empty rows."""
    columns: list[Column]
    """A table's columns. For an npz or LIBSVM file, the target and at most 1,000 features."""
    column_count: int
    """How many columns there are, listed or not."""
    target: str | None = None
    """The target of a job that names none."""
    sparse: bool = False
    """Whether the features are stored as a sparse matrix."""
    warnings: list[str] = []
    """What was skipped or assumed in reading the file."""


class Dataset(DatasetDescription):
    """An uploaded file."""

    id: str
    created_at: datetime


class DatasetList(Reply):
    """Datasets, newest first."""

    items: list[Dataset]
    next: str | None = None
    """The `cursor` of the following page; null on the last."""


class StudyPoint(Reply):
    """One value of a path, or one solver of a comparison."""

    status: Status | None = None
    """Null for a compared solver whose job ended without a result."""
    objective: float | None = None
    lower_bound: float | None = None
    gap: float | None = None
    iterations: int | None = None
    seconds: float | None = None
    value: float | None = None
    """The penalty's value, on a path."""
    coefficients: Coefficients | None = None
    intercept: Intercept | None = None
    solver: str | None = None
    job: str | None = None
    """The job that holds a compared solver's result and trace."""
    training_loss: float | None = None
    """The mean loss on the rows fitted, without the penalty."""
    validation_loss: float | None = None
    """The mean loss on held-out rows, without the penalty."""
    validation_loss_se: float | None = None
    """Its standard error across folds."""


class StudyResult(Reply):
    """The points of a study, and with folds the values to choose."""

    points: list[StudyPoint]
    features: list[str] = []
    classes: list[Label] | None = None
    best: StudyPoint | None = None
    """The point with the least validation loss."""
    one_se: StudyPoint | None = None
    """The strongest penalty within one standard error of the best."""
    job: str | None = None
    """The job that refits the best value on all rows."""
    warnings: list[str] = []


class Study(Lifecycle):
    """A study, and its result once there is one."""

    result: StudyResult | None = None


class StudyList(Reply):
    """Studies, newest first, without their results."""

    items: list[Study]
    next: str | None = None
    """The `cursor` of the following page; null on the last."""


class FieldError(Reply):
    """One fault in a request."""

    model_config = examples(
        {"pointer": "/loss", "detail": "Unknown loss 'logistik'. Did you mean 'logistic'?"}
    )

    pointer: str
    """A JSON pointer to the field; empty for the request as a whole."""
    detail: str


class ProblemDetails(Reply):
    """An error, as RFC 9457 describes."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] | None = None
    """On a 422, the fields at fault."""
