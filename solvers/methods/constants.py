"""The constants of the theorems. Each is computed when first needed, and is None if unknown."""

import math
from collections.abc import Callable
from functools import cached_property, wraps
from typing import TypeVar

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from solvers.catalogue import LOSSES
from solvers.kernels.scalars import LOGISTIC, PIECEWISE
from solvers.losses import Point
from solvers.methods.counting import uncounted
from solvers.methods.extent import farthest
from solvers.methods.row_sizes import row_squares
from solvers.problem import Array
from solvers.program import Program

_GRAM_FEATURES = 100  # with more, Lanczos finds the largest eigenvalue sooner
_SPECTRUM_FEATURES = 3000  # with more, the squared loss's mu is that of l2 alone
T = TypeVar("T")


def _constant(method: Callable[["Constants"], T]) -> "cached_property[T]":
    """The theorems take their constants as given, so finding one is not the method's work."""

    @wraps(method)
    def given(self: "Constants") -> T:
        with uncounted():
            return method(self)

    return cached_property(given)


def _finite(value: float) -> float | None:
    """NumPy's floats overflow quietly, where Python's raise."""
    return np.float64(value) if math.isfinite(value) else None


class Constants:
    def __init__(self, program: Program, start: Array, radius: float | None):
        self.program, self.start, self.given_radius = program, start, radius
        self.is_frugal = False  # if set, eigenvalues that would take many passes stay unknown
        self.has_intercept = not program.g.fixed[-1]
        self.width = program.design.d + self.has_intercept
        self.l2 = program.g.l2[:: program.loss.classes][: self.width]
        self.curvature = _finite(LOSSES[program.loss.name].curvature or math.inf)

    @_constant
    def point(self) -> Point:
        return self.program.evaluate(self.start)

    @_constant
    def first_objective(self) -> float:
        return np.float64(self.point.loss + self.program.g.value(self.start))

    @_constant
    def first_gradient(self) -> float:
        """The norm, at the start, of a subgradient of the loss and l2."""
        g = self.program.g
        return np.float64(np.linalg.norm((self.point.gradient + g.l2 * self.start)[~g.fixed]))

    @_constant
    def first_row_gradient(self) -> float:
        """The root mean square, at the start, of one row's gradient."""
        slopes = self.point.slopes.reshape(len(self.shares), -1)
        return np.sqrt(np.mean((self.shares * self.row_norms) ** 2 * (slopes**2).sum(axis=1)))

    @_constant
    def first_reach(self) -> float:
        """A first guess at an unknown R: where a tangent as steep as a row's would meet 0."""
        steepness = max(self.first_row_gradient, self.first_gradient + self.corner_slope)
        return self.first_objective / steepness if steepness > 0 else 1.0

    @_constant
    def gram(self) -> Array:
        return self.program.design.gram(self.program.loss.weights)[: self.width, : self.width]

    @_constant
    def top_eigenvalue(self) -> float:
        """Of X' S X."""
        design, weights, width = self.program.design, self.program.loss.weights, self.width
        trace = weights @ self.row_norms**2
        if not 0 < trace < math.inf:
            return np.float64(trace)
        if width <= _GRAM_FEATURES or "gram" in self.__dict__:
            return np.float64(np.linalg.eigvalsh(self.gram)[-1])
        if self.is_frugal:
            return math.inf

        def times(v: Array) -> Array:
            return design.normal(weights, np.pad(v.ravel(), (0, design.d + 1 - width)))[:width]

        operator = LinearOperator((width, width), times, dtype=float)
        start = np.random.default_rng(0).standard_normal(width)
        top = eigsh(operator, 1, which="LA", v0=start, tol=1e-8, return_eigenvectors=False)[0]
        return np.float64(top * (1 + 1e-8))  # Lanczos approaches it from below

    @_constant
    def row_norms(self) -> Array:
        design = self.program.design
        return np.sqrt(row_squares(design, np.ones(design.d)) + self.has_intercept)

    @_constant
    def shares(self) -> Array:
        """Each row's weight, where the mean weight is 1."""
        return self.program.loss.weights * self.program.design.n

    @_constant
    def smoothness(self) -> float | None:
        """L."""
        if self.curvature is None:
            return None
        return _finite(self.curvature * self.top_eigenvalue + self.l2.max())

    def row_smoothness(self, curvatures: Array | float) -> float:
        """L_max, if no row's second derivative passes `curvatures`."""
        return np.float64((self.shares * curvatures * self.row_norms**2).max() + self.l2.max())

    @_constant
    def convexity(self) -> float:
        """mu."""
        least = float(self.l2.min())
        widest = _GRAM_FEATURES if self.is_frugal else _SPECTRUM_FEATURES
        if self.program.loss.name != "squared" or self.width > widest:
            return least
        if np.count_nonzero(self.l2 == least) > self.program.design.n:  # some mix of them is unseen
            return least
        if not np.isfinite(self.gram).all():
            return least
        values = np.linalg.eigvalsh(self.gram + np.diag(self.l2))
        return max(least, float(values[0] - 1e-14 * np.sqrt(self.width) * values[-1]))

    @_constant
    def extent(self) -> float | None:
        """How far any feasible point is from the start."""
        return farthest(self.program.g, self.start)

    @_constant
    def radius(self) -> float | None:
        """R."""
        if self.given_radius is not None:
            return self.given_radius
        radius, mu = math.inf if self.extent is None else self.extent, self.convexity
        if mu > 0:
            steepness = self.first_gradient + (self.corner_slope if self.start.any() else 0.0)
            radius = min(radius, np.sqrt(2 * self.first_objective / mu), steepness / mu)
        return _finite(radius)

    @_constant
    def corner_slope(self) -> float:
        """The Lipschitz constant of the l1 and group penalties."""
        g = self.program.g
        heaviest = np.zeros(g.group_of.max() + 1)
        np.maximum.at(heaviest, g.group_of, g.group_weights)
        return np.float64(np.linalg.norm(g.l1) + np.linalg.norm(heaviest))

    @_constant
    def loss_slope(self) -> float | None:
        """The loss's Lipschitz constant in z."""
        formula = self.program.loss.formula
        if formula.family == LOGISTIC:
            return np.sqrt(2) if self.program.loss.classes > 1 else 1.0
        return _finite(max(-formula.low, formula.high)) if formula.family == PIECEWISE else None

    def _slopes_within(self, reach: float | None) -> Array | float:
        """The size of each row's slope, anywhere within `reach` of the start."""
        if self.loss_slope is not None or reach is None:
            return self.loss_slope or math.inf
        loss, z, swing = self.program.loss, self.point.z, reach * self.row_norms
        return np.maximum(-loss.terms(z - swing)[1], loss.terms(z + swing)[1])

    @_constant
    def lipschitz(self) -> float | None:
        """G for all of F.

        With its own step, the subgradient method stays within sqrt(2) R of the optimum.
        """
        reaches = (self.extent, None if self.radius is None else (1 + np.sqrt(2)) * self.radius)
        reach = min((each for each in reaches if each is not None), default=None)
        if self.program.loss.name == "max_absolute":
            of_loss = self.row_norms.max()
        else:
            weights, slopes = self.program.loss.weights, self._slopes_within(reach)
            of_loss = min(
                weights @ (slopes * self.row_norms),
                np.sqrt(self.top_eigenvalue * np.sum(weights * slopes**2)),
            )
        of_l2 = np.linalg.norm(self.program.g.l2 * self.start)
        if self.l2.any():
            of_l2 += self.l2.max() * (math.inf if reach is None else reach)
        return _finite(of_loss + of_l2 + self.corner_slope)

    @_constant
    def row_lipschitz(self) -> float | None:
        """G for one row's loss, on the feasible set."""
        return _finite((self.shares * self._slopes_within(self.extent) * self.row_norms).max())

    @_constant
    def estimation_bound(self) -> float | None:
        """Twice the Rademacher bound for linear predictions of bounded norm."""
        norm = farthest(self.program.g, 0 * self.start) if self.start.any() else self.extent
        if norm is None and self.radius is not None:
            norm = self.radius + float(np.linalg.norm(self.start))
        if norm is None or self.loss_slope is None or self.program.loss.name == "max_absolute":
            return None
        # The weights' norm is 1 / sqrt(n) when they are equal.
        spread = self.row_norms.max() * np.linalg.norm(self.program.loss.weights)
        return _finite(2 * self.loss_slope * norm * spread)
