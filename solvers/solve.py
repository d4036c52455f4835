"""The core's entry: solve one linear problem."""

from collections.abc import Iterator

import numpy as np

from solvers.conflicts import Infeasible, conflict, feasible_point
from solvers.driver import Clock, Driver
from solvers.engine import auto
from solvers.outcome import Monitor, Solution
from solvers.problem import Options, Problem
from solvers.program import Program, program_of
from solvers.run import running

AUTO_ITERATIONS = 500


def engine_name(program: Program) -> str:
    return "interior_point" if program.loss.kinked else "newton"


def infeasible(problem: Problem, program: Program, clock: Clock) -> Solution:
    numbers = conflict(problem.constraints, program.design.d, program.loss.classes)
    names = [f"constraints[{number}] ({problem.constraints[number].kind})" for number in numbers]
    message = f"No coefficients meet {' together with '.join(names)}. Loosen or drop "
    message += "one of them." if len(names) > 1 else "it."
    name = clock.options.method.name
    return Solution(
        "infeasible",
        message,
        engine_name(program) if name == "auto" else name,
        seconds=clock.seconds,
        oracle_calls=clock.oracle_calls(),
    )


def solve(
    problem: Problem, options: Options | None = None, monitor: Monitor | None = None
) -> Solution:
    options = options or Options()
    clock = Clock(options, monitor or Monitor())
    with running(clock.run):
        program = program_of(problem)
        try:
            if options.method.name != "auto":
                from solvers.methods import solve_named

                driver = Driver(program, clock, options.method.name)
                return solve_named(problem, driver, feasible_point(program.g))
            program = program.centred()
            start = options.start and program.pack(options.start)
            driver = Driver(program, clock, engine_name(program))
            limit = AUTO_ITERATIONS if options.max_iterations is None else options.max_iterations
            status = driver.follow(auto.iterates(program, start, driver.tolerance), limit)
        except Infeasible:
            return infeasible(problem, program, clock)
        return driver.solution(status, problem.features)


def warm_up() -> None:
    """Compile every kernel that `auto` uses, or load it from the cache."""
