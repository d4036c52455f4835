"""The service inside the command's own process: the same store, checks and `run_job`, no HTTP."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson

from app import operations
from app.refusals import refusal
from app.replies import dataset_json, job_json, trace_points
from app.study_checks import check_study
from dualgap.client.backend import Json
from dualgap.client.errors import Unreachable, error_for
from dualgap.client.replies import Kind
from dualgap.results import ProblemDetails
from dualgap.settings import Settings
from dualgap.spec import UploadOptions
from dualgap.store import Store
from dualgap.store.owned import ANONYMOUS, Idempotency
from dualgap.store.schema import FINAL
from worker.recovery import Sweeper, Warden
from worker.run import Runner, run_job, warm_up

_PAGE = 100
_POLL_SECONDS = 0.05


@contextmanager
def _as_client_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if details := refusal(error):
            raise error_for(ProblemDetails(**details)) from None
        if isinstance(error, OSError):
            raise Unreachable(str(error)) from None
        raise


def _in_background(work: Callable[[], object]) -> Future[None]:
    """The main thread stays free for Ctrl-C, and the process can end without this one."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class LocalBackend:
    """Waiting for a job is what runs it. A server on the same data folder may get there first."""

    @_as_client_errors()
    def __init__(self, settings: Settings, will_solve: bool) -> None:
        # One job runs at a time here, so it gets every core.
        self._store = Store.open(settings.model_copy(update={"workers": 1}))
        self._runner = Runner(self._store)
        self._warden = Warden(self._store, self._runner.signals, self._runner.pool)
        self._sweeper = Sweeper(self._store, self._runner.signals)
        self._running: dict[str, Future[None]] = {}
        # The solvers load while the file is being read.
        self._loading = _in_background(warm_up) if will_solve else None

    @_as_client_errors()
    def create(self, kind: Kind, body: bytes, key: str, wait: float) -> Json:
        check = check_study if kind == "study" else operations.check_job
        references, once = check(self._store, ANONYMOUS, body), Idempotency(key, "")
        row = self._store.jobs.add(ANONYMOUS, kind, body, references, once)
        return self.get(kind, row.id, wait)

    @_as_client_errors()
    def get(self, kind: Kind, id: str, wait: float = 0) -> Json:
        if kind == "dataset":
            return orjson.loads(dataset_json(self._store.datasets.get(ANONYMOUS, id)))
        row = self._store.jobs.get(ANONYMOUS, id, kind)
        if wait and row.state not in FINAL:
            if not self._running:
                self._warden.start()
                self._sweeper.start()
            if id not in self._running:
                self._running[id] = _in_background(lambda: self._run_to_end(id))
            with suppress(TimeoutError):
                self._running[id].result(wait)
            row = self._store.jobs.get(ANONYMOUS, id, kind)
        return orjson.loads(job_json(row))

    def _run_to_end(self, id: str) -> None:
        jobs = self._store.jobs
        # Compiling must not count against a time limit, nor hold up a cancel.
        self._loading = self._loading or _in_background(warm_up)
        while not self._loading.done() and jobs.unfinished([id]):
            with suppress(TimeoutError):
                self._loading.result(_POLL_SECONDS)
        while jobs.unfinished([id]):
            family = [id, *(child.id for child in jobs.children(id, "summary"))]
            if not any(run_job(self._runner, member) for member in family):
                time.sleep(_POLL_SECONDS)

    @_as_client_errors()
    def page(self, kind: Kind, state: str | None, cursor: str | None) -> Json:
        if kind == "dataset":
            rows, cursor = self._store.datasets.page(ANONYMOUS, _PAGE, cursor)
            return {"items": [orjson.loads(dataset_json(row)) for row in rows], "next": cursor}
        rows, cursor = self._store.jobs.page(ANONYMOUS, kind, state, _PAGE, cursor)
        return {"items": [orjson.loads(job_json(row, "summary")) for row in rows], "next": cursor}

    @_as_client_errors()
    def cancel(self, kind: Kind, id: str) -> None:
        self._store.jobs.cancel(ANONYMOUS, id, kind)

    @_as_client_errors()
    def delete(self, kind: Kind, id: str) -> None:
        if kind == "dataset":
            self._store.datasets.delete(ANONYMOUS, id)
        else:
            self._store.jobs.delete(ANONYMOUS, id, kind)

    @_as_client_errors()
    def upload(self, path: Path, name: str, options: Json) -> Json:
        store = self._store
        reading = operations.parse(UploadOptions, orjson.dumps(options), store.settings)
        scratch = store.datasets.new_scratch()
        try:
            id = operations.add_dataset(store, ANONYMOUS, path, name, reading, scratch)
        finally:
            store.datasets.remove_scratch(scratch)
        return self.get("dataset", id)

    @_as_client_errors()
    def trace(self, id: str, after: int | None) -> Json:
        return {"points": trace_points(self._store.jobs.get(ANONYMOUS, id, part="trace"), after)}

    @_as_client_errors()
    def predict(self, id: str, body: bytes) -> Json:
        return orjson.loads(operations.predict(self._store, ANONYMOUS, id, body))

    def close(self) -> None:
        self._sweeper.stopped.set()
        self._warden.hand_back([])
