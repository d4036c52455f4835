"""Chooses among the engine's mechanisms by the problem's shape and structure."""

from collections.abc import Iterator

import numpy as np

from solvers.conflicts import feasible_point
from solvers.engine.kinked import kinked
from solvers.engine.newton import Newton
from solvers.engine.progress import Progress
from solvers.kernels.scalars import PIECEWISE
from solvers.problem import Array
from solvers.program import Iterate, Program


def direct(program: Program, x: Array, accuracy: float, cold: bool) -> Iterator[Progress]:
    """Solve over all the columns at once."""
    if not program.loss.kinked:
        for count, found in enumerate(Newton(program).iterates(x, accuracy, cold=cold)):
            x = found.x
            yield found
            if count == 25 and program.loss.name in ("huber", "squared_hinge"):
                break
    if program.loss.formula.family == PIECEWISE and program.loss.name != "squared":
        yield from kinked(program, x, accuracy, cold)


def iterates(program: Program, start: Array | None, accuracy: float) -> Iterator[Iterate]:
    """Iterates of a feasible program, from a feasible start or else from the best constant."""
    x = feasible_point(program.g) if start is None else start
    if x is None:
        return
    if start is None and not program.g.fixed[-1]:
        program.loss.shaped(x)[-1] = program.loss.best_constant()
    yield from direct(program, x, accuracy, start is None)
