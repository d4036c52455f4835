"""Short ways to run the core on a job body."""

import numpy as np

from bench.problems import problem_of
from solvers.outcome import Monitor
from solvers.problem import Options
from solvers.solve import solve


def run(X, y, loss="squared", monitor=None, options=None, **spec):
    X = X if hasattr(X, "nnz") else np.asarray(X, float).reshape(len(y), -1)
    problem = problem_of(X, y, {"loss": loss, **spec})
    return solve(problem, Options(**options or {}), monitor or Monitor())


def optimal(X, y, loss="squared", **spec):
    found = run(X, y, loss, **spec)
    assert found.status == "optimal", (found.status, found.objective, found.gap)
    return found


def exactly(X, y, loss="squared", **spec):
    """To so small a gap that coefficients can be compared."""
    return optimal(X, y, loss, options={"tolerance": 1e-12}, **spec)
