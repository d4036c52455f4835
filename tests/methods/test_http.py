"""Methods and models as a user meets them."""

import numpy as np
import pytest

from tests.harness import expect

X = np.random.default_rng(0).uniform(-1, 1, (240, 2))
LABELS = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
DATA = {"X": X[:200].tolist(), "y": LABELS[:200].tolist(), "features": ["a", "b"]}
JOB = {"data": DATA, "loss": "logistic", "penalty": {"l2": 1e-4}}


@pytest.mark.parametrize(
    ("model", "loss", "status"),
    [
        ("polynomial", "logistic", "optimal"),
        ("kernel", "hinge", "optimal"),
        ({"type": "kernel", "kernel": "laplacian", "rank": 60}, "multinomial", "optimal"),
        ({"type": "network", "hidden": [5, 3]}, "logistic", "stationary"),
    ],
)
def test_each_model_learns_what_a_line_cannot(service, model, loss, status):
    job = service.solve(JOB | {"model": model, "loss": loss})
    result = job["result"]
    assert result["status"] == status and len(result["features"]) == len(result["coefficients"])
    rows = [{"b": b, "a": a} for a, b in X[200:].tolist()]
    for request in ({"X": X[200:].tolist()}, {"rows": rows}):
        reply = expect(service.http.post(f"/v1/jobs/{job['id']}/predict", json=request), 200)
        assert np.mean(reply["predictions"] == LABELS[200:]) >= 0.9


def test_terms_name_a_polynomials_features(service):
    constraints = ["nonnegative", {"type": "box", "upper": 3, "on": ["a*b"]}]
    penalty = {"l2": 1e-4, "factors": {"a": 2}}
    spec = JOB | {"model": "polynomial", "constraints": constraints, "penalty": penalty}
    result = service.solve(spec)["result"]
    assert result["features"] == ["a", "b", "a^2", "a*b", "b^2"]
    assert min(result["coefficients"]) == 0 and result["coefficients"][3] == 3


def test_the_trace_carries_the_bound_and_the_result_the_analysis(service):
    job = service.solve(JOB | {"solver": "nesterov", "intercept": False})
    points = expect(service.http.get(f"/v1/jobs/{job['id']}/trace"), 200)["points"]
    result = job["result"]
    assert all(point["objective"] - result["objective"] <= point["bound"] for point in points)
    assert [point["passes"] for point in points[:3]] == [0, 1, 2]
    assert result["iterations"] <= result["analysis"]["predicted_iterations"]


def test_a_blow_up_and_a_refusal_are_clean_replies(service):
    spec = JOB | {"loss": "squared_hinge", "solver": {"type": "gd", "step": 1e6}}
    assert service.solve(spec)["result"]["status"] == "diverged"
    (error,) = expect(service.http.post("/v1/jobs", json=spec | {"loss": "hinge"}), 422)["errors"]
    assert error["pointer"] == "/solver" and "kink" in error["detail"]
    assert "auto, subgradient, sgd" in error["detail"]


def test_cross_validation_chooses_a_kernels_penalty(service):
    job = {"data": DATA, "loss": "hinge", "model": "kernel"}
    study = {"job": job, "path": {"penalty": "l2", "count": 6}, "folds": 3}
    wait = {"Prefer": "wait=60"}
    result = expect(service.http.post("/v1/studies", json=study, headers=wait), 200)["result"]
    assert {point["status"] for point in result["points"]} == {"optimal"}
    assert result["best"]["validation_loss"] < result["points"][0]["validation_loss"] / 3
    expect(service.http.post("/v1/studies", json=study | {"path": {"penalty": "l1"}}), 422)
