"""The textbook methods, by name."""

from solvers.driver import Driver, Stop
from solvers.outcome import Solution
from solvers.problem import Array, Problem


def solve_named(problem: Problem, driver: Driver, feasible: Array | None) -> Solution:
    """`feasible` is None if the search for a feasible point failed."""
    from solvers.methods.named import NamedRun  # it and `projections` import each other's parts

    try:
        return NamedRun(problem, driver).solve()
    except Stop as stop:  # the start could not be projected
        return driver.solution(stop.status)
