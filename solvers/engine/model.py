"""Minimise a model by the quickest method that succeeds on it."""

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from solvers.engine.active_set import active_set, newton_step
from solvers.engine.interior import interior
from solvers.engine.subproblem import Model, Step
from solvers.kernels.descent import gram_sweeps
from solvers.problem import Array
from solvers.regularizer import Multipliers

__all__ = ["Model", "Step", "minimise"]


def _descend(model: Model, start: Array, sweeps: int) -> Array:
    """Coordinate descent finds most zeros for less than one factorisation costs."""
    g, x = model.g, model.g.clip(start)
    gradient = model.gradient + model.hessian @ (x - model.x)
    terms = g.terms
    first = gram_sweeps(model.hessian, gradient, x, terms, 1, 0.0)
    gram_sweeps(model.hessian, gradient, x, terms, sweeps, first / sweeps**3)
    return x if np.isfinite(x).all() else start


def _descend_along_rows(model: Model) -> Array:
    """As `_descend`, with a few equalities kept roughly by an augmented Lagrangian."""
    g, x = model.g, model.g.clip(model.x)
    A, b = g.A[g.equal], g.b[g.equal]
    stiff = A.T / (2 * (A**2 / (model.hessian.diagonal() + 1e-300)).max(axis=1) + 1e-300) / 5
    hessian = blas.dgemm(1.0, stiff, A, 1.0, model.hessian.T).T
    gradient = model.gradient + model.hessian @ (x - model.x) + stiff @ (A @ x - b)
    for sweeps in range(1, 6):
        gram_sweeps(hessian, gradient, x, g.terms, sweeps, 0.0)
        gradient += stiff @ (A @ x - b)
    return x if np.isfinite(x).all() else model.x


def minimise(model: Model, warm: Step | None = None) -> Step | None:
    """`warm` is the answer to a similar model. None means that no feasible point was found."""
    g = model.g
    if model.kinks is not None or not g.polyhedral:
        return interior(model)
    if g.quadratic:
        return newton_step(model)
    start, multipliers = (model.x, None) if warm is None else (warm.x, warm.multipliers)
    if g.separable and g.l1.any():
        for sweeps in (20, 500):
            start = _descend(model, start, sweeps)
            if step := active_set(model, start, None, 8):
                return step
    else:
        bounded = g.size > 150 and np.count_nonzero(np.isfinite(g.lower)) > g.size / 2
        if bounded and g.separable:
            start = _descend(model, start, 20 if warm is None else 5)
        elif bounded and warm is None and 0 < g.equal.sum() < 10 and not sparse.issparse(g.A):
            start = _descend_along_rows(model)
        if step := active_set(model, start, multipliers, 30):
            return step
    step = interior(model)
    return step and (active_set(model, step.x, _binding(model, step), 3) or step)


def _binding(model: Model, step: Step) -> Multipliers:
    """The multipliers of an interior point, with 0 for each row and ball that is slack."""
    g, x, found = model.g, step.x, step.multipliers
    tight = g.b - g.A @ x <= 1e-7 * (g.absolute_A @ np.abs(x))
    full = g.ball_norms(x) >= (1 - 1e-7) * g.ball_radii
    return Multipliers(found.rows * tight, found.balls * full[:, None], found.groups)
