"""Public tables, solved from the command line as they are, with no server."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss


def solve(shell, path, options):
    result = json.loads(shell.run("solve", path, *options.split(), "--json"))
    assert result["status"] == "optimal"
    return result


def one_hot(frame, result):
    return pd.get_dummies(frame, prefix_sep="=").reindex(columns=result["features"], fill_value=0)


def test_adult_and_its_headerless_test_file(shell, shared):
    tables = shared / "data/tables"
    result = solve(shell, tables / "adult.csv", "--target income --loss logistic --l2 1e-4")
    train = pd.read_csv(tables / "adult.csv", skipinitialspace=True)
    test = pd.read_csv(tables / "adult.test", skipinitialspace=True, names=train.columns)
    X = one_hot(train, result)
    peer = LogisticRegression(C=1e4 / len(X), solver="newton-cholesky", tol=1e-10)
    peer.fit(X, train["income"])
    optimum = log_loss(train["income"], peer.predict_proba(X)) + 1e-4 / 2 * (peer.coef_**2).sum()
    assert result["objective"] == pytest.approx(optimum, rel=1e-6)
    predicted = pd.read_csv(io.StringIO(shell.run("predict", result["job"], tables / "adult.test")))
    assert np.mean(predicted["prediction"] == peer.predict(one_hot(test, result))) > 0.999
    assert np.mean(predicted["prediction"] + "." == test["income"]) > 0.85


def test_california_housing_with_its_gaps(shell, shared):
    path = shared / "data/tables/california_housing.csv"
    options = "--target median_house_value --loss quantile --tau 0.9 --missing mean"
    result, frame = solve(shell, path, options), pd.read_csv(path)
    X = one_hot(frame.fillna(frame.mean(numeric_only=True)), result).to_numpy(float)
    y = frame["median_house_value"].to_numpy()
    # The dual linear program. The one-hot columns span the intercept.
    dual = optimize.linprog(-y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=(-0.1, 0.9))
    assert result["objective"] == pytest.approx(-dual.fun / len(y), rel=1e-6)


def test_car_insurance_with_exposure_and_monotone_age_bands(shell, shared):
    path = shared / "data/tables/car_insurance.csv"
    options = "--target numclaims --loss poisson --exposure exposure --exclude clm,claimcst0"
    falling = '{"type":"monotone","on":["agecat"],"direction":"decreasing"}'
    result = solve(shell, path, f"{options} --categorical agecat --constraint {falling}")
    fitted = pd.Series(result["coefficients"], result["features"])
    bands = fitted.filter(like="agecat=")
    assert len(bands) == 6 and (np.diff(bands) <= 1e-8).all()

    # Bands that fall are steps down, so bounds say the same thing.
    frame = pd.read_csv(path)
    X = pd.get_dummies(frame[["veh_value", "veh_age", "veh_body", "gender", "area"]])
    X = np.column_stack([X, *(frame["agecat"] >= band for band in range(2, 7))]).astype(float)
    y, offset = frame["numclaims"].to_numpy(), np.log(frame["exposure"].to_numpy())
    constant, scales = np.mean(y * np.log(np.maximum(y, 1)) - y), np.sqrt((X**2).mean(axis=0))
    X /= scales

    def deviance(w):
        z = X @ w + offset
        return np.mean(np.exp(z) - y * z) + constant, X.T @ (np.exp(z) - y) / len(y)

    bounds = [(None, None)] * (X.shape[1] - 5) + [(None, 0)] * 5
    best = optimize.minimize(deviance, np.zeros(X.shape[1]), jac=True, bounds=bounds, tol=1e-11)
    assert result["objective"] == pytest.approx(best.fun, rel=1e-6)


def test_letter(shell, shared):
    path = shared / "data/tables/letter.csv"
    result, frame = solve(shell, path, "--target letter --loss multinomial"), pd.read_csv(path)
    X, y = frame.drop(columns="letter"), frame["letter"]
    assert result["classes"] == sorted(set(y))
    # The gradient vanishes at the optimum: each class's expected moments are the observed ones.
    odds = np.exp(X.to_numpy() @ result["coefficients"] + result["intercept"])
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    assert result["objective"] == pytest.approx(log_loss(y, probabilities))
    gradient = ((X - X.mean()) / X.std()).T.to_numpy() @ (probabilities - pd.get_dummies(y))
    assert np.abs(gradient).max(axis=None) / len(y) < 1e-4
