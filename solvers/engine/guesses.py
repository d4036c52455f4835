"""Coordinate descent on a model: it finds most corners for less than one factorisation costs."""

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from solvers.engine.subproblem import Model
from solvers.kernels.descent import gram_sweeps
from solvers.problem import Array
from solvers.regularizer import Multipliers


def _begin(model: Model, start: Array) -> tuple[Array, Array]:
    """A copy of the start, and the model's gradient there."""
    x = model.g.clip(start)
    move = x - model.x
    return x, model.gradient + (model.hessian @ move if move.any() else 0.0)


def descend(model: Model, start: Array, effort: int) -> tuple[Array, bool]:
    """For a separable g: a better point, and whether it is the minimum to rounding."""
    g, (x, gradient) = model.g, _begin(model, start)
    exact = 1e-24 * (model.size or 0.0) * (model.root is None)
    first = gram_sweeps(model.hessian, gradient, x, g.terms, 2, 0.0, 1.0)
    enough = 1e-3 * first if model.rough else exact
    sweeps = effort * (25 + 600_000 // (g.size**2 + 2000))
    gain = gram_sweeps(model.hessian, gradient, x, g.terms, sweeps, enough, 1.6)
    gain += gram_sweeps(model.hessian, gradient, x, g.terms, 2, enough, 1.0)
    return (x, gain <= 2 * exact) if np.isfinite(x).all() else (start, False)


def _along_rows(model: Model) -> Array:
    """A few equalities are kept roughly, by an augmented Lagrangian."""
    g, (x, gradient) = model.g, _begin(model, model.x)
    A, b = g.A[g.equal], g.b[g.equal]
    stiff = A.T / (10 * (A**2 / (model.hessian.diagonal() + 1e-300)).max(axis=1) + 1e-300)
    hessian = blas.dgemm(1.0, stiff, A, 1.0, model.hessian.T).T
    for sweeps in range(1, 6):
        gradient += stiff @ (A @ x - b)
        gram_sweeps(hessian, gradient, x, g.terms, sweeps, 0.0, 1.0)
    return x


def _within_ball(model: Model, start: Array, known: Multipliers) -> tuple[Array, Multipliers]:
    """An l1 ball acts as an l1 penalty, whose strength is steered until x is on its surface."""
    g, (x, gradient) = model.g, _begin(model, start)
    mask, ease = g.ball_masks[0], 1 / (model.hessian.diagonal() + g.l2 + 1e-300)
    level = np.abs(known.balls).max() or np.abs(gradient * mask).max() / 2
    for _ in range(8):
        terms = (g.l1 + level * mask, g.l2, g.lower, g.upper)
        gram_sweeps(model.hessian, gradient, x, terms, 2, 0.0, 1.0)
        change = (np.abs(x) @ mask - g.ball_radii[0]) / (ease @ (mask & (x != 0)) + 1e-300)
        level = max(level + 0.7 * change, level / 3)
    return x, Multipliers(known.rows, level * g.ball_masks, known.groups)


def for_constraints(
    model: Model, start: Array, known: Multipliers | None
) -> tuple[Array, Multipliers | None]:
    """A better start for the active-set method, where the model is large enough to repay it."""
    g, x, found = model.g, start, known
    if g.size < 80 or sparse.issparse(g.A):
        return start, known
    bounded = 2 * np.count_nonzero(np.isfinite(g.lower) | np.isfinite(g.upper)) > g.size
    if len(g.ball_radii) == 1 and not len(g.b):
        x, found = _within_ball(model, start, known or g.no_multipliers())
    elif bounded and g.separable:
        x, gradient = _begin(model, start)
        gram_sweeps(model.hessian, gradient, x, g.terms, 5 if known else 20, 0.0, 1.0)
    elif bounded and known is None and 0 < g.equal.sum() < 10:
        x = _along_rows(model)
    return (x, found) if np.isfinite(x).all() else (start, known)
