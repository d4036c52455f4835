"""The loss of a whole table: its value, derivatives and conjugate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from solvers.design import Design
from solvers.kernels import scalars, softmax, vectors
from solvers.kernels.scalars import Formula
from solvers.problem import Array, Indices, Loss
from solvers.run import current, over_rows

_EXP_COST = 10  # a transcendental function, counted in multiplications


def formula(loss: Loss) -> Formula:
    at, inf, piecewise = float(loss.parameter), np.inf, scalars.PIECEWISE
    return {
        "squared": Formula(piecewise, -inf, inf, 1.0),
        "huber": Formula(piecewise, -at, at, 1.0),
        "absolute": Formula(piecewise, -1.0, 1.0),
        "max_absolute": Formula(piecewise, -1.0, 1.0),
        "quantile": Formula(piecewise, -at, 1 - at),
        "hinge": Formula(piecewise, -1.0, 0.0, signed=True),
        "squared_hinge": Formula(piecewise, -inf, 0.0, 0.5, signed=True),
        "logistic": Formula(scalars.LOGISTIC, signed=True),
        "multinomial": Formula(scalars.LOGISTIC),
        "poisson": Formula(scalars.POISSON),
        "gamma": Formula(scalars.GAMMA),
    }[loss.name]


class Bend(NamedTuple):
    """Some rows' slopes change by their curvature, times `inflation`, times X move."""

    curvatures: Array
    move: Array
    inflation: Array | float = 1.0


class Derivatives(NamedTuple):
    slopes: Array
    curvatures: Array

    def copy_slopes(self) -> Array:
        return self.slopes.copy()


@dataclass
class _ClassDerivatives:
    """Made on demand, since each takes a number for every row and class."""

    loss: "Softmax"
    z: Array

    def copy_slopes(self) -> Array:
        return self.loss.cross_entropy(self.z, as_slopes=True)[1]

    slopes = cached_property(copy_slopes)

    @property
    def curvatures(self) -> Array:
        return self.loss.curvatures(self.z)


@dataclass
class Point:
    """The loss at coefficients x. For several classes, `curvatures` are the probabilities."""

    x: Array
    z: Array
    loss: float
    gradient: Array
    derivatives: Derivatives | _ClassDerivatives

    @property
    def slopes(self) -> Array:
        return self.derivatives.slopes

    @property
    def curvatures(self) -> Array:
        return self.derivatives.curvatures


@dataclass(frozen=True)
class RowLoss:
    """A weighted sum of one formula over the rows. A whole table's weights sum to 1."""

    name: str
    formula: Formula
    y: Array
    weights: Array
    offset: Array | None = None
    classes: int = 1

    @property
    def kinked(self) -> bool:
        return self.formula.family == scalars.PIECEWISE and self.formula.softness == 0

    def take(self, rows: Indices) -> Any:
        offset = None if self.offset is None else self.offset[rows]
        return replace(self, y=self.y[rows], weights=self.weights[rows], offset=offset)

    def shaped(self, x: Array) -> Array:
        """A flat vector over the features, in the shape that multiplies X."""
        return x

    def shifted(self, z: Array) -> Array:
        return z if self.offset is None else z + self.by_row(self.offset, z)

    @staticmethod
    def by_row(values: Array, like: Array) -> Array:
        """One number per row, shaped to meet an array that may have a column per class."""
        return values if like.ndim == 1 else values[:, None]

    def terms(self, z: Array) -> tuple[Array, Array, Array]:
        """Each row's value, slope and curvature."""
        out = np.empty(len(z)), np.empty(len(z)), np.empty(len(z))
        over_rows(
            lambda *part: scalars.fill_terms(*part, self.formula),
            len(z) * _EXP_COST,
            self.y,
            z,
            *out,
        )
        return out

    def curvatures(self, z: Array) -> Array:
        return self.terms(z)[2]

    def value(self, z: Array) -> float:
        current().calls["function"] += 1
        return float(self.weights @ self.terms(z)[0])

    def evaluate(self, design: Design, x: Array) -> Point:
        current().calls.update(("function", "gradient"))
        z = np.zeros(design.n) if self.offset is None else self.offset.copy()
        value, gradient, *derivatives = design.evaluate(self.formula, self.y, self.weights, z, x)
        return Point(x, z, value, gradient, Derivatives(*derivatives))

    def gradient(self, design: Design, slopes: Array) -> Array:
        return design.transposed(slopes * self.by_row(self.weights, slopes)).ravel()

    def young_gap(self, z: Array, slopes: Array) -> float:
        """Move `slopes` into the conjugate's domain; give loss(z) + conjugate - slopes . z."""
        return over_rows(
            lambda *part: vectors.young_gaps(*part, self.formula),
            len(z) * _EXP_COST,
            *(self.y, self.weights, z, slopes),
        )

    def bend(self, design: Design, z: Array, slopes: Array, by: Bend) -> tuple[Array, float]:
        """Change the slopes in place; give the change of gradient, and `young_gap`."""
        rates = by.curvatures * by.inflation
        change = design.bend(self.formula, self.y, self.weights, rates, slopes, by.move)
        return change, self.young_gap(z, slopes)

    def best_constant(self) -> Any:
        """The constant that predicts best; beside an offset, a close guess."""
        y, weights, formula = self.y, self.weights / self.weights.sum(), self.formula
        offset: Any = 0.0 if self.offset is None else self.offset
        if formula.family == scalars.POISSON:
            return np.log(max(weights @ y, 1e-300)) - _log_mean_exp(offset, weights)
        if formula.family == scalars.GAMMA:
            return _log_mean_exp(np.log(y) - offset, weights)
        if formula.signed:
            mean = np.clip(weights @ y, -1 + 1e-15, 1 - 1e-15)
            centre = {"logistic": 2 * np.arctanh(mean), "hinge": np.sign(mean)}.get(self.name, mean)
            return centre - np.sum(weights * offset)
        targets = y - offset
        if self.name == "squared":
            return targets[0] + weights @ (targets - targets[0])
        share = formula.low / (formula.low - formula.high)
        if weights.min() == weights.max():
            middle = np.quantile(targets, share, method="inverted_cdf")
        else:
            middle = np.quantile(targets, share, weights=weights, method="inverted_cdf")
        for _ in range(20 if self.name == "huber" else 0):  # reweighted means settle quickly
            pull = weights / np.maximum(np.abs(targets - middle), formula.high)
            move = pull @ (targets - middle) / pull.sum()
            middle += move
            if abs(move) <= 1e-3 * formula.high:
                break
        return middle

    def constant_loss(self) -> float:
        """N of the stopping rule: the loss of the best constant prediction."""
        plain = replace(self, offset=None)
        constant = np.asarray(plain.best_constant())
        return plain.value(np.broadcast_to(constant, (len(self.y), *constant.shape)).copy())


def _log_mean_exp(values: Any, weights: Array) -> float:
    top = np.max(values)
    return top + np.log(np.sum(weights * np.exp(values - top)))


class Softmax(RowLoss):
    """The multinomial loss: z has a column per class."""

    def shaped(self, x: Array) -> Array:
        return x.reshape(-1, self.classes)

    def cross_entropy(self, z: Array, as_slopes: bool) -> tuple[Array, Array]:
        """Each row's value, and its slopes or its probabilities."""
        out = np.empty(len(z)), np.empty(z.shape)
        over_rows(
            lambda *part: softmax.softmax_terms(*part, as_slopes),
            z.size * _EXP_COST,
            self.y,
            z,
            *out,
        )
        return out

    def terms(self, z: Array) -> tuple[Array, Array, Array]:
        return *self.cross_entropy(z, as_slopes=True), self.curvatures(z)

    def curvatures(self, z: Array) -> Array:
        return self.cross_entropy(z, as_slopes=False)[1]

    def value(self, z: Array) -> float:
        current().calls["function"] += 1
        return float(self.weights @ self.cross_entropy(z, as_slopes=False)[0])

    def evaluate(self, design: Design, x: Array) -> Point:
        current().calls.update(("function", "gradient"))
        z = self.shifted(np.zeros((design.n, self.classes)))
        value, gradient = design.evaluate_classes(self.y, self.weights, z, self.shaped(x))
        return Point(x, z, value, gradient.ravel(), _ClassDerivatives(self, z))

    def young_gap(self, z: Array, slopes: Array) -> float:
        arrays = self.y, self.weights, z, self.cross_entropy(z, as_slopes=False)[0], slopes
        return over_rows(softmax.softmax_gaps, z.size * _EXP_COST, *arrays)

    def bend(self, design: Design, z: Array, slopes: Array, by: Bend) -> tuple[Array, float]:
        before, moved = slopes.copy(), design.times(self.shaped(by.move))
        softmax.softmax_bend(by.curvatures, moved)
        slopes += moved * np.reshape(by.inflation, (-1, 1))
        gap = self.young_gap(z, slopes)
        return self.gradient(design, slopes - before), gap

    def best_constant(self) -> Array:
        mass = np.bincount(self.y.astype(int), self.weights, self.classes)
        logs = np.log(np.maximum(mass, 1e-18 * mass.max()))
        return logs - logs.mean()


class LargestResidual(RowLoss):
    """max_absolute. Its dual values, times the weights, lie in the unit l1 ball."""

    def value(self, z: Array) -> float:
        current().calls["function"] += 1
        return float(np.abs(z - self.y).max())

    def evaluate(self, design: Design, x: Array) -> Point:
        current().calls["gradient"] += 1
        z = self.shifted(design.times(x))
        worst = np.abs(z - self.y).argmax()
        slopes = np.zeros(design.n)
        slopes[worst] = np.sign(z[worst] - self.y[worst]) / self.weights[worst]
        derivatives = Derivatives(slopes, np.zeros(len(z)))
        return Point(x, z, self.value(z), self.gradient(design, slopes), derivatives)

    def young_gap(self, z: Array, slopes: Array) -> float:
        slopes /= max(self.weights @ np.abs(slopes), 1.0)
        return float(np.abs(z - self.y).max() - (self.weights * slopes) @ (z - self.y))

    def best_constant(self) -> float:
        targets = self.y if self.offset is None else self.y - self.offset
        return targets.min() + np.ptp(targets) / 2


def row_loss(
    loss: Loss,
    y: Array,
    weights: Array | None = None,
    offset: Array | None = None,
    classes: int = 0,
) -> RowLoss:
    kind = {"multinomial": Softmax, "max_absolute": LargestResidual}.get(loss.name, RowLoss)
    classes = (classes or int(y.max()) + 1) if kind is Softmax else 1
    if weights is None:
        shares = np.full(len(y), 1 / len(y))
    else:
        shares = weights / weights.max()
        shares /= shares.sum()
    offset = None if offset is None else np.array(offset, float)
    return kind(loss.name, formula(loss), np.array(y, float), shares, offset, classes)


def mean_loss(loss: Loss, y: Array, z: Array, weights: Array | None = None) -> float:
    """The unpenalised loss of predictions z."""
    if weights is not None:
        y, z, weights = y[weights > 0], z[weights > 0], weights[weights > 0]
    return row_loss(loss, y, weights, classes=z.shape[-1]).value(np.array(z, float, order="C"))
