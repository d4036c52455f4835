"""A feasible point to begin from, at which the loss does not overflow."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from solvers.conflicts import Infeasible, feasible_point
from solvers.engine.curvature import DENSE_LIMIT, Care, Curvature
from solvers.engine.pricing import has_quick_rounds, is_wide
from solvers.feasibility import restore
from solvers.problem import Array
from solvers.program import Program


def _with_constant(program: Program, x: Array) -> Array:
    if not program.g.fixed[-1]:
        program.loss.shaped(x)[-1] = program.loss.best_constant()
    return x


def better_of(program: Program, guess: Array, x: Array) -> Array:
    """The guess unless x is better. It costs little if the guess wins and x is all but 0."""
    return (
        guess if program.recall(guess).loss + program.g.value(guess) <= program.objective(x) else x
    )


def _tamed(program: Program, x: Array) -> Array:
    """Constraints can force a point that predicts wildly. A Newton step from 0 meets them too."""
    zero, value = _with_constant(program, 0 * x), program.recall(x).loss + program.g.value(x)
    if value <= 30 * program.objective(zero):
        return x
    origin = program.evaluate(zero)
    curvature = Curvature(program, origin.curvatures, Care(program.design.n))
    for size in (origin.loss, None):
        if step := curvature.minimise(origin.gradient, origin.x, program.g, size, None):
            x = step.x if program.objective(step.x) < np.nan_to_num(value, nan=np.inf) else x
            break
    if program.loss.name in ("poisson", "gamma") and not program.g.fixed[-1]:
        x = x.copy()
        x[-1] += replace(program.loss, offset=program.predictions(x)).best_constant()
    return x


def _narrowed(program: Program, x: Array) -> Array:
    """A feasible point on a few promising columns, from which a working set can grow."""
    g, count = program.g, 100
    gradient = program.evaluate(_with_constant(program, 0 * x)).gradient
    order = np.argsort(np.where(g.sparsifying, gradient / program.scales, -np.inf))
    while (taken := count + np.count_nonzero(~g.sparsifying)) < g.size / 2:
        entries, count = np.sort(order[:taken]), 3 * count
        with suppress(Infeasible):
            if (part := feasible_point(g.restrict(entries))) is not None:
                x = np.zeros(g.size)
                x[entries] = part
                break
    return x


def starting_point(program: Program, start: Array | None) -> Array | None:
    """The caller's start made feasible, unless the best constant is better.

    Raises Infeasible if there is no feasible point.
    """
    g = program.g
    x = feasible_point(g, lambda: program.scales)
    if x is not None:
        is_dense = len(g.b) and 2 * np.count_nonzero(x) > g.size
        if (
            is_dense
            and (has_quick_rounds(program) or g.size > program.design.n)
            and is_wide(program, 0 * x)
        ):
            x = _narrowed(program, x)
        x = _with_constant(program, x)
        if x[: -program.loss.classes].any() and g.size <= DENSE_LIMIT and not program.loss.kinked:
            x = _tamed(program, x)
    if start is not None:
        start = restore(g, start, None if np.any(start[:-1]) else 1.0 * ~g.fixed)
    if start is None or x is None:
        return x if start is None else start
    return better_of(program, start, x)
