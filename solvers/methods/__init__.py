"""The textbook methods, by name."""

from typing import Any


def solve_named(problem: Any, driver: Any, feasible: Any) -> Any:
    from solvers.methods import named

    return named.solve_named(problem, driver)
