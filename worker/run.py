"""`run_job`: claim a job, run it, and record how it ended. Every kind of worker calls this."""

import errno
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from dualgap.errors import InvalidInput
from dualgap.store import Store
from dualgap.store.attempts import Seat
from dualgap.store.database import Row
from dualgap.store.errors import DiskFull, Unavailable
from dualgap.store.files import file_lock
from dualgap.store.schema import new_id
from worker.processes import loading, out_of_memory
from worker.signals import Signals
from worker.work import Failed, Finished, Outcome, WaitFor, Work, to_json

log = logging.getLogger(__name__)
T = TypeVar("T")

_COMPILING_SECONDS = 5  # loading from the cache takes far less
_DISK_FULL = Failed("disk_full", "The disk is full, so the result could not be kept.")
_AGAIN = Failed("unavailable", "The database went away during the run; the job is queued again.")
_INTERNAL = Failed("internal_error", "The solver failed. The worker's log has this job's id.")


@cache
def _machine() -> str:
    """Containers on one host have different names, but the same kernel and cores."""
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    return boot_id.read_text().strip() if boot_id.exists() else socket.gethostname()


@dataclass
class Runner:
    """One process that runs jobs, one at a time."""

    store: Store
    signals: Signals = field(default_factory=Signals)
    pool: str = field(default_factory=new_id)
    disposable: bool = False  # a pool will replace this process if it exits

    @property
    def seat(self) -> Seat:
        return Seat(_machine(), self.pool, os.getpid())


def warm_up() -> None:
    """Load the compiled kernels. If they need compiling, one process does it for all."""
    with loading():
        import_module("worker.solve")
    slow = threading.Timer(_COMPILING_SECONDS, log.info, ["compiling the solvers, this once"])
    slow.daemon = True
    with file_lock(Path(__file__).parent):
        slow.start()
        import_module("solvers.fit").warm_up()
    slow.cancel()


def run_job(runner: Runner, job_id: str | None = None) -> bool:
    """Run the job `job_id`, or else the next in line. False if there was none to claim."""
    run = _claim(runner, job_id)
    if run is None:
        return False
    began, about = time.monotonic(), {"job": run.id, "attempt": run.attempts}
    log.debug("job started", extra=about)
    with Work(runner.store, run, runner.seat.machine, runner.disposable) as work:
        outcome = _attempt(work)
    state = _persist(lambda: _record(runner, run, work, outcome))
    runner.signals.ended(run.id)
    seconds = round(time.monotonic() - began, 4)
    log.info("job ran", extra={**about, "state": state, "seconds": seconds})
    if run.parent_id or isinstance(outcome, WaitFor):
        for _ in _persist(runner.store.attempts.resume_parents):
            runner.signals.queued()
    return True


def _claim(runner: Runner, job_id: str | None) -> Row | None:
    attempts = runner.store.attempts

    def release_unseen_claim() -> None:
        for run in attempts.running_in(runner.pool):
            if run.pid == os.getpid():
                attempts.requeue(run, refund=True)

    try:
        return attempts.claim(runner.seat, job_id)
    except Unavailable:  # the claim may have been committed with only its answer lost
        _persist(release_unseen_claim)
        return None


def _attempt(work: Work) -> Outcome:
    try:
        return import_module("worker.solve" if work.kind == "job" else "worker.studies").run(work)
    except InvalidInput as refusal:
        return Failed("invalid_input", str(refusal))
    except MemoryError:
        return Failed("memory_limit", out_of_memory(work.settings))
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            return _DISK_FULL
        if isinstance(error, Unavailable):
            return _AGAIN
        log.exception("job raised an exception", extra={"job": work.id})
        return _INTERNAL


def _record(runner: Runner, run: Row, work: Work, outcome: Outcome) -> str:
    """Returns the job's new state, or `superseded` if this run no longer speaks for it."""
    attempts = runner.store.attempts
    try:
        if outcome is _AGAIN:
            state, written = "queued", attempts.requeue(run, refund=True)
        elif isinstance(outcome, WaitFor):
            children = attempts.wait_for(run, outcome.children)
            for _ in children:
                runner.signals.queued()
            state, written = "waiting", bool(children)
        elif isinstance(outcome, Finished):
            state = "cancelled" if outcome.status == "cancelled" else "finished"
            written = attempts.end(
                run,
                state,
                outcome=outcome.status,
                summary=outcome.summary,
                trace=to_json(work.trace.points()),
                result=outcome.result,
                fit=outcome.fit,
            )
        else:
            state, written = "failed", attempts.fail(run, outcome.code, outcome.message)
    except Exception as error:
        failure = _DISK_FULL if isinstance(error, DiskFull) else _INTERNAL
        if type(error) is Unavailable:
            raise
        log.exception("job's outcome could not be stored", extra={"job": run.id})
        state, written = "failed", attempts.fail(run, failure.code, failure.message)
    return state if written else "superseded"


def _persist(write: Callable[[], T]) -> T:
    """Outlast a database that is down, so that finished work is not thrown away."""
    while True:
        try:
            return write()
        except Unavailable:
            time.sleep(0.5)
