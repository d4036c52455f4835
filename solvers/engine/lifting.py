"""A model as rows for the interior-point method, with extra variables that bound the norms."""

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from solvers.design import Design
from solvers.engine.subproblem import Model
from solvers.problem import Array, Indices, Matrix
from solvers.regularizer import Multipliers


class Rows:
    """A stack of dense and sparse blocks, each over the first few of the variables."""

    def __init__(self, blocks: list[Matrix], size: int):
        self.blocks, self.size = [Design(block) for block in blocks if block.shape[0]], size
        ends = np.cumsum([0, *(block.n for block in self.blocks)])
        self.parts = [(b, slice(ends[i], ends[i + 1])) for i, b in enumerate(self.blocks)]

    def times(self, v: Array) -> Array:
        return np.concatenate([block.times(np.append(v[: block.d], 0)) for block in self.blocks])

    def transposed(self, duals: Array) -> Array:
        total = np.zeros(self.size)
        for block, at in self.parts:
            total[: block.d] += block.transposed(duals[at])[:-1]
        return total

    def add_gram(self, weights: Array, out: Array) -> None:
        for block, at in self.parts:
            out[: block.d, : block.d] += block.gram(weights[at])[:-1, :-1]

    def roots(self, weights: Array) -> list[Array]:
        return [
            np.pad(block.root(weights[at], ones=False), ((0, 0), (0, self.size - block.d)))
            for block, at in self.parts
        ]


class Picks:
    """Rows that each hold one variable times a weight."""

    def __init__(self, count: int, size: int):
        self.columns, self.weights, self.size = np.zeros(count, int), np.zeros(count), size

    def times(self, v: Array) -> Array:
        return self.weights * v[self.columns]

    def transposed(self, duals: Array, at: slice = slice(None)) -> Array:
        return np.bincount(self.columns[at], (self.weights * duals)[at], self.size)

    def dense(self) -> Array:
        matrix = np.zeros((len(self.columns), self.size))
        matrix[np.arange(len(matrix)), self.columns] = self.weights
        return matrix

    def add_gram(self, diagonal: Array, axis: Array, runs: Indices, out: Array) -> None:
        """Add K' (diag + axis axis' within each run) K."""
        axes = np.zeros((runs[-1] + 1, self.size))
        np.add.at(axes, (runs, self.columns), self.weights * axis)
        blas.dgemm(1.0, axes.T, axes.T, 1.0, out.T, trans_b=1, overwrite_c=1)
        out.flat[:: self.size + 1] += self.transposed(self.weights * diagonal)


def movement(model: Model, size: float) -> Array:
    """How far each entry can plausibly move: the scale of the method's first slacks."""
    g, here = model.g, np.abs(model.x)
    spans = np.sqrt(2 * size / model.diagonal)
    if model.spans is not None:
        spans = np.minimum(spans, model.spans)
    spans = np.minimum(np.minimum(spans, size / (g.l1 + g.group_weights)), g.upper - g.lower)
    for mask, radius in zip(g.ball_masks, g.ball_radii, strict=True):
        spans[mask] = np.minimum(spans[mask], radius + here[mask])
    return np.where(np.isfinite(spans), spans, np.maximum(here, 1.0))


class Lifted:
    """Variables are the move from x, then the extras. Rows are r = K v + `values`."""

    def __init__(self, model: Model, x: Array, size: float):
        g, kinks, count = model.g, model.kinks, model.g.size
        self.g, self.spans = g, movement(model, size)
        self.costs: list[Array] = [np.zeros(count)]
        self.size = count
        self.facts: list[tuple[Array, ...]] = []  # values, low, high, softness, reach
        self.entries: list[tuple[Indices, Indices, Array]] = []
        self.height = 0
        blocks: list[Matrix] = []
        if kinks is not None:
            blocks.append(self._largest(model) if kinks.largest else kinks.matrix)
            if not kinks.largest:
                reach = np.abs(kinks.residuals).mean() + 1e-300
                self._describe(kinks.residuals, reach, kinks.low, kinks.high, kinks.softness)
        self.kink_count = sum(len(fact[0]) for fact in self.facts)

        reach = g.absolute_A @ self.spans
        self.inequalities = np.flatnonzero(~g.equal & (reach > 0))
        blocks.append(g.A[self.inequalities])
        self._describe((g.A @ x - g.b)[self.inequalities], reach[self.inequalities])
        # A row that ties a stiff entry to an easy one may need a dual value larger in proportion.
        rows, columns = g.A.nonzero()
        shares = g.absolute_A[rows, columns] * self.spans[columns] / reach[rows]
        least = np.min(shares, where=shares > 0, initial=1.0)
        self.strain = float(np.clip(1e-3 / least, 1, 1e20))
        self.sparse_start = self.kink_count + len(self.inequalities)

        moving = ~g.fixed
        at = np.flatnonzero(moving & (g.l1 > 0) & (g.lower < 0) & (g.upper > 0))
        self._add([(at, 1.0)], x[at], self.spans[at], -g.l1[at], g.l1[at])
        self.costs[0] = g.l1 * ((g.lower >= 0) * 1.0 - (g.upper <= 0))
        for sign, limits in ((-1.0, g.lower), (1.0, g.upper)):
            at = np.flatnonzero(moving & np.isfinite(limits))
            self._add([(at, sign)], sign * (x - limits)[at], self.spans[at])
        self.ball_rows = {
            ball: self._l1_ball(x, np.flatnonzero(g.ball_masks[ball]), g.ball_radii[ball])
            for ball in np.flatnonzero((g.ball_orders == 1) & g.ball_masks.any(axis=1))
        }
        self._cones(x)
        if self.entries:
            rows, columns, values = map(np.concatenate, zip(*self.entries, strict=True))
            blocks.append(sparse.csr_array((values, (rows, columns)), (self.height, self.size)))
        self.rows = Rows(blocks, self.size)
        self.values, *self.intervals = map(np.concatenate, zip(*self.facts, strict=True))
        self.cost = np.concatenate(self.costs)

    def _extras(self, costs: Array) -> Indices:
        self.costs.append(costs)
        self.size += len(costs)
        return np.arange(self.size - len(costs), self.size)

    def _describe(
        self,
        values: Array,
        reach: Array | float,
        low: Array | float = 0.0,
        high: Array | float = np.inf,
        softness: Array | float = 0.0,
    ) -> None:
        zero = np.zeros(len(values))
        self.facts.append((values, low + zero, high + zero, softness + zero, reach + zero))

    def _add(self, terms: list[tuple[Indices, float]], values: Array, *facts: Array) -> Indices:
        """Sparse rows, one per value, or one that sums all the terms."""
        rows = self.height + np.arange(len(values))
        for columns, factor in terms:
            self.entries.append((rows + 0 * columns, columns, np.full(len(columns), factor)))
        self.height += len(values)
        self._describe(values, *facts)
        return self.sparse_start + rows

    def _largest(self, model: Model) -> Matrix:
        assert model.kinks is not None
        matrix, residuals = model.kinks.matrix, model.kinks.residuals
        top = np.abs(residuals).max() + 1e-300
        self._extras(np.full(1, model.kinks.largest))
        self._describe(np.concatenate([residuals, -residuals]) - 2 * top, 0.0)
        cap = -np.ones((len(residuals), 1))
        stack = sparse.block_array if sparse.issparse(matrix) else np.block
        return stack([[matrix, cap], [-matrix, cap]])

    def _l1_ball(self, x: Array, at: Indices, radius: float) -> tuple[Indices, ...]:
        caps = self._extras(np.zeros(len(at)))
        spare = np.minimum(self.spans[at], radius / len(at)) + 1e-30 * radius
        first = np.abs(x[at]) + spare
        self._add([(caps, 1.0)], np.array([first.sum() - radius]), np.array([spare.sum()]))
        sides = [self._add([(at, s), (caps, -1.0)], s * x[at] - first, 0 * first) for s in (1, -1)]
        return at, *sides

    def _cones(self, x: Array) -> None:
        """A cone of rows (-cap, weights x) for each group, and (-radius, x) for each l2 ball."""
        g = self.g
        members = np.flatnonzero(g.group_weights)
        members = members[np.argsort(g.group_of[members], kind="stable")]
        groups = np.split(members, np.flatnonzero(np.diff(g.group_of[members])) + 1)
        self.round_balls = np.flatnonzero((g.ball_orders == 2) & g.ball_masks.any(axis=1))
        runs = [np.flatnonzero(g.ball_masks[ball]) for ball in self.round_balls]
        runs += groups if len(members) else []
        caps = self._extras(np.ones(len(runs) - len(self.round_balls)))
        ends = np.cumsum([0, *(len(run) + 1 for run in runs)])
        self.heads, self.cone_reach = ends[:-1], np.zeros(len(runs))
        self.cone_rows, self.cone_values = Picks(ends[-1], self.size), np.zeros(ends[-1])
        columns, factors = self.cone_rows.columns, self.cone_rows.weights
        for number, (head, run) in enumerate(zip(self.heads, runs, strict=True)):
            group = number - len(self.round_balls)
            weights = g.group_weights[run] if group >= 0 else np.ones(len(run))
            tail = head + 1 + np.arange(len(run))
            columns[tail], factors[tail], self.cone_values[tail] = run, weights, weights * x[run]
            reach = self.cone_reach[number] = np.linalg.norm(weights * self.spans[run]) + 1e-100
            if group < 0:
                self.cone_values[head] = -g.ball_radii[self.round_balls[number]]
            else:
                columns[head], factors[head] = caps[group], -1
                self.cone_values[head] = -np.linalg.norm(weights * x[run]) - reach

    def multipliers(self, duals: Array, cone_duals: Array, equal_duals: Array) -> Multipliers:
        g = self.g
        found = g.no_multipliers()
        found.rows[g.equal] = equal_duals
        found.rows[self.inequalities] = duals[self.kink_count : self.sparse_start]
        for ball, (at, upper, lower) in self.ball_rows.items():
            found.balls[ball, at] = duals[upper] - duals[lower]
        ends = np.append(self.heads, len(cone_duals))
        for number, ball in enumerate(self.round_balls):
            run = slice(ends[number], ends[number + 1])
            found.balls[ball] = self.cone_rows.transposed(cone_duals, run)[: g.size]
        run = slice(ends[len(self.round_balls)], None)
        found.groups = self.cone_rows.transposed(cone_duals, run)[: g.size]
        return found
