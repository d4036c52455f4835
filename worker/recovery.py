"""The watchers that keep the promise when something dies: wardens and sweepers."""

import logging
import threading
import time

from dualgap.store import Store
from dualgap.store.database import Row
from dualgap.store.errors import Unavailable
from worker import processes
from worker.signals import ENOUGH_WAKE_UPS, Signals

log = logging.getLogger(__name__)


class Watcher(threading.Thread):
    period: float

    def __init__(self, store: Store, signals: Signals) -> None:
        super().__init__(name=type(self).__name__, daemon=True)
        self.store = store
        self.settings = store.settings
        self.signals = signals
        self.busy = threading.RLock()
        self.stopped = threading.Event()
        self.in_touch_since = time.monotonic()
        self._heard_at = time.time()

    def look(self) -> None:
        raise NotImplementedError

    def in_touch_for(self, seconds: float) -> bool:
        """Whether the database has been answering for that long."""
        self._notice_silence()
        return time.monotonic() - self.in_touch_since > seconds

    def _notice_silence(self) -> None:
        """A database that hung, or a machine that slept, raises no error."""
        if time.time() - self._heard_at > self.period + self.settings.lease_seconds / 2:
            self.in_touch_since = time.monotonic()
        self._heard_at = time.time()

    def run(self) -> None:
        outage = False
        while not self.stopped.wait(self.period):
            try:
                with self.busy:
                    self._notice_silence()
                    self.look()
                outage = False
            except Unavailable as error:
                if not outage:
                    log.warning(str(error))
                outage, self.in_touch_since = True, time.monotonic()
            except Exception:
                log.exception("%s failed, and will look again", self.name)

    def released(self, run: Row, why: str) -> None:
        """Tell everyone of a job that was taken from its run: it is queued again, or has ended."""
        log.warning(why, extra={"job": run.id, "attempt": run.attempts})
        self.signals.queued()
        self.signals.ended(run.id)


class Warden(Watcher):
    """Watches one pool's processes from outside, where a solver cannot block it.

    It renews the leases of those that are alive, releases the jobs of those that died, and
    kills those that pass a limit or ignore a cancel.
    """

    period = 0.1

    def __init__(self, store: Store, signals: Signals, pool: str) -> None:
        super().__init__(store, signals)
        self.pool = pool

    def look(self) -> None:
        attempts = self.store.attempts
        for run in attempts.running_in(self.pool):
            status = processes.status(run.pid)
            if status == "dead":
                if attempts.requeue(run, refund=False):
                    self.released(run, "job's process died")
            elif status == "frozen":
                self._release_frozen(run)
            elif self._end_if_overdue(run):
                processes.kill(run.pid)
                self.released(run, "job's process was killed")
            elif run.lease_until - run.now < self.settings.lease_seconds * 0.8:
                attempts.renew(run)

    def _release_frozen(self, run: Row) -> None:
        try:
            if run.lease_until < run.now and self.store.attempts.requeue(run, refund=False):
                self.released(run, "job's process is frozen")
        except Unavailable:  # it froze holding SQLite's write lock, and would stop everyone
            processes.kill(run.pid)
            raise

    def _end_if_overdue(self, run: Row) -> bool:
        attempts, grace = self.store.attempts, self.settings.stop_grace_seconds
        if processes.own_memory(run.pid) > self.settings.max_memory_bytes:
            return attempts.fail(run, "memory_limit", processes.out_of_memory(self.settings))
        if not self.in_touch_for(grace):  # it may have stopped, and be waiting for the database
            return False
        overdue = run.now - grace
        if run.cancelled_at is not None and run.cancelled_at < overdue:
            return attempts.end(run, "cancelled")
        if run.deadline < overdue:
            message = "The solver did not stop at its time limit, so its process was killed."
            return attempts.fail(run, "time_limit", message)
        return False

    def hand_back(self, pids: list[int]) -> None:
        """Kill the pool's processes and queue their jobs again, using up no attempt."""
        self.stopped.set()
        self.busy.acquire(timeout=3)  # or a look in progress would count these deaths
        for pid in pids:
            processes.kill(pid)
        try:
            for run in self.store.attempts.running_in(self.pool):
                if self.store.attempts.requeue(run, refund=True):
                    self.released(run, "job handed back")
        except Unavailable:
            log.warning("jobs could not be handed back; they run again when their leases lapse")


class Sweeper(Watcher):
    """Repairs what a dead pool or a lost message left undone. Any number may run."""

    period = 0.5
    _tidy_at = 0.0

    def look(self) -> None:
        attempts = self.store.attempts
        lapsed = attempts.lapsed()
        # After an outage every lease looks lapsed, until the wardens have had their turn.
        if self.in_touch_for(self.settings.lease_seconds / 3):
            for run in lapsed:
                if attempts.requeue(run, refund=False, only_if_lapsed=True):
                    self.released(run, "job's lease lapsed")
        for _ in attempts.resume_parents():
            self.signals.queued()
        if (messages := self.signals.backlog()) is not None:
            for _ in range(attempts.left_waiting(self.period, ENOUGH_WAKE_UPS) - messages):
                self.signals.queued()
        if time.monotonic() >= self._tidy_at:
            self._tidy_at = time.monotonic() + 10
            self._tidy()

    def _tidy(self) -> None:
        self.store.tallies.catch_up()
        self.store.datasets.remove_abandoned_scratch()
        if self.settings.retention_days:
            self.store.jobs.expire(self.settings.retention_days * 86400)
            self.store.datasets.expire(self.settings.retention_days * 86400)
