"""Dual coordinate ascent, for many sparse features that all have l2.

An intercept makes the slopes sum to 0. It is that equality's multiplier in an augmented
Lagrangian: one more feature within a sweep, moved on by the sum that is left after it.
"""

from collections.abc import Iterator

import numpy as np

from solvers import certificate
from solvers.engine.balance import balanced
from solvers.engine.curvature import DENSE_LIMIT
from solvers.engine.progress import Progress
from solvers.losses import LargestResidual
from solvers.methods.dual_loop import dual_steps, uniform_inverse
from solvers.methods.row_sizes import row_squares
from solvers.methods.sampled import MEMORY, SampledRows, row_table
from solvers.problem import Array, Indices
from solvers.program import Program
from solvers.run import current

_INTERCEPT_SHARE = 0.03  # of a typical row's stiffness
_KINKED_PASSES, _SMOOTH_PASSES = 600, 40


def suits_dual_ascent(program: Program, cold: bool) -> bool:
    g, loss, design = program.g, program.loss, program.design
    if not (design.is_sparse and g.size > DENSE_LIMIT and g.separable and loss.classes == 1):
        return False
    if isinstance(loss, LargestResidual) or not g.l2[:-1].all():
        return False
    has_short_rows = cold and 2 * design.n < design.d and loss.name not in ("poisson", "gamma")
    return loss.kinked or has_short_rows


class _Ascent:
    def __init__(self, program: Program, intercept: float):
        g, self.design, self.loss = program.g, program.design, program.loss
        self.table, self.inverse = row_table(self.loss), np.append(1 / g.l2[:-1], 0.0)
        squares = row_squares(self.design, self.inverse[:-1])
        if not g.fixed[-1]:
            self.inverse[-1] = _INTERCEPT_SHARE * (self.loss.weights @ squares)
        self.stiffness = self.loss.weights * (squares + self.inverse[-1])
        self.entries, self.uniform = (g.l1, self.inverse, g.lower, g.upper), uniform_inverse(g)
        self.pull, self.x = np.zeros(g.size), g.clip(np.zeros(g.size))
        self.x[-1], self.slopes = intercept, self.table[:, MEMORY]
        self.rng, self.passes = np.random.default_rng(0), 0.0

    def sweep(self, rows: Indices) -> None:
        current().check()
        picks, design = self.rng.permutation(rows), self.design
        sampled = SampledRows(picks, design.rows[picks], self.table, self.loss.formula)
        rule = (self.stiffness, 1.0, True, self.uniform)
        dual_steps(design.store, sampled, *rule, self.entries, self.pull, self.x)
        self.x[-1] += self.inverse[-1] * self.pull[-1]
        self.passes += len(rows) / design.n
        current().entries += len(rows) * design.row_size

    def round(self) -> float:
        """A sweep of every row, and more of those not stuck at a bound. Gives its squared move."""
        before, n = self.slopes.copy(), self.design.n
        self.sweep(np.arange(n))
        change = self.slopes - before
        moving = np.flatnonzero(change)
        if self.loss.kinked and len(moving):
            for _ in range(min(2 * n // len(moving), 30)):
                self.sweep(moving)
        return float(self.loss.weights @ change**2)


def dual_ascent(program: Program, x: Array, accuracy: float) -> Iterator[Progress]:
    """It starts from slopes of 0, and gives up when another mechanism would be quicker."""
    current().mechanism = "dual_ascent"
    ascent, is_kinked = _Ascent(program, x[-1]), program.loss.kinked
    budget = _KINKED_PASSES if is_kinked else _SMOOTH_PASSES
    due = 4.0 if is_kinked or program.design.entries > 3e6 else 12.0  # for the trace
    share_per_move = np.inf if is_kinked else 0.0
    while True:
        # The gap follows the size of a sweep's move at a kink, and elsewhere its square.
        move = ascent.round() ** (0.5 if is_kinked else 1.0)
        is_over = ascent.passes >= budget or not 0 < move < np.inf
        share_per_move = share_per_move or 0.4 / (move or 1.0)  # the first sweep does about half
        if is_over or ascent.passes >= due or share_per_move * move <= accuracy:
            point = program.evaluate(ascent.x.copy())
            found = balanced(program, point, certificate.dual_point(program, point, ascent.slopes))
            if not np.isfinite(found.objective):
                return
            yield found
            if is_over:
                return
            due, share_per_move = (
                3 * ascent.passes,
                found.estimate / (found.objective * move + 1e-300),
            )
