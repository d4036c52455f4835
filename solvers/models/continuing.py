"""Hands a model's features to the core, on a clock that is already running."""

from dataclasses import replace

from solvers.driver import Clock
from solvers.outcome import Solution, TracePoint
from solvers.problem import Problem, Start
from solvers.solve import solve


def solve_on(
    clock: Clock, problem: Problem, start: Start | None = None, traced: int = 0
) -> Solution:
    """`traced` points are in the trace already."""
    options, monitor, spent = clock.options, clock.monitor, clock.seconds
    passes = clock.run.entries / (problem.X.shape[0] * (problem.X.shape[1] + 1)) if traced else 0

    def on_point(point: TracePoint) -> None:
        later = {"seconds": point.seconds + spent, "passes": point.passes + passes}
        monitor.on_point(replace(point, iteration=point.iteration + traced, **later))

    most = options.max_iterations
    rest = replace(
        options,
        start=start,
        time_limit=options.time_limit and clock.seconds_left(),
        max_iterations=most and max(most - traced, 0),
    )
    solution = solve(problem, rest, replace(monitor, on_point=on_point))
    solution.seconds, solution.iterations = clock.seconds, solution.iterations + traced
    for name, count in clock.oracle_calls().items():
        solution.oracle_calls[name] += count
    return solution
