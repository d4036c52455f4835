"""The network model. It is not convex, so the gradient's norm stands in for the gap."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from solvers.driver import MESSAGES, Clock, Driver, Stop
from solvers.methods import quasi_newton
from solvers.methods.counting import uncounted
from solvers.methods.quasi_newton import Visit
from solvers.methods.setting import BLOWN_UP
from solvers.models.perceptron import Perceptron
from solvers.outcome import Solution, TracePoint
from solvers.problem import Array, Method, Model, Penalty, Problem
from solvers.program import Iterate, program_of
from solvers.run import current

_ITERATIONS, _PASSES = 10_000, 100
_DENSE_WEIGHTS = 1500  # up to which `auto` keeps a whole inverse Hessian
_PATIENCE = 100  # steps over which relu, whose gradient may never shrink, must make progress
_KINKED = (
    "The objective has settled, but the gradient's norm did not meet the tolerance. This is "
    "usual with relu, whose best points lie on its kinks; tanh has none."
)


@dataclass
class _Visited(Iterate):
    gradient_norm: float = math.inf


class _NetworkDriver(Driver):
    """Done when the gradient is small; it knows no lower bound."""

    best: _Visited | None

    def record(self, iterate: Iterate) -> float:
        assert isinstance(iterate, _Visited) and iterate.objective is not None
        is_stationary = iterate.gradient_norm <= self.tolerance
        if math.isfinite(iterate.gradient_norm + iterate.objective) and (
            iterate.objective <= self.objective or is_stationary
        ):
            self.best, self.objective = iterate, iterate.objective
        return iterate.objective

    def proved(self) -> bool:
        return self.best is not None and self.best.gradient_norm <= self.tolerance

    def trace(self, value: float, bound: float | None = None) -> None:
        self.iteration += 1
        clock, known = self.clock, value if math.isfinite(value) else None
        passes = clock.run.entries / self.program.design.entries
        clock.monitor.on_point(TracePoint(self.iteration, clock.seconds, passes, known, None, None))


def _sgd(net: Perceptron, x: Array, method: Method, rng: np.random.Generator) -> Iterator[Visit]:
    """The last iterate, since a mean of networks is not one that works. Steps fall by the pass."""
    n, batch = net.X.shape[0], min(method.batch_size, net.X.shape[0])
    step = method.step or min(batch / (2 * max(rows for rows, _ in net.shapes)), 0.5)
    schedule = method.schedule or ("constant" if method.step else "inverse_sqrt")
    power = {"constant": 0.0, "inverse_sqrt": 0.5, "inverse_linear": 1.0}[schedule]
    with uncounted():
        here = first = (x, *net(x))
    for count in range(1, 2**62):
        yield here
        x = here[0]
        for rows in np.array_split(rng.permutation(n), -(-n // batch)):
            x = x - step / count**power * net(x, rows)[1]
        with uncounted():
            there = (x, *net(x))
        if method.step is None and not there[1] <= 2 * first[1]:
            step /= 2
        else:
            here = there


class NetworkModel:
    def __init__(self, problem: Problem, model: Model, seed: int):
        self.model, self.rng = model, np.random.default_rng(seed)
        self.program = program_of(replace(problem, penalty=Penalty(), standardize=False))
        self.net = Perceptron(problem, self.program, model)
        # Every point of a path starts here: a strong l2 ends at 0, which no gradient leaves.
        self.start = self.net.first_point(self.rng)

    def _iterates(self, name: str, method: Method, tolerance: float) -> Iterator[Iterate]:
        net, first, earlier = self.net, None, math.inf
        if name == "sgd":
            visits = _sgd(net, self.start, method, self.rng)
        else:
            memory = {"gd": 0, "lbfgs": 10 if method.name == name else 30}.get(name)
            visits = quasi_newton.descend(net, self.start, method.step, memory)
        for count, (x, value, gradient) in enumerate(visits):
            first = value if first is None else first
            if method.step is not None and not value <= BLOWN_UP * first:
                raise Stop("diverged")
            yield _Visited(x, value * net.unit, gradient_norm=float(np.linalg.norm(gradient)))
            if self.model.activation == "relu" and name != "sgd" and count % _PATIENCE == 0:
                if abs(earlier - value) <= _PATIENCE * tolerance * value:
                    return
                earlier = value

    def solve(self, penalty: Penalty, clock: Clock) -> Solution:
        net, method, most = self.net, clock.options.method, clock.options.max_iterations
        net.l2, name = penalty.l2, method.name
        if name == "auto":
            name = "bfgs" if len(self.start) <= _DENSE_WEIGHTS else "lbfgs"
        most = (_PASSES if name == "sgd" else _ITERATIONS) if most is None else most
        current().calls.clear()
        current().entries = 0.0
        driver = _NetworkDriver(self.program, clock, name)
        status = driver.follow(
            self._iterates(name, method, driver.tolerance),
            min(most, 1) if method.one_pass else most,
        )
        status = "stationary" if status == "optimal" else status
        solution = Solution(status, MESSAGES[status], name, oracle_calls=clock.oracle_calls())
        if status == "stalled" and self.model.activation == "relu":
            solution.message = _KINKED
        solution.message = solution.message.replace(", or start a new job from this one", "")
        solution.features = [f"unit {unit}" for unit in range(self.model.hidden[-1])]
        solution.iterations = max(driver.iteration, 0)
        if (best := driver.best) is None:
            return solution
        weights, intercept = net.readout(best.x)
        is_scalar = net.loss.classes == 1
        solution.coefficients = weights[:, 0] if is_scalar else weights
        solution.intercept = float(intercept[0]) if is_scalar else intercept - intercept.mean()
        solution.objective, solution.gradient_norm = float(driver.objective), best.gradient_norm
        solution.loss = max(float(driver.objective - net.penalty(best.x)), 0.0)
        hidden = {f"layer{depth}": layer for depth, layer in enumerate(net.split(best.x)[:-1])}
        solution.model_state = hidden | {"mean": net.mean, "deviation": net.deviation}
        return solution
