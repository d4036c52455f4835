"""Every penalty and constraint, in the few forms that solvers and the certificate handle."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from solvers.kernels import penalties
from solvers.problem import Array, Constraint, Indices, Matrix, Penalty

_DENSE_ROW_ENTRIES = 4_000_000


@dataclass
class Multipliers:
    """Dual values: one per linear row, and a vector for each ball and for the groups together."""

    rows: Array
    balls: Array
    groups: Array

    def restrict(self, at: Indices) -> "Multipliers":
        return Multipliers(self.rows, self.balls[:, at], self.groups[at])

    def spread(self, at: Indices, size: int) -> "Multipliers":
        """The same values for a longer x, of which these were the entries `at`."""
        balls, groups = np.zeros((len(self.balls), size)), np.zeros(size)
        balls[:, at], groups[at] = self.balls, self.groups
        return Multipliers(self.rows, balls, groups)


@dataclass(frozen=True)
class Regularizer:
    """g(x) = l1 . |x| + l2 . x^2 / 2 + the sum over groups of ||group_weights x||, subject to
    lower <= x <= upper, A x = b in the rows marked `equal`, A x <= b in the rest, and balls.

    x is flat: a run of one entry per class for each feature, and last for the intercept.
    """

    l1: Array
    l2: Array
    lower: Array
    upper: Array
    group_of: Indices
    group_weights: Array  # 0 outside the groups
    A: Matrix
    b: Array
    equal: Array
    ball_masks: Array  # a row of booleans for each ball
    ball_radii: Array
    ball_orders: Indices  # 1 or 2

    @property
    def size(self) -> int:
        return len(self.l1)

    @cached_property
    def grouped(self) -> bool:
        return bool(self.group_weights.any())

    @cached_property
    def coupled(self) -> bool:
        """Whether any constraint ties entries together."""
        return bool(len(self.b) or len(self.ball_radii))

    @cached_property
    def polyhedral(self) -> bool:
        return not self.grouped and bool((self.ball_orders == 1).all())

    @cached_property
    def separable(self) -> bool:
        return not (self.coupled or self.grouped)

    @cached_property
    def sweepable(self) -> bool:
        """Whether coordinate descent alone gets near a minimum, so that a rough solve is cheap."""
        return self.polyhedral and bool(self.equal.all()) and len(self.b) < 10

    @cached_property
    def has_few_ties(self) -> bool:
        """Whether most of many entries have corners, beside a few equalities or balls."""
        ties = np.count_nonzero(self.equal) + len(self.ball_radii)
        if self.size < 80 or sparse.issparse(self.A) or not 0 < ties < 10:
            return False
        cornered = np.isfinite(self.lower) | np.isfinite(self.upper) | self.sparsifying
        return 2 * int(np.count_nonzero(cornered)) > self.size

    @cached_property
    def fixed(self) -> Array:
        return self.lower == self.upper

    @cached_property
    def quadratic(self) -> bool:
        """Whether there is nothing but l2, and entries held fixed."""
        loose = np.isinf(self.lower) & np.isinf(self.upper) & (self.l1 == 0)
        return self.separable and bool((loose | self.fixed).all())

    @cached_property
    def held(self) -> Array:
        """The entries that a penalty or a ball keeps from growing without end."""
        return (self.l1 + self.l2 + self.group_weights > 0) | self.ball_masks.any(axis=0)

    @cached_property
    def loose(self) -> Array:
        """The entries that nothing holds, at least on one side."""
        return ~self.held & (np.isinf(self.lower) | np.isinf(self.upper))

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    @cached_property
    def has_l2(self) -> bool:
        return bool(self.l2.any())

    @cached_property
    def sparsifying(self) -> Array:
        """The entries that may rest at exactly 0, since g has a corner there."""
        corner = (self.l1 + self.group_weights > 0) | (self.lower == 0) | (self.upper == 0)
        corner |= self.ball_masks[self.ball_orders == 1].any(axis=0)
        return corner & (self.lower <= 0) & (self.upper >= 0)

    @property
    def terms(self) -> tuple[Array, Array, Array, Array]:
        """The separable part, as the kernels take it."""
        return self.l1, self.l2, self.lower, self.upper

    @cached_property
    def absolute_A(self) -> Matrix:
        return abs(self.A)

    def group_norms(self, vector: Array) -> Array:
        return np.sqrt(np.bincount(self.group_of, vector**2))

    def ball_norms(self, vectors: Array, dual: bool = False) -> Array:
        """Each ball's norm, or its dual norm, of one vector or of a vector each."""
        stacked = np.ascontiguousarray(vectors).reshape(-1, self.size)
        return penalties.ball_norms(self.ball_masks, self.ball_orders, stacked, dual)

    def value(self, x: Array) -> float:
        """The penalty; constraints are not checked."""
        total = self.l1 @ np.abs(x) if self.has_l1 else 0.0
        total += 0.5 * ((self.l2 * x) @ x) if self.has_l2 else 0.0
        if self.grouped:
            total += self.group_norms(self.group_weights * x).sum()
        return float(total)

    def clip(self, x: Array) -> Array:
        return np.minimum(np.maximum(x, self.lower), self.upper)

    def subgradients(self, x: Array) -> tuple[Array, Array]:
        """The ends of the subdifferential of l1, l2 and the bounds, entry by entry."""
        return penalties.subgradients(self.terms, x)

    def no_multipliers(self) -> Multipliers:
        return Multipliers(
            np.zeros(len(self.b)), np.zeros(self.ball_masks.shape), np.zeros(self.size)
        )

    def force(self, multipliers: Multipliers) -> Array:
        """What the multipliers add to the gradient."""
        if self.separable:
            return np.zeros(self.size)
        return self.A.T @ multipliers.rows + multipliers.balls.sum(axis=0) + multipliers.groups

    def restrict(self, at: Indices) -> "Regularizer":
        """g of the entries `at`, with the rest at 0."""
        names = ("l1", "l2", "lower", "upper", "group_of", "group_weights")
        entries = {name: getattr(self, name)[at] for name in names}
        return replace(self, **entries, A=self.A[:, at], ball_masks=self.ball_masks.take(at, 1))


def _linear_rows(constraint: Constraint) -> tuple[Matrix, Array, bool] | None:
    """A constraint's rows over its own features, their right side, and whether they are equal."""
    count = len(constraint.on)
    match constraint.kind:
        case "simplex":
            return np.ones((1, count)), np.array([constraint.total]), True
        case "monotone" if count > 1:
            sign = -1.0 if constraint.decreasing else 1.0
            steps = sparse.diags_array([sign, -sign], offsets=[0, 1], shape=(count - 1, count))
            return steps, np.zeros(count - 1), False
        case "halfspace" | "linear_equality" | "linear_inequality":
            A = constraint.A if sparse.issparse(constraint.A) else np.atleast_2d(constraint.A)
            return A, np.atleast_1d(np.asarray(constraint.b)), constraint.kind == "linear_equality"
    return None


def _stack_rows(constraints: tuple[Constraint, ...], size: int) -> tuple[Matrix, Array, Array]:
    parts = [(c.on, *rows) for c in constraints if (rows := _linear_rows(c))]
    b = np.concatenate([np.zeros(0), *(part[2] for part in parts)])
    equal = np.concatenate([np.zeros(0, bool), *(np.full(len(p[2]), p[3]) for p in parts)])
    if len(b) * size > _DENSE_ROW_ENTRIES:
        blocks = [
            sparse.csr_array(A, dtype=float) @ sparse.eye_array(size, format="csr")[on]
            for on, A, _, _ in parts
        ]
        return sparse.vstack(blocks, format="csr"), b, equal
    stacked, row = np.zeros((len(b), size)), 0
    for on, A, right, _ in parts:
        stacked[row : row + len(right), on] = A.toarray() if sparse.issparse(A) else A
        row += len(right)
    return stacked, b, equal


def regularizer(
    penalty: Penalty,
    constraints: tuple[Constraint, ...],
    scales: Array,
    intercept: bool,
    classes: int = 1,
) -> Regularizer:
    """`scales` multiply the features inside the penalty: their deviations, or ones."""
    d = len(scales)
    scales = np.append(scales, 0.0)
    factors = 1.0 if penalty.factors is None else np.append(penalty.factors, 0.0)
    group_of, group_weights = np.zeros(d + 1, int), np.zeros(d + 1)
    for number, members in enumerate(penalty.groups if penalty.group else (), start=1):
        group_of[members], group_weights[members] = number, penalty.group * scales[members]

    lower, upper = np.full(d + 1, -np.inf), np.full(d + 1, np.inf)
    if not intercept:
        lower[d] = upper[d] = 0.0
    balls = []
    for constraint in constraints:
        on, low, high = constraint.on, constraint.lower, constraint.upper
        if constraint.kind in ("nonnegative", "simplex"):
            low = 0.0
        elif constraint.kind.endswith("_ball") and constraint.radius == 0:
            low = high = 0.0
        elif constraint.kind.endswith("_ball"):
            balls.append(constraint)
        lower[on], upper[on] = np.maximum(lower[on], low), np.minimum(upper[on], high)
    masks = np.zeros((len(balls), d + 1), bool)
    for mask, ball in zip(masks, balls, strict=True):
        mask[ball.on] = True

    def each_class(values: Array) -> Array:
        return values if classes == 1 else np.repeat(values, classes, axis=-1)

    return Regularizer(
        each_class(penalty.l1 * factors * scales),
        each_class(penalty.l2 * factors * scales**2),
        each_class(lower),
        each_class(upper),
        each_class(group_of),
        each_class(group_weights),
        *_stack_rows(constraints, (d + 1) * classes),
        each_class(masks),
        np.array([ball.radius for ball in balls], float),
        np.array([1 if ball.kind == "l1_ball" else 2 for ball in balls], int),
    )
