"""A study is made of jobs, so it is private, cancelled and recovered as they are."""

import os
import signal
import time

import numpy as np
import pytest
import sqlalchemy as sa

from dualgap import Client, JobFailed, Refused
from dualgap.settings import Settings
from dualgap.store import Store
from dualgap.store.schema import jobs
from solvers.driver import Stop
from solvers.path import penalty_grid
from solvers.problem import Loss, Problem
from solvers.run import Run, running
from tests.harness import expect, until

KEYS = ["first-key-of-the-tests", "second-key-of-the-tests"]
X = np.random.default_rng(0).normal(size=(40, 3))
y = X @ [1, 2, 0] + np.sin(np.arange(40))
QUICK = {"job": {"data": {"X": X.tolist(), "y": y.tolist()}, "loss": "squared"}}
QUICK |= {"path": {"count": 3}, "folds": 2}


def slow(points, folds):
    """Each point takes a twentieth of a second: the subgradient method never gets this close."""
    job = {"loss": "absolute", "solver": "subgradient", "tolerance": 1e-14, "time_limit": 0.05}
    path = {"penalty": "l2", "values": np.geomspace(1, 0.01, points)}
    return {**job, "max_iterations": 10**12, "path": path, "folds": folds}


@pytest.fixture(scope="module", params=["embedded", "celery"])
def deployment(request, launch):
    settings = {"api_keys": ",".join(KEYS), "workers": 3, "max_attempts": 2, "lease_seconds": 3}
    service = launch(request.param, max_path_entries=2000, **settings)
    yield service
    service.stop()


@pytest.fixture
def client(deployment):
    with Client(deployment.url, KEYS[0]) as client:
        yield client


@pytest.fixture
def children(deployment):
    """The API shows neither a study's folds nor their processes, so this reads its database."""
    database = Store(Settings(**deployment.settings)).database

    def children(study, *states):
        rows = database.rows(
            sa.select(jobs).where(jobs.c.parent_id == study.id).order_by(jobs.c.seq)
        )
        return [row for row in rows if row.state in states or not states]

    return children


def test_folds_run_in_parallel_and_leave_room_for_a_small_job(client, children):
    study = client.submit_study(X, y, **slow(500, folds=5))
    until(lambda: len({row.pid for row in children(study, "running")}) == 2)
    assert client.solve(X, y, loss="squared").status == "optimal"
    assert sorted(row.state for row in children(study)) == ["queued"] * 4 + ["running"] * 2
    client.delete(study)
    assert not children(study)


def test_a_cancel_keeps_the_points_that_were_solved(client, children):
    study = client.submit_study(X, y, **slow(500, folds=3))
    until(lambda: len(children(study, "running")) == 2)
    time.sleep(1)
    study = client.cancel(study)
    assert study.state == "cancelled"
    assert {row.state for row in children(study)} == {"cancelled"}
    assert 0 < len(study.result.points) < 500
    assert study.result.points[0].coefficients.shape == (3,)
    assert (study.result.best, study.result.job) == (None, None)


def test_a_study_outlives_a_killed_solver(client, children):
    study = client.submit_study(X, y, **slow(10, folds=2))
    os.kill(until(lambda: children(study, "running"))[0].pid, signal.SIGKILL)
    study = client.wait(study, timeout=60)
    assert study.state == "finished"
    assert sorted(row.attempts for row in children(study)) == [1, 1, 1, 2]
    assert all(point.validation_loss for point in study.result.points)
    assert client.get(study.result.job).state == "finished"


def test_a_fold_that_always_dies_fails_the_study(client, children):
    def kill_the_first_fold(study):
        for row in children(study)[:1]:
            if row.state == "running" and row.claim not in killed:
                killed.add(row.claim)
                os.kill(row.pid, signal.SIGKILL)

    killed = set()
    with pytest.raises(JobFailed, match="died in each of 2 attempts"):
        client.study(X, y, on_progress=kill_the_first_fold, **slow(20, folds=2))


def test_a_study_outlives_the_whole_service(deployment, client, children):
    study = client.submit_study(X, y, **slow(10, folds=2))
    until(lambda: children(study, "running"))
    for program in deployment.programs:
        program.stop()
        program.start()
    study = client.wait(study, timeout=90)
    assert study.state == "finished" and len(children(study)) == 4
    assert all(point.validation_loss for point in study.result.points)


def test_a_path_that_outruns_the_longest_run_keeps_what_it_solved(start_service):
    with Client(start_service(max_run_seconds=0.3, workers=1).url) as client:
        result = client.study(X, y, **slow(100, folds=2))
    assert len(result.points) == 100 and result.points[0].validation_loss and result.job
    assert (result.points[-1].status, result.points[-1].coefficients) == ("time_limit", None)
    assert any("DUALGAP_MAX_RUN_SECONDS" in warning for warning in result.warnings)


def test_each_key_sees_only_its_own(deployment, client):
    dataset = client.upload(X, y)
    study = client.wait(client.submit_study(dataset, loss="squared", path={}, folds=2))
    assert study.id in [listed.id for listed in client.studies()]
    with deployment.client(KEYS[1]) as other:
        route = f"/v1/studies/{study.id}"
        for reply in [
            other.get(route),
            other.get(f"{route}/events"),
            other.post(f"{route}/cancel"),
            other.delete(route),
            other.get(f"/v1/jobs/{study.result.job}"),
        ]:
            expect(reply, 404)
    with Client(deployment.url, KEYS[1]) as other:
        assert not [*other.studies(), *other.jobs()]
        with pytest.raises(Refused, match="/job/data/dataset"):
            other.study(dataset, loss="squared", path={})
        with pytest.raises(Refused, match="/job/start/job"):
            other.study(X, y, loss="squared", path={}, start=study)


def test_a_repeated_idempotency_key_returns_the_first_study(deployment):
    headers = {"Idempotency-Key": "once", "Prefer": "wait=30"}
    first, again = (deployment.http.post("/v1/studies", json=QUICK, headers=headers) for _ in "12")
    assert expect(first, 200) == expect(again, 200)
    assert first.headers["location"] == f"/v1/studies/{first.json()['id']}"
    expect(deployment.http.post("/v1/studies", json=QUICK | {"folds": 3}, headers=headers), 409)


def test_too_long_a_path_is_refused(client):
    with pytest.raises(Refused, match="DUALGAP_MAX_PATH_ENTRIES"):
        client.study(X, y, loss="squared", path={"count": 1000})


def test_the_search_for_the_grid_can_be_cancelled():
    def cancel():
        raise Stop("cancelled")

    with running(Run(check=cancel)), pytest.raises(Stop):
        penalty_grid(Problem(X, y, Loss("absolute")), "l1", 50)
