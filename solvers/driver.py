"""The one loop that runs every algorithm: stopping, limits, cancellation and the trace."""

import math
import time
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from solvers import certificate
from solvers.design import spread
from solvers.feasibility import is_feasible, violation
from solvers.outcome import Monitor, Solution, Status, TracePoint
from solvers.problem import Array, Options
from solvers.program import Iterate, Program
from solvers.run import CORES, Run

MESSAGES: dict[Status, str] = {
    "optimal": "The gap to the optimum is proved to be within the tolerance.",
    "stationary": "The gradient's norm met the tolerance. The model is not convex, so better "
    "points may exist.",
    "iteration_limit": "The iterations ran out before the tolerance was met. Raise max_iterations, "
    "or start a new job from this one.",
    "time_limit": "Time ran out before the tolerance was met. Raise time_limit, or start a new job "
    "from this one.",
    "stalled": "No further progress was possible, and the tolerance is not proved. Loosen it, or "
    "add a small l2 penalty.",
    "cancelled": "The job was cancelled. This is the best point found until then.",
    "diverged": "The objective blew up. Use a smaller step, or leave the step to the solver.",
}
_CALLS = ("function", "gradient", "hessian", "projection")


class Stop(Exception):
    """Ends a solve with a status, from however deep inside a step."""

    def __init__(self, status: Status):
        self.status = status


class Clock:
    """A solve's time and stop signals. Make it before any work on the data, so all is counted."""

    def __init__(self, options: Options, monitor: Monitor):
        self.options, self.monitor = options, monitor
        self.started = time.perf_counter()
        self.run = Run(threads=self._threads(), seconds_left=self.seconds_left)

    def _threads(self) -> int:
        return max(1, min(self.monitor.threads() or self.options.threads or CORES, CORES))

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def seconds_left(self) -> float:
        limit = self.options.time_limit
        return math.inf if limit is None else max(limit - self.seconds, 0.0)

    def check(self) -> None:
        if self.monitor.cancelled():
            raise Stop("cancelled")
        if self.seconds_left() == 0:
            raise Stop("time_limit")
        self.run.threads = self._threads()

    def oracle_calls(self) -> dict[str, int]:
        return {name: int(self.run.calls[name]) for name in _CALLS}


class Driver:
    """Keeps the best feasible point and the best lower bound that an algorithm has shown.

    Use it inside `running(clock.run)`.
    """

    def __init__(self, program: Program, clock: Clock, solver: str):
        self.program, self.clock, self.solver = program, clock, solver
        tolerance = clock.options.tolerance
        self.tolerance = 1 / program.design.n if tolerance == "statistical" else float(tolerance)
        self.best: Iterate | None = None
        self.objective, self.lower = math.inf, 0.0
        self.runaway: Array | None = None
        self.iteration = -1
        self._rounding: tuple[float, float] = (math.nan, 0.0)

    @cached_property
    def floor(self) -> float:
        """The tolerance is relative to the objective, but not to less than this."""
        return 1e-6 * self.program.loss.constant_loss()

    @cached_property
    def _rough_floor(self) -> float:
        """From a few rows: enough to see that the floor is far below, and not worth computing."""
        n = self.program.design.n
        if n < 5000:
            return self.floor
        return 1e-6 * self.program.take(spread(500, n)).loss.constant_loss() or self.floor

    def record(self, iterate: Iterate) -> float:
        """Take in an iterate, and give its objective."""
        value = iterate.objective
        value = float(self.program.objective(iterate.x) if value is None else value)
        self.lower = max(self.lower, iterate.lower)
        if iterate.runaway is not None:
            self.runaway = iterate.runaway
        # Between points that rounding cannot tell apart, the later is the more refined.
        is_provisional = self.best is not None and self.best.provisional
        slack = 1e-3 * self.tolerance * max(value, self._rough_floor) if is_provisional else 0.0
        slack += min(1e-13 * abs(value), self.tolerance * abs(value) / 10)
        better = value <= self.objective + slack or iterate.runaway is not None
        if math.isfinite(value) and better and is_feasible(self.program.g, iterate.x):
            self.best, self.objective = iterate, value
        return value

    def rounding(self) -> float:
        assert self.best is not None
        if self._rounding[0] != self.objective:
            self._rounding = self.objective, certificate.rounding(self.program, self.best.x)
        return self._rounding[1] if math.isfinite(self._rounding[1]) else 0.0

    def proved(self) -> bool:
        if self.best is None:
            return False
        gap = self.objective - self.lower
        if gap <= self.tolerance * self.objective:
            return True
        if (
            self.objective > 1e3 * self._rough_floor
            and self.lower <= 0.99999 * self.objective
            and self.iteration < 20
        ):
            return False
        allowed = self.tolerance * max(self.objective, self.floor)
        if gap <= allowed:
            return True
        # Rounding is worth its cost only once the objective has all but stopped moving.
        settled = self.lower > 0.99 * self.objective or self.objective <= self.floor
        return (settled or self.floor == 0) and gap <= allowed + self.rounding()

    def trace(self, value: float, bound: float | None = None) -> None:
        self.iteration += 1
        known = math.isfinite(value)
        lower = min(self.lower, self.objective)
        self.clock.monitor.on_point(
            TracePoint(
                iteration=self.iteration,
                seconds=self.clock.seconds,
                passes=self.clock.run.entries / self.program.design.entries,
                objective=value if known else None,
                lower_bound=lower,
                gap=max(value - lower, 0.0) if known else None,
                bound=float(bound) if bound is not None and math.isfinite(bound) else None,
            )
        )

    def follow(
        self,
        iterates: Iterator[Iterate],
        max_iterations: int,
        watch: Callable[[float], None] = lambda value: None,
    ) -> Status:
        """Run until there is a reason to stop. The first iterate is the start, iteration 0.

        `watch` sees each objective before it is traced, and may raise Stop or raise the bound.
        """
        # Before the first iterate there is nothing to keep, so a stop waits a little for it.
        self.clock.run.check = lambda: self.clock.check() if self.clock.seconds > 0.5 else None
        is_proved, polished = False, 0
        try:
            for iterate in iterates:
                value = self.record(iterate)
                watch(value)
                self.trace(value, iterate.bound)
                is_proved = not iterate.undecided and self.proved()
                polished += is_proved
                if self.best and is_proved and (not self.best.provisional or polished > 6):
                    return "optimal"
                if self.iteration >= max_iterations:
                    raise Stop("iteration_limit")
                self.clock.run.check = self.clock.check
                self.clock.check()
            status: Status = "optimal" if is_proved else "stalled"
        except Stop as stop:
            status = stop.status
        finally:
            self.clock.run.check = lambda: None
        return status

    def solution(self, status: Status, features: list[str] | None = None) -> Solution:
        program, clock = self.program, self.clock
        solution = Solution(status, MESSAGES[status], self.solver)
        if self.best is not None:
            x = self.best.x
            solution.coefficients, solution.intercept = program.unpack(x)
            solution.rounding = self.rounding()
            solution.objective = self.objective
            solution.loss = max(self.objective - program.g.value(x), 0.0)
            solution.lower_bound = min(self.lower, self.objective)
            solution.gap = self.objective - solution.lower_bound
            solution.violation = violation(program.g, x)
            if self.runaway is not None and status in ("optimal", "stalled"):
                solution.status = "no_minimizer"
                solution.message = runaway_message(program, self.runaway, features)
        solution.iterations, solution.oracle_calls = max(self.iteration, 0), clock.oracle_calls()
        solution.seconds = clock.seconds
        return solution


def runaway_message(program: Program, direction: Array, features: list[str] | None) -> str:
    moves = np.abs(direction * program.scales).reshape(program.design.d + 1, -1).max(axis=1)
    moving = np.flatnonzero(moves[:-1] > 1e-9 * moves.max())
    names = [features[j] if features else f"x{j}" for j in moving[:30]] or ["the intercept"]
    more = f" and {len(moving) - 30} more" if len(moving) > 30 else ""
    return (
        f"The objective falls for ever as these grow: {', '.join(names)}{more}. They fit some rows "
        "perfectly, so their sizes here mean little. Add an l2 penalty or a ball, or drop them."
    )
