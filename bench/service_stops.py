"""How soon a time limit and a cancel take effect through HTTP, on the large workloads.

python -m bench.service_stops [WORKLOAD ...] [--scale 1] [--mode embedded|celery]
"""

import argparse
import time

import numpy as np

from bench import workloads
from bench.service import deployed, timed, upload
from tests import harness

FRACTIONS = (0.3, 0.6)  # of a whole solve


def kept(work: workloads.Workload, job: dict) -> str:
    """What a stopped job holds. A point must be feasible, and have the objective it claims."""
    result = job["result"]
    if not result or result["coefficients"] is None:
        return "no point yet"
    there = workloads.objective(work, result["coefficients"], result["intercept"])
    assert np.isclose(result["objective"], there, rtol=1e-9), job
    assert workloads.violation(work.spec, result["coefficients"]) < 1e-7
    return result["status"]


def measure(service: harness.Service, name: str, scale: float) -> float:
    work = workloads.make(name, 0, scale)
    dataset = upload(service, work)
    spec = {**work.spec, "data": {"dataset": dataset}, "tolerance": 1e-12}
    whole = service.solve({**spec, "time_limit": 3})["result"]["seconds"]
    limits, cancels, ends = [], [], set()
    for seconds in (fraction * whole for fraction in FRACTIONS):
        taken, job = timed(lambda limit=seconds: service.solve({**spec, "time_limit": limit}))
        limits.append(taken - seconds)
        ends.add(kept(work, job))
        cancel = f"/v1/jobs/{service.submit(spec)}/cancel"
        time.sleep(seconds)
        taken, reply = timed(lambda p=cancel: service.http.post(p, headers={"Prefer": "wait=60"}))
        cancels.append(taken)
        ends.add(kept(work, reply.json()))
    service.http.delete(f"/v1/datasets/{dataset}")
    print(f"{name:18}{whole:8.2f}{max(limits):12.2f}{max(cancels):8.2f}  {', '.join(sorted(ends))}")
    return max(*limits, *cancels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(workloads.WORKLOADS))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    parser.add_argument("--mode", choices=["embedded", "celery"], default="embedded")
    options = parser.parse_args()
    with deployed(options.mode) as service:
        print(f"{'seconds':18}{'solve':>8}{'past limit':>12}{'cancel':>8}  ended")
        worst = max(measure(service, name, options.scale) for name in options.names)
    print(f"the slowest stop took {worst:.2f} s (target 1)")


if __name__ == "__main__":
    main()
