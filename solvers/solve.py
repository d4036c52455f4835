"""The core's entry: solve one linear problem."""

from dataclasses import replace

from solvers.conflicts import Infeasible, conflict
from solvers.driver import Clock, Driver
from solvers.engine import auto
from solvers.engine.progress import Progress
from solvers.methods.named import solve_named
from solvers.outcome import Monitor, Solution
from solvers.problem import Options, Problem, Start
from solvers.program import Program, program_of
from solvers.run import Run, running
from solvers.warming import exercise_kernels

AUTO_ITERATIONS = 500


def infeasible(problem: Problem, program: Program, clock: Clock) -> Solution:
    numbers = conflict(problem.constraints, program.design.d, program.loss.classes)
    names = [f"constraints[{number}] ({problem.constraints[number].kind})" for number in numbers]
    message = f"No coefficients meet {' together with '.join(names)}. Loosen or drop "
    message += "one of them." if len(names) > 1 else "it."
    return Solution(
        "infeasible",
        message,
        clock.options.method.name,
        seconds=clock.seconds,
        oracle_calls=clock.oracle_calls(),
    )


def solve_program(
    problem: Problem, program: Program, clock: Clock, start: Start | None
) -> Solution:
    """Call it inside `running(clock.run)`."""
    options = clock.options = replace(clock.options, start=start)
    try:
        if options.method.name != "auto":
            return solve_named(problem, Driver(program, clock, options.method.name))
        driver = Driver(program, clock, "auto")
        limit = AUTO_ITERATIONS if options.max_iterations is None else options.max_iterations
        iterates = auto.iterates(program, program.pack(start) if start else None, driver.tolerance)
        status = driver.follow(map(Progress.summary, iterates), limit)
        driver.solver = clock.run.mechanism
        program.memory["ahead"] = driver.best and driver.best.ahead
    except Infeasible:
        return infeasible(problem, program, clock)
    return driver.solution(status, problem.features)


def solve(
    problem: Problem, options: Options | None = None, monitor: Monitor | None = None
) -> Solution:
    options = options or Options()
    clock = Clock(options, monitor or Monitor())
    with running(clock.run):
        program = program_of(problem)
        if options.method.name == "auto":
            program = program.centred()
        return solve_program(problem, program, clock, options.start)


def warm_up() -> None:
    """Compile every kernel that `auto` uses, or load it from the cache."""
    with running(Run()):
        exercise_kernels()
