"""Mehrotra's interior-point method on a model: slower than an active set, but it takes anything."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from solvers.engine.cones import Intervals, SecondOrder
from solvers.engine.lifting import Lifted
from solvers.engine.linear import RIDGE, Factorisation
from solvers.engine.subproblem import Model, Step
from solvers.feasibility import is_feasible, restore
from solvers.problem import Array


class _Path:
    """The primal and dual variables on their way along the central path."""

    def __init__(self, model: Model, size: float, boost: float):
        g = model.g
        self.model, self.origin = model, g.clip(model.x)
        self.lifted = lifted = Lifted(model, self.origin, size)
        self.v = np.zeros(lifted.size)
        # Without a faint pull home, the barrier pushes out along any direction that is flat.
        self.tether = 1e-11 * size / lifted.spans**2 * (~g.held & ~g.fixed & (model.root is None))
        self.free = np.flatnonzero(np.append(~g.fixed, np.ones(lifted.size - g.size, bool)))
        A = g.A[np.flatnonzero(g.equal)]
        A = A.toarray() if sparse.issparse(A) else A
        self.equalities = np.pad(A, ((0, 0), (0, lifted.size - g.size)))
        self.right, self.equal_duals = g.b[g.equal] - A @ self.origin, np.zeros(len(A))
        self.strain = lifted.strain * boost
        mu = 2 * size * self.strain / (len(lifted.values) + len(lifted.heads) + 1)
        parts: list[tuple[Any, Any, Array]] = []
        if len(lifted.values):
            low, high, softness, reach = lifted.intervals
            intervals = Intervals(lifted.values, low, high, softness, reach, mu)
            parts.append((intervals, lifted.rows, lifted.values))
        if len(lifted.heads):
            second = SecondOrder(lifted.cone_values, lifted.heads, lifted.cone_reach, mu)
            parts.append((second, lifted.cone_rows, lifted.cone_values))
        self.cones = [cone for cone, _, _ in parts]
        self.rows = [rows for _, rows, _ in parts]
        self.offsets = [values for _, _, values in parts]

    @property
    def x(self) -> Array:
        return self.origin + self.v[: len(self.origin)]

    @property
    def move(self) -> Array:
        return self.origin - self.model.x + self.v[: len(self.origin)]

    def gap(self, length: float = 0.0) -> float:
        return sum(cone.gap(length) for cone in self.cones)

    def _times(self, v: Array) -> list[Array]:
        return [rows.times(v) for rows in self.rows]

    def _transposed(self, duals: list[Array]) -> Any:
        return sum(rows.transposed(dual) for rows, dual in zip(self.rows, duals, strict=True))

    def _curved(self, move: Array) -> Array:
        model, out = self.model, np.zeros(len(self.v))
        out[: len(move)] = model.times(move)
        return out

    def residual(self) -> Array:
        """The Lagrangian's gradient."""
        model = self.model
        total = self._curved(self.move) + self.lifted.cost + self.equal_duals @ self.equalities
        total[: model.g.size] += model.gradient + model.g.l2 * self.x
        total[: model.g.size] += self.tether * self.v[: model.g.size]
        return total + self._transposed([cone.dual for cone in self.cones])

    def factor(self) -> None:
        model, lifted, count = self.model, self.lifted, self.model.g.size
        matrix = np.zeros((lifted.size, lifted.size))
        matrix[:count, :count] = model.hessian
        matrix[range(count), range(count)] += model.g.l2 + self.tether
        roots = []
        for cone, values, offset in zip(self.cones, self._times(self.v), self.offsets, strict=True):
            cone.prepare(values + offset)
            if isinstance(cone, Intervals):
                lifted.rows.add_gram(cone.weights, matrix)
                roots += [] if model.root is None else lifted.rows.roots(cone.weights)
            else:
                diagonal, axis = cone.weights()
                lifted.cone_rows.add_gram(diagonal, axis, cone.cone, matrix)
                roots += [] if model.root is None else [cone.unscale(lifted.cone_rows.dense())]
        root = None
        if model.root is not None:
            own = np.vstack([model.root, np.diag(np.sqrt(model.g.l2))])
            root = np.vstack([np.pad(own, ((0, 0), (0, lifted.size - count))), *roots])[
                :, self.free
            ]
        if len(self.free) < len(matrix):
            matrix = matrix.take(self.free, 0).take(self.free, 1)
        ridge = model.ridge / 100
        self.factors = Factorisation(matrix, self.equalities[:, self.free], root, ridge)

    def _solve(self, slope: Array, right: Array) -> tuple[Array, Array, list[Array], list[Array]]:
        """The changes of v, of the equalities' duals, of each cone's rows and of its duals."""
        change = np.zeros(len(self.v))
        change[self.free], duals = self.factors.solve(slope[self.free], right)
        values = self._times(change)
        return change, duals, values, [c.weigh(r) for c, r in zip(self.cones, values, strict=True)]

    def direct(self, residual: Array, target: float | None, trust: float = 1.0) -> float:
        """Find Newton's direction; give one over the longest step that stays inside."""
        shifts = [cone.shift(target, trust) for cone in self.cones]
        right = self.right - self.equalities @ self.v
        self.d_v, self.d_equal, values, duals = self._solve(
            residual + self._transposed(shifts), right
        )
        parts = zip(self.cones, values, duals, shifts, strict=True)
        return np.max([0.0, *(cone.direct(r, dual + shift) for cone, r, dual, shift in parts)])

    def advance(self, length: float) -> None:
        self.v += length * self.d_v
        self.equal_duals += length * self.d_equal
        for cone in self.cones:
            cone.advance(length)

    def purify(self) -> None:
        """Take the Lagrangian's gradient down to rounding, as the certificate demands."""
        self.tether = 0 * self.tether
        for _ in range(3):
            change, equal, _, duals = self._solve(self.residual(), 0 * self.right)
            if not np.isfinite(change).all():
                return
            self.v += change
            self.equal_duals += equal
            for cone, dual in zip(self.cones, duals, strict=True):
                cone.dual += dual


def _corner(model: Model, x: Array) -> Array:
    """The bound or the zero of a norm that each entry is nearest to."""
    g = model.g
    options = np.stack([g.lower, g.upper, np.where(g.sparsifying, 0.0, np.inf)])
    return options[np.abs(options - x).argmin(axis=0), np.arange(g.size)]


def _snapped(model: Model, history: list[tuple[float, Array]], spans: Array) -> Array | None:
    """The last point, with each entry that was closing in on a corner put exactly there."""
    gap, x = history[-1]
    before = next((x for early, x in reversed(history) if early > 300 * gap), history[0][1])
    corner = _corner(model, x)
    distance = np.abs(x - corner)
    closing = (distance < 0.2 * np.abs(before - corner)) | (distance < 1e-13 * spans)
    closing &= distance < 10 * np.sqrt(model.accuracy) * spans
    snapped = restore(model.g, np.where(closing, corner, x * (np.abs(x) > 1e-16 * spans)))
    # Through a constraint, an entry that hardly matters can drag along one that does.
    if snapped is None or (np.abs(snapped - x) > 100 * np.sqrt(model.accuracy) * spans).any():
        plain = restore(model.g, x)
        return snapped if plain is None else plain
    return snapped


def _follow(path: _Path, size: float, limit: int) -> list[tuple[float, Array]]:
    """Predictor and corrector steps. Gives the gap and the point after each."""
    model, g = path.model, path.model.g
    degree, wanted = sum(cone.degree for cone in path.cones), model.accuracy * size
    history, left = [(path.gap(), path.x)], path.strain
    for _ in range(limit):
        path.factor()
        residual, gap = path.residual(), history[-1][0]
        pace = path.direct(residual, None)
        if degree and np.isfinite(pace):
            kept = max(path.gap(1 / max(pace, 1)) / gap, 0.0)
            trust = min(1.0, 4 / max(pace, 1))
            pace = path.direct(residual, min(kept, 1.0) ** 3 * gap / degree, trust)
            if pace > 8:  # hemmed in by a few rows: steer for the middle instead
                pace = path.direct(residual, 0.5 * gap / degree, 0.0)
        if not np.isfinite(pace) or not np.isfinite(path.d_v).all() or pace > 1e9:
            break
        length = min(1.0, (0.995 if gap < 1e-3 * size else 0.97) / pace) if pace > 0 else 1.0
        path.advance(length)
        left *= 1 - length
        history.append((path.gap(), path.x))
        gap = history[-1][0]
        if (
            gap <= wanted
            and left < 1e-7
            and (gap <= 1e-5 * wanted or is_feasible(g, g.clip(path.x)))
        ):
            break
    return history


def interior(model: Model) -> Step | None:
    g = model.g
    size = model.size
    if size is None:
        curvature = model.diagonal
        size = np.sum(model.gradient**2 / curvature, where=curvature > 0) + g.value(model.x)
        size += curvature @ model.x**2 + 1e-300
    if model.ridge > RIDGE:  # a coarse Hessian may not be convex without its ridge
        convex = model.hessian + np.diag(model.ridge * model.hessian.diagonal())
        model = replace(model, hessian=convex, ridge=RIDGE)
    for boost in (1.0, 1e8):  # a start that is too small crawls, and a large one costs a few steps
        path = _Path(model, size, boost)
        history = _follow(path, size, 70 if boost == 1 else 150)
        if history[-1][0] <= 1e3 * model.accuracy * size:
            break
    if len(history) == 1:
        return None
    x = _snapped(model, history, path.lifted.spans)
    if x is None:
        return None
    path.purify()
    duals = [np.zeros(0), np.zeros(0)]
    for cone in path.cones:
        duals[isinstance(cone, SecondOrder)] = cone.dual
    slopes = duals[0][: path.lifted.kink_count]
    if model.kinks is not None and model.kinks.largest:
        slopes = np.subtract(*np.split(slopes, 2))
    return Step(x, path.move, path.lifted.multipliers(duals[0], duals[1], path.equal_duals), slopes)
