"""An exact kernel with a piecewise loss, solved in its dual, which needs no features.

The coefficients a, one for each row, are also the dual point: its slopes are -l2 a / weights.
Then z = K a + b, the penalty is l2 a' K a / 2, and only the loss has a Fenchel-Young gap.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from solvers.design import Design, spread
from solvers.losses import RowLoss
from solvers.models.cholesky import cholesky, solve_both, solve_lower
from solvers.models.pairs import pair_steps
from solvers.problem import Array, Penalty
from solvers.program import Iterate, Program
from solvers.regularizer import Regularizer, regularizer
from solvers.run import current

LOSSES = ("squared", "huber", "squared_hinge", "hinge", "absolute", "quantile")
_WORK_PER_ITERATE = 5e7  # steps times active rows
_FACTORED_ROWS = 1500  # up to which least squares is factored at once
_CACHE_ENTRIES = 30_000_000
Inverse = Callable[[Array], Array]


@dataclass(frozen=True)
class KernelNorm(Regularizer):
    design: Design
    strength: float

    def value(self, x: Array) -> float:
        shaped = x.reshape(self.design.n + 1, -1)[:-1]
        return float(self.strength * np.sum(shaped * (self.design.matrix @ shaped)) / 2)


def kernel_program(K: Array, loss: RowLoss, l2: float, intercept: bool) -> Program:
    """The problem in the rows' coefficients, for scoring points."""
    design, free = Design(K), regularizer(Penalty(), (), np.ones(len(K)), intercept, loss.classes)
    terms = (getattr(free, field.name) for field in fields(free))
    return Program(design, loss, KernelNorm(*terms, design, l2))  # type: ignore[call-arg]


class Dual:
    def __init__(self, program: Program, l2: float):
        self.program, self.l2, self.K = program, l2, program.design.matrix
        loss, formula = program.loss, program.loss.formula
        self.has_intercept = not program.g.fixed[-1]
        self.targets = -loss.shifted(-loss.y)
        self.ridge = formula.softness * l2 / loss.weights
        signs = loss.y if formula.signed else 1.0
        ends = np.outer([formula.low, formula.high], -signs * loss.weights / l2)
        self.low, self.high = ends.min(axis=0), ends.max(axis=0)

    def fitted(self, a: Array) -> Array:
        """K a, reading only the rows in use."""
        current().calls["gradient"] += 1
        return self.program.design.transposed(a)[:-1]

    def iterate(self, a: Array, fitted: Array, intercept: float) -> Iterate:
        loss = self.program.loss
        z, slopes = loss.shifted(fitted + intercept), -self.l2 * a / loss.weights
        objective = loss.value(z) + self.l2 * (a @ fitted) / 2
        lower = objective - loss.young_gap(z, slopes)
        # An intercept makes the coefficients sum to 0. Only rounding is forgiven.
        if self.has_intercept and abs(a.sum()) > 1e-13 * np.abs(a).sum():
            lower = 0.0
        return Iterate(np.append(a, intercept), objective, lower if lower > 0 else 0.0)

    def _nystrom_inverse(self) -> Inverse:
        """Of a low-rank K, with the rest of the diagonal added, by Woodbury's identity."""
        chosen = spread(min(len(self.K) // 12, 1000), len(self.K))
        rows = self.K[chosen]
        root = solve_lower(cholesky(rows[:, chosen], 1e-8), np.eye(len(chosen))) @ rows
        scale = (self.ridge + np.maximum(1 - np.einsum("ki,ki->i", root, root), 0) / 4) ** -0.5
        root *= scale
        inner = cholesky(root @ root.T, 1.0)
        return lambda r: scale * (scale * r - solve_both(inner, root @ (scale * r)) @ root)

    def _whole_inverse(self) -> Inverse:
        return partial(solve_both, cholesky(self.K, self.ridge))

    def by_gradients(self) -> Iterator[Iterate]:
        """Least squares: conjugate gradients that keep the sum at 0.

        A cheap preconditioner gets as many steps as the exact one costs, and then that takes over.
        """
        n, weights = len(self.K), self.program.loss.weights * self.has_intercept
        a, fitted = np.zeros(n), np.zeros(n)
        intercept = self.program.loss.best_constant() if self.has_intercept else 0.0
        yield self.iterate(a, fitted, intercept)
        stages = [(self._nystrom_inverse, n // 30)] if n > _FACTORED_ROWS else []
        for build, steps in [*stages, (self._whole_inverse, 6)]:
            try:
                inverse = build()
            except np.linalg.LinAlgError:
                continue
            current().calls["hessian"] += 1
            balance, direction, before = inverse(np.ones(n)), np.zeros(n), 1.0
            residual = self.targets - intercept - fitted - self.ridge * a
            for _ in range(steps):
                steepest = inverse(residual)
                steepest -= self.has_intercept * steepest.sum() / balance.sum() * balance
                if not (size := residual @ steepest) > 0:
                    break
                direction, before = steepest + size / before * direction, size
                direction -= weights * direction.sum()
                moved = self.fitted(direction)
                length = size / (direction @ (moved + self.ridge * direction))
                a, fitted = a + length * direction, fitted + length * moved
                residual = self.targets - intercept - fitted - self.ridge * a
                intercept, residual = intercept + weights @ residual, residual - weights @ residual
                yield self.iterate(a, fitted, intercept)

    def by_pairs(self, a: Array) -> Iterator[Iterate]:
        """Ends early where it is slow, for a factorisation to take over."""
        n, spent, low, high = len(a), 0.0, self.low, self.high
        cache = np.empty(min(n * (n + 2), _CACHE_ENTRIES), np.float32)
        while spent < max(n**3 / 4, 1e7):
            fitted = self.fitted(a)
            gradient = fitted + self.ridge * a - self.targets
            least = gradient.min(where=a < high, initial=gradient.max())
            most = gradient.max(where=a > low, initial=gradient.min())
            free = (a > low) & (a < high)
            level = gradient[free].mean() if free.any() else (least + most) / 2
            yield self.iterate(a, fitted, -level if self.has_intercept else 0.0)
            if not self.has_intercept:
                most = max(most, -least, 0.0)
                least = -most
            # A row at a bound that is pressed there harder than any other is off sits this out.
            active = np.flatnonzero(
                ((a < high) & (gradient <= most)) | ((a > low) & (gradient >= least))
            )
            if not most - least > 1e-15 * np.abs(self.targets).max() or not len(active):
                return
            part, box = a[active], (low[active], high[active])
            steps = pair_steps(
                *(
                    self.K,
                    active.astype(np.uint64),
                    part,
                    gradient[active],
                    self.ridge[active],
                    box,
                ),
                *(
                    self.has_intercept,
                    int(_WORK_PER_ITERATE / len(active)),
                    (most - least) / 8,
                    cache,
                ),
            )
            a = a.copy()
            a[active], spent = part, spent + (steps + n / 10) * len(active)
            current().entries += 2 * steps * len(active)

    def iterates(self, start: Array | None) -> Iterator[Iterate]:
        """`start` are the coefficients at another l2, rescaled to the same slopes."""
        if self.program.loss.name == "squared":
            return self.by_gradients()
        a = np.zeros(len(self.K)) if start is None else np.clip(start, self.low, self.high)
        for end in (self.low, self.high):
            a = np.where(np.isclose(a, end, 1e-14, 0), end, a)
        is_balanced = not self.has_intercept or abs(a.sum()) <= 1e-14 * np.abs(a).sum()
        return self.by_pairs(a if is_balanced else 0 * a)
