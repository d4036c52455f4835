"""Inputs that trip other solvers. Those on categories and paths are with those features."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, sparse, special

from bench.cases import LOSSES
from bench.reference import Statement
from solvers.problem import Start
from tests.core.solving import exactly, optimal, run

STAMPS = 1.6e12 + 1000.0 * np.arange(30)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", [{"type": "huber", "delta": 1.35}, "absolute", "squared"])
def test_timestamps(loss, store):
    found = optimal(store(STAMPS[:, None]), 0.005 * (STAMPS - STAMPS[0]) + 3, loss)
    assert found.coefficients[0] == pytest.approx(0.005, rel=1e-9)
    assert found.objective <= found.rounding + 1e-12


def test_poisson_with_a_large_column():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.linspace(0, 3500, 60), np.arange(60) % 2])
    y = rng.poisson(np.exp(X @ [0.001, 0.5])).astype(float)
    statement = Statement(X, y, {"loss": "poisson"})
    best = statement.objective(*statement.cvxpy()[1:])
    assert optimal(X, y, "poisson").objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-6, 1e-8, 1e-10, 1e-12])
def test_each_tolerance_is_met(tolerance):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(300, 8)), rng.choice([-1.0, 1.0], 300)
    signed, x = np.column_stack([X, np.ones(300)]) * y[:, None], np.zeros(9)
    for _ in range(20):
        wrong = special.expit(-signed @ x)
        x += np.linalg.solve(signed.T * wrong * (1 - wrong) @ signed, wrong @ signed)
    best = np.logaddexp(0, -signed @ x).mean()
    found = optimal(X, y, "logistic", options={"tolerance": tolerance})
    assert found.lower_bound <= best * (1 + 1e-14)
    assert found.objective <= best * (1 + tolerance + 1e-14)


def test_separable_classes():
    X, y = [-2, -1, 1, 2], [-1, -1, 1, 1]
    found = run(X, y, "logistic")
    assert found.status == "no_minimizer"
    assert "x0" in found.message
    assert found.objective < 1e-12
    optimal(X, y, "logistic", penalty={"l2": 1e-9})
    for kind in ("l1_ball", "l2_ball"):
        held = optimal(X, y, "logistic", constraints=[{"type": kind, "radius": 3}])
        assert held.coefficients[0] == pytest.approx(3, rel=1e-5)


@pytest.mark.parametrize("loss", ["logistic", "poisson", "multinomial"])
def test_partial_separation_names_its_feature_alone(loss):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(400, 4)), rng.integers(3, size=400).astype(float)
    X[:, 2], y[:5] = np.arange(400) < 5, 0
    y = np.where(y > 0, 1, -1) if loss == "logistic" else y
    found = run(X, y, loss)
    assert found.status == "no_minimizer"
    assert "grow: x2." in found.message
    rest = optimal(X[5:], y[5:], loss)
    assert found.objective == pytest.approx(rest.objective * 395 / 400, rel=2e-6)


def test_a_huge_penalty_leaves_the_intercept():
    X = np.random.default_rng(3).normal(size=(10, 3))
    found = optimal(X, [1] * 7 + [-1] * 3, "logistic", penalty={"l2": 1e12})
    assert np.abs(found.coefficients).max() < 1e-10
    assert found.intercept == pytest.approx(np.log(7 / 3))


@pytest.mark.parametrize("name", [name for name in LOSSES if name != "max_absolute"])
def test_weights_are_copies(name):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(60, 4)) * (rng.random((60, 4)) < 0.6)
    y, counts = rng.integers(3, size=60) + 1.0 * (name == "gamma"), rng.integers(4, size=60)
    if name in ("logistic", "hinge", "squared_hinge"):
        y = np.sign(y - 0.5)
    elif name != "multinomial":
        y[counts == 0] = 1e200
    spec = {"loss": {"type": name, "tau": 0.3}, "penalty": {"l2": 0.1}, "standardize": True}
    copies = exactly(X.repeat(counts, axis=0), y.repeat(counts), **spec)
    for matrix in (X, sparse.csr_array(X)):
        found = exactly(matrix, y, weights=counts, **spec)
        assert found.objective == pytest.approx(copies.objective, rel=1e-11)
        assert found.coefficients == pytest.approx(copies.coefficients, abs=1e-5)


def test_three_classes_restarted():
    rng = np.random.default_rng(5)
    X, y = rng.normal(size=(90, 3)) + 5, rng.integers(3, size=90)
    first = optimal(X, y, "multinomial")
    start = Start(first.coefficients, first.intercept)
    again = optimal(X, y, "multinomial", options={"start": start})
    assert again.iterations == 0
    assert again.intercept.sum() == pytest.approx(0, abs=1e-12)
    shares = [special.softmax(X @ s.coefficients + s.intercept, axis=1) for s in (first, again)]
    assert shares[0] == pytest.approx(shares[1], abs=1e-12)


def test_least_squares_without_l1():
    rng = np.random.default_rng(6)
    X, y = rng.normal(size=(50, 4)), rng.normal(size=50)
    X[:, 3] = X[:, 0]
    ridge = np.linalg.solve(X.T @ X / 50 + 0.1 * np.eye(4), X.T @ y / 50)
    for spec, w in [
        ({"penalty": {"l2": 0.1}}, ridge),
        ({"constraints": [{"type": "nonnegative"}]}, optimize.nnls(X, y)[0]),
        ({}, np.linalg.lstsq(X, y)[0]),
    ]:
        best = Statement(X, y, {"loss": "squared", **spec}).objective(w, 0)
        found = optimal(X, y, intercept=False, **spec)
        assert best * (1 - 1e-6) <= found.lower_bound <= best * (1 + 1e-14)


@pytest.mark.parametrize("loss", ["squared", "absolute", "max_absolute"])
@pytest.mark.parametrize("penalty", [{}, {"l1": 0.1}])
def test_a_constant_target(loss, penalty):
    X = np.random.default_rng(7).normal(size=(20, 3))
    found = optimal(X, np.full(20, 4.2), loss, penalty=penalty)
    assert not found.coefficients.any()
    assert (found.intercept, found.gap) == (4.2, 0)


def test_median_regression_with_almost_no_noise():
    rng = np.random.default_rng(8)
    X = rng.normal(size=(1000, 10))
    y = X @ rng.normal(size=10) + 1e-7 * rng.normal(size=1000)
    # The dual linear program: the largest y . t with |t| <= 1 / n, |X' t| <= l1 and sum t = 0.
    dual = optimize.linprog(
        -y, np.vstack([X.T, -X.T]), np.full(20, 0.1), np.ones((1, 1000)), [0], (-1, 1)
    )
    found = optimal(X, y, "absolute", penalty={"l1": 1e-4})
    assert found.objective == pytest.approx(-dual.fun / 1000, rel=2e-6)


def test_poisson_with_zero_counts():
    groups, y = np.arange(40) % 2, np.tile([0, 0, 0, 3, 1, 0, 0, 5.0], 5)
    found = exactly(groups, y, "poisson")
    assert np.exp([found.intercept, found.coefficients[0]]) == pytest.approx([0.25, 8], rel=1e-5)


def test_exact_zeros_on_the_simplex():
    rng = np.random.default_rng(9)
    X, weights = rng.normal(size=(100, 8)), np.array([0.5, 0, 0.3, 0, 0, 0.2, 0, 0])
    found = optimal(X, X @ weights, intercept=False, constraints=[{"type": "simplex"}])
    assert ((found.coefficients == 0) == (weights == 0)).all()
    assert not np.signbit(found.coefficients).any()
    assert found.coefficients.sum() == pytest.approx(1, abs=4e-16)


def test_nearly_equal_columns():
    x, e, noise = np.random.default_rng(10).normal(size=(3, 50))
    X, y = np.column_stack([x, x + 1e-9 * e]), e + 0.1 * noise
    a, b, t = ([Fraction(value) for value in column] for column in (*X.T, y))
    aa, ab, bb, at, bt, tt = (
        sum(map(Fraction.__mul__, *pair))
        for pair in [(a, a), (a, b), (b, b), (a, t), (b, t), (t, t)]
    )
    best = float(tt - (bb * at**2 - 2 * ab * at * bt + aa * bt**2) / (aa * bb - ab**2)) / 100
    found = optimal(X, y, intercept=False)
    assert abs(found.objective - best) <= 1e-6 * best + found.rounding
    assert found.lower_bound <= best + found.rounding
    assert found.rounding < 1e-4 * best


@pytest.mark.parametrize("loss", ["squared_hinge", "absolute"])
def test_rare_levels_that_a_sample_misses(loss):
    rng = np.random.default_rng(11)
    levels = rng.choice(40, 20_000, p=special.softmax(-np.arange(40) / 5))
    X = sparse.hstack([rng.lognormal(10, 1, (20_000, 2)), sparse.eye_array(40).tocsr()[levels]])
    y = np.sign(rng.normal(size=40)[levels] + rng.normal(size=20_000))
    found = optimal(X.tocsr(), y, loss, constraints=[{"type": "nonnegative", "on": [0, 2, 3]}])
    means = np.bincount(levels, y) / np.maximum(np.bincount(levels), 1)
    per_level = means if loss == "squared_hinge" else np.sign(means + 1e-9)
    rival = Statement(sparse.eye_array(40).tocsr()[levels], y, {"loss": loss})
    assert found.objective <= rival.objective(np.resize(per_level, 40), 0) * (1 + 1e-6)


@pytest.mark.parametrize(
    ("constraints", "named"),
    [
        ([{"type": "box", "lower": 1, "upper": 0}], [0]),
        ([{"type": "simplex"}, {"type": "monotone"}, {"type": "l2_ball", "radius": 0.5}], [0, 2]),
        ([{"type": "l1_ball", "radius": 9}, {"type": "nonnegative"},
          {"type": "halfspace", "a": [1, 2, 3], "b": -1e-3}], [1, 2]),
        ([{"type": "linear_equality", "A": [[1, 1, 0], [2, 2, 0]], "b": [1, 3]}], [0]),
    ],
)  # fmt: skip
def test_infeasible_names_the_conflict(constraints, named):
    found = run(np.eye(3), [1, 2, 3], constraints=constraints)
    assert (found.status, found.coefficients, found.objective) == ("infeasible", None, None)
    assert [i for i in range(len(constraints)) if f"constraints[{i}]" in found.message] == named


@pytest.mark.parametrize("loss", ["squared", "absolute", "max_absolute"])
@pytest.mark.parametrize("target", [1e-8, 1e12])
def test_scales_change_nothing(loss, target):
    rng = np.random.default_rng(12)
    X, y, scales = rng.normal(size=(80, 5)), rng.normal(size=80), np.logspace(-8, 12, 5)
    plain = optimal(X, y, loss, constraints=[{"type": "nonnegative"}])
    scaled = optimal(X * scales, y * target, loss, constraints=[{"type": "nonnegative"}])
    factor = target ** (2 if loss == "squared" else 1)
    assert scaled.objective / factor == pytest.approx(plain.objective, rel=2e-6)
