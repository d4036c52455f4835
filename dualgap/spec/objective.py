"""What is minimised: the loss, the penalty and the constraints."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dualgap.spec.base import (
    Features,
    NonNegative,
    Number,
    Numbers,
    Positive,
    Spec,
    Text,
    by_type,
    either,
    examples,
    one_of,
    refuse,
)
from dualgap.spec.data import Matrix, shape_of


class PlainLoss(Spec):
    """A loss with no parameter."""

    type: Literal[
        "squared",
        "absolute",
        "max_absolute",
        "logistic",
        "hinge",
        "squared_hinge",
        "multinomial",
        "poisson",
        "gamma",
    ]


class QuantileLoss(Spec):
    """The pinball loss, max(tau r, (tau - 1) r) for the residual r = y - z."""

    type: Literal["quantile"]
    tau: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    """The quantile to estimate."""


class HuberLoss(Spec):
    """Quadratic for small residuals and linear for large ones."""

    type: Literal["huber"]
    delta: Positive = 1.0
    """The residual at which the loss turns linear, in the target's units."""


AnyLoss = PlainLoss | QuantileLoss | HuberLoss
LossSpec = Annotated[AnyLoss, by_type("loss", AnyLoss)]

FactorList = Annotated[list[NonNegative], Field(fail_fast=True)]
FactorMap = dict[Text, NonNegative]


class PenaltySpec(Spec):
    """sum_j f_j (l1 |w_j| + l2/2 w_j^2) + group * sum_g ||w_g||. The intercept is never in it."""

    model_config = examples(
        {"l1": 0.01, "factors": {"x0": 0}}, {"group": 0.1, "groups": [["x0", "x1"]]}
    )

    l1: NonNegative = 0.0
    """The weight of the lasso term."""
    l2: NonNegative = 0.0
    """The weight of the ridge term."""
    group: NonNegative = 0.0
    """The weight of the group lasso term."""
    groups: Annotated[list[Features], Field(fail_fast=True)] = Field(default=[])
    """Disjoint lists of features, by name or index. A column's name stands for all its levels."""
    factors: Annotated[FactorList | FactorMap, either({dict: FactorMap}, FactorList)] | None = None
    """Multipliers f_j of l1 and l2, as one per feature or by name; 0 leaves a feature free."""

    @model_validator(mode="after")
    def _groups_given(self) -> Self:
        if self.group > 0 and not self.groups:
            refuse("A group penalty needs groups: lists of features.", "groups")
        return self


class OnFeatures(Spec):
    on: Features | None = None
    """The features bound, as names or zero-based indices; all by default. A column's name stands
    for all its levels. Lists and the columns of A follow this order."""


class Nonnegative(OnFeatures):
    """w >= 0."""

    type: Literal["nonnegative"]


BoundList = Annotated[list[Number | None], Field(fail_fast=True)]
Bound = Annotated[Number | BoundList | None, either({list: BoundList}, Number | None)]


class Box(OnFeatures):
    """lower <= w <= upper."""

    type: Literal["box"]
    lower: Bound = None
    """One number, or one per feature; null is unbounded."""
    upper: Bound = None
    """One number, or one per feature; null is unbounded."""


class Ball(OnFeatures):
    """The l1 or l2 norm of w is at most the radius."""

    type: Literal["l1_ball", "l2_ball"]
    radius: NonNegative
    """The largest norm allowed."""


class Simplex(OnFeatures):
    """w >= 0 and sum w = total."""

    type: Literal["simplex"]
    total: NonNegative = 1.0
    """What the coefficients add up to."""


class Halfspace(OnFeatures):
    """a . w <= b."""

    type: Literal["halfspace"]
    a: Numbers
    """One number per feature."""
    b: Number
    """The bound."""


class Linear(OnFeatures):
    """A w = b, or A w <= b."""

    type: Literal["linear_equality", "linear_inequality"]
    A: Matrix
    """One row per condition and one column per feature."""
    b: Numbers
    """One number per row of A."""

    @model_validator(mode="after")
    def _one_bound_per_row(self) -> Self:
        if (rows := shape_of(self.A)[0]) != len(self.b):
            refuse(f"b has {len(self.b):,} values, but A has {rows:,} rows.", "b")
        return self


class Monotone(OnFeatures):
    """The coefficients never fall, or never rise, in the order of `on`."""

    type: Literal["monotone"]
    direction: Annotated[
        Literal["increasing", "decreasing"], one_of("increasing", "decreasing")
    ] = "increasing"
    """Equal neighbours are allowed either way."""


AnyConstraint = Nonnegative | Box | Ball | Simplex | Halfspace | Linear | Monotone
ConstraintSpec = Annotated[AnyConstraint, by_type("constraint", AnyConstraint)]
