"""One problem at falling values of a penalty, each solve starting from the last."""

from collections.abc import Iterable, Iterator

from solvers.condense import Condensed, condense
from solvers.driver import Clock
from solvers.grid import penalty_grid
from solvers.outcome import Monitor, Solution
from solvers.problem import Options, Problem, Start
from solvers.program import program_of
from solvers.run import running
from solvers.solve import solve_program

__all__ = ["penalty_grid", "solve_path"]


def solve_path(
    problem: Problem,
    name: str,
    values: Iterable[float],
    options: Options | None = None,
    monitor: Monitor | None = None,
) -> Iterator[Solution]:
    """A certified solution for each value. The limits in `options` hold for each one."""
    options, monitor, values = options or Options(), monitor or Monitor(), list(values)
    start, base = options.start, None
    condensed: Condensed | None = None
    for value in values:
        clock = Clock(options, monitor)
        with running(clock.run):
            if base is None:
                base = program_of(problem)
                if options.method.name == "auto":
                    base = base.centred()
                    if len(values) > 3 and options.tolerance != "statistical":
                        weakest = base.with_penalty(problem, name, min(values))
                        condensed = condense(weakest, options.sums)
            if condensed:
                program = condensed.program.with_penalty(problem, name, value)
                solution = solve_program(problem, program, clock, start)
                if not condensed.is_faithful(solution, float(options.tolerance)):
                    condensed = None
            if not condensed:
                program = base.with_penalty(problem, name, value)
                solution = solve_program(problem, program, clock, start)
        if solution.coefficients is not None and solution.status != "no_minimizer":
            start = Start(solution.coefficients, solution.intercept)
        yield solution
