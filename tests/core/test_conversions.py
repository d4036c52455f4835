"""The table in docs/problem.md that converts other tools' parameters."""

import numpy as np
import pytest
from glum import GeneralizedLinearRegressor
from sklearn import linear_model as linear
from sklearn import svm

from tests.core.solving import exactly

N = 120
_rng = np.random.default_rng(0)
X, WEIGHTS = _rng.normal(size=(N, 4)) * [1, 2, 0.5, 1], _rng.uniform(0.5, 3, N)
REAL = X @ [1, -0.5, 0, 0.2] + _rng.normal(size=N)
SIGNS, CLASSES = np.sign(REAL), np.digitize(REAL, [-0.5, 0.5])
COUNTS, AMOUNTS = _rng.poisson(np.exp(REAL / 2)), np.exp(REAL / 2)
W, TIGHT = WEIGHTS.sum(), {"tol": 1e-11, "max_iter": 100_000}
FACTORS = np.array([0, 1, 2, 0.5])


def glum(family, **more):
    return GeneralizedLinearRegressor(
        family=family, alpha=0.05, l1_ratio=0.3, gradient_tol=1e-10, **more
    )


GLUM = {"l1": 0.05 * 0.3, "l2": 0.05 * 0.7}
ROWS = [
    (linear.Ridge(3), REAL, "squared", {"l2": 3 / W}),
    (linear.Lasso(0.1, **TIGHT), REAL, "squared", {"l1": 0.1}),
    (linear.ElasticNet(0.1, l1_ratio=0.3, **TIGHT), REAL, "squared", {"l1": 0.03, "l2": 0.07}),
    (linear.LogisticRegression(C=0.1, l1_ratio=0.3, solver="saga", random_state=0, **TIGHT),
     SIGNS, "logistic", {"l1": 0.3 / (0.1 * W), "l2": 0.7 / (0.1 * W)}),
    (linear.LogisticRegression(C=0.1, **TIGHT), CLASSES, "multinomial", {"l2": 1 / (0.1 * W)}),
    (linear.PoissonRegressor(alpha=0.1, **TIGHT), COUNTS, "poisson", {"l2": 0.1}),
    (linear.GammaRegressor(alpha=0.1, **TIGHT), AMOUNTS, "gamma", {"l2": 0.1}),
    (linear.QuantileRegressor(quantile=0.8, alpha=0.02), REAL,
     {"type": "quantile", "tau": 0.8}, {"l1": 0.02}),
    (svm.SVC(kernel="linear", C=0.1, tol=1e-9), SIGNS, "hinge", {"l2": 1 / (0.1 * W)}),
    (svm.LinearSVC(C=0.1, fit_intercept=False, **TIGHT), SIGNS,
     "squared_hinge", {"l2": 1 / (0.1 * W)}),
    (glum("normal"), REAL, "squared", GLUM),
    (glum("binomial"), (SIGNS + 1) / 2, "logistic", GLUM),
    (glum("gamma"), AMOUNTS, "gamma", GLUM),
    (glum("poisson", P1=FACTORS, P2=FACTORS), COUNTS, "poisson", GLUM | {"factors": FACTORS}),
    (glum("normal", scale_predictors=True), REAL, "squared", GLUM),
]  # fmt: skip


@pytest.mark.parametrize(("model", "y", "loss", "penalty"), ROWS, ids=lambda v: type(v).__name__)
def test_the_same_coefficients(model, y, loss, penalty):
    model.fit(X, y, sample_weight=WEIGHTS)
    found = exactly(
        X,
        SIGNS if loss == "logistic" else y,
        loss,
        penalty=penalty,
        weights=WEIGHTS,
        intercept=getattr(model, "fit_intercept", True),
        standardize=getattr(model, "scale_predictors", False),
    )
    assert found.coefficients == pytest.approx(np.squeeze(model.coef_.T), abs=2e-5)
