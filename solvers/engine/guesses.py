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


def _swept(model: Model) -> Array:
    return model.hessian if model.compact is None else model.compact


def descend(model: Model, start: Array, effort: int) -> tuple[Array, bool]:
    """For a separable g: a better point, and whether it is the minimum to rounding."""
    g, (x, gradient) = model.g, _begin(model, start)
    exact = 1e-24 * (model.size or 0.0) * (model.root is None)
    first = gram_sweeps(_swept(model), gradient, x, g.terms, 2, 0.0, 1.0)
    enough = 5e-4 * first if model.rough else exact
    sweeps = effort * (25 + 600_000 // (g.size**2 + 2000))
    gain = gram_sweeps(
        _swept(model), gradient, x, g.terms, sweeps, enough, 1.6 if g.has_l1 else 1.0
    )
    gain += gram_sweeps(_swept(model), gradient, x, g.terms, 2, enough, 1.0)
    return (x, gain <= 2 * exact) if np.isfinite(x).all() else (start, False)


def along_rows(model: Model, start: Array, known: Multipliers | None, effort: int) -> Array:
    """A few equalities are kept roughly, by an augmented Lagrangian."""
    g, (x, gradient) = model.g, _begin(model, start)
    A, b = g.A[g.equal], g.b[g.equal]
    gradient += known.rows @ g.A if known else 0.0
    stiff = A.T / (10 * (A**2 / (model.hessian.diagonal() + 1e-300)).max(axis=1) + 1e-300)
    hessian = blas.dgemm(1.0, stiff, A, 1.0, model.hessian.T).T
    for sweeps in range(1, 8):
        gradient += stiff @ (A @ x - b)
        gram_sweeps(hessian, gradient, x, g.terms, effort * sweeps, 0.0, 1.0)
    return x if np.isfinite(x).all() else start


def is_one_ball(model: Model) -> bool:
    return model.g.size >= 80 and len(model.g.ball_radii) == 1 and not len(model.g.b)


def within_ball(model: Model, start: Array, known: Multipliers) -> tuple[Array, Multipliers]:
    """An l1 ball acts as an l1 penalty, whose strength is steered until x is on its surface."""
    g, (x, gradient) = model.g, _begin(model, start)
    mask, ease = g.ball_masks[0], 1 / (model.hessian.diagonal() + g.l2 + 1e-300)
    level = np.abs(known.balls).max() or np.abs(gradient * mask).max() / 2
    for _ in range(8):
        terms = (g.l1 + level * mask, g.l2, g.lower, g.upper)
        gram_sweeps(_swept(model), gradient, x, terms, 2, 0.0, 1.0)
        change = (np.abs(x) @ mask - g.ball_radii[0]) / (ease @ (mask & (x != 0)) + 1e-300)
        level = max(level + 0.7 * change, level / 3)
    if not np.isfinite(x).all():
        return start, known
    return x, Multipliers(known.rows, level * g.ball_masks * np.sign(x), known.groups)


def is_capped_sum(model: Model) -> bool:
    """Whether most entries have bounds, beside a few equalities."""
    g = model.g
    bounded = bool(np.mean(np.isfinite(g.lower) | np.isfinite(g.upper)) > 0.5)
    return g.size >= 80 and bounded and 0 < int(g.equal.sum()) < 10 and not sparse.issparse(g.A)
