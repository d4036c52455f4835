"""Small, well-scaled problems with optima from CVXPY, and a way to run a method on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bench.problems import problem_of
from bench.reference import Statement
from solvers.catalogue import METHODS, refusal
from solvers.fit import fit
from solvers.outcome import Monitor
from solvers.problem import Method, Model, Options

NAMED = [name for name in METHODS if name != "auto"]
SAMPLING = ["sgd", "sag", "saga", "svrg", "sdca", "miso"]
PARAMETERS = {"huber": {"delta": 0.7}, "quantile": {"tau": 0.3}}
_OF_METHOD = ("step", "radius", "restart", "batch_size", "schedule", "one_pass")


def targets(rng, loss, z):
    if loss == "multinomial":
        scores = np.outer(z, [1, 0, -1]) + rng.gumbel(size=(len(z), 3))
        return scores.argmax(axis=1).astype(float)
    if loss in ("logistic", "hinge", "squared_hinge"):
        return np.sign(z + rng.logistic(size=len(z)))
    if loss == "poisson":
        return rng.poisson(np.exp(z)).astype(float)
    return rng.gamma(3, np.exp(z) / 3) if loss == "gamma" else z + rng.normal(size=len(z)) / 2


@dataclass
class Case:
    X: object
    y: np.ndarray
    spec: dict

    @cached_property
    def problem(self):
        return problem_of(self.X, self.y, self.spec)

    @cached_property
    def statement(self):
        return Statement(self.X, self.y, self.spec)

    @cached_property
    def minimiser(self):
        precise = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)
        status, *point = self.statement.cvxpy(**precise)
        assert status.startswith("optimal")
        return point

    @cached_property
    def optimum(self):
        return self.statement.objective(*self.minimiser)

    def accepts(self, name):
        return refusal(self.problem, Model(), Method(name)) is None

    def run(self, name="auto", model=None, cancelled=lambda: False, **options):
        """The solution, with its `trace`. Options are the method's or the job's."""
        method = Method(name, **{key: options.pop(key) for key in _OF_METHOD if key in options})
        points = []
        monitor = Monitor(points.append, cancelled)
        solution = fit(self.problem, model or Model(), Options(method, **options), monitor)
        solution.trace = points
        return solution

    def errors(self, solution):
        return np.array([point.objective for point in solution.trace]) - self.optimum


def case(loss, seed=0, n=80, d=6, density=None, **spec):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    if density:
        X *= rng.random((n, d)) < density
    y = targets(rng, loss, X @ rng.normal(size=d) / np.sqrt(d) + 0.3)
    spec["loss"] = {"type": loss, **PARAMETERS.get(loss, {})}
    return Case(sparse.csr_array(X) if density else X, y, spec)


def bounds(solution):
    return np.array([point.bound for point in solution.trace], float)
