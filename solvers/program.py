"""A problem in the form that algorithms work on, and the iterates that they yield."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from solvers.column_view import on_columns
from solvers.design import Design
from solvers.losses import Point, RowLoss, row_loss
from solvers.problem import Array, Indices, Problem, Start
from solvers.regularizer import Regularizer, regularizer


@dataclass(frozen=True)
class Program:
    """Minimise loss(design x) + g(x). The intercept is always in x, held at 0 if unwanted."""

    design: Design
    loss: RowLoss
    g: Regularizer
    units: Array | None = None  # what multiplies each feature inside the penalty
    memory: dict[str, Any] = field(default_factory=dict)  # what still serves when only g changes

    def with_penalty(self, problem: Problem, name: str, value: float) -> "Program":
        """The same rows, with one of the problem's penalties at another value."""
        assert self.units is not None
        penalty = replace(problem.penalty, **{name: value})  # type: ignore[arg-type]
        constraints, classes = problem.constraints, self.loss.classes
        g = regularizer(penalty, constraints, self.units, problem.intercept, classes)
        return replace(self, g=g)

    def evaluate(self, x: Array) -> Point:
        """The loss and its gradient, in one pass. The penalty is not included."""
        return self.loss.evaluate(self.design, x)

    def recall(self, x: Array) -> Point:
        """As `evaluate`, but free if x is the point that was last left in the memory."""
        point = self.memory.get("point")
        if point is None or not (point.x is x or np.array_equal(point.x, x)):
            point = self.memory["point"] = self.evaluate(x)
        return point

    def predictions(self, x: Array) -> Array:
        shaped = self.loss.shaped(x)
        if shaped[:-1].any():
            return self.loss.shifted(self.design.times(shaped))
        return self.loss.shifted(np.repeat(shaped[-1:], self.design.n, axis=0))

    def objective(self, x: Array) -> float:
        return self.loss.value(self.predictions(x)) + self.g.value(x)

    def take(self, rows: Indices) -> "Program":
        """The same problem on some of the rows."""
        loss = self.loss.take(rows)
        return Program(
            self.design.take(rows), replace(loss, weights=loss.weights / loss.weights.sum()), self.g
        )

    def centred(self) -> "Program":
        """The same problem with the columns' means moved into a free intercept."""
        if self.g.fixed[-1]:
            return self
        return replace(self, design=self.design.centred(), memory={})

    def columns_of(self, chosen: Array) -> Indices:
        """The columns that hold any of the chosen entries of x, and last the intercept's."""
        features = chosen[: -self.loss.classes].reshape(-1, self.loss.classes).any(axis=1)
        return np.flatnonzero(np.append(features, True))

    def on_columns(self, columns: Indices) -> "Program":
        """The same problem with all other coefficients at 0. The last column is the intercept's."""
        g = self.g.restrict(self.entries_of(columns))
        return Program(on_columns(self.design, columns[:-1]), self.loss, g)

    def entries_of(self, features: Indices) -> Indices:
        """Where in x some features are."""
        classes = self.loss.classes
        return (features[:, None] * classes + np.arange(classes)).ravel()

    @cached_property
    def scales(self) -> Array:
        """How far z moves per unit of each entry of x."""
        return np.repeat(self.design.sizes, self.loss.classes)

    def pack(self, start: Start) -> Array:
        """x for coefficients in the caller's terms."""
        x = np.zeros(self.g.size)
        shaped = self.loss.shaped(x)
        shaped[:-1] = start.coefficients
        if not self.g.fixed[-1]:
            given = 0.0 if start.intercept is None else start.intercept
            shaped[-1] = given + self.design.centre @ shaped[:-1]
        return x

    def unpack(self, x: Array) -> tuple[Array, Any]:
        """The coefficients and the intercept in the caller's terms."""
        shaped = self.loss.shaped(x)
        intercept = shaped[-1] - self.design.centre @ shaped[:-1]
        if self.loss.classes > 1:
            return shaped[:-1] + 0.0, intercept - intercept.mean()
        return shaped[:-1] + 0.0, float(intercept)


def program_of(problem: Problem) -> Program:
    """The problem exactly as given, without its rows of weight 0."""
    kept: Any = slice(None)
    rows = None
    weights = None if problem.weights is None else np.asarray(problem.weights, float)
    if weights is not None and not weights.all():
        kept = rows = np.flatnonzero(weights)
    design = Design(problem.X, rows)
    loss = row_loss(
        problem.loss,
        problem.y[kept],
        None if weights is None else weights[kept],
        None if problem.offset is None else problem.offset[kept],
        problem.classes,
    )
    scales = design.deviations(loss.weights) if problem.standardize else np.ones(design.d)
    g = regularizer(problem.penalty, problem.constraints, scales, problem.intercept, loss.classes)
    return Program(design, loss, g, scales)


@dataclass
class Iterate:
    """What an algorithm yields. It must not change x afterwards."""

    x: Array
    objective: float | None = None  # F(x), if it came for free; the driver checks feasibility
    lower: float = 0.0  # from `certificate`; 0 bounds every loss
    bound: float | None = None  # a named method's guarantee on F(x) - F*
    runaway: Array | None = None  # a verified direction along which F falls for ever
    provisional: bool = False  # a few more steps would settle zeros or digits
    undecided: bool = False  # whether a minimiser exists is not known yet
    ahead: Array | None = None  # the point that a model proposes next
