"""Large problems with kinks, groups or coupling constraints: an augmented Lagrangian.

Every term that is not smooth is replaced by its envelope about the current multipliers, and the
smooth sum is minimised by semismooth Newton with conjugate gradients. Nothing dense is formed.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from solvers import certificate
from solvers.engine.balance import balanced
from solvers.engine.curvature import DENSE_LIMIT, slope_change
from solvers.engine.envelopes import Envelope, Envelopes, onto_l1_ball
from solvers.engine.implicit import conjugate_gradients, hessian_diagonal, hessian_product
from solvers.engine.progress import Progress, progress
from solvers.feasibility import restore
from solvers.losses import LargestResidual
from solvers.problem import Array
from solvers.program import Program
from solvers.run import current


class _Smoothed:
    """The loss, as its envelope about the dual values `centre` if it has a kink."""

    def __init__(self, program: Program, z: Array):
        self.program, self.centre = program, np.zeros(z.shape)
        self.softness = float(np.abs(z - program.loss.y).mean()) if program.loss.kinked else 0.0

    def at(self, z: Array) -> tuple[Array, Array]:
        """Slopes and curvatures."""
        loss = self.program.loss
        if isinstance(loss, LargestResidual):
            free = self.centre + (z - loss.y) / self.softness
            slopes = onto_l1_ball(free, len(z))
            return slopes, (slopes != 0) / self.softness
        if loss.kinked:
            loss = replace(loss, formula=loss.formula._replace(softness=self.softness))
        return loss.terms(z + self.softness * self.centre)[1:]


class _Inner:
    """The smooth function at one point."""

    def __init__(self, loss: _Smoothed, envelopes: Envelopes, x: Array, z: Array):
        self.program, self.softness, self.x, self.z = loss.program, loss.softness, x, z
        self.slopes, self.curvatures = loss.at(z)
        self.envelope: Envelope = envelopes.at(x)
        self.own = self.envelope.gradient + self.program.g.l2 * x

    def slope_along(self, move: Array, moved: Array) -> float:
        return np.sum(self.program.loss.weights @ (self.slopes * moved)) + self.own @ move

    def newton(self, gradient: Array, free: Array, fall: float, limit: int) -> Array:
        program, product = self.program, hessian_product(self.program, self.curvatures)
        diagonal = hessian_diagonal(program, self.curvatures)
        # A little damping where the loss is flat stands in for the rows about to reach a kink.
        typical = program.loss.weights @ self.curvatures.reshape(len(self.z), -1)[:, 0]
        typical += 1e3 / self.softness if self.softness else 1e-30
        damping = program.g.l2 + (program.g.l2 == 0) * 1e-9 * typical * program.scales**2
        return conjugate_gradients(
            lambda v: product(v) + damping * v + self.envelope.times(v),
            free / (diagonal + damping + self.envelope.diagonal),
            -gradient,
            fall,
            limit,
        )[0]


def _line_search(loss: _Smoothed, envelopes: Envelopes, here: _Inner, move: Array) -> _Inner:
    """Go to near where the slope along the move is 0, by false position."""
    moved = here.program.design.times(here.program.loss.shaped(move))
    first = here.slope_along(move, moved)
    (low, low_slope), (high, high_slope), length = (0.0, first), (1.0, np.inf), 1.0
    best = here
    for _ in range(40):
        there = _Inner(loss, envelopes, here.x + length * move, here.z + length * moved)
        slope = there.slope_along(move, moved)
        if abs(slope) <= -0.05 * first or (length == 1 and slope <= 0):
            return there
        if slope < 0:
            low, low_slope, best = length, slope, there
        else:
            high, high_slope = length, slope if np.isfinite(slope) else np.inf
        length = low + (high - low) * np.clip(low_slope / (low_slope - high_slope), 0.1, 0.7)
    return best


def _certified(program: Program, here: _Inner, gradient: Array) -> Progress | None:
    """A feasible point near the inner one, and the bound from its slopes and multipliers."""
    g, slopes, multipliers = program.g, here.slopes, here.envelope.multipliers
    x = restore(g, here.envelope.primal)
    if x is None:
        return None
    point = program.evaluate(x)
    free = ~g.held & (x > g.lower) & (x < g.upper)
    for _ in range(
        2 * (np.count_nonzero(free) > DENSE_LIMIT)
    ):  # entries with no penalty put equalities on the dual
        move = here.newton(gradient * free, free, 1e-22, 500)
        slopes = slopes + slope_change(
            here.curvatures, program.design.times(program.loss.shaped(move))
        )
        rows = multipliers.rows + here.envelope.row_stiffness * (g.A @ move)
        multipliers = replace(multipliers, rows=rows)
        gradient = program.loss.gradient(program.design, slopes) + g.A.T @ rows
    return balanced(program, point, certificate.dual_point(program, point, slopes), multipliers)


def lagrangian(program: Program, x: Array, accuracy: float) -> Iterator[Progress]:
    current().mechanism = "augmented_lagrangian"
    g, point = program.g, program.evaluate(x)
    found = progress(program, point)
    yield found
    loss, z, size = _Smoothed(program, point.z), point.z, found.objective
    typical = np.full(z.shape, 1 / loss.softness) if loss.softness else point.curvatures
    envelopes = Envelopes(g, hessian_diagonal(program, typical) + g.l2)
    change, last = size, np.inf
    for _ in range(200):
        here, steps = _Inner(loss, envelopes, x, z), 0
        while True:
            gradient = program.loss.gradient(program.design, here.slopes) + here.own
            move = here.newton(gradient, ~g.fixed, 1e-3, 300)
            gain, steps = -gradient @ move, steps + 1
            there = _line_search(loss, envelopes, here, move)
            stuck, here = there is here, there
            if stuck or steps == 40 or gain <= 1e-3 * min(change, found.estimate):
                break
        x, z = here.x, here.z
        gradient = program.loss.gradient(program.design, here.slopes) + here.own
        if (candidate := _certified(program, here, gradient)) is not None:
            found = candidate
            yield found
        change = envelopes.recentre(here.envelope)
        if loss.softness:
            change += loss.softness * float(program.loss.weights @ (here.slopes - loss.centre) ** 2)
            loss.centre = here.slopes
        # Stiffer envelopes speed the multipliers and slow Newton: stiffen only when needed.
        if change > 0.03 * last and change > 1e-6 * accuracy * found.objective and steps < 25:
            loss.softness, envelopes.stiffness = loss.softness / 3, envelopes.stiffness * 3
        last = change
        if gain + change <= 1e-28 * size:
            return
