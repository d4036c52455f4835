"""Paths and cross-validation against independent solvers."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    ElasticNet,
    Lasso,
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    PoissonRegressor,
    Ridge,
)
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import PredefinedSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from bench import cross_validation
from dualgap import Client, Refused
from dualgap.settings import Limits
from dualgap.spec import StudySpec
from dualgap.studies.folds import assign_folds
from dualgap.studies.study import Study

EXACT = {"tolerance": 1e-12}


def regression(rows=90, columns=8):
    random = np.random.default_rng(3)
    X = random.normal(size=(rows, columns))
    return X, 1 - 2 * X[:, 0] + X[:, 1] + 0.5 * X[:, 2] + random.normal(size=rows)


def folds_of(y, count, loss="squared", seed=0, weights=None):
    data = {"X": [[0.0]] * len(y), "y": list(y), "weights": weights}
    job = {"data": data, "loss": loss, "seed": seed}
    spec = StudySpec.model_validate({"job": job, "path": {}, "folds": count})
    return assign_folds(Study(spec, None, Limits(), None).selection, count)


def column(result, name):
    return np.array([getattr(point, name) for point in result.points])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cross_validation_matches_lasso_cv(any_service, form):
    X, y = regression()
    with Client(any_service.url) as client:
        result = client.study(form(X), y, loss="squared", path={"count": 20}, folds=5, **EXACT)
        refit = client.get(result.job).result
        predictions = client.predict(result, X).predictions
    values, split = column(result, "value"), PredefinedSplit(folds_of(y.tolist(), 5))
    peer = LassoCV(alphas=values, cv=split, tol=1e-12).fit(X, y)
    mean, error = peer.mse_path_.mean(axis=1) / 2, peer.mse_path_.std(axis=1, ddof=1) / 2 / 5**0.5
    assert set(column(result, "status")) == {"optimal"}
    assert column(result, "validation_loss") == pytest.approx(mean, rel=1e-5)
    assert column(result, "validation_loss_se") == pytest.approx(error, rel=1e-4)
    assert result.best.value == peer.alpha_
    assert result.one_se.value == values[mean <= mean.min() + error[mean.argmin()]].max()
    assert result.one_se.value > result.best.value
    assert refit.status == "optimal"
    assert predictions == pytest.approx(peer.predict(X), abs=1e-5)
    for point in result.points:
        lasso = Lasso(alpha=point.value, tol=1e-12).fit(X, y)
        assert point.coefficients == pytest.approx(lasso.coef_, abs=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_folds_of_a_tall_table_match_ridge_fitted_apart(client, intercept):
    """Here the folds share one Gram matrix. The last column is constant outside one site."""
    X, y = regression(24_000, 4)
    sites = np.repeat(["north", "south", "west"], [4000, 8000, 12000])
    weights, offset = 1 + np.arange(24_000) % 3, np.sin(np.arange(24_000))
    X[sites == "north", 0] *= 10
    X[:, 1] += 1e7 if intercept else 3
    X[:, 3] *= sites == "south"
    job = {"loss": "squared", "weights": weights, "offset": offset, "intercept": intercept}
    job |= {"path": {"penalty": "l2", "values": [10, 1, 0.1, 0.01]}, "folds": sites}
    for standardize in (False, True):
        for point in client.study(X, y, standardize=standardize, **job, **EXACT).points:
            errors = y - offset
            for held in (sites == site for site in set(sites)):
                scaler = StandardScaler(with_mean=False, with_std=standardize)
                Z = scaler.fit(X[~held], sample_weight=weights[~held]).transform(X)
                ridge = Ridge(point.value * weights[~held].sum(), fit_intercept=intercept)
                ridge.fit(Z[~held], (y - offset)[~held], weights[~held])
                errors[held] -= ridge.predict(Z[held])
            expected = np.average(errors**2 / 2, weights=weights)
            assert (point.status, point.validation_loss) == ("optimal", pytest.approx(expected))


@pytest.mark.parametrize("constraints", [[], ["nonnegative"]])
def test_the_grid_starts_where_the_first_coefficient_enters(client, constraints):
    X, y = regression()  # its strongest correlation is negative
    result = client.study(X, y, loss="squared", constraints=constraints, path={"penalty": "l1"})
    slopes = X.T @ (y - y.mean()) / len(y)
    assert result.points[0].value == pytest.approx(max(slopes if constraints else abs(slopes)))
    assert [np.count_nonzero(point.coefficients) for point in result.points[:2]] == [0, 1]
    assert len(result.points) == 50 and result.best is None and result.job is None


LOSSES = {
    "absolute": lambda y, z: cp.mean(cp.abs(y - z)),
    "max_absolute": lambda y, z: cp.max(cp.abs(y - z)),
    "huber": lambda y, z: cp.mean(cp.huber(y - z)) / 2,
    "hinge": lambda y, z: cp.mean(cp.pos(1 - cp.multiply(y, z))),
    "logistic": lambda y, z: cp.mean(cp.logistic(-cp.multiply(y, z))),
}
PENALTIES = {
    "l1": cp.norm1,
    "l2": lambda w: cp.sum_squares(w) / 2,
    "group": lambda w: cp.norm(w[:2]) + cp.norm(w[2:]),
}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_point_of_a_constrained_path_is_certified(client, loss, penalty):
    X, y = regression(40, 4)
    y = np.sign(y) if loss in ("hinge", "logistic") else y
    result = client.study(
        X,
        y,
        loss=loss,
        penalty={"groups": [[0, 1], [2, 3]]},
        constraints=[{"type": "box", "lower": -1}, {"type": "monotone", "on": [1, 2]}],
        path={"penalty": penalty, "count": 4},
    )
    w, b, value = cp.Variable(4), cp.Variable(), cp.Parameter(nonneg=True)
    fit = LOSSES[loss](y, X @ w + b)
    problem = cp.Problem(cp.Minimize(fit + value * PENALTIES[penalty](w)), [w >= -1, w[1] <= w[2]])
    for point in result.points:
        value.value = point.value
        optimum = problem.solve(cp.CLARABEL)
        assert point.status == "optimal"
        assert point.objective == pytest.approx(optimum, rel=2e-6)
        assert point.lower_bound <= optimum * (1 + 1e-7)
        w.value, b.value = point.coefficients, point.intercept
        assert point.training_loss == pytest.approx(fit.value)


def test_means_and_scales_are_learned_inside_each_fold_and_levels_outside(client):
    X, y = regression(60, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(site=np.arange(60) // 20, y=y)
    frame.loc[frame["site"] == 0, "a"] *= 20  # so that leaked means and scales would show
    frame.loc[::4, "a"] = np.nan
    frame["kind"] = ["rare"] * 3 + ["one", "two", "two"] * 19
    job = {"loss": "squared", "missing": "mean", "standardize": True, **EXACT}
    job["penalty"] = {"l2": 0.1}  # or the rare level's prediction would not be unique
    result = client.study(frame, "y", path={"values": [0.05, 0.3]}, folds={"column": "site"}, **job)
    assert column(result, "value").tolist() == [0.05, 0.3]
    assert client.get(result.job).result.features == result.features
    features = pd.get_dummies(frame, prefix_sep="=")[result.features].astype(float)
    assert list(features) == ["a", "b", "c", "kind=one", "kind=rare", "kind=two"]
    for point in result.points:
        net = ElasticNet(point.value + 0.1, l1_ratio=point.value / (point.value + 0.1), tol=1e-12)
        scores = cross_validate(
            make_pipeline(SimpleImputer(), StandardScaler(), net),
            features,
            y,
            cv=PredefinedSplit(frame["site"]),
            scoring="neg_mean_squared_error",
            return_train_score=True,
        )
        assert point.validation_loss == pytest.approx(-scores["test_score"].mean() / 2, rel=1e-4)
        assert point.training_loss == pytest.approx(-scores["train_score"].mean() / 2, rel=1e-4)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_classifiers_are_scored_on_stratified_folds(client, loss):
    X, z = regression()
    y = np.array(["a", "b", "c"])[np.digitize(z, [2] if loss == "logistic" else [0, 2])]
    path = {"penalty": "l2", "values": [1, 0.01]}
    result = client.study(X, y, loss=loss, path=path, folds=3, seed=7, **EXACT)
    split = PredefinedSplit(folds_of(y.tolist(), 3, loss, seed=7))
    for point in result.points:
        peer = LogisticRegression(C=1 / (60 * point.value), tol=1e-10)
        losses = [
            log_loss(y[b], peer.fit(X[a], y[a]).predict_proba(X[b])) for a, b in split.split()
        ]
        assert point.validation_loss == pytest.approx(np.mean(losses), rel=1e-4)


@pytest.mark.parametrize(
    ("penalty", "shape"), [("l2", (300, 8)), ("l2", (45, 300)), ("l1", (300, 8))]
)
def test_a_long_path_matches_logistic_regression_cv(client, penalty, shape):
    X, z = regression(*shape)
    y, ratio = (z > 1) * 1, int(penalty == "l1")
    values = np.geomspace(0.1, 0.003, 20)
    result = client.study(
        X, y, loss="logistic", path={"penalty": penalty, "values": values}, folds=3
    )
    peer = LogisticRegressionCV(
        Cs=1 / (values * len(y) * 2 / 3),
        l1_ratios=[ratio],
        cv=PredefinedSplit(folds_of(y.tolist(), 3, "logistic")),
        scoring="neg_log_loss",
        solver="saga" if ratio else "newton-cg",
        tol=1e-8,
        max_iter=10**4,
        use_legacy_attributes=False,
    ).fit(X, y)
    assert set(column(result, "status")) == {"optimal"}
    expected = -peer.scores_.mean(axis=0)[0]
    assert column(result, "validation_loss") == pytest.approx(expected, rel=3e-3)


def test_weights_and_exposure_reach_the_held_out_rows(client):
    X, z = regression(90, 3)
    years, weights, fold = np.linspace(1, 3, 90), np.arange(90) % 4, np.arange(90) // 50
    y = np.where(weights, np.random.default_rng(0).poisson(years * np.exp(z / 3)), 10**9)
    job = {"loss": "poisson", "weights": weights, "exposure": years, **EXACT}
    frame, path = pd.DataFrame(X).assign(fold=fold), {"penalty": "l2", "values": [0.1]}
    result = client.study(frame, y, path=path, folds={"column": "fold"}, **job)
    expected, s = np.zeros(90), weights * years
    for a, b in PredefinedSplit(fold).split():
        peer = PoissonRegressor(alpha=0.1 * weights[a].sum() / s[a].sum(), tol=1e-10)
        expected[b] = years[b] * peer.fit(X[a], (y / years)[a], s[a]).predict(X[b])
    deviance = mean_poisson_deviance(y, expected, sample_weight=weights)
    assert result.best.validation_loss == pytest.approx(deviance / 2, rel=1e-5)


def test_kernel_ridge_is_cross_validated(client):
    X, y = regression(60, 3)
    job = {"loss": "squared", "intercept": False, "model": {"type": "kernel", "gamma": 0.2}}
    result = client.study(X, y, path={"penalty": "l2", "count": 5}, folds=3, **job, **EXACT)
    split = PredefinedSplit(folds_of(y.tolist(), 3))
    for point in result.points:
        peer = KernelRidge(alpha=40 * point.value, kernel="rbf", gamma=0.2)
        scores = cross_validate(peer, X, y, cv=split, scoring="neg_mean_squared_error")
        assert point.validation_loss == pytest.approx(-scores["test_score"].mean() / 2, rel=1e-4)
    peer = KernelRidge(alpha=60 * result.best.value, kernel="rbf", gamma=0.2).fit(X, y)
    assert client.predict(result, X).predictions == pytest.approx(peer.predict(X), abs=1e-4)


def test_polynomial_features_are_scaled_inside_each_fold(client):
    X, y = regression(60, 3)
    job = {"loss": "squared", "model": {"type": "polynomial", "degree": 2}, "standardize": True}
    result = client.study(X, y, path={"count": 4}, folds=3, **job, **EXACT)
    assert len(result.features) == len(result.best.coefficients) == 9
    split = PredefinedSplit(folds_of(y.tolist(), 3))
    for point in result.points:
        peer = make_pipeline(PolynomialFeatures(), StandardScaler(), Lasso(point.value, tol=1e-12))
        scores = cross_validate(peer, X, y, cv=split, scoring="neg_mean_squared_error")
        assert point.validation_loss == pytest.approx(-scores["test_score"].mean() / 2, rel=1e-4)


def test_a_category_with_no_penalty_reports_its_first_level_too(client):
    X, y = regression(60, 3)
    frame = pd.DataFrame({"kind": list("pqr") * 20, "a": X[:, 0], "b": X[:, 1], "y": y})
    job = {"loss": "squared", "penalty": {"factors": {"kind": 0}}, **EXACT}
    result = client.study(frame, "y", path={"count": 5}, folds=3, **job)
    refit, first = client.get(result.job).result, result.points[0]
    assert result.features == refit.features == ["kind=p", "kind=q", "kind=r", "a", "b"]
    assert result.best.coefficients == pytest.approx(refit.coefficients, abs=1e-5)
    means = frame.groupby("kind")["y"].mean()
    assert first.coefficients == pytest.approx([*(means - means["p"]), 0, 0], abs=1e-5)


def test_constraints_that_conflict_leave_nothing_to_choose(client):
    constraints = ["nonnegative", {"type": "box", "upper": -1}]
    X, y = regression()
    result = client.study(X, y, loss="squared", constraints=constraints, path={"count": 3}, folds=2)
    assert set(column(result, "status")) == {"infeasible"}
    assert (result.best, result.job) == (None, None)
    assert any("nonnegative" in warning for warning in result.warnings)


def test_compare_gives_each_solver_a_job_with_a_trace(any_service):
    X, y = regression()
    solvers = ["gd", {"type": "nesterov", "restart": True}, "newton"]
    with Client(any_service.url) as client:
        result = client.study(X, y, loss="squared", compare=solvers)
        traces = [client.trace(point.job) for point in result.points]
    residuals = np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]), y)[1][0]
    assert column(result, "solver").tolist() == ["gd", "nesterov", "newton"]
    assert column(result, "objective") == pytest.approx(residuals / 2 / len(y), rel=1e-6)
    assert [trace[-1].iteration for trace in traces] == column(result, "iterations").tolist()
    assert len(traces[0]) > len(traces[2])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(2, 30), min_size=2, max_size=5), st.integers(2, 4), st.integers(0, 99))
def test_folds_share_out_every_class_and_pass_over_rows_of_no_weight(sizes, count, seed):
    y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    folds = folds_of(y.tolist(), count, "multinomial", seed)
    for rows in [folds, *(folds[y == label] for label in range(len(sizes)))]:
        assert np.ptp(np.bincount(rows, minlength=count)) <= 1
    padded = folds_of([0, *y.tolist()], count, "multinomial", seed, [0] + [1] * len(y))
    assert padded.tolist() == folds.tolist()


def test_the_seed_chooses_the_folds():
    assert (folds_of(range(50), 5, seed=1) != folds_of(range(50), 5, seed=2)).any()


FRAME = pd.DataFrame({"x": np.arange(6.0), "y": list("aabbbc"), "one": 1, "half": [0, 1] * 3})
REFUSALS = {
    "/folds: 7 folds need": {"folds": 7},
    "/folds: Every row of class 'c'": {"folds": 2, "target": "y", "loss": "multinomial"},
    "/folds/column: A fold column needs 2": {"folds": {"column": "one"}},
    "/folds/column: Unknown column": {"folds": {"column": "hlaf"}},
    "/job/data/weights: Unknown column": {"weights": "z"},
    "/job/start/job": {"start": {"job": "0" * 24}},
    "/job/solver": {"solver": "gd"},
    "/compare/1": {"path": None, "compare": ["auto", "gd"], "loss": "absolute"},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_cannot_work_is_refused_at_submission(client, message):
    study = {"target": "x", "loss": "squared", "path": {"penalty": "l1"}, **REFUSALS[message]}
    with pytest.raises(Refused, match=message):
        client.submit_study(FRAME, **study)


def test_every_fold_of_a_wide_lasso_is_certified(client):
    """Here a working set can be proved solved before the whole problem is."""
    X, y = cross_validation.make(cross_validation.CASES["lasso_wide"], scale=1, seed=0)
    result = client.study(X, y, loss="squared", path={"count": 50}, folds=5)
    assert result.warnings == []
