from functools import cached_property
from itertools import count

import pytest

from dualgap import datasets, tasks
from dualgap.results import Result
from dualgap.settings import Limits
from dualgap.spec import JobSpec, PredictRequest, UploadOptions
from solvers.fit import fit
from solvers.outcome import Monitor


@pytest.fixture
def ingest(tmp_path):
    """Reads bytes, text or a path as an upload; gives its description and the stored table."""
    numbers = count()

    def ingest(content, name="table.csv", limits=None, **options):
        number = next(numbers)
        if isinstance(content, str | bytes):
            path = tmp_path / f"upload{number}"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            path, name = content, content.name
        folder = tmp_path / "datasets" / str(number)
        options, limits = UploadOptions(**options), Limits(**limits or {})
        return datasets.ingest(path, folder, name, options, limits), datasets.load(folder)

    return ingest


@pytest.fixture
def cells(ingest):
    """Reads an upload into {column: cells}, with None for a missing cell."""

    def cells(*arguments, **options):
        _, table = ingest(*arguments, **options)
        return {
            name: [None if gap else column.cell(row) for row, gap in enumerate(column.gaps())]
            for name, column in table.columns.items()
        }

    return cells


class Run:
    """A job taken through every step of the service's work, in this process."""

    def __init__(self, table, spec, start=None, limits=None):
        if table is not None:
            spec["data"] = {"dataset": "d"} | spec.get("data", {})
        self.limits = Limits(**limits or {})
        self.selection = tasks.select(JobSpec(**spec), table, self.limits, start)
        self.task = self.selection.task()

    @cached_property
    def solution(self):
        return fit(self.task.problem, self.task.model, self.task.options, Monitor())

    @cached_property
    def result(self):
        return Result.model_validate_json(tasks.report(self.task, self.solution)[0])

    @property
    def packed(self):
        return tasks.pack(self.task, self.solution)

    @property
    def by_name(self):
        return dict(zip(self.result.features, self.result.coefficients, strict=True))

    def predict(self, table=None, **request):
        request = PredictRequest(**request, dataset=None if table is None else "d")
        return tasks.predict(self.packed, request, table, self.limits)


@pytest.fixture
def run(ingest):
    """Checks and builds a job on CSV text, a stored table, or (with None) inline data."""

    def run(source, loss="squared", *, earlier=None, limits=None, **spec):
        table = ingest(source)[1] if isinstance(source, str) else source
        return Run(table, {"loss": loss, "tolerance": 1e-10} | spec, earlier, limits)

    return run
