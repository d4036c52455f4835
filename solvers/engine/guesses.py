"""Coordinate descent on a model: it finds most corners for less than one factorisation costs."""

from dataclasses import replace

import numpy as np

from solvers.engine.active_set import ball_shares
from solvers.engine.subproblem import Model, Step
from solvers.feasibility import restore
from solvers.kernels.descent import Ties, gram_sweeps, tie_stiffness
from solvers.problem import Array
from solvers.regularizer import Multipliers

_UNTIED = Ties(np.zeros((0, 0)), np.zeros(0), 0, np.zeros(0), np.zeros(0))


def _descend(
    model: Model, start: Array, force: Array | float, ties: Ties, effort: int
) -> tuple[Array, Array, bool]:
    """A better point, the gradient plus `force` there, and whether it is best to rounding."""
    g, x = model.g, model.g.clip(start)
    hessian, is_single = model.hessian, model.hessian.dtype == np.float32
    gradient = (model.gradient + force + model.times(x - model.x)).astype(hessian.dtype)

    def sweep(count: int, enough: float, overshoot: float = 1.0) -> float:
        return gram_sweeps(hessian, gradient, x, g.terms, ties, count, enough, overshoot)

    exact, first = 1e-24 * (model.size or 0.0) * (model.root is None), sweep(2, 0.0)
    enough = 5e-3 * first if model.rough else exact if g.separable else 1e-7 * first
    sweeps = effort * (25 + 600_000 // (g.size**2 + 2000))
    gain = sweep(sweeps, enough, 1.6 if g.has_l1 and g.separable else 1.0) + sweep(2, enough)
    if not np.isfinite(x).all():
        return start, gradient, False
    return x, gradient, gain <= 2 * exact and not is_single


def descend(model: Model, start: Array, effort: int) -> Step:
    """For a separable g. The step is rough unless it is the minimum to rounding."""
    x, _, is_solved = _descend(model, start, 0.0, _UNTIED, effort)
    return Step(x, x - model.x, model.g.no_multipliers(), rough=not is_solved)


def descend_tied(model: Model, start: Array, known: Multipliers, effort: int) -> Step:
    """The equalities and balls hold roughly; an inequality only pushes as it was known to."""
    g, count = model.g, int(model.g.equal.sum())
    rows = np.concatenate([g.A[g.equal], g.ball_masks])
    stiffness = tie_stiffness(rows, model.diagonal, model.gradient, start, g.terms)
    levels = np.concatenate([known.rows[g.equal], g.ball_norms(known.balls, dual=True)])
    right = np.concatenate([g.b[g.equal], g.ball_radii])
    ties = Ties(rows, right, count, stiffness, levels)
    x, gradient, _ = _descend(model, start, (known.rows * ~g.equal) @ g.A, ties, effort)
    if x is not start:
        duals = known.rows.copy()
        duals[g.equal] = levels[:count]
        pull = -gradient - levels[:count] @ rows[:count]
        known = Multipliers(duals, ball_shares(g, x, pull, levels[count:]), known.groups)
    return Step(x, x - model.x, known, rough=True)


def made_feasible(model: Model, step: Step) -> Step | None:
    """A rough step moved onto its ties, unless that would change it much."""
    g, x = model.g, step.x.copy()
    for mask, radius, ball in zip(g.ball_masks, g.ball_radii, step.multipliers.balls, strict=True):
        if ball.any() and (norm := np.abs(x) @ mask):
            x[mask] *= radius / norm
    feasible = restore(g, x)
    if feasible is None:
        return None
    is_near = model.diagonal @ ((feasible - step.x) ** 2 - 0.01 * step.move**2) <= 0
    return replace(step, x=feasible, move=feasible - model.x) if is_near else None
