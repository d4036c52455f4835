"""Real processes are killed and frozen, and no accepted job is lost."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
import sqlalchemy as sa

from dualgap.settings import Settings
from dualgap.store import Store
from dualgap.store.schema import jobs
from tests import harness
from tests.harness import expect, until
from tests.service.problems import (
    CSV,
    SMALL,
    assert_solved,
    npz,
    on_csv,
    problem_of,
    slow,
    wait_for_progress,
)
from worker import processes
from worker.broker import BrokerSignals

SETTINGS = {"lease_seconds": 3, "stop_grace_seconds": 1, "max_attempts": 2}


@pytest.fixture(scope="module")
def database():
    """A PostgreSQL of its own, since it gets stopped."""
    server = harness.required(harness.Postgres)
    yield server
    server.stop()


@pytest.fixture(scope="module", params=["embedded", "celery"])
def deployment(request, launch):
    """Two solver processes: in one server, or in two Celery workers behind two APIs."""
    shape = {"workers": 2}
    if request.param == "celery":
        url = request.getfixturevalue("database").new_database()
        shape = {"workers": 1, "celery_workers": 2, "apis": 2, "database_url": url}
    service = launch(request.param, max_memory_bytes=700 * 2**20, **SETTINGS, **shape)
    service.store = Store(Settings(**service.settings))
    yield service
    service.store.database.close()
    service.stop()


@pytest.fixture
def fragile(deployment):
    """The deployment, with whatever an earlier test killed started again."""
    for program in deployment.programs:
        if program.process.poll() is not None:
            program.start()
    deployment.wait_ready()
    return deployment


on_celery = pytest.mark.parametrize("deployment", ["celery"], indirect=True)


def running(service, spec):
    """Submit a job. Once it is under way, return its id, its process and that one's program."""
    id = service.submit(spec)
    wait_for_progress(service, id)
    pid = solver_pid(service, id)
    parent = psutil.Process(pid).ppid()
    return id, pid, next(p for p in service.programs if p.process.pid == parent)


def solver_pid(service, id):
    return service.store.database.row(sa.select(jobs.c.pid).where(jobs.c.id == id)).pid


def assert_ran_to_its_limit(service, id, attempts):
    job = service.job(id, wait=30)
    assert (job["state"], job["attempts"]) == ("finished", attempts), job
    assert job["result"]["status"] == "time_limit"
    return job


def all_end(pids):
    until(lambda: all(processes.status(pid) == "dead" for pid in pids), seconds=10)


@contextmanager
def frozen(*pids):
    def send(number):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


def test_a_job_that_outlasts_its_lease_runs_once(fragile):
    assert_ran_to_its_limit(fragile, fragile.submit(slow(4)), attempts=1)


def test_a_killed_solvers_job_runs_again(fragile):
    id, pid, _ = running(fragile, slow(1))
    os.kill(pid, signal.SIGKILL)
    assert_ran_to_its_limit(fragile, id, attempts=2)


def test_a_job_that_always_dies_fails_and_others_are_untouched(fragile):
    bystander, *_ = running(fragile, slow())
    id = fragile.submit(slow())
    for attempt in (1, 2):
        wait_for_progress(fragile, id, attempt)
        os.kill(solver_pid(fragile, id), signal.SIGKILL)
    job = fragile.job(id, wait=30)
    assert (job["state"], job["error"]["code"]) == ("failed", "worker_died")
    assert "2 attempts" in job["error"]["message"]
    other = expect(fragile.http.post(f"/v1/jobs/{bystander}/cancel"), 200)
    assert other["attempts"] == 1 and other["error"] is None


def test_a_job_past_the_memory_limit_fails(fragile):
    X = np.random.default_rng(0).normal(size=(12_000, 2))  # its kernel matrix takes 1.1 GB
    data = {"X": X.tolist(), "y": X[:, 0].tolist()}
    model = {"type": "kernel", "kernel": "rbf"}
    job = fragile.solve({"data": data, "loss": "squared", "penalty": {"l2": 1e-6}, "model": model})
    assert (job["state"], job["error"]["code"]) == ("failed", "memory_limit")
    assert "DUALGAP_MAX_MEMORY_BYTES" in job["error"]["message"]
    assert_solved(fragile.solve(SMALL))


def test_a_solver_frozen_past_its_lease_cannot_overwrite_the_newer_attempt(fragile):
    id, pid, _ = running(fragile, slow(1))
    with frozen(pid):
        job = assert_ran_to_its_limit(fragile, id, attempts=2)
    until(lambda: f'"job":"{id}","attempt":1,"state":"superseded"' in fragile.log)
    assert fragile.job(id) == job


@on_celery
def test_a_whole_worker_frozen_past_its_lease_is_replaced_and_comes_back(fragile):
    id, _, program = running(fragile, slow(1))
    with frozen(program.process.pid, *(child.pid for child in program.descendants())):
        job = assert_ran_to_its_limit(fragile, id, attempts=2)
    until(lambda: f'"job":"{id}","attempt":1,"state":"superseded"' in program.log)
    assert fragile.job(id) == job
    for id in [running(fragile, slow())[0] for _ in fragile.workers]:
        fragile.http.post(f"/v1/jobs/{id}/cancel")


@pytest.mark.parametrize(("number", "attempts"), [(signal.SIGKILL, 2), (signal.SIGTERM, 1)])
def test_ending_a_whole_worker_leaves_no_orphan_and_loses_no_job(fragile, number, attempts):
    """Embedded, the worker is the API itself. Only SIGKILL uses up an attempt."""
    id, _, program = running(fragile, slow(1.5))
    children = [child.pid for child in program.descendants()]
    program.process.send_signal(number)
    program.process.wait(10)
    all_end(children)
    program.start()
    fragile.wait_ready()
    assert_ran_to_its_limit(fragile, id, attempts)
    assert solver_pid(fragile, id) not in children


@on_celery
def test_a_killed_api_disturbs_no_job_and_the_other_answers(fragile):
    id, *_ = running(fragile, slow(1))
    fragile.apis[0].kill()
    with fragile.client(api=1) as other:
        job = expect(other.get(f"/v1/jobs/{id}", headers={"Prefer": "wait=30"}), 200)
    assert (job["state"], job["attempts"]) == ("finished", 1)


@on_celery
def test_duplicate_messages_are_harmless(fragile):
    id, broker = fragile.submit(slow(0.5)), BrokerSignals(Settings(**fragile.settings))
    for _ in range(5):
        broker.queued()
    job = assert_ran_to_its_limit(fragile, id, attempts=1)
    broker.queued()
    assert_solved(fragile.solve(SMALL))
    assert fragile.job(id) == job


@contextmanager
def _killed(redis):
    redis.kill()
    try:
        yield
    finally:
        redis.start()


@on_celery
@pytest.mark.parametrize(
    "fault", [_killed, lambda redis: frozen(redis.process.pid)], ids=["killed", "frozen"]
)
def test_jobs_are_accepted_without_redis_and_run_once_it_is_back(fragile, fault):
    with fault(fragile.redis):
        replies = [fragile.http.post("/v1/jobs", json=SMALL, timeout=2) for _ in range(12)]
        assert "Redis" in problem_of(fragile.http.get("/readyz"), 503)["detail"]
        expect(fragile.http.get("/healthz"), 200)
    for reply in replies:
        assert_solved(fragile.job(expect(reply, 202)["id"], wait=30))


@on_celery
def test_jobs_whose_messages_were_flushed_still_run(fragile):
    blockers = [running(fragile, slow())[0] for _ in range(2)]
    ids = [fragile.submit(SMALL) for _ in range(5)]
    until(lambda: fragile.redis.client.llen("dualgap") >= 5)
    fragile.redis.client.flushall()
    for id in blockers:
        fragile.http.post(f"/v1/jobs/{id}/cancel")
    for id in ids:
        assert_solved(fragile.job(id, wait=30))


@on_celery
def test_the_database_down_is_a_503_and_needs_no_restart(fragile, database):
    dataset = fragile.upload("trial.csv", CSV)
    id, *_ = running(fragile, slow(1))
    database.halt()
    try:
        for reply in (fragile.http.post("/v1/jobs", json=SMALL), fragile.http.get("/readyz")):
            problem_of(reply, 503)
            assert reply.headers["retry-after"] and str(database.port) not in reply.text
        time.sleep(SETTINGS["lease_seconds"])
    finally:
        database.start()
        fragile.store.database.close()
    fragile.wait_ready()
    assert_ran_to_its_limit(fragile, id, attempts=1)
    assert fragile.solve(on_csv(dataset))["result"]["status"] == "optimal"


@on_celery
def test_a_database_that_hangs_past_the_lease_costs_no_attempt(fragile, database):
    id, *_ = running(fragile, slow(1))
    with frozen(database.process.pid, *(child.pid for child in database.descendants())):
        expect(fragile.http.get("/healthz"), 200)
        time.sleep(SETTINGS["lease_seconds"] + 0.5)
    assert_ran_to_its_limit(fragile, id, attempts=1)


def test_shutting_down_answers_waiting_requests(fragile):
    id, *_ = running(fragile, slow())
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(fragile.job, id, 60)
        time.sleep(0.3)
        fragile.apis[0].process.terminate()
        assert not waiter.result(10)["done"]
    assert fragile.apis[0].process.wait(10) == 0
    assert all(line.startswith("{") for line in fragile.apis[0].log.splitlines())
    fragile.store.jobs.cancel("", id)


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_a_clear_error_with_nothing_half_written(small_disk, start_service):
    service = start_service(data_dir=small_disk, workers=1)
    dataset, random = service.upload("trial.csv", CSV), np.random.default_rng(0)
    for rows in (80_000, 35_000):  # too large to receive; then too large to store once received
        file = npz(X=random.normal(size=(rows, 8)), y=random.normal(size=rows))
        problem_of(service.http.post("/v1/datasets?name=large.npz", content=file), 507)
    assert [path.name for path in small_disk.glob("*/*")] == [dataset["id"]]

    id = service.submit(slow(0.5))
    with suppress(OSError):
        (small_disk / "filler").write_bytes(bytes(2**23))
    assert "disk is full" in problem_of(service.http.post("/v1/jobs", json=SMALL), 507)["detail"]
    assert len(service.http.get("/v1/jobs").json()["items"]) == 1
    (small_disk / "filler").unlink()
    assert service.job(id, wait=30)["state"] == "finished"
    assert service.solve(on_csv(dataset))["result"]["status"] == "optimal"
