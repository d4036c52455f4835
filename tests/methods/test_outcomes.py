"""Statuses, counts, warnings and refusals."""

import json
from dataclasses import asdict, replace
from itertools import count

import numpy as np
import pytest

from solvers.catalogue import METHODS, refusal
from solvers.fit import fit_path
from solvers.methods.named import GENERATORS
from solvers.problem import Method, Model, Options, Start
from tests.methods.problems import NAMED, SAMPLING, Case, bounds, case

RIDGE = case("squared", penalty={"l2": 0.01}, intercept=False)


def assert_is_clean(solution):
    reply = asdict(solution) | {"trace": [asdict(point) for point in solution.trace]}
    json.dumps(reply, allow_nan=False, default=lambda array: array.tolist())


def test_every_method_in_the_catalogue_runs():
    assert set(GENERATORS) == set(NAMED)


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize("step", [30.0, 1e300])
def test_a_step_that_blows_up_ends_diverged(name, step):
    found = RIDGE.run(name, step=step)
    assert found.status == "diverged" and found.iterations < 100
    assert found.objective <= found.trace[0].objective
    assert found.objective == pytest.approx(RIDGE.statement.objective(found.coefficients, 0))
    assert np.isnan(bounds(found)).all()
    assert_is_clean(found)


@pytest.mark.parametrize("name", ["proximal_gd", "subgradient", "sgd", "saga"])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_a_blow_up_inside_constraints_is_clean_too(name, loss):
    constraints = [{"type": "monotone"}, {"type": "halfspace", "a": [1, 0, 0, 0, 0, -2], "b": 1}]
    found = case(loss, constraints=constraints).run(name, step=1e4)
    assert found.status == "diverged" and found.violation < 1e-9
    assert_is_clean(found)


def test_gradient_descent_takes_the_step_it_is_given():
    X, y, w = RIDGE.X, RIDGE.y, np.zeros(6)
    for _ in range(3):
        w = w - 0.05 * (X.T @ (X @ w - y) / len(y) + 0.01 * w)
    np.testing.assert_allclose(RIDGE.run("gd", step=0.05, max_iterations=3).coefficients, w)


def test_restart_repairs_the_momentum_and_forfeits_the_bound():
    problem = case("logistic", penalty={"l1": 1e-3})
    problem = replace(problem, X=problem.X * np.geomspace(1, 0.05, 6))
    plain, restarted = (
        problem.run("fista", restart=restart, radius=100.0, tolerance=1e-11)
        for restart in (False, True)
    )
    assert restarted.status == "optimal" and restarted.iterations < plain.iterations / 2
    assert np.isnan(bounds(restarted)).all() and not np.isnan(bounds(plain)).any()


@pytest.mark.parametrize(
    ("name", "passes", "gradients", "hessians"),
    [("gd", 4, 4, 0), ("nesterov", 3, 3, 0), ("saga", 3, 240, 0), ("svrg", 6, 480, 0)],
)
def test_the_certificate_is_not_counted_as_the_methods_work(name, passes, gradients, hessians):
    found = case("logistic", penalty={"l2": 1e-3}).run(name, max_iterations=3)
    assert found.lower_bound > 0 and found.trace[-1].passes == pytest.approx(passes)
    calls = found.oracle_calls
    assert (calls["gradient"], calls["hessian"], calls["projection"]) == (gradients, hessians, 0)


def test_nor_are_the_checks_near_the_end():
    found = RIDGE.run("nesterov", tolerance=1e-12)
    assert [point.passes for point in found.trace] == list(range(found.iterations + 1))
    assert found.oracle_calls["function"] == found.iterations > 10


def test_projections_and_hessians_are_counted():
    problem = case("logistic", constraints=[{"type": "simplex"}])
    assert problem.run("projected_gd", max_iterations=2).oracle_calls["projection"] == 2
    found = problem.run("newton")
    assert found.oracle_calls["hessian"] == found.iterations > 0


@pytest.mark.parametrize("name", NAMED)
def test_a_start_is_where_the_method_begins(name):
    start = Start(RIDGE.minimiser[0] * 1.01)
    found = RIDGE.run(name, start=start, max_iterations=3, tolerance=1e-12)
    errors = RIDGE.errors(found)
    assert found.trace[0].objective == pytest.approx(
        RIDGE.statement.objective(start.coefficients, 0)
    )
    assert errors[-1] < 0.1 * RIDGE.optimum
    at_once = RIDGE.run(name, start=Start(RIDGE.minimiser[0]))
    assert (at_once.status, at_once.iterations) == ("optimal", 0)


def test_the_start_is_the_projection_of_zero():
    problem = case(
        "squared", constraints=[{"type": "halfspace", "a": [3, 4], "b": -5, "on": [0, 1]}]
    )
    found = problem.run("projected_gd", max_iterations=0)
    np.testing.assert_allclose(found.coefficients, [-0.6, -0.8, 0, 0, 0, 0])
    assert (found.status, found.intercept) == ("iteration_limit", 0)


@pytest.mark.parametrize("name", ["gd", "nesterov", "subgradient", "sgd"])
def test_an_unknown_radius_gives_no_bound_and_a_warning(name):
    problem = case("logistic", penalty={"l2": 0.01})
    found = problem.run(name, max_iterations=5)
    (warning,) = found.warnings
    assert "radius" in warning and "intercept: false" in warning
    assert np.isnan(bounds(found)).all() and found.analysis["predicted_iterations"] is None
    helped = problem.run(name, max_iterations=5, radius=5.0)
    assert not helped.warnings and not np.isnan(bounds(helped)).any()


def test_a_radius_that_is_too_small_is_pointed_out():
    (warning,) = case("logistic").run("gd", radius=1e-3).warnings
    assert "larger radius" in warning


def test_the_statistical_tolerance_is_one_over_the_rows():
    problem = case("logistic", n=2000, penalty={"l2": 1e-3})
    found = problem.run("gd", tolerance="statistical")
    assert found.status == "optimal"
    assert found.gap <= found.objective / 2000 < found.trace[-2].gap
    assert found.iterations < problem.run("gd").iterations


def test_separable_classes_are_never_optimal():
    problem = Case(
        np.array([[-2.0], [-1], [1], [2]]), np.array([-1.0, -1, 1, 1]), {"loss": "logistic"}
    )
    for name in ("newton", "lbfgs"):
        found = problem.run(name)
        assert found.status == "no_minimizer" and "x0" in found.message
    slow = problem.run("gd", max_iterations=50)
    assert slow.status == "iteration_limit" and "falls for ever" in slow.warnings[-1]


def test_conflicting_constraints_are_infeasible():
    constraints = [{"type": "simplex"}, {"type": "l1_ball", "radius": 0.5}]
    assert case("squared", constraints=constraints).run("fista").status == "infeasible"


@pytest.mark.parametrize("name", NAMED)
def test_a_stop_at_any_moment_keeps_the_best_point(name):
    for moment in (0, 1, 3, 8, 20):
        calls = count()
        found = RIDGE.run(name, tolerance=1e-300, cancelled=lambda: next(calls) >= moment)  # noqa: B023
        assert found.status in ("cancelled", "optimal") and (moment or found.status == "cancelled")
        assert found.analysis["strong_convexity"] > 0
        assert found.objective == pytest.approx(min(point.objective for point in found.trace))
        assert_is_clean(found)


@pytest.mark.parametrize("name", NAMED)
def test_data_with_nothing_to_learn(name):
    spec = {"loss": "squared", "penalty": {"l2": 1.0}, "intercept": False}
    for X, y in ((np.zeros((5, 2)), np.arange(5.0)), (np.eye(3), np.zeros(3))):
        found = Case(X, y, spec).run(name)
        assert found.status == "optimal" and not found.coefficients.any()
        assert_is_clean(found)


@pytest.mark.parametrize("name", SAMPLING)
def test_a_row_of_weight_zero_is_never_sampled(name):
    y, weights = np.append(1e30, RIDGE.y), np.append(0.0, np.ones(80))
    wild = Case(np.vstack([np.ones(6), RIDGE.X]), y, RIDGE.spec | {"weights": weights})
    found, expected = (problem.run(name, max_iterations=3) for problem in (wild, RIDGE))
    np.testing.assert_allclose(found.coefficients, expected.coefficients)


def test_a_path_runs_the_named_method():
    problem, values = case("squared"), [0.1, 0.03, 0.01]
    path = fit_path(problem.problem, Model(), "l1", values, Options(Method("saga")))
    for value, found in zip(values, path, strict=True):
        assert (found.solver, found.status) == ("saga", "optimal")
        assert found.objective == pytest.approx(
            case("squared", penalty={"l1": value}).optimum, 2e-6
        )


@pytest.mark.parametrize(
    ("name", "problem", "why"),
    [
        ("gd", case("hinge"), "kink"),
        ("lbfgs", case("squared", penalty={"l1": 1}), "l1"),
        ("gd", case("squared", constraints=[{"type": "simplex"}]), "simplex"),
        ("coordinate_descent", case("squared", constraints=[{"type": "monotone"}]), "monotone"),
        ("sgd", case("max_absolute"), "not a sum"),
        ("sdca", case("hinge", penalty={"l2": 1}), "intercept"),
        ("miso", case("poisson", penalty={"l2": 1}, intercept=False), "curvature"),
    ],
)
def test_a_refusal_says_why_and_who_can(name, problem, why):
    reason, able = refusal(problem.problem, Model(), Method(name)).split("this problem: ")
    assert reason.startswith(name) and why in reason
    assert able.rstrip(".").split(", ") == [each for each in METHODS if problem.accepts(each)]
