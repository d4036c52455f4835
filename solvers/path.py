"""One problem at falling values of a penalty, each solve starting from those before."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from solvers.condense import condense
from solvers.driver import Clock
from solvers.grid import penalty_grid
from solvers.outcome import Monitor, Solution
from solvers.problem import Array, Options, Problem, Start
from solvers.program import Program, program_of
from solvers.run import running
from solvers.solve import solve_program

__all__ = ["penalty_grid", "solve_path"]


@dataclass
class Walk:
    """Solves one program at value after value, guessing each answer from the last few."""

    problem: Problem
    name: str
    base: Program
    trail: list[tuple[float, Array]] = field(default_factory=list)  # log(value), and its optimum

    def solve(self, value: float, clock: Clock, start: Start | None) -> Solution:
        program = self.base.with_penalty(self.problem, self.name, value)
        solution = solve_program(self.problem, program, clock, self._guess(program, value) or start)
        # A guess magnifies errors, so it is made from the solver's next point, not its last.
        ahead = program.memory.pop("ahead", None)
        is_smooth = not (program.loss.kinked or program.g.coupled)
        if solution.status == "optimal" and ahead is not None and is_smooth and value:
            kept = 2 if self.name == "l2" else 1  # a sparse path has corners: no parabola
            self.trail = [*self.trail[-kept:], (np.log(value), ahead)]
        else:
            self.trail = []
        return solution

    def _guess(self, program: Program, value: float) -> Start | None:
        """The polynomial through the trail, if `value` goes on from it at about the same pace."""
        if len(self.trail) < 2:
            return None
        logs, points = map(np.array, zip(*self.trail, strict=True))
        strides = -np.diff([*logs, np.log(value)])
        if not 0 < strides.max() < min(2 * strides.min(), 1.0):
            return None
        shares = np.linalg.solve(np.vander(logs - np.log(value)).T, np.eye(len(logs))[-1])
        g, last, x = program.g, points[-1], shares @ points
        x[g.l1 * x * last < 0] = 0
        resting = (g.sparsifying & (last == 0)) | (last == g.lower) | (last == g.upper)
        return Start(*program.unpack(g.clip(np.where(resting, last, x))))


def solve_path(
    problem: Problem,
    name: str,
    values: Iterable[float],
    options: Options | None = None,
    monitor: Monitor | None = None,
) -> Iterator[Solution]:
    """A certified solution for each value. The limits in `options` hold for each one."""
    options, monitor, values = options or Options(), monitor or Monitor(), list(values)
    start, walk, condensed = options.start, None, None
    for value in values:
        clock = Clock(options, monitor)
        with running(clock.run):
            if walk is None:
                base = program_of(problem)
                if options.method.name == "auto":
                    base = base.centred()
                    if len(values) > 3 and options.tolerance != "statistical":
                        weakest = base.with_penalty(problem, name, min(values))
                        condensed = condense(weakest, options.sums)
                walk = Walk(problem, name, base)
            if condensed:
                program = condensed.program.with_penalty(problem, name, value)
                solution = solve_program(problem, program, clock, start)
                if not condensed.is_faithful(solution, float(options.tolerance)):
                    condensed = None
            if not condensed:
                solution = walk.solve(value, clock, start)
        if solution.coefficients is not None and solution.status != "no_minimizer":
            start = Start(solution.coefficients, solution.intercept)
        yield solution
