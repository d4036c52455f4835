"""A study as jobs. It runs briefly to make its children, and again once they have all ended.

It keeps nothing between runs but its children, so any worker can take it up after a crash.
"""

import time
from typing import Any

import orjson

from dualgap.results import StudyPoint, StudyResult
from dualgap.spec import FoldColumn, StudySpec
from dualgap.store.database import Row
from dualgap.studies import paths
from dualgap.studies.folds import assign_folds
from dualgap.studies.shared_sums import training_sums
from dualgap.studies.study import Study
from dualgap.studies.summary import path_result
from solvers.driver import Stop
from solvers.run import Run, running
from worker.work import Child, Failed, Finished, Outcome, WaitFor, Work, to_json

Json = dict[str, Any]

_EMPTY_POINT = StudyPoint().model_dump()


def run(work: Work) -> Outcome:
    request = work.store.jobs.request(work.parent_id) if work.parent_id else work.request
    fields = orjson.loads(request)
    spec = StudySpec.model_validate(fields)
    study = Study(spec, work.dataset(), work.settings, work.start)
    if work.kind == "path":
        return _run_path(work, study)
    if spec.compare:
        return _compare(work, spec, fields)
    if children := work.children():
        return _gather(work, spec, fields["job"], children)
    return _plan(work, study)


def _plan(work: Work, study: Study) -> Outcome:
    def check() -> None:
        if work.cancelled:
            raise Stop("cancelled")

    folds = study.spec.folds or 0
    if isinstance(folds, FoldColumn):
        folds = int(assign_folds(study.selection, folds).max()) + 1
    try:
        with running(Run(work.threads, check)):
            values, all_sums = paths.falling_values(study), training_sums(study, folds)
    except Stop:
        return _finish(work, {"points": []})
    parts = zip((None, *range(folds)), all_sums, strict=True)
    requests = ({"values": values, "fold": fold, "sums": sums} for fold, sums in parts)
    return WaitFor([Child("path", to_json(request)) for request in requests])


def _run_path(work: Work, study: Study) -> Finished:
    part, deadline = orjson.loads(work.request), time.monotonic() + work.time_limit(None)
    path = paths.Path(study, part["values"], work.monitor(), deadline, part["sums"])
    found = path.on_all_rows() if part["fold"] is None else path.without_fold(part["fold"])
    is_whole = len(found["points"]) == len(part["values"])
    return Finished(to_json(found), status=None if is_whole else "cancelled")


def _gather(work: Work, spec: StudySpec, job: Json, children: list[Row]) -> Outcome:
    assert spec.path
    parts = [child for child in children if child.kind == "path"]
    refit = next((child for child in children if child.kind == "job"), None)
    if failed := next((part for part in parts if part.state == "failed"), None):
        return Failed(failed.outcome, f"One of the study's jobs failed. {failed.error}")
    whole, *folds = (part.result and orjson.loads(part.result) for part in parts)
    result = path_result(spec.path, whole, folds) if whole else {"points": [], "warnings": []}
    if refit:
        result["job"] = refit.id
        if refit.state != "finished":
            result["warnings"].append(f"The refit ended {refit.state}. {refit.error or ''}".strip())
    elif "best" in result and not work.cancelled:
        return WaitFor([Child("job", to_json(_refit(spec, job, result["best"])))])
    return _finish(work, result)


def _refit(spec: StudySpec, job: Json, best: Json) -> Json:
    assert spec.path
    job = {**job, "penalty": {**job.get("penalty", {}), spec.path.penalty: best["value"]}}
    if isinstance(spec.folds, FoldColumn) and not job["data"].get("features"):
        job["data"]["exclude"] = [*(job["data"].get("exclude") or ()), spec.folds.column]
    if spec.job.model.type == "linear" and best.get("coefficients"):
        job["start"] = {"coefficients": best["coefficients"], "intercept": best["intercept"]}
    return job


def _compare(work: Work, spec: StudySpec, fields: Json) -> Outcome:
    children = work.store.jobs.children(work.id, "summary")
    if not children:
        jobs = [{**fields["job"], "solver": solver} for solver in fields["compare"]]
        return WaitFor([Child("job", to_json(job)) for job in jobs])
    points, warnings = [], []
    for solver, child in zip(spec.compare or (), children, strict=True):
        summary = orjson.loads(child.summary or b"{}")
        facts = {name: value for name, value in summary.items() if name in _EMPTY_POINT}
        points.append({**facts, "solver": solver.type, "job": child.id})
        if child.error:
            warnings.append(f"{solver.type} failed. {child.error}")
    return _finish(work, {"points": points, "warnings": warnings})


def _finish(work: Work, result: Json) -> Finished:
    """Fill in the fields of `StudyResult` without having it check millions of coefficients."""
    result = StudyResult(points=[]).model_dump() | result
    result["points"] = [_EMPTY_POINT | point for point in result["points"]]
    for choice in ("best", "one_se"):
        result[choice] = result[choice] and _EMPTY_POINT | result[choice]
    return Finished(to_json(result), status="cancelled" if work.cancelled else None)
