"""The loss's Hessian as products only, for more features than a dense matrix can serve."""

from collections.abc import Callable

import numpy as np

from solvers.design import Design
from solvers.engine.curvature import Care, slope_change
from solvers.engine.subproblem import Step
from solvers.kernels.descent import column_sweep
from solvers.problem import Array
from solvers.program import Program
from solvers.regularizer import Regularizer
from solvers.run import current


def conjugate_gradients(
    times: Callable[[Array], Array], inverse: Array, right: Array, fall: float, limit: int
) -> tuple[Array, Array]:
    """Solve until the residual's size, under the diagonal `inverse`, has fallen by `fall`.

    Gives the solution and its residual.
    """
    solution, residual = np.zeros(len(right)), right.copy()
    direction = inverse * residual
    first = size = residual @ direction
    for _ in range(limit):
        if not size > fall * first:
            break
        product = times(direction)
        curved = direction @ product
        if not curved > 0:
            break
        solution += size / curved * direction
        residual -= size / curved * product
        scaled = inverse * residual
        size, before = residual @ scaled, size
        direction = scaled + size / before * direction
    return solution, residual


def hessian_product(program: Program, curvatures: Array) -> Callable[[Array], Array]:
    design, loss = program.design, program.loss
    if curvatures.ndim == 1:
        weights = loss.weights * curvatures
        return lambda v: design.normal(weights, v)
    return lambda v: loss.gradient(design, slope_change(curvatures, design.times(loss.shaped(v))))


def hessian_diagonal(program: Program, curvatures: Array) -> Array:
    own = curvatures[:, None] if curvatures.ndim == 1 else curvatures * (1 - curvatures)
    columns = [program.design.squares(program.loss.weights * column) for column in own.T]
    return np.column_stack(columns).ravel()


class ImplicitCurvature:
    """Solves a model with separable g inexactly: by conjugate gradients or coordinate descent."""

    rows = None

    def __init__(self, program: Program, curvatures: Array, care: Care):
        current().calls["hessian"] += 1
        self.program, self.source, self.care = program, curvatures, care
        self.product = hessian_product(program, curvatures)
        self.diagonal = hessian_diagonal(program, curvatures)
        self.diagonal += 1e-12 * self.diagonal[-1] * (self.diagonal == 0) + 1e-60
        self.known: tuple[Array, Array] | None = None

    def times(self, move: Array) -> Array:
        if self.known is not None and np.allclose(self.known[0], move, 1e-9, 1e-14):
            return self.known[1]
        return self.product(move)

    def slope_change(self, move: Array) -> Array:
        program = self.program
        return slope_change(self.source, program.design.times(program.loss.shaped(move)))

    def _solve(self, slope: Array, g: Regularizer, free: Array, fall: float) -> tuple[Array, Array]:
        """Newton's move in the free entries, and the Hessian times it."""
        inverse = free / (self.diagonal + g.l2)
        move, residual = conjugate_gradients(
            lambda v: self.product(v) + g.l2 * v, inverse, -slope, fall, 50 * self.care.effort
        )
        return move, -slope - residual - g.l2 * move

    def _descend(self, gradient: Array, x: Array, g: Regularizer, fall: float) -> Array:
        columns: Design = self.program.design.transpose
        weights, moved = self.program.loss.weights * self.source, np.zeros(columns.d)
        x, terms, rng = x.copy(), g.terms, np.random.default_rng(0)
        moving = every = np.flatnonzero(~g.fixed)
        first = None
        for sweep in range(20 * self.care.effort):
            current().check()
            current().entries += columns.entries * len(moving) / len(every)
            order = rng.permutation(moving)
            gain = column_sweep(
                columns.store, order, weights, gradient, self.diagonal, x, moved, terms
            )
            first = gain if first is None else first
            if gain <= fall * first:
                break
            moving = every if sweep % 4 == 3 else np.flatnonzero(x)
        return x

    def minimise(
        self,
        gradient: Array,
        x: Array,
        g: Regularizer,
        size: float,
        warm: Step | None,
        rough: bool = False,
    ) -> Step:
        pull = -gradient - np.clip(-gradient, *g.subgradients(x))
        # Solve more exactly as the answer nears, which keeps Newton's convergence fast.
        distance = pull**2 @ (1 / (self.diagonal + g.l2)) / max(size, 1e-300)
        fall = np.clip(np.sqrt(distance), 2e-3, 3e-2) / self.care.effort**3
        if g.quadratic:
            move, curved = self._solve(gradient + g.l2 * x, g, ~g.fixed, fall)
            ahead = x + move
        else:
            ahead = self._descend(gradient, x, g, fall / 3)
            move = ahead - x
            curved = self.product(move)
        self.known = ahead - x, curved
        return Step(ahead, move, g.no_multipliers())

    def settle(self, gradient: Array, x: Array, g: Regularizer, size: float, warm: Step) -> Step:
        """Meet, to rounding, the equalities that the entries with no penalty put on the dual."""
        free = ~g.held & (x > g.lower) & (x < g.upper)
        if not free.any():
            return self.minimise(gradient, x, g, size, warm)
        return Step(x, self._solve(gradient * free, g, free, 1e-22)[0], g.no_multipliers())
