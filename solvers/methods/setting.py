"""What a named method is handed."""

from dataclasses import replace
from typing import Any

import numpy as np

from solvers.driver import Stop
from solvers.losses import Point
from solvers.methods.constants import Constants
from solvers.methods.counting import uncounted
from solvers.problem import Array, Constraint, Options
from solvers.program import Program
from solvers.projections import Prox
from solvers.run import current

BLOWN_UP = 1e6  # times the first objective
_ITERATIONS = {"newton": 200, "sgd": 100, "sag": 1000, "saga": 1000, "svrg": 1000}
_ITERATIONS |= {"sdca": 1000, "miso": 1000}


class Setting:
    def __init__(self, program: Program, constraints: tuple[Constraint, ...], options: Options):
        self.program, self.constraints, self.method = program, constraints, options.method
        self.rng = np.random.default_rng(options.seed)
        limit = options.max_iterations
        limit = _ITERATIONS.get(self.method.name, 10_000) if limit is None else limit
        self.limit = min(limit, 1) if self.method.one_pass else limit
        self.warnings: list[str] = []
        self.is_warm = options.start is not None
        given = program.pack(options.start) if options.start else np.zeros(program.g.size)
        with uncounted():
            self.start = self.prox_of()(given)
        self.constants = Constants(program, self.start, self.method.radius)

    def prox_of(self, *penalties: str) -> Prox:
        """The prox of the constraints and these fields of the regularizer."""
        g = self.program.g
        others = {"l1", "l2", "group_weights"}.difference(penalties)
        dropped: dict[str, Any] = dict.fromkeys(others, np.zeros(g.size))
        return Prox(replace(g, **dropped), self.constraints, self.program.loss.classes)

    def smooth(self, x: Array) -> tuple[float, Array]:
        """The value and gradient of f, the loss and l2 together."""
        point, g = self.program.evaluate(x), self.program.g
        return point.loss + (g.l2 * x) @ x / 2, np.where(g.fixed, 0.0, point.gradient + g.l2 * x)

    def full_gradient(self, x: Array) -> Point:
        """For a method whose oracle is one row's gradient, this is n calls."""
        current().calls["gradient"] += self.program.design.n - 1
        return self.program.evaluate(x)

    def objective(self, point: Point) -> float:
        return float(point.loss + self.program.g.value(point.x))

    def watch(self, value: float) -> None:
        """End the run if the user's step has blown up."""
        ceiling = BLOWN_UP * self.constants.first_objective
        if self.method.step is not None and not value <= ceiling:
            raise Stop("diverged")
