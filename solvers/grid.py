"""The values of a penalty that a path visits when the user gives only their number."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from solvers.conflicts import Infeasible
from solvers.engine import auto
from solvers.engine.curvature import spread_of
from solvers.engine.progress import Progress, progress
from solvers.problem import Array, Problem
from solvers.program import Program, program_of
from solvers.run import CORES, Run, current, running


def _solved(program: Program, start: Array | None = None) -> Progress | None:
    """The optimum to many digits, or None if nothing is feasible."""
    found = None
    try:
        for count, found in enumerate(auto.iterates(program, start, 1e-10)):
            if count == 50 or (found.within(1e-10) and not found.provisional):
                break
    except Infeasible:
        return None
    return found


def _entry(
    program: Program, problem: Problem, name: str, shrunk: NDArray[np.bool_], high: float
) -> float:
    """Where the first coefficient enters, to 1%, given a value at which none has."""

    def enters(value: float) -> bool:
        found = _solved(program.with_penalty(problem, name, value))
        return found is not None and bool(found.x[shrunk].any())

    low = high / 1.01
    for _ in range(12):
        if enters(low):
            break
        high, low = low, low / 3
    while high > 1.011 * low:
        middle = np.sqrt(low * high)
        low, high = (middle, high) if enters(middle) else (low, middle)
    return high


def _sparse_range(problem: Problem, name: str, program: Program) -> tuple[float, float]:
    """`program` has the penalty at 1."""
    g = program.g
    unit = g.l1 if name == "l1" else g.group_weights
    shrunk = unit > 0
    lower, upper = (np.where(shrunk, g.clip(0 * unit), ends) for ends in (g.lower, g.upper))
    at_zero = _solved(replace(program, g=replace(g, lower=lower, upper=upper), memory={}))
    found = at_zero or progress(program, program.evaluate(g.clip(0 * unit)))
    gradient = (found.dual or found.point).gradient
    pull = -gradient - g.A.T @ (found.multipliers or g.no_multipliers()).rows
    low, high = (replace(g, l1=0 * unit) if name == "l1" else g).subgradients(found.x)
    loads = np.where(shrunk, np.abs(pull - np.clip(pull, low, high)) / unit, 0)
    if name == "group":
        loads = g.group_norms(loads)[g.group_of]
    top = loads.max() * (1 + 1e-9)
    if not top > 0:
        return 1.0, 1e-3
    # Kinks and tied coefficients leave the dual values open, and then the formula is only a bound.
    if at_zero and not found.x[shrunk].any() and (program.loss.kinked or len(g.b) or g.grouped):
        top = _entry(program, problem, name, shrunk, 1.001 * top)
    # A column of small numbers enters only at a value that is smaller in proportion.
    sizes = program.scales / unit
    small = min(np.median(sizes[shrunk]) / sizes[loads.argmax()], 1.0)
    return top, top * small * (1e-3 if program.design.n > program.design.d else 1e-2)


def _ridge_range(program: Program) -> tuple[float, float]:
    """From where l2 outweighs all curvature to where it is lost beside a typical column's."""
    loss, shrunk = program.loss, program.g.l2 > 0
    x = np.zeros(program.g.size)
    loss.shaped(x)[-1] = loss.best_constant()
    point = program.evaluate(x)
    curvature = loss.weights @ spread_of(point.curvatures) or 1 / (point.loss or 1.0)
    bends = curvature * program.scales[shrunk] ** 2 / program.g.l2[shrunk]
    return (10 * bends.sum(), 1e-5 * np.median(bends)) if len(bends) else (1.0, 1e-3)


def penalty_grid(problem: Problem, name: str, count: int) -> Array:
    """Falling values. For l1 and group the first is where the first coefficient enters."""
    with running(Run(CORES, current().check)):
        program = program_of(problem).centred().with_penalty(problem, name, 1.0)
        ends = _ridge_range(program) if name == "l2" else _sparse_range(problem, name, program)
    return np.geomspace(*ends, count)
