"""Chooses among the engine's mechanisms by the problem's shape and structure."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from solvers import separation
from solvers.design import spread
from solvers.engine.curvature import DENSE_LIMIT, gram_cost
from solvers.engine.dual_ascent import dual_ascent, suits_dual_ascent
from solvers.engine.kinked import kinked
from solvers.engine.lagrangian import lagrangian
from solvers.engine.newton import newton
from solvers.engine.preconditioners import has_blocks
from solvers.engine.pricing import is_wide
from solvers.engine.progress import Progress, progress
from solvers.engine.quasi_newton import LOOSE_LIMIT, quasi_newton
from solvers.engine.sparse_lp import is_sparse_lp, sparse_lp
from solvers.engine.start import better_of, starting_point
from solvers.engine.working_set import working_set
from solvers.feasibility import restore
from solvers.problem import Array
from solvers.program import Program

_ROUNDED_KINKS = ("huber", "squared_hinge")


def _rough_start(program: Program, x: Array) -> Array:
    """The answer on a small part of the rows, to within its own sampling error."""
    n, size = program.design.n, program.g.size
    rows = max(n // 10, 25 * size // program.loss.classes)
    if 4 * rows > n or program.design.entries < 3e5 or program.loss.name == "squared":
        return x
    part = program.take(spread(rows, n))
    found, is_settled = None, False
    for count, found in enumerate(_all_columns(part, x, 0.0, True)):
        is_settled = found.estimate <= size / rows / 4 * found.objective
        if is_settled or count == 12:
            break
    # A few rows can be fitted perfectly, by coefficients that are wild on the others.
    return better_of(program, found.ahead if is_settled else found.x, x) if found else x


def _dense(program: Program, x: Array, accuracy: float, cold: bool) -> Iterator[Progress]:
    """Newton first if it applies; a sharply rounded kink that defeats it is kept exactly."""
    rounded = program.loss.name in _ROUNDED_KINKS
    if not program.loss.kinked:
        for found in islice(newton(program, x, accuracy, cold), 25 if rounded else None):
            x = found.x
            yield found
    if rounded or program.loss.kinked:
        yield from kinked(program, x, accuracy, cold)


def _secant_steps(program: Program) -> int:
    """How many steps of L-BFGS cost what Newton would; 0 where Newton is the first choice."""
    g, design = program.g, program.design
    if program.loss.kinked or not g.separable or np.count_nonzero(~g.held) > LOOSE_LIMIT:
        return 0
    if g.size > 3 * DENSE_LIMIT:
        return 1000
    if has_blocks(program):
        is_large = g.size >= (250 if design.d >= 30 else 1000) and design.n > 1000
        return 60 if is_large else 0
    newton_cost = 5 * (design.n * gram_cost(program) / 40 + g.size**3 / 40)
    steps = int(newton_cost / (design.entries * (6 if design.is_sparse else 1) + 1e6))
    return steps if steps > 150 and (design.is_sparse or g.quadratic) else 0


def _all_columns(program: Program, x: Array, accuracy: float, cold: bool) -> Iterator[Progress]:
    g, loss = program.g, program.loss
    if suits_dual_ascent(program, cold):
        least = np.inf
        for found in dual_ascent(program, x, accuracy):
            x, least = (found.x, found.objective) if found.objective < least else (x, least)
            yield found
        cold = False
    if cold and not loss.kinked:
        x = _rough_start(program, x)
    if steps := _secant_steps(program):
        x, cold = (yield from quasi_newton(program, x, accuracy, steps)), False
    affordable = g.size <= 3 * DENSE_LIMIT
    if g.size <= DENSE_LIMIT or (affordable and not (loss.kinked or g.coupled)):
        yield from _dense(program, x, accuracy, cold)
        return
    if not loss.kinked and (g.quadratic or (g.separable and loss.classes == 1)):
        yield from newton(program, x, accuracy, cold)
        return
    for found in islice(lagrangian(program, x, accuracy), 40 if affordable else None):
        x = found.x
        yield found
    if affordable:
        yield from _dense(program, x, accuracy, False)


def _shedding(program: Program, x: Array, accuracy: float) -> Iterator[Progress]:
    """On sparse data an answer keeps too many columns to find by doubling. Start with all."""
    design = program.design
    # At a rounded kink, rare columns have no curvature, and Newton on a working set would crawl.
    may_shed = design.entries > 1e5 and program.loss.name not in _ROUNDED_KINKS
    for found in quasi_newton(program, x, accuracy, _secant_steps(program)):
        x = found.x
        yield found
        if may_shed and 4 * np.count_nonzero(x) < len(x) and found.estimate <= found.objective / 30:
            used = design.probed.columns(program.columns_of(x != 0)[:-1]).row_size * design.n
            if used < max(design.entries / 6, 1e6):  # the copy is small
                break
    else:
        may_shed = False
    yield from working_set(program, x, accuracy, may_shed, _all_columns)


def _solver(program: Program, x: Array, accuracy: float, cold: bool) -> Iterator[Progress]:
    if not is_wide(program, x):
        yield from _all_columns(program, x, accuracy, cold)
    elif cold and program.design.is_sparse and _secant_steps(program):
        yield from _shedding(program, x, accuracy)
    else:
        yield from working_set(program, x, accuracy, cold, _all_columns)


def _watch_for_runaway(
    program: Program, x: Array, accuracy: float, cold: bool
) -> Iterator[Progress]:
    """Hold back the verdict until a minimiser is known to exist, or known not to."""
    solver, has_looked = _solver(program, x, min(accuracy, 1e-3), cold), False
    perfect = 1e-10 * program.loss.constant_loss()
    for found in solver:
        # Only a feasible dual point, or a search of every row, can show that nothing runs away.
        is_decisive = found.lower > 0 or found.point.loss <= perfect
        is_settled = not has_looked and found.estimate <= 1e-9 * found.objective + perfect / 10
        runaway = separation.complete(program, found.x) if found.point.loss < 0.1 else None
        if runaway is None and (is_decisive or is_settled):
            slopes = (found.dual if found.dual and found.lower > 0 else found.point).slopes
            doubt = 0.0 if found.lower > 0 else 100 * min(found.estimate, found.objective)
            doubt, has_looked = np.inf if found.point.loss <= perfect else doubt, True
            try:
                runaway = separation.find_runaway(program, slopes, doubt)
            except separation.Undecided:
                if is_decisive:
                    yield replace(found, undecided=True)
                    return
        if runaway:
            break
        yield replace(found, undecided=not is_decisive)
        if is_decisive:
            yield from solver
    else:
        return
    # So far out, the separated rows are below rounding, and the rest are solved as usual.
    far = restore(program.g, separation.far_along(program, found.x, runaway, 45.0))
    for beyond in _solver(program, found.x if far is None else far, accuracy, False):
        beyond.runaway = runaway.direction
        yield beyond


def iterates(program: Program, start: Array | None, accuracy: float) -> Iterator[Progress]:
    if is_sparse_lp(program):
        yield progress(program, program.evaluate(program.g.clip(np.zeros(program.g.size))))
        yield from sparse_lp(program)
    x = starting_point(program, start)
    if x is not None:
        solver = _watch_for_runaway if separation.can_run_away(program) else _solver
        yield from solver(program, x, accuracy, start is None)
