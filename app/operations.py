"""What the routes do, free of HTTP. Each may run in a helper process, or in the command line."""

import re
from pathlib import Path
from typing import TypeVar

import numpy as np
import orjson
from pydantic import BaseModel, ValidationError

from dualgap import datasets, tasks
from dualgap.datasets.table import Table
from dualgap.errors import InvalidInput, TooLarge, field_errors
from dualgap.settings import Limits
from dualgap.spec import JobSpec, PredictRequest, UploadOptions
from dualgap.store import Store
from dualgap.store.errors import Conflict, NotFound
from dualgap.store.jobs import References
from dualgap.store.owned import Idempotency
from dualgap.store.schema import FINAL

Model = TypeVar("Model", bound=BaseModel)

_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


class InvalidFields(InvalidInput):
    """Several faults at once. As an `InvalidInput`, it is the first of them."""

    errors: list[dict[str, str]]


def parse(model: type[Model], body: bytes, limits: Limits) -> Model:
    steps = np.frombuffer(_STRINGS.sub(b"", body).translate(_STEPS, _NOT_BRACKETS), np.int8)
    if steps.cumsum(dtype=np.int32).max(initial=0) > limits.max_nesting:
        detail = f"The JSON is nested more than {limits.max_nesting} deep (DUALGAP_MAX_NESTING)."
        raise TooLarge("", detail)
    try:
        return model.model_validate(orjson.loads(body))
    except orjson.JSONDecodeError as error:
        raise InvalidInput(
            "",
            f"The body is not JSON: {error.msg} at line {error.lineno}, column {error.colno}. "
            "Numbers must be finite: JSON has no NaN or Infinity.",
        ) from None
    except ValidationError as error:
        errors = field_errors(error)
        refusal = InvalidFields(errors[0]["pointer"], errors[0]["detail"])
        refusal.errors = errors
        raise refusal from None


def load_dataset(store: Store, owner: str, id: str | None, pointer: str) -> Table | None:
    if id is None:
        return None
    try:
        store.datasets.get(owner, id)
        return datasets.load(store.settings.dataset_folder(id))
    except (NotFound, FileNotFoundError):
        raise InvalidInput(pointer, "There is no such dataset.") from None


def resolve(store: Store, owner: str, spec: JobSpec) -> tuple[Table | None, References]:
    """Look up what a job names, among what its owner may see."""
    dataset = load_dataset(store, owner, spec.dataset_id, "/data/dataset")
    if spec.start is None or spec.start.job is None:
        return dataset, References(spec.dataset_id, None)
    try:
        return dataset, References(spec.dataset_id, fit_of(store, owner, spec.start.job))
    except (NotFound, Conflict) as error:
        raise InvalidInput("/start/job", str(error)) from None


def check_job(store: Store, owner: str, body: bytes) -> References:
    spec = parse(JobSpec, body, store.settings)
    dataset, references = resolve(store, owner, spec)
    tasks.check(spec, dataset, store.settings, references.start)
    return references


def fit_of(store: Store, owner: str, job_id: str) -> bytes:
    job = store.jobs.get(owner, job_id, part="fit")
    if job.fit is None:
        why = f"it ended {job.outcome or job.state}" if job.state in FINAL else f"it is {job.state}"
        raise Conflict(f"That job has no coefficients: {why}.")
    return job.fit


def predict(store: Store, owner: str, job_id: str, body: bytes) -> bytes:
    """The JSON of `Predictions`."""
    fit = fit_of(store, owner, job_id)
    request = parse(PredictRequest, body, store.settings)
    dataset = load_dataset(store, owner, request.dataset, "/dataset")
    predictions = tasks.predict(fit, request, dataset, store.settings)
    return predictions.model_dump_json(exclude_none=True).encode()


def add_dataset(
    store: Store,
    owner: str,
    file: Path,
    name: str,
    options: UploadOptions,
    scratch: Path,
    idempotency: Idempotency | None = None,
) -> str:
    """Read `file`, which stays where it is. `scratch` is a `store.datasets.new_scratch()`."""
    folder = scratch / "dataset"
    description = datasets.ingest(file, folder, name, options, store.settings)
    return store.datasets.add(owner, folder, description.model_dump_json().encode(), idempotency)
