"""Runs a named method under the driver, with its certificate and its guarantee."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from solvers.conflicts import feasible_point
from solvers.driver import Driver, Stop, runaway_message
from solvers.feasibility import is_feasible, restore
from solvers.methods import first_order, second_order, stochastic
from solvers.methods.counting import uncounted
from solvers.methods.guarantees import Guarantee, analysis, guarantee
from solvers.methods.setting import Setting
from solvers.methods.witness import Witness
from solvers.outcome import Solution, Status
from solvers.problem import Problem
from solvers.program import Iterate

GENERATORS: dict[str, Callable[[Setting], Iterator[Iterate]]] = {
    "gd": first_order.proximal_gradient,
    "projected_gd": first_order.proximal_gradient,
    "proximal_gd": first_order.proximal_gradient,
    "nesterov": first_order.accelerated,
    "fista": first_order.accelerated,
    "subgradient": first_order.subgradient,
    "newton": second_order.newton,
    "lbfgs": second_order.lbfgs,
    "coordinate_descent": second_order.coordinate_descent,
    "sgd": stochastic.sgd,
    "sag": stochastic.variance_reduced,
    "saga": stochastic.variance_reduced,
    "svrg": stochastic.variance_reduced,
    "sdca": stochastic.dual_ascent,
    "miso": stochastic.dual_ascent,
}


class NamedRun:
    def __init__(self, problem: Problem, driver: Driver):
        self.problem, self.driver, options = problem, driver, driver.clock.options
        self.setting = Setting(driver.program, problem.constraints, options)
        with uncounted():
            self.witness = Witness(driver.program, options.start, driver.tolerance, driver.floor)
        self.theorem: Guarantee | None = None
        self.latest = 0.0

    def _scored(self, iterate: Iterate) -> tuple[Iterate, float]:
        """An average of feasible points can miss a constraint by rounding."""
        program, x = self.driver.program, iterate.x
        if not is_feasible(program.g, x) and (near := restore(program.g, x)) is not None:
            iterate = Iterate(near)
        value = program.objective(iterate.x) if iterate.objective is None else iterate.objective
        return iterate, float(value)

    def _iterates(self) -> Generator[Iterate, None, None]:
        setting, driver, witness = self.setting, self.driver, self.witness
        for t, found in enumerate(GENERATORS[setting.method.name](setting)):
            with uncounted():
                found, value = self._scored(found)
                setting.watch(value)
                if not np.isfinite(found.x).all():
                    return
                self.latest, best = value, min(value, driver.objective)
                try:
                    if t == 0:  # from here on there is a point to keep, so a stop may interrupt
                        driver.record(replace(found, objective=value))
                        driver.clock.run.check = driver.clock.check
                        self.theorem = guarantee(setting)
                    witness.follow(best)
                    if t == setting.limit:
                        witness.catch_up(best)
                except Stop:
                    driver.trace(driver.record(replace(found, objective=value)))
                    raise
                driver.runaway, bound = witness.runaway, self._bound(t, value)
            with uncounted():  # the driver's own checks
                yield Iterate(found.x, value, witness.lower, bound)

    def _bound(self, t: int, value: float) -> float | None:
        if self.theorem is None:
            return None
        excess = max(self.setting.constants.first_objective - self.witness.lower, 0.0)
        bound, method = self.theorem.at(t, excess) if t else excess, self.setting.method
        broken = value - self.witness.objective > bound + 1e-9 * value
        if broken and method.radius is not None and method.name != "sgd":
            self.setting.warnings.append(
                "The optimum is farther from the start than the radius, so the trace's bound "
                "does not hold. Give a larger radius."
            )
        return bound

    def _verdict(self, status: Status) -> Status:
        """A method that ended by itself has not yet waited for its proof."""
        driver, setting = self.driver, self.setting
        if status in ("stalled", "diverged") and driver.best is not None:
            self.witness.catch_up(driver.objective)
            driver.lower, driver.runaway = self.witness.lower, self.witness.runaway
        if status == "stalled" and driver.proved():
            return "optimal"
        risen = self.latest > 10 * setting.constants.first_objective
        if status == "iteration_limit" and risen and setting.method.step is not None:
            return "diverged"
        return status

    def _analysis(self) -> dict[str, float | None]:
        driver, predicted = self.driver, None
        if self.theorem is not None:
            excess = self.setting.constants.first_objective - driver.lower
            predicted = self.theorem.needs(
                driver.tolerance * max(driver.lower, driver.floor), excess
            )
        return analysis(self.setting, predicted)

    def solve(self) -> Solution:
        driver, setting, clock = self.driver, self.setting, self.driver.clock
        with closing(self._iterates()) as iterates:
            status = driver.follow(iterates, setting.limit)
        # Constants that the method did not need must not cost much more than the method did.
        entries = driver.program.design.entries
        setting.constants.is_frugal = entries > 1e6 and clock.run.entries < 100 * entries
        clock.run.check, found = clock.check, None
        with uncounted(), suppress(Stop):
            status = self._verdict(status)
            found = self._analysis()
        clock.run.check, setting.constants.is_frugal = lambda: None, True
        found = found or self._analysis()
        solution = driver.solution(status, self.problem.features)
        if driver.runaway is not None and solution.status != "no_minimizer":
            setting.warnings.append(
                runaway_message(driver.program, driver.runaway, self.problem.features)
            )
        if status == "iteration_limit" and setting.method.one_pass and solution.iterations:
            solution.message = "Each row was seen once, as one_pass asks. Drop it to go further."
        solution.analysis = found
        solution.warnings += dict.fromkeys(setting.warnings)
        return solution


def solve_named(problem: Problem, driver: Driver) -> Solution:
    """Raises Infeasible if no point meets the constraints."""
    feasible_point(driver.program.g)
    try:
        run = NamedRun(problem, driver)
    except Stop as stop:  # the start could not be projected
        return driver.solution(stop.status)
    return run.solve()
