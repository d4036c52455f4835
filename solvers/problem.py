"""What a caller asks of the core: a problem, and how to solve it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # of float64, or a mask
Indices = NDArray[np.integer]
Matrix = Any  # a two-dimensional NumPy array or a SciPy sparse matrix


@dataclass(frozen=True)
class Loss:
    name: str
    parameter: float = 0.0  # tau for quantile, delta for huber


@dataclass(frozen=True)
class Penalty:
    l1: float = 0.0
    l2: float = 0.0
    group: float = 0.0
    groups: tuple[Indices, ...] = ()
    factors: Array | None = None


@dataclass(frozen=True)
class Constraint:
    """One constraint on the features `on`. Only the fields of its `kind` are read."""

    kind: str
    on: Indices
    lower: Array | float = -np.inf  # box
    upper: Array | float = np.inf  # box
    radius: float = 0.0  # l1_ball, l2_ball
    total: float = 1.0  # simplex
    A: Matrix = None  # linear_equality, linear_inequality; one row for halfspace
    b: Array | None = None
    decreasing: bool = False  # monotone


@dataclass(frozen=True)
class Problem:
    """Finite data of matching shapes. Two classes are coded -1 and +1, several 0 to k-1."""

    X: Matrix
    y: Array
    loss: Loss
    penalty: Penalty = Penalty()
    constraints: tuple[Constraint, ...] = ()
    intercept: bool = True
    standardize: bool = False
    weights: Array | None = None
    offset: Array | None = None
    classes: int = 0  # k for multinomial; 0 takes it from y
    features: list[str] | None = None  # names for messages; x0, x1, ... when absent


@dataclass(frozen=True)
class Model:
    """What stands between the features and the loss."""

    kind: str = "linear"
    degree: int = 2
    kernel: str = "rbf"
    gamma: float | None = None
    rank: int | None = None
    hidden: tuple[int, ...] = (16,)
    activation: str = "tanh"


@dataclass(frozen=True)
class Method:
    """A solver by name, with its options."""

    name: str = "auto"
    step: float | None = None
    radius: float | None = None
    restart: bool = False
    batch_size: int = 1
    schedule: str | None = None
    one_pass: bool = False


@dataclass(frozen=True)
class Start:
    coefficients: Array  # d, or d by k
    intercept: Array | float | None = None


@dataclass(frozen=True)
class Sums:
    """Weighted sums of products of [X, y - offset] less `centre`, and 1. Separate rows' add up."""

    centre: Array
    gram: Array


@dataclass(frozen=True)
class Options:
    method: Method = field(default_factory=Method)
    tolerance: float | Literal["statistical"] = 1e-6
    max_iterations: int | None = None
    time_limit: float | None = None
    seed: int = 0
    start: Start | None = None
    threads: int | None = None  # None takes every core
    sums: Sums | None = None  # of a least squares problem's rows, which spare a path its Gram
