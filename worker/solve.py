"""An ordinary job: from its request to its result."""

from dataclasses import replace

import orjson

from dualgap import tasks
from dualgap.spec import JobSpec
from solvers.fit import fit
from worker.work import Finished, Work


def run(work: Work) -> Finished:
    spec = JobSpec.model_validate(orjson.loads(work.request))
    task = tasks.build(spec, work.dataset(), work.settings, work.start)
    time_limit = work.time_limit(task.options.time_limit)
    options = replace(task.options, threads=work.threads, time_limit=time_limit)
    solution = fit(task.problem, task.model, options, work.monitor())
    result, summary = tasks.report(task, solution)
    return Finished(result, summary, solution.status, tasks.pack(task, solution))
