"""`Client`: from data in Python to a certified result."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar, get_args, overload

import numpy as np
import orjson
from pydantic import ValidationError

from dualgap.client.backend import Backend, Json
from dualgap.client.encoding import to_json
from dualgap.client.errors import ClientError, Interrupted, JobFailed, Refused
from dualgap.client.replies import Dataset, Job, Kind, Predictions, Result, Study, StudyResult
from dualgap.client.staging import Staged, is_records, staged
from dualgap.errors import field_errors
from dualgap.results import FieldError, JobSummary, Trace, TracePoint
from dualgap.spec import JobSpec, PredictRequest, StoredData, StudySpec, UploadOptions

Work = TypeVar("Work", Job, Study)
Reference = JobSummary | Job | Result | Study | str
JobReference = Reference | StudyResult

_LONG_POLL_SECONDS = 25.0  # under the idle limit of common proxies
_PROGRESS_SECONDS = 0.2
_STOPPING_SECONDS = 25.0
_READING = UploadOptions.model_fields.keys() - {"target"}


class Client:
    """A dualgap service at `url`. Safe to share between threads.

    `url` and `api_key` default to DUALGAP_SERVER and DUALGAP_API_KEY. A request that meets a
    restart, a full queue or a broken connection is repeated for up to `retry_seconds`.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retry_seconds: float = 60.0,
        backend: Backend | None = None,
    ) -> None:
        if backend is None:
            from dualgap.client.remote import RemoteBackend

            url = url or os.environ.get("DUALGAP_SERVER") or "http://127.0.0.1:8000"
            api_key = api_key or os.environ.get("DUALGAP_API_KEY")
            backend = RemoteBackend(url, api_key, retry_seconds)
        self._backend = backend
        self._uploaded_for: dict[str, str] = {}  # work -> the dataset that only it needs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._backend.close()

    def solve(
        self, X: Any, y: Any = None, *, on_progress: Callable[[Job], None] | None = None, **job: Any
    ) -> Result:
        """Solve, and return the result whatever its status. Ctrl-C cancels the job.

        `X` is an array, a sparse matrix, a frame, a file's path or a Dataset. `y` holds the
        targets, or names their column. `job` takes the fields of a job (`loss`, `penalty`,
        `constraints`...), of its data (`weights`, `missing`...) and of an upload (`header`...).
        """
        done = self.run(Job, X, y, job, on_progress)
        if done.result is None:
            raise JobFailed(done)
        return done.result

    def study(
        self,
        X: Any,
        y: Any = None,
        *,
        on_progress: Callable[[Study], None] | None = None,
        **study: Any,
    ) -> StudyResult:
        """As `solve`, but with `path` (and perhaps `folds`) or `compare`."""
        done = self.run(Study, X, y, study, on_progress)
        if done.result is None:
            raise JobFailed(done)
        return done.result

    def submit(self, X: Any, y: Any = None, **job: Any) -> Job:
        """As `solve`, without waiting."""
        return self._create(Job, X, y, job, wait=0)

    def submit_study(self, X: Any, y: Any = None, **study: Any) -> Study:
        """As `study`, without waiting."""
        return self._create(Study, X, y, study, wait=0)

    def get(self, work: Reference) -> Job | Study:
        """A job or study as it stands now."""
        if isinstance(work, Job | Study):
            return self._refresh(work)
        id = _job_id(work)
        for model in (Job, Study):
            with _unless_absent():
                return model.model_validate(self._backend.get(model.kind, id))
        raise Refused(f"There is no job or study {id!r}.", 404)

    @overload
    def wait(
        self,
        work: Work,
        timeout: float | None = ...,
        on_progress: Callable[[Work], None] | None = ...,
    ) -> Work: ...

    @overload
    def wait(
        self,
        work: JobSummary | Result | str,
        timeout: float | None = ...,
        on_progress: Callable[[Any], None] | None = ...,
    ) -> Job | Study: ...

    def wait(self, work: Any, timeout: float | None = None, on_progress: Any = None) -> Any:
        """Return a job or study once it is done. After a TimeoutError it goes on running."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        poll = _PROGRESS_SECONDS if on_progress else _LONG_POLL_SECONDS
        work = work if isinstance(work, Job | Study) else self.get(work)
        while not work.done:
            if on_progress:
                on_progress(work)
            asked = time.monotonic()
            hold = round(max(0, min(poll, deadline - asked)), 3)
            work = self._refresh(work, hold)
            if not work.done and time.monotonic() >= deadline:
                raise TimeoutError(f"{work.id} is still {work.state} after {timeout:g} seconds.")
            if not work.done:  # a proxy may drop the request to hold the reply
                time.sleep(max(0, asked + min(hold, _PROGRESS_SECONDS) - time.monotonic()))
        self._discard(self._uploaded_for.pop(work.id, None))
        return work

    def cancel(self, work: Reference) -> Job | Study:
        """Stop a job or study, and return it with the best that it had found."""
        known: Any = work if isinstance(work, Job | Study) else self.get(work)
        self._backend.cancel(known.kind, known.id)
        try:
            return self.wait(known, _STOPPING_SECONDS)
        except TimeoutError:  # its worker is out of reach; it ends when the lease does
            return self._refresh(known)

    def delete(self, item: Reference | Dataset) -> None:
        """Remove a job, a study or a dataset."""
        id = item.id if isinstance(item, Study | Dataset) else _job_id(item)
        for kind in [item.kind] if isinstance(item, Job | Study | Dataset) else get_args(Kind):
            with _unless_absent():
                self._backend.get(kind, id)  # a repeated DELETE's 404 would pass for success
                self._backend.delete(kind, id)
                return self._discard(self._uploaded_for.pop(id, None))
        raise Refused(f"There is no job, study or dataset {id!r}.", 404)

    def trace(self, job: JobReference, after: int | None = None) -> list[TracePoint]:
        """The job's progress so far, or only that `after` an iteration."""
        return Trace.model_validate(self._backend.trace(_job_id(job), after)).points

    def predict(
        self, job: JobReference, X: Any, *, offset: Any = None, exposure: Any = None, **reading: Any
    ) -> Predictions:
        """Apply a job, or a study's refit, to data as `solve` takes it or to a list of dicts."""
        id, fields = _job_id(job), {"offset": offset, "exposure": exposure}
        with ExitStack() as cleanup:
            if is_records(X):
                data = Staged({"rows": X, **fields})
            else:
                data = cleanup.enter_context(staged(X, fields))
            request = _take(dict(data.fields), PredictRequest.model_fields)
            if data.file:
                request["dataset"] = self._upload(data, None, reading).id
                cleanup.callback(self._discard, request["dataset"])
            else:
                _only_for_files(reading)
            return Predictions.model_validate(self._backend.predict(id, to_json(request)))

    def upload(self, X: Any, y: Any = None, *, name: str | None = None, **fields: Any) -> Dataset:
        """Store data once, for many jobs. A file takes an upload's options (`header`...).

        `y` becomes its target. `weights`, `offset` and `exposure` are kept in its `defaults`.
        """
        columns = _with_target(
            y, _take(fields, ["target", "weights", "offset", "exposure", "features"])
        )
        with staged(X, columns, as_file=True) as data:
            dataset = self._upload(data, name, fields)
        dataset.defaults = {role: to for role, to in data.fields.items() if role != "target"}
        return dataset

    def dataset(self, id: str) -> Dataset:
        return Dataset.model_validate(self._backend.get("dataset", id))

    def jobs(self, state: str | None = None) -> Iterator[JobSummary]:
        """Every job, newest first, without its coefficients."""
        return map(JobSummary.model_validate, self._items("job", state))

    def studies(self, state: str | None = None) -> Iterator[Study]:
        """Every study, newest first, without its result."""
        return map(Study.model_validate, self._items("study", state))

    def datasets(self) -> Iterator[Dataset]:
        return map(Dataset.model_validate, self._items("dataset", None))

    def _items(self, kind: Kind, state: str | None) -> Iterator[Json]:
        cursor = None
        while True:
            page = self._backend.page(kind, state, cursor)
            yield from page["items"]
            if not (cursor := page["next"]):
                return

    def _refresh(self, work: Any, wait: float = 0) -> Any:
        return type(work).model_validate(self._backend.get(work.kind, work.id, wait))

    def run(self, model: type[Work], X: Any, y: Any, fields: Json, on_progress: Any) -> Work:
        """What `solve` and `study` do, returning the whole job or study however it ended."""
        hold = _PROGRESS_SECONDS if on_progress else _LONG_POLL_SECONDS
        work = self._create(model, X, y, fields, hold)
        try:
            return self.wait(work, on_progress=on_progress)
        except KeyboardInterrupt:
            raise Interrupted(self.cancel(work)) from None

    def _create(self, model: type[Work], X: Any, y: Any, fields: Json, wait: float) -> Work:
        reading = _take(fields, _READING)
        selection = _with_target(y, _take(fields, StoredData.model_fields.keys() - {"dataset"}))
        if isinstance(start := fields.get("start"), JobReference):
            fields["start"] = {"job": _job_id(start)}
        plan = _take(fields, ["path", "folds", "compare"]) if model is Study else {}
        if np.ndim(plan.get("folds", 0)):
            selection["folds"] = plan["folds"]

        def request(data: Json) -> bytes:
            job = {**fields, "data": data}
            return to_json({**plan, "job": job} if model is Study else job)

        with staged(X, selection) as data:
            if "folds" in data.fields:
                plan["folds"] = {"column": data.fields.pop("folds")}
            if data.file:
                _check(model.kind, request({**data.fields, "dataset": "unsent"}))
                data.fields["dataset"] = self._upload(data, None, reading).id
            else:
                _only_for_files(reading)
        uploaded = data.fields["dataset"] if data.file else None
        body, key = request(data.fields), uuid.uuid4().hex  # one key for every repeat

        def send(wait: float) -> Work:
            work = model.model_validate(self._backend.create(model.kind, body, key, wait))
            if uploaded:
                self._uploaded_for[work.id] = uploaded
            return work

        try:
            return send(wait)
        except KeyboardInterrupt:
            # The reply was being held. Repeating the key tells which job to cancel.
            raise Interrupted(self.cancel(send(0))) from None
        except Refused:
            self._discard(uploaded)
            raise

    def _upload(self, data: Staged, name: str | None, options: Json) -> Dataset:
        if data.file is None:
            raise Refused("This is a stored dataset already.")
        given = {
            option: ",".join(map(str, value)) if isinstance(value, list | tuple) else value
            # Knowing the target, the service stores the rest so that jobs read it in place.
            for option, value in {**options, "target": data.fields.get("target")}.items()
            if value is not None
        }
        return Dataset.model_validate(
            self._backend.upload(data.file, name or data.file.name, given)
        )

    def _discard(self, dataset_id: str | None) -> None:
        """Remove a copy that was uploaded for one request. Finished jobs predict without it."""
        if dataset_id:
            with suppress(ClientError):  # an answer in hand is worth more than the tidying
                self._backend.delete("dataset", dataset_id)


@contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except Refused as error:
        if error.status != 404:
            raise


def _only_for_files(reading: Json) -> None:
    if reading:
        raise Refused(f"{', '.join(reading)}: only a file is read with these options.")


def _take(fields: Json, names: Any) -> Json:
    """Move these names' values out of `fields`."""
    taken = {name: fields.pop(name, None) for name in names}
    return {name: value for name, value in taken.items() if value is not None}


def _with_target(y: Any, fields: Json) -> Json:
    if y is not None and fields.setdefault("target", y) is not y:
        raise Refused("Give y or target, not both.")
    return fields


def _check(kind: Kind, request: bytes) -> None:
    """Find a slip in the request before a long upload, not after it."""
    try:
        (JobSpec if kind == "job" else StudySpec).model_validate(orjson.loads(request))
    except ValidationError as error:
        errors = [FieldError(**fault) for fault in field_errors(error)]
        raise Refused("The request is not valid.", errors=errors) from None


def _job_id(job: JobReference) -> str:
    if isinstance(job, str):
        return job
    if isinstance(job, Job | JobSummary):
        return job.id
    result = job.result if isinstance(job, Study) else job
    if result is None or not result.job:
        raise Refused("This study has no refit: only one with folds that has finished does.", 409)
    return result.job
