"""Draws rows, and hands them to the loop that suits the regularizer."""

from collections.abc import Iterator

import numpy as np

from solvers.losses import Point
from solvers.methods import row_loops
from solvers.methods.sampled import MEMORY, SampledRows, StepRule, row_table
from solvers.methods.setting import Setting
from solvers.problem import Array, Indices
from solvers.run import current

_WORK_PER_CALL = 3e7  # entries; a stop is noticed between calls


class Sampler:
    """Holds the point, each row's remembered slope, and their mean gradient, the drift."""

    def __init__(self, setting: Setting):
        self.setting, self.design, loss = setting, setting.program.design, setting.program.loss
        self.table = row_table(loss)
        self.vectors = np.zeros((3, len(setting.start)))
        self.x, self.drift, self.total = self.vectors
        self.x[:] = setting.start
        self.batch = min(setting.method.batch_size, self.design.n)
        self.prox = setting.prox_of("l1", "l2", "group_weights")
        g = self.prox.g
        self.is_ridge = self.prox.is_trivial and loss.classes == 1 and np.ptp(g.l2[:-1]) == 0
        self.is_lazy = self.design.is_sparse and g.separable
        self._changes = np.empty((self.batch, loss.classes))
        self._target = np.empty(g.size)
        spare = np.empty(8 * g.size * self.is_lazy + 8)
        self._entries = spare[-spare.ctypes.data // 8 % 8 :][: len(spare) - 8].reshape(-1, 8)

    def remember(self, point: Point) -> None:
        self.table[:, MEMORY:] = point.slopes.reshape(self.design.n, -1)
        self.drift[:] = point.gradient

    def draw(self) -> Indices:
        """The rows of one pass."""
        rng, n = self.setting.rng, self.design.n
        return rng.permutation(n) if self.setting.method.one_pass else rng.integers(n, size=n)

    def portions(self, picks: Indices, cost: float) -> Iterator[SampledRows]:
        """Whole batches, as many at a time as make a short wait if each costs `cost`."""
        run, design = current(), self.design
        size = self.batch * max(int(_WORK_PER_CALL / cost), 1)
        for first in range(0, len(picks), size):
            run.check()
            part = picks[first : first + size]
            rows = part if design.n == design.matrix.shape[0] else design.rows[part]
            yield SampledRows(part, rows, self.table, self.setting.program.loss.formula)
            run.entries += len(part) * design.row_size
            run.calls["gradient"] += len(part)

    def run(self, picks: Indices, step: float, kick: float, learn: float) -> None:
        """Take the steps of `StepRule` on these rows."""
        g, design = self.prox.g, self.design
        rule = StepRule(float(step), kick, learn, self.batch, self.setting.method.name == "sgd")
        cost = self.batch * design.row_size * self._changes.shape[1]
        if not (self.is_ridge or self.is_lazy):
            cost += g.size * (1 + 20 * len(self.prox.terms.kinds) ** 2)
        for sampled in self.portions(picks, cost):
            steps = -(-len(sampled.rows) // self.batch)
            while len(sampled.rows):
                taken = self._loop(sampled, rule)
                sampled = sampled._replace(picks=sampled.picks[taken:], rows=sampled.rows[taken:])
                if not np.isfinite(self.x).all():
                    return
                current().check()
            current().calls["projection"] += steps * (not self.prox.is_trivial)

    def _loop(self, sampled: SampledRows, rule: StepRule) -> int:
        prox, g, vectors = self.prox, self.prox.g, (self.x, self.drift, self.total)
        shared = (self.design.store, sampled, rule, vectors, self._changes)
        # The ridge loop visits every entry whenever its scale has fallen far.
        rescales_often = rule.step * g.l2[0] * g.size > 50 * self.design.row_size * self.batch
        if self.is_ridge and not (self.is_lazy and rescales_often):
            return row_loops.ridge_steps(*shared, g.l2[0], not g.fixed[-1])
        if self.is_lazy:
            return row_loops.lazy_steps(*shared, prox.terms, self._entries)
        taken = row_loops.proximal_steps(*shared, prox.terms, self._target, prox.is_compiled)
        if taken < 0:
            self.x[:] = prox.solve(self._target, rule.step)
            self.total += self.x
        return abs(taken)

    def saved(self) -> tuple[Array, Array]:
        return self.vectors.copy(), self.table.copy()

    def restore(self, saved: tuple[Array, Array]) -> None:
        self.vectors[:], self.table[:] = saved
