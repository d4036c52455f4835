"""The prox of any penalties and constraints is the one that CVXPY finds."""

import numpy as np
import pytest
from scipy import optimize, sparse

from bench import cases
from solvers import projections
from solvers.conflicts import Infeasible, feasible_point
from solvers.methods.extent import farthest
from solvers.program import program_of
from solvers.projections import Prox
from solvers.run import Run, running
from tests.methods.problems import Case


@pytest.fixture(autouse=True)
def _in_a_run():
    with running(Run()):
        yield


def nearest(v, constraints, penalty=None):
    """A prox as least squares on the identity; its step is len(v)."""
    spec = {"loss": "squared", "intercept": False, "constraints": constraints}
    return Case(sparse.eye_array(len(v), format="csr"), v, spec | {"penalty": penalty or {}})


def prox_of(problem):
    prox = Prox(program_of(problem.problem).g, problem.problem.constraints)
    return prox, (np.append(problem.y, 0.0), float(len(problem.y)))


def assert_is_the_prox(problem, x):
    assert problem.statement.violation(x[:-1]) <= 1e-8
    assert problem.statement.objective(x[:-1], 0) <= problem.optimum * (1 + 1e-8) + 1e-10
    np.testing.assert_allclose(x[:-1], problem.minimiser[0], atol=2e-4)


@pytest.mark.parametrize("seed", range(90))
def test_any_intersection_with_any_penalty(seed):
    rng = np.random.default_rng(seed)
    d = int(rng.integers(4, 14))
    kinds = [cases.CONSTRAINTS[seed % 9], *rng.choice(cases.CONSTRAINTS, seed // 9 % 4)]
    constraints = [cases._constraint(rng, str(kind), np.ones(d)) for kind in kinds]
    problem = nearest(
        rng.normal(size=d), constraints, cases._penalty(rng, d, 1.0) if seed % 2 else {}
    )
    if seed % 6 == 1:  # unequal weights within a group
        problem.spec |= {"standardize": True, "weights": np.ones(d)}
    prox, arguments = prox_of(problem)
    try:
        feasible_point(prox.g)
    except Infeasible:
        assert problem.statement.cvxpy()[0] == "infeasible"
        return
    assert_is_the_prox(problem, prox(*arguments))
    prox(rng.normal(size=d + 1) * 100, 0.1)  # leaves multipliers that are far off
    assert_is_the_prox(problem, prox(*arguments))
    assert_is_the_prox(problem, prox.solve(*arguments))


def test_a_long_chain_is_isotonic_regression():
    v = np.random.default_rng(0).normal(size=5000) + np.linspace(0, 3, 5000)
    prox, arguments = prox_of(nearest(v, [{"type": "monotone"}, {"type": "nonnegative"}]))
    expected = np.maximum(optimize.isotonic_regression(v).x, 0)
    np.testing.assert_allclose(prox(*arguments)[:-1], expected, atol=1e-12)


@pytest.mark.parametrize("d", [60, 1600])
@pytest.mark.parametrize("l1", [0, 0.3])
def test_many_sparse_rows(d, l1):
    rng = np.random.default_rng(d)
    A = sparse.random_array((d // 2, d), density=4 / d, rng=rng, format="csr")
    rows = {"type": "linear_equality", "A": A, "b": A @ rng.random(d)}
    problem = nearest(rng.normal(size=d), [rows, {"type": "box", "lower": -0.2}], {"l1": l1 / d})
    prox, arguments = prox_of(problem)
    assert_is_the_prox(problem, prox(*arguments))


def test_the_general_solver_needs_no_dense_model(monkeypatch):
    monkeypatch.setattr(projections, "DENSE_LIMIT", 0)
    v = np.random.default_rng(0).normal(size=40)
    constraints = [{"type": "l2_ball", "radius": 2}, {"type": "simplex", "total": 5}]
    problem = nearest(v, constraints, {"l2": 0.01, "group": 0.01, "groups": [[0, 1, 2]]})
    prox, arguments = prox_of(problem)
    assert_is_the_prox(problem, prox.solve(*arguments))


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
def test_the_simplex_has_exact_zeros_at_any_scale(scale):
    problem = nearest(scale * np.array([0.9, -1, 0.5, 0.1]), [{"type": "simplex", "total": scale}])
    prox, arguments = prox_of(problem)
    np.testing.assert_allclose(prox(*arguments), scale * np.array([0.7, 0, 0.3, 0, 0]), rtol=1e-12)


@pytest.mark.parametrize(
    ("constraints", "distance"),
    [
        ([{"type": "box", "lower": -1, "upper": 2}], 12**0.5),
        ([{"type": "l1_ball", "radius": 2}], 2),
        ([{"type": "nonnegative"}, {"type": "halfspace", "a": [1, 2, 4], "b": 4}], 4),
        (
            [
                {"type": "l2_ball", "radius": 3, "on": [0, 1]},
                {"type": "box", "lower": 0, "upper": 4, "on": [2]},
            ],
            5,
        ),
        (
            [
                {"type": "monotone"},
                {"type": "nonnegative", "on": [0]},
                {"type": "box", "upper": 1, "on": [2]},
            ],
            3**0.5,
        ),
        ([{"type": "monotone"}, {"type": "nonnegative"}], None),
    ],
)
def test_the_farthest_feasible_point(constraints, distance):
    g = program_of(nearest(np.ones(3), constraints).problem).g
    assert farthest(g, np.zeros(4)) == (distance and pytest.approx(distance))
