"""Small problems with known answers, and checks that the service's tests share."""

import io

import numpy as np
import pytest

from tests.harness import expect, until


def ridge(seed=0, rows=40, columns=4, l2=0.1):
    """A job, and its optimum from the normal equations."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    y = X @ random.normal(size=columns) + random.normal(size=rows)
    centred, target = X - X.mean(axis=0), y - y.mean()
    w = np.linalg.solve(centred.T @ centred + rows * l2 * np.eye(columns), centred.T @ target)
    optimum = np.mean((target - centred @ w) ** 2) / 2 + l2 / 2 * w @ w
    spec = {"data": {"X": X.tolist(), "y": y.tolist()}, "loss": "squared", "penalty": {"l2": l2}}
    return spec, optimum


SMALL, SMALL_OPTIMUM = ridge()
CSV = b"dose,age,response\n" + b"".join(
    b"%d,%d,%.1f\n" % (dose, dose * dose % 7, 2 * dose + dose % 3 / 2) for dose in range(12)
)


def slow(seconds=60, **fields):
    """A job that runs until its time limit: the subgradient method never gets this close."""
    budgets = {"tolerance": 1e-14, "max_iterations": 10**12, "time_limit": seconds}
    return {"data": SMALL["data"], "loss": "absolute", "solver": "subgradient", **budgets, **fields}


def on_csv(dataset):
    return {"data": {"dataset": dataset["id"], "target": "response"}, "loss": "squared"}


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def assert_solved(job, optimum=SMALL_OPTIMUM):
    assert job["state"] == "finished", job
    assert job["result"]["status"] == "optimal"
    assert job["result"]["objective"] == pytest.approx(optimum, rel=1e-6)


def wait_for_progress(service, id, attempts=1):
    def progressing():
        job = service.job(id)
        assert not job["done"], job
        return job["attempts"] == attempts and job["progress"] and job

    return until(progressing)


def problem_of(reply, status):
    """The body of an RFC 9457 error."""
    body = expect(reply, status)
    assert reply.headers["content-type"] == "application/problem+json"
    assert body["status"] == status and body["title"] and body["detail"]
    assert "Traceback" not in reply.text
    return body


def pointers(reply):
    return [error["pointer"] for error in problem_of(reply, 422)["errors"]]
