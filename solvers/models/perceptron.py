"""A multilayer perceptron's objective and its gradient, as functions of one flat vector."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from solvers.kernels.scalars import PIECEWISE
from solvers.models import layers
from solvers.problem import Array, Indices, Matrix, Model, Problem
from solvers.program import Program
from solvers.run import current, over_rows

_BLOCK_ENTRIES = 32_000  # of a layer's outputs; a block of rows stays in the second cache


class Perceptron:
    """Its inputs are standardized, and the last layer is in units of the target's spread.

    The oracle gives F / `unit`, so the gradient's norm does not depend on the data's units.
    """

    def __init__(self, problem: Problem, program: Program, model: Model):
        design, self.loss, self.activation = program.design, program.loss, model.activation
        self.has_intercept, self.l2 = problem.intercept, problem.penalty.l2
        self.mean = design.transposed(self.loss.weights)[:-1]
        deviation = design.deviations(self.loss.weights)
        self.deviation = np.where(deviation > 0, deviation, np.inf)
        X = design.matrix[design.rows]
        if design.is_sparse and design.d < 8 * design.row_size:
            X = X.toarray()
        self.X, self.centre = layers.standardized(X, self.mean, self.deviation)
        self.unit = self.loss.constant_loss() or 1.0
        self.spread: Any = 1.0
        self.level = self.loss.best_constant() if self.has_intercept else 0.0
        if self.loss.formula.family == PIECEWISE and not self.loss.formula.signed:
            residuals = self.loss.shifted(self.level - self.loss.y)
            self.spread = self.loss.weights @ np.abs(residuals) or 1.0
        widths = (design.d, *model.hidden, self.loss.classes)
        self.shapes = [(inputs + 1, width) for inputs, width in pairwise(widths)]
        self.ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        self.penalised = np.zeros(self.ends[-1])
        *hidden, last = self.split(self.penalised)
        for layer in hidden:
            layer[:-1] = 1.0
        last[:-1] = self.spread**2
        self.row_entries = design.row_size

    def split(self, x: Array) -> list[Array]:
        spans = zip(self.shapes, self.ends, strict=True)
        return [x[end - shape[0] * shape[1] : end].reshape(shape) for shape, end in spans]

    def first_point(self, rng: np.random.Generator) -> Array:
        """Random weights that keep each layer's outputs near unit size."""
        x = rng.standard_normal(self.ends[-1])
        *hidden, last = self.split(x)
        for layer in hidden:
            layer /= np.sqrt(len(layer))
        last[:-1] *= 0.1 / np.sqrt(len(last))
        last[-1] = 0.0
        return x

    def readout(self, x: Array) -> tuple[Array, Array]:
        """The last layer's weights and intercept, in the target's units."""
        last = self.spread * self.split(x)[-1]
        return last[:-1], last[-1] + self.level

    def penalty(self, x: Array) -> float:
        return self.l2 * (self.penalised * x) @ x / 2

    def _add_block(self, x: Array, X: Matrix, rows: Indices, out: Array) -> None:
        """Add some rows' part of the loss's gradient, followed by the loss, to `out`."""
        weights, gradients = self.split(x), self.split(out)
        outputs = layers.outputs(self.activation, weights[:-1], X, self.centre)
        (last, intercept), loss = self.readout(x), self.loss.take(rows)
        z = outputs[-1] @ last + intercept
        values, slopes, _ = loss.terms(
            np.ascontiguousarray(loss.shifted(z if loss.classes > 1 else z[:, 0]))
        )
        out[-1] += loss.weights @ values
        back = slopes.reshape(z.shape) * (self.spread * loss.weights[:, None])
        for depth in reversed(range(len(weights))):
            inputs, total = outputs[depth - 1] if depth else X, np.ones(len(back)) @ back
            gradients[depth][:-1] += inputs.T @ back
            gradients[depth][-1] += total
            if depth:
                back = back @ weights[depth][:-1].T
                back *= layers.derivative(self.activation, inputs)
        if sparse.issparse(X):
            gradients[0][:-1] -= np.outer(self.centre, total)

    def __call__(self, x: Array, rows: Indices | None = None) -> tuple[float, Array]:
        """On all rows, or estimated from some."""
        run, n = current(), self.X.shape[0]
        height = max(_BLOCK_ENTRIES // max(width for _, width in self.shapes), 64)
        height = max(height, self.X.shape[1]) if sparse.issparse(self.X) else height

        def accumulate(part: Indices) -> Array:
            out = np.zeros(len(x) + 1)
            for first in range(0, len(part), height):
                run.check()
                at = part[first : first + height]
                self._add_block(
                    x, self.X[slice(at[0], at[-1] + 1) if rows is None else at], at, out
                )
            return out

        chosen = np.arange(n) if rows is None else rows
        run.calls.update(("function", "gradient"))
        run.entries += len(chosen) * self.row_entries
        out = over_rows(accumulate, len(chosen) * len(x) / 10, chosen) * (n / len(chosen))
        gradient = out[:-1] + self.l2 * self.penalised * x
        self.split(gradient)[-1][-1] *= self.has_intercept
        return (out[-1] + self.penalty(x)) / self.unit, gradient / self.unit
