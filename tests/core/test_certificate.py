"""The certificate, given points and dual values that no algorithm vouches for."""

from dataclasses import replace

import numpy as np
import pytest

from bench.cases import LOSSES
from bench.problems import problem_of
from bench.reference import Statement
from solvers import certificate
from solvers.driver import Clock, Driver
from solvers.engine import auto
from solvers.engine.balance import balanced
from solvers.outcome import Monitor
from solvers.problem import Options
from solvers.program import Iterate, program_of
from solvers.regularizer import Multipliers
from solvers.run import Run, running

TERMS = {
    "plain": {},
    "ridge": {"penalty": {"l2": 0.05}, "intercept": False},
    "lasso": {"penalty": {"l1": 0.02}, "intercept": False},
    "groups": {"penalty": {"group": 0.03, "groups": [[0, 1], [2, 3, 4]]}},
    "balls": {
        "constraints": [{"type": "l1_ball", "radius": 0.5}, {"type": "l2_ball", "radius": 0.3}],
        "intercept": False,
    },
    "rows": {"constraints": [{"type": "simplex"}, {"type": "monotone", "on": [0, 1, 2]}]},
}
CASES = [
    (loss, terms) for loss in LOSSES for terms in TERMS if (loss, terms) != ("multinomial", "rows")
]


@pytest.fixture(autouse=True)
def quiet_arithmetic():
    with running(Run()):
        yield


def solved(name, terms):
    """The program, its last iterate, and the optimum according to CVXPY."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 5))
    y = np.digitize(X[:, 0] - X[:, 3] + 2 * rng.normal(size=60), [-1, 1]) + 1.0 * (name == "gamma")
    y = np.sign(y - 0.5) if name in ("logistic", "hinge", "squared_hinge") else y
    spec = {"loss": {"type": name, "tau": 0.4, "delta": 0.4}, **TERMS[terms]}
    statement, program = Statement(X, y, spec), program_of(problem_of(X, y, spec))
    found = next(found for found in auto.iterates(program, None, 1e-9) if found.within(1e-9))
    return program, found, statement.objective(*statement.cvxpy()[1:])


def is_proved(program, x, lower):
    driver = Driver(program, Clock(Options(), Monitor()), "test")
    driver.record(Iterate(x, lower=lower))
    return driver.proved()


@pytest.mark.parametrize(("name", "terms"), CASES)
def test_a_perturbed_answer_is_rejected_and_no_bound_passes_the_optimum(name, terms):
    program, found, optimum = solved(name, terms)
    assert is_proved(program, found.x, found.lower)
    assert found.lower == pytest.approx(optimum, rel=1e-6)
    rng, known = np.random.default_rng(1), found.multipliers or program.g.no_multipliers()

    def shaken(values, size):
        return values + size * rng.normal(size=values.shape) * np.abs(values).max(initial=0)

    for size in (1e-9, 1e-6, 1e-3, 0.1, 3):
        point = program.evaluate(program.g.clip(found.x + size * rng.normal(size=len(found.x))))
        wild = Multipliers(*(shaken(values, size) for values in vars(known).values()))
        for slopes, multipliers in [
            (None, None),
            (found.dual.slopes, known),
            (shaken(found.dual.slopes, size), wild),
        ]:
            dual = certificate.dual_point(program, point, slopes)
            plain = certificate.lower_bound(program, point, dual, multipliers)
            lower = max(plain, balanced(program, point, dual, multipliers).lower)
            assert lower <= found.objective * (1 + 1e-12)
            assert size < 0.1 or not is_proved(program, point.x, lower)


def test_nearly_feasible_dual_values_prove_nothing():
    program, found, _ = solved("squared", "plain")
    nudged = replace(found.dual, gradient=found.dual.gradient + 1e-11)
    assert certificate.lower_bound(program, found.point, found.dual) > 0
    assert certificate.lower_bound(program, found.point, nudged) == 0
