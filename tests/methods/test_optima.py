"""Every method reaches CVXPY's optimum on every kind of problem that it accepts."""

import numpy as np
import pytest

from solvers.catalogue import LOSSES
from tests.methods.problems import NAMED, bounds, case

ROWS = [[1, 2, 0, -1, 0, 1], [0, 1, -1, 0, 3, 0], [2, 4, 0, -2, 0, 2]]
BOX = {"type": "box", "lower": [-0.2, 0.05, -1, -1, -0.1, -1], "upper": 0.25}
GROUPS = {"group": 0.04, "groups": [[0, 1, 2], [4, 5]]}
FOR_EVERY_LOSS = {
    "plain": {},
    "ridge": {"penalty": {"l2": 0.05}, "intercept": False},
    "net in a box": {"penalty": {"l1": 0.02, "l2": 0.05}, "constraints": [BOX], "intercept": False},
    "lasso": {"penalty": {"l1": 0.02, "factors": [1, 0, 2, 1, 1, 0.5]}, "standardize": True},
    "groups": {"penalty": {"l1": 0.01, **GROUPS}, "constraints": [{"type": "nonnegative"}]},
    "balls": {
        "constraints": [{"type": "l1_ball", "radius": 0.7}, {"type": "l2_ball", "radius": 0.35}],
        "intercept": False,
    },
}
FOR_ONE_OUTPUT = {
    "simplex": {"constraints": [{"type": "simplex"}], "intercept": False},
    "rows": {
        "penalty": {"l2": 0.01},
        "constraints": [
            {"type": "linear_equality", "A": ROWS, "b": [0.2, 0.1, 0.4]},
            {"type": "halfspace", "a": [1, 1, 1, 1, 1, 1], "b": -0.1},
        ],
    },
    "monotone": {
        "constraints": [
            {"type": "monotone", "on": [4, 0, 2, 3], "direction": "decreasing"},
            {"type": "linear_inequality", "A": ROWS[:2], "b": [-0.3, 0.1]},
        ],
    },
}
TERMS = FOR_EVERY_LOSS | FOR_ONE_OUTPUT
KINDS = [
    (loss, terms)
    for loss in LOSSES
    for terms in (FOR_EVERY_LOSS if loss == "multinomial" else TERMS)
]


def problem_of_kind(loss, terms):
    """Storage, weights and offsets vary from kind to kind."""
    number, spec = KINDS.index((loss, terms)), dict(TERMS[terms])
    rng = np.random.default_rng(number)
    if rng.random() < 0.4 and loss != "max_absolute":
        spec["weights"] = rng.choice([0, 0.5, 1, 2], 80)
    if rng.random() < 0.3 and loss != "multinomial":
        spec["offset"] = rng.normal(size=80) / 4
    return case(loss, number, density=0.5 if number % 2 else None, **spec)


@pytest.mark.parametrize(("loss", "terms"), KINDS)
def test_every_method_that_accepts_a_problem_solves_it(loss, terms):
    problem = problem_of_kind(loss, terms)
    best = problem.optimum
    for name in filter(problem.accepts, NAMED):
        limit = {"subgradient": 600, "sgd": 60, "sdca": 20_000}.get(name)
        found = problem.run(name, max_iterations=limit)
        objective = problem.statement.objective(found.coefficients, found.intercept)
        assert found.solver == name
        assert found.objective == pytest.approx(objective, rel=1e-11), name
        assert problem.statement.violation(found.coefficients) <= 1e-8, name
        assert best * 0.99 <= found.lower_bound <= best * (1 + 1e-8), name
        if name not in ("subgradient", "sgd"):
            assert found.status == "optimal", name
            assert objective <= best * (1 + 1.01e-6), name
        elif found.trace[-1].bound is None:
            assert objective - best <= max(0.03 * best, 0.05 * problem.errors(found)[0]), name
        else:
            assert objective - best <= found.trace[-1].bound, name
        assert not (problem.errors(found) > bounds(found) + 1e-9).any(), name


@pytest.mark.parametrize("terms", ["ridge", "lasso", "groups"])
def test_newton_needs_no_dense_hessian(terms):
    penalty = {
        "ridge": {"l2": 0.01},
        "lasso": {"l1": 0.004},
        "groups": {"group": 0.01, "groups": np.arange(1600).reshape(-1, 8).tolist()},
    }[terms]
    problem = case("logistic", n=100, d=1600, density=0.03, penalty=penalty)
    found = problem.run("newton")
    assert found.status == "optimal" and found.iterations < 20
    assert found.objective == pytest.approx(problem.optimum, rel=2e-6)


@pytest.mark.parametrize("schedule", ["constant", "inverse_sqrt", "inverse_linear"])
@pytest.mark.parametrize("loss", ["squared", "hinge", "poisson"])
@pytest.mark.parametrize("batch_size", [1, 7])
def test_each_schedule_of_sgd_converges(schedule, loss, batch_size):
    problem = case(loss, penalty={"l2": 0.1}, intercept=False)
    found = problem.run("sgd", schedule=schedule, batch_size=batch_size, max_iterations=300)
    errors = problem.errors(found)
    assert errors[-1] < 0.03 * errors[0] and errors[-1] < errors[5]
