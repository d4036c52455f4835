"""Chooses among the engine's mechanisms by the problem's shape and structure."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from solvers import separation
from solvers.conflicts import feasible_point
from solvers.engine.curvature import DENSE_LIMIT
from solvers.engine.kinked import kinked
from solvers.engine.lagrangian import lagrangian
from solvers.engine.newton import Newton
from solvers.engine.progress import Progress, progress
from solvers.engine.sparse_lp import is_sparse_lp, sparse_lp
from solvers.engine.working_set import working_set
from solvers.feasibility import restore
from solvers.problem import Array
from solvers.program import Program

_ROUNDED_KINKS = ("huber", "squared_hinge")


def _dense(program: Program, x: Array, accuracy: float, cold: bool) -> Iterator[Progress]:
    """Newton first if it applies; a sharply rounded kink that defeats it is kept exactly."""
    rounded = program.loss.name in _ROUNDED_KINKS
    if not program.loss.kinked:
        for found in islice(Newton(program).iterates(x, accuracy, cold), 25 if rounded else None):
            x = found.x
            yield found
    if rounded or program.loss.kinked:
        yield from kinked(program, x, accuracy, cold)


def _all_columns(program: Program, x: Array, accuracy: float, cold: bool) -> Iterator[Progress]:
    g, loss = program.g, program.loss
    if g.size <= DENSE_LIMIT:
        yield from _dense(program, x, accuracy, cold)
        return
    if not loss.kinked and (g.quadratic or (g.separable and loss.classes == 1)):
        yield from Newton(program).iterates(x, accuracy, cold)
        return
    affordable = g.size <= 3 * DENSE_LIMIT
    for found in islice(lagrangian(program, x, accuracy), 40 if affordable else None):
        x = found.x
        yield found
    if affordable:
        yield from _dense(program, x, accuracy, False)


def _is_wide(program: Program, x: Array) -> bool:
    """Whether most columns may stay at 0, and there are enough of them to be worth leaving out."""
    g = program.g
    if g.size < 250 or 2 * np.count_nonzero(g.sparsifying & (x == 0)) < g.size:
        return False
    shrunk = (g.l1 + g.group_weights).any() or (g.ball_orders == 1).any()
    return g.size > (program.design.n / 20 if shrunk else program.design.n)


def _solver(program: Program, x: Array, accuracy: float, cold: bool) -> Iterator[Progress]:
    if is_sparse_lp(program):
        yield progress(program, program.evaluate(x))
        yield from sparse_lp(program)
    if _is_wide(program, x):
        yield from working_set(program, x, accuracy, cold, _all_columns)
    else:
        yield from _all_columns(program, x, accuracy, cold)


def _watch_for_runaway(
    program: Program, x: Array, accuracy: float, cold: bool
) -> Iterator[Progress]:
    """Hold back the verdict until a minimiser is known to exist, or known not to."""
    solver, runaway, found = _solver(program, x, min(accuracy, 1e-3), cold), None, None
    for found in solver:
        runaway = separation.complete(program, found.x) if found.point.loss < 0.1 else None
        if runaway or found.lower > 0 or found.estimate <= 1e-11 * found.objective:
            break
        provisional, found.provisional = found.provisional, True
        yield found
        found.provisional = provisional
    if found is None:
        return
    if runaway is None:
        proved = found.dual is not None and found.lower > 0
        slopes = found.dual.slopes if found.dual and proved else found.point.slopes
        doubt = 0.0 if proved else 100 * min(found.estimate, found.objective)
        runaway = separation.find_runaway(program, slopes, doubt)
    if runaway is None:
        yield found
        yield from solver
        return
    # So far out, the separated rows are below rounding, and the rest are solved as usual.
    x = restore(program.g, separation.far_along(program, found.x, runaway, 45.0))
    for beyond in _solver(program, found.x if x is None else x, accuracy, False):
        beyond.runaway = runaway.direction
        yield beyond


def starting_point(program: Program, start: Array | None) -> Array | None:
    """The caller's start made feasible, or a feasible point with the best constant.

    Raises Infeasible if there is no feasible point.
    """
    g = program.g
    x = feasible_point(g)
    if x is not None and not g.fixed[-1]:
        program.loss.shaped(x)[-1] = program.loss.best_constant()
    if start is not None:
        start = restore(g, start, None if np.any(start[:-1]) else 1.0 * ~g.fixed)
    if start is not None and (x is None or program.objective(start) <= program.objective(x)):
        return start
    return x


def iterates(program: Program, start: Array | None, accuracy: float) -> Iterator[Progress]:
    x = starting_point(program, start)
    if x is not None:
        solver = _watch_for_runaway if separation.can_run_away(program) else _solver
        yield from solver(program, x, accuracy, start is None)
