"""What the code for a kind of job is given, and what it hands back."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import orjson

from dualgap import datasets
from dualgap.settings import usable_cores
from dualgap.store import Store
from dualgap.store.attempts import Child
from dualgap.store.database import Row
from dualgap.store.errors import Unavailable
from solvers.outcome import Monitor, TracePoint

__all__ = ["Child", "Failed", "Finished", "Outcome", "WaitFor", "Work"]

MOST_TRACE_POINTS = 2000
_REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Finished:
    result: bytes  # JSON
    summary: bytes | None = None  # JSON, for lists
    status: str | None = None  # `cancelled` ends the job in that state, keeping the result
    fit: bytes | None = None  # what predicting needs


@dataclass(frozen=True)
class Failed:
    code: str
    message: str


@dataclass(frozen=True)
class WaitFor:
    """Make these children, and run again when they have all ended."""

    children: Sequence[Child]


Outcome = Finished | Failed | WaitFor


class ThinnedTrace:
    """Evenly spaced points, with the first and the latest. The spacing doubles as it fills."""

    def __init__(self) -> None:
        self.latest: TracePoint | None = None
        self._kept: list[TracePoint] = []
        self._seen = 0
        self._spacing = 1

    def add(self, point: TracePoint) -> None:
        if self._seen % self._spacing == 0:
            self._kept.append(point)
            if len(self._kept) == MOST_TRACE_POINTS:
                self._kept = self._kept[::2]
                self._spacing *= 2
        self._seen += 1
        self.latest = point

    def points(self) -> list[TracePoint]:
        kept, latest = self._kept.copy(), self.latest
        if kept and latest and latest.iteration >= kept[-1].iteration and latest is not kept[-1]:
            kept.append(latest)
        return kept


def to_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _on_the_wall(moment: float) -> float:
    """A moment of the solver's clock, which stands still while the machine sleeps."""
    return time.time() + moment - time.monotonic()


@cache
def _newcomers() -> set[Callable[[], None]]:
    """Each gets a thread at the next tick. A brief job has left by then, and so costs none."""
    waiting: set[Callable[[], None]] = set()

    def tick() -> None:
        while True:
            time.sleep(_REPORT_SECONDS)
            for call in waiting.copy():
                with suppress(RuntimeError):  # no thread to be had: try again next time
                    threading.Thread(target=call, name="progress", daemon=True).start()
                    waiting.discard(call)

    threading.Thread(target=tick, name="tick", daemon=True).start()
    return waiting


class Work:
    """One run of one job. Inside `with`, a thread reports progress and learns of a cancel."""

    def __init__(self, store: Store, run: Row, machine: str, disposable: bool) -> None:
        self.store = store
        self.settings = store.settings
        self.id: str = run.id
        self.kind: str = run.kind
        self.parent_id: str | None = run.parent_id
        self.request: bytes = run.body
        self.start: bytes | None = run.start  # the fit of the job that it starts from
        self.trace = ThinnedTrace()
        self.cancelled = run.cancelled_at is not None
        self._run = run
        self._machine = machine
        self._disposable = disposable
        self._cores, self._rivals = usable_cores(), run
        self._began = time.monotonic()
        self._deadline = self._began + self.settings.max_run_seconds
        self._stored_deadline = _on_the_wall(self._deadline)
        self._over = threading.Event()

    @property
    def threads(self) -> int:
        """This job's share of the cores, as it is now."""
        running = 1 + self._rivals.beside
        soon = min(running + self._rivals.behind, self.settings.workers)
        return max(1, self._cores // max(running, soon))

    def dataset(self) -> datasets.Table | None:
        id = self._run.dataset_id
        return datasets.load(self.settings.dataset_folder(id)) if id else None

    def children(self) -> list[Row]:
        """Each has `id`, `kind`, `state`, `result`, and if it failed `outcome` and `error`."""
        return self.store.jobs.children(self.id)

    def time_limit(self, asked: float | None) -> float:
        """The solver's time limit, from now. A process that overruns it badly is killed."""
        now = time.monotonic()
        if asked is not None:
            self._deadline = min(self._deadline, now + asked)
        return max(self._deadline - now, 1e-9)

    def monitor(self) -> Monitor:
        return Monitor(self.trace.add, lambda: self.cancelled, lambda: self.threads)

    def __enter__(self) -> "Work":
        _newcomers().add(self._keep_in_touch)
        return self

    def __exit__(self, *error: object) -> None:
        _newcomers().discard(self._keep_in_touch)
        self._over.set()

    def _keep_in_touch(self) -> None:
        attempts, reported, trace_due = self.store.attempts, None, 0.0
        pause = self._began + _REPORT_SECONDS - time.monotonic()
        while not self._over.wait(pause):
            pause = _REPORT_SECONDS
            with suppress(Unavailable):
                standing = attempts.standing(self._run, self._machine)
                if standing is None:
                    return self._abandon()
                self.cancelled, self._rivals = bool(standing.cancelled), standing
                now, latest = time.monotonic(), self.trace.latest
                deadline = _on_the_wall(self._deadline)
                if abs(deadline - self._stored_deadline) > 1:
                    attempts.set_deadline(self._run, deadline - time.time())
                    self._stored_deadline = deadline
                if latest is not reported and now >= trace_due:
                    trace = to_json(self.trace.points())
                    attempts.report(self._run, progress=to_json(latest), trace=trace)
                    reported, trace_due = latest, now + min((now - self._began) / 20, 2.0)

    def _abandon(self) -> None:
        """The job was deleted, or given to another run."""
        self.cancelled = True
        if self._disposable and not self._over.wait(self.settings.stop_grace_seconds):
            os._exit(1)
