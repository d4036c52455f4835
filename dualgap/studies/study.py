"""A study's request, checked against its data."""

from dataclasses import dataclass
from functools import cached_property

from dualgap import tasks
from dualgap.datasets.table import Table
from dualgap.errors import InvalidInput, enforce
from dualgap.settings import Limits
from dualgap.spec import FoldColumn, JobSpec, StudySpec
from dualgap.studies.folds import check_folds


@dataclass(frozen=True)
class Study:
    spec: StudySpec
    dataset: Table | None
    limits: Limits
    start: bytes | None

    def check(self) -> None:
        """Raise `InvalidInput` for whatever can be known to be wrong without solving."""
        spec = self.spec
        for index, solver in enumerate(spec.compare or ()):
            self._select(spec.job.model_copy(update={"solver": solver}), f"/compare/{index}")
        if spec.path:
            selection = self.selection
            values = spec.path.count or len(spec.path.values or ())
            each = selection.outline.coefficient_count
            enforce(self.limits, "max_path_entries", values * each, "coefficients", "/path")
            if spec.folds:
                check_folds(selection, spec.folds)

    @cached_property
    def selection(self) -> tasks.Selection:
        """The path's data. Its penalty counts as present, so no level is held at 0 along it."""
        assert self.spec.path
        job = self.spec.job
        penalty = job.penalty.model_copy(update={self.spec.path.penalty: 1.0})
        return self._select(job.model_copy(update={"penalty": penalty}), "/job/solver")

    def _select(self, job: JobSpec, solver_pointer: str) -> tasks.Selection:
        column = self.spec.folds.column if isinstance(self.spec.folds, FoldColumn) else None
        try:
            return tasks.select(job, self.dataset, self.limits, self.start, column)
        except InvalidInput as refusal:
            if refusal.pointer == "/solver":
                raise InvalidInput(solver_pointer, refusal.detail) from None
            if refusal.pointer.startswith("/folds"):
                raise
            raise refusal.under("/job") from None
