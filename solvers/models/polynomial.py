"""The polynomial model: the linear one, on products of the features."""

from dataclasses import replace

from solvers.driver import Clock
from solvers.models import monomials
from solvers.models.continuing import solve_on
from solvers.outcome import Solution
from solvers.problem import Model, Penalty, Problem
from solvers.run import current

_LARGEST = 1e150  # whose square is still a float
_OVERFLOW = "The products of these features are too large to work with. Lower the degree, or "
_OVERFLOW += "divide the features by their typical size."


class PolynomialModel:
    """The problem's penalty and constraints already index the expanded features."""

    def __init__(self, problem: Problem, model: Model, seed: int = 0):
        X = problem.X
        self.overflows = max(X.max(), -X.min()) > _LARGEST ** (1 / model.degree)
        if not self.overflows:
            given = problem.features or [f"x{j}" for j in range(X.shape[1])]
            X = monomials.expand(X, model.degree, current().check)
            self.linear = replace(problem, X=X, features=monomials.names(given, model.degree))

    def solve(self, penalty: Penalty, clock: Clock) -> Solution:
        if self.overflows:
            return Solution("stalled", _OVERFLOW, clock.options.method.name)
        solution = solve_on(clock, replace(self.linear, penalty=penalty), clock.options.start)
        return replace(solution, features=self.linear.features)
