"""The backstops for a process that does not cooperate, played here by a short script."""

import os
import signal
import subprocess
import sys
import time

import pytest

from dualgap.settings import Settings
from dualgap.store import Store
from dualgap.store.attempts import Seat
from dualgap.store.jobs import References
from dualgap.store.schema import jobs
from tests.harness import until
from worker import processes
from worker.recovery import Sweeper, Warden
from worker.signals import Signals
from worker.work import Work


@pytest.fixture
def watched(tmp_path):
    """`watched(script)` gives the store, a run, and the process that has claimed it."""
    store = Store.open(Settings(data_dir=tmp_path, stop_grace_seconds=0.2, lease_seconds=0.5))
    warden = Warden(store, Signals(), "pool")
    process = subprocess.Popen([sys.executable], stdin=subprocess.PIPE, text=True, cwd=tmp_path)

    def watch(script):
        store.jobs.add("", "job", b"{}", References())
        run = store.attempts.claim(Seat("machine", "pool", process.pid))
        process.stdin.write(script)
        process.stdin.close()
        warden.start()
        return store, run, process

    yield watch
    warden.stopped.set()
    process.kill()
    process.wait()


def test_ignoring_a_cancel(watched):
    store, run, process = watched("import time; time.sleep(60)")
    store.jobs.cancel("", run.id)
    assert process.wait(10) == -signal.SIGKILL
    assert store.jobs.get("", run.id).state == "cancelled"


def test_ignoring_the_time_limit(watched):
    store, run, process = watched("import time; time.sleep(60)")
    store.attempts.set_deadline(run, 0.1)
    assert process.wait(10) == -signal.SIGKILL
    job = store.jobs.get("", run.id)
    assert (job.state, job.outcome) == ("failed", "time_limit")


def test_freezing_with_the_database_locked(watched):
    store, run, process = watched(
        "import signal, sqlite3\n"
        "database = sqlite3.connect('dualgap.sqlite')\n"
        "database.execute('BEGIN IMMEDIATE')\n"
        "signal.raise_signal(signal.SIGSTOP)"
    )
    until(lambda: processes.status(process.pid) == "dead")
    until(lambda: store.jobs.get("", run.id).state == "queued")


def test_a_job_outlives_the_machines_sleep(tmp_path, monkeypatch):
    store = Store.open(Settings(data_dir=tmp_path, stop_grace_seconds=1, lease_seconds=3))
    store.jobs.add("", "job", b"{}", References())
    monkeypatch.setattr(processes, "kill", lambda pid: None)
    run = store.attempts.claim(Seat("machine", "pool", os.getpid()))
    warden, sweeper = Warden(store, Signals(), "pool"), Sweeper(store, Signals())
    warden.in_touch_since = sweeper.in_touch_since = float("-inf")
    an_hour_ago = {column: jobs.c[column] - 3600 for column in ("deadline", "lease_until")}
    with Work(store, run, "machine", disposable=False) as work:
        work.time_limit(60)
        warden.start()
        sweeper.start()
        until(lambda: (row := store.attempts.running_in("pool")[0]).deadline < row.now + 61)
        with warden.busy, sweeper.busy:
            store.database.row(jobs.update().values(an_hour_ago).returning(jobs.c.id))
            monkeypatch.setattr(time, "time", lambda real=time.time: real() + 3600)
        time.sleep(1.5)
    warden.stopped.set()
    sweeper.stopped.set()
    assert store.jobs.get("", run.id).state == "running"
