"""What the core reports: trace points while it runs, and a solution at the end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from solvers.problem import Array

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


@dataclass(frozen=True)
class TracePoint:
    """Every number is finite or None."""

    iteration: int
    seconds: float
    passes: float
    objective: float | None
    lower_bound: float | None
    gap: float | None
    bound: float | None = None


@dataclass(frozen=True)
class Monitor:
    """The caller's view of a run. All are called many times a second, so they must be cheap."""

    on_point: Callable[[TracePoint], None] = lambda point: None
    cancelled: Callable[[], bool] = lambda: False
    threads: Callable[[], int | None] = lambda: None  # replaces the options' count while it runs


@dataclass
class Solution:
    """Every number is finite or None."""

    status: Status
    message: str
    solver: str
    objective: float | None = None
    loss: float | None = None  # the objective without its penalty
    lower_bound: float | None = None
    gap: float | None = None
    rounding: float | None = None
    violation: float | None = None
    coefficients: Array | None = None  # d, or d by k
    intercept: Array | float | None = None  # a number, or k of them; 0 without an intercept
    iterations: int = 0
    seconds: float = 0.0
    oracle_calls: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    analysis: dict[str, float | None] | None = None
    gradient_norm: float | None = None  # network only
    features: list[str] | None = None  # set when a model replaces the problem's features
    model_state: dict[str, Array] = field(default_factory=dict)  # what a model needs to predict
