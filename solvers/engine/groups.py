"""A model with a group penalty and no constraints: descent finds the zeros, Newton the rest."""

import numpy as np

from solvers.engine.linear import Factorisation
from solvers.engine.subproblem import Model, Step
from solvers.kernels.descent import group_sweeps
from solvers.problem import Array, Indices
from solvers.regularizer import Multipliers, Regularizer


def is_group_lasso(model: Model) -> bool:
    g = model.g
    unbounded = (np.isinf(g.lower) & np.isinf(g.upper)) | (g.fixed & (g.lower == 0))
    return not g.coupled and model.root is None and bool(unbounded.all())


def _blocks(model: Model) -> tuple[Indices, Indices, Array]:
    """The entries by block, where blocks end, and a diagonal that is above each block's Hessian.

    In a group the diagonal is in proportion to the squared weights, which makes its prox simple.
    """
    g, members = model.g, model.g.group_weights > 0
    labels = np.where(members, g.group_of, g.group_of.max() + 1 + np.arange(g.size))
    order = np.flatnonzero(~g.fixed)
    order = order[np.argsort(labels[order], kind="stable")]
    ends = np.flatnonzero(np.diff(labels[order], append=-1)) + 1
    metric = model.diagonal
    for block in np.split(order, ends[:-1]):
        if len(block) > 1:
            weights = g.group_weights[block]
            rows = np.abs(model.hessian[block[:, None], block]) @ (1 / weights)
            metric[block] = ((rows + g.l2[block] / weights) / weights).max() * weights**2
    return order, ends, metric + 1e-300


def _pulls(g: Regularizer, x: Array) -> tuple[Array, Array]:
    """The gradient of the groups' norms, and each entry's group's norm."""
    norms = g.group_norms(g.group_weights * x)[g.group_of]
    norms = np.where(norms > 0, norms, np.inf)
    return g.group_weights**2 * x / norms, norms


def _newton(model: Model, x: Array, gradient: Array) -> tuple[Array, float]:
    """A better point by a step in the entries that are off their corners, and its promise."""
    g, (pulls, norms) = model.g, _pulls(model.g, x)
    cornered = (g.l1 > 0) | ((g.group_weights > 0) & np.isinf(norms))
    at = np.flatnonzero(~g.fixed & ((x != 0) | ~cornered))
    axis, group_of = (pulls / np.sqrt(norms))[at], g.group_of[at]
    matrix = model.hessian.take(at, 0).take(at, 1)
    matrix -= np.outer(axis, axis) * (group_of[:, None] == group_of)
    matrix.flat[:: len(at) + 1] += (g.l2 + g.group_weights**2 / norms)[at]
    slope, move = gradient + g.l2 * x + g.l1 * np.sign(x) + pulls, np.zeros(g.size)
    move[at] = Factorisation(matrix, g.A[:, at], None, model.ridge).solve(slope[at], g.b)[0]
    promised, penalty = -slope @ move, g.value(x)
    for length in 0.3 ** np.arange(10):
        trial = x + length * move
        # An entry or a group that would pass through its corner stops there.
        trial[(g.l1 * trial * x < 0)] = 0
        trial[(np.bincount(g.group_of, pulls * trial) < 0)[g.group_of] & (g.group_weights > 0)] = 0
        change = trial - x
        rise = change @ (gradient + model.hessian @ change / 2) + g.value(trial) - penalty
        if rise <= 1e-14 * penalty:
            return trial, promised
    return x, promised


def group_lasso(model: Model, start: Array) -> Step | None:
    g, x, blocks = model.g, model.g.clip(start), _blocks(model)
    size = model.size or 0.0
    terms, first, left = (g.l1, g.l2, g.group_weights), 0.0, np.inf
    for round_ in range(25):
        gradient = model.gradient + model.hessian @ (x - model.x)
        gain = group_sweeps(model.hessian, gradient, x, terms, *blocks, 5 if round_ else 20)
        x, promised = _newton(model, x, gradient)
        first, before, left = first or gain + promised, left, gain + abs(promised)
        if not np.isfinite(x).all():
            return None
        # The second case is where rounding has stopped it.
        is_solved = left <= 1e-19 * size or before / 2 < left <= 1e-3 * model.ridge * size
        if is_solved or (model.rough and left <= 1e-2 * first + 1e-5 * size):
            found = g.no_multipliers()
            multipliers = Multipliers(found.rows, found.balls, _pulls(g, x)[0])
            return Step(x, x - model.x, multipliers, rough=not is_solved)
    return None
