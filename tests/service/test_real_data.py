"""Real files go in over HTTP and come back optimal, in agreement with independent solvers."""

from functools import cache

import numpy as np
import pytest
from scipy.optimize import minimize, nnls
from scipy.special import expit
from sklearn.datasets import load_svmlight_file


def solve(service, data, **fields):
    job = service.solve({"data": data, **fields})
    result = job["result"]
    assert result["status"] == "optimal"
    points = service.http.get(f"/v1/jobs/{job['id']}/trace").json()["points"]
    assert points[-1]["gap"] <= 1e-6 * result["objective"]
    return result


def assert_agrees(result, objective_there, optimum):
    assert result["objective"] == pytest.approx(objective_there, rel=1e-10)
    assert result["objective"] == pytest.approx(optimum, rel=1e-6)
    assert result["lower_bound"] <= optimum * (1 + 1e-12)


@cache
def logistic(path, l1, l2):
    """The objective and its minimum by L-BFGS-B, over w's positive and negative parts and b."""
    X, y = load_svmlight_file(path)

    def objective(parts):
        w = np.subtract(*np.split(parts[:-1], 2))
        margin = y * (X @ w + parts[-1])
        slope = -y * expit(-margin) / len(y)
        gradient = X.T @ slope + l2 * w
        value = np.logaddexp(0, -margin).mean() + l1 * parts[:-1].sum() + l2 / 2 * w @ w
        return value, np.r_[l1 + gradient, l1 - gradient, slope.sum()]

    bounds = [(0, None)] * (2 * X.shape[1]) + [(None, None)]
    options = {"ftol": 1e-14, "gtol": 1e-9, "maxcor": 30}
    best = minimize(objective, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options)
    return objective, best.fun


@pytest.mark.parametrize(("l1", "l2"), [(1e-3, 0), (0, 1e-3)])
def test_a9a_logistic(any_service, shared, l1, l2):
    path = shared / "data/libsvm/a9a"
    dataset = any_service.upload("a9a", path.read_bytes(), format="libsvm")
    result = solve(
        any_service, {"dataset": dataset["id"]}, loss="logistic", penalty={"l1": l1, "l2": l2}
    )
    objective, optimum = logistic(path, l1, l2)
    w = np.array(result["coefficients"])
    there, _ = objective(np.r_[w.clip(0), (-w).clip(0), result["intercept"]])
    assert_agrees(result, there, optimum)


def test_white_wine_nonnegative_least_squares(any_service, shared):
    path = shared / "data/tables/winequality-white.csv"
    data = {"dataset": any_service.upload(path.name, path.read_bytes())["id"], "target": "quality"}
    result = solve(any_service, data, loss="squared", constraints=["nonnegative"])
    table = np.loadtxt(path, delimiter=";", skiprows=1)
    X, y, w = table[:, :-1], table[:, -1], np.array(result["coefficients"])
    _, residual = nnls(X - X.mean(axis=0), y - y.mean())
    assert w.min() == 0
    there = np.mean((y - X @ w - result["intercept"]) ** 2) / 2
    assert_agrees(result, there, residual**2 / (2 * len(y)))
