"""Kill workers, APIs and Redis at random under a stream of jobs, then audit every job.

python -m bench.soak embedded|celery [--jobs 2000] [--kills 30] [--seed 0]
"""

import argparse
import json
import random
import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import psutil
import sqlalchemy as sa
from scipy.optimize import linprog, minimize, nnls

from dualgap.settings import Settings
from dualgap.store import Store, schema
from tests import harness
from tests.service.problems import npz, ridge, slow
from worker import processes

KINDS = {"ridge": 37, "nonnegative": 15, "logistic": 15, "median": 10, "stored": 10}
KINDS |= {"slow": 5, "cancelled": 5, "study": 3}
DEADLINE_SECONDS = 900


@dataclass
class Case:
    kind: str
    spec: dict
    optimum: float
    id: str = ""
    first_final: dict | None = None

    @property
    def route(self) -> str:
        return "/v1/studies" if self.kind == "study" else "/v1/jobs"


def least_absolute(X, y) -> float:
    """The dual linear program: the most y.u with X'u = 0, sum u = 0 and |u| <= 1."""
    design = np.c_[X, np.ones(len(y))].T
    return -linprog(-y, A_eq=design, b_eq=np.zeros(len(design)), bounds=(-1, 1)).fun / len(y)


def make_case(kind: str, seed: int, stored: list[Case]) -> Case:
    """Every case has its own data, so that an answer given to the wrong job is noticed."""
    if kind == "stored":
        shared = stored[seed % len(stored)]
        return Case(kind, shared.spec, shared.optimum)
    spec, optimum = ridge(seed)
    data = spec["data"]
    X, y = np.array(data["X"]), np.array(data["y"])
    if kind == "nonnegative":
        spec = {"data": data, "loss": "squared", "constraints": ["nonnegative"]}
        optimum = nnls(X - X.mean(axis=0), y - y.mean())[1] ** 2 / (2 * len(y))
    elif kind == "logistic":
        signs = np.where(y > np.median(y), 1, -1)
        spec = {**spec, "data": {"X": data["X"], "y": signs.tolist()}, "loss": "logistic"}

        def objective(w):
            return np.logaddexp(0, -signs * (X @ w[1:] + w[0])).mean() + 0.05 * w[1:] @ w[1:]

        optimum = minimize(objective, np.zeros(5), tol=1e-8).fun
    elif kind == "median":
        spec, optimum = {"data": data, "loss": "absolute"}, least_absolute(X, y)
    elif kind in ("slow", "cancelled"):
        spec, optimum = slow(0.4, data=data), least_absolute(X, y)
    elif kind == "study":
        values = [1.0, spec["penalty"]["l2"]]
        spec = {"job": spec, "path": {"penalty": "l2", "values": values}, "folds": 3}
    return Case(kind, spec, optimum)


def is_right(case: Case, job: dict) -> bool:
    result = job["result"]
    if case.kind == "cancelled" and job["state"] == "cancelled":
        return not result or (result["objective"] or np.inf) >= case.optimum * (1 - 1e-9)
    if job["state"] != "finished":
        return False
    if case.kind in ("slow", "cancelled"):  # stopped early: the objective is that of its point
        X, y = (np.array(case.spec["data"][name]) for name in "Xy")
        there = np.abs(y - X @ result["coefficients"] - result["intercept"]).mean()
        return np.isclose(result["objective"], there) and there >= case.optimum * (1 - 1e-9)
    if case.kind == "study":
        result = result["points"][-1]
    return result["status"] == "optimal" and abs(result["objective"] / case.optimum - 1) < 2e-6


class Soak:
    def __init__(self, service: harness.Service, redis: harness.Redis | None, seed: int) -> None:
        self.service, self.redis, self.random = service, redis, random.Random(seed)
        self.clients = [service.client(api=index) for index in range(len(service.apis))]
        self.store = Store(Settings(**service.settings))
        self.kills: Counter[str] = Counter()
        self.deadline = time.monotonic() + DEADLINE_SECONDS
        self.orphans: list[psutil.Process] = []

    def ask(self, method: str, path: str, **request) -> dict:
        """As a careful client would: try any API until one answers."""
        while time.monotonic() < self.deadline:
            with suppress(httpx.TransportError):
                reply = random.choice(self.clients).request(method, path, **request)
                if reply.status_code != 503:
                    return harness.expect(reply, 200, 202)
            time.sleep(0.2)
        raise TimeoutError(path)

    def submit(self, index: int, case: Case, due: float) -> None:
        time.sleep(max(0.0, due - time.monotonic()))
        headers = {"Idempotency-Key": str(index), "Prefer": f"wait={index % 4 / 20}"}
        job = self.ask("POST", case.route, json=case.spec, headers=headers)
        case.id = job["id"]
        if case.kind == "cancelled":
            job = self.ask("POST", f"/v1/jobs/{case.id}/cancel", headers={"Prefer": "wait=0"})
        case.first_final = job if job["done"] else None

    def kill_something(self) -> None:
        targets = ["solver", "solver", "api"] + (["worker", "redis"] if self.redis else [])
        target = self.random.choice(targets)
        if target == "solver":
            busy = sa.select(schema.jobs.c.pid).where(schema.in_state("running"))
            ours = {child.pid for p in self.service.programs for child in p.descendants()}
            for _ in range(100):
                if pids := [row.pid for row in self.store.database.rows(busy) if row.pid in ours]:
                    processes.kill(self.random.choice(pids))
                    self.kills["solver mid-job"] += 1
                    return
                time.sleep(0.02)
            return
        programs = {"api": self.service.apis, "worker": self.service.workers, "redis": [self.redis]}
        program = self.random.choice(programs[target])
        self.orphans += program.descendants()
        program.kill()
        time.sleep(self.random.uniform(0, 0.5))
        program.start()
        self.kills[target] += 1

    def audit(self, cases: list[Case]) -> list[str]:
        faults, states, attempts = [], Counter(), Counter()
        for case in cases:
            job = {"done": False}
            while not job["done"]:
                job = self.ask("GET", f"{case.route}/{case.id}", headers={"Prefer": "wait=10"})
            states[job["state"]] += 1
            attempts[job.get("attempts", 1)] += 1
            if not is_right(case, job):
                faults.append(f"wrong answer to a {case.kind} job: {json.dumps(job)}")
            elif case.kind == "study":
                refit = self.ask("GET", f"/v1/jobs/{job['result']['job']}")
                if not is_right(Case("refit", {}, job["result"]["best"]["objective"]), refit):
                    faults.append(f"wrong refit: {json.dumps(refit)}")
            if case.first_final not in (None, job):
                faults.append(f"{case.id} changed after it was done")
        rows = self.store.database.rows(sa.select(*schema.jobs.c["id", "kind", "parent_id"]))
        if sorted(row.id for row in rows if not row.parent_id) != sorted(c.id for c in cases):
            faults.append("the stored jobs are not the accepted ones")
        children = Counter(row.parent_id for row in rows if row.parent_id)
        if any(count != 5 for count in children.values()):  # all rows, three folds and the refit
            faults.append("a study made its jobs more than once")
        totals = self.store.tallies.totals()
        ended = sum(count for name, count in totals.items() if name.startswith("ended"))
        if ended != sum(row.kind == "job" for row in rows):
            faults.append("the metrics do not count each job once")
        final = r'"job":"(\w+)","attempt":\d+,"state":"(?:finished|cancelled|failed)"'
        endings = Counter(re.findall(final, self.service.log))
        faults += [f"{id} ended {count} times" for id, count in endings.items() if count > 1]
        alive = [p for p in self.orphans if p.is_running() and processes.status(p.pid) != "dead"]
        faults += [f"orphan: {process}" for process in alive]
        print(f"states {dict(states)}; jobs by attempts {dict(sorted(attempts.items()))}")
        return faults


def stored_case(service: harness.Service, seed: int) -> Case:
    spec, optimum = ridge(seed, rows=5000, columns=20)
    dataset = service.upload("stored.npz", npz(**spec["data"]))
    return Case("stored", {**spec, "data": {"dataset": dataset["id"]}}, optimum)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["embedded", "celery"])
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=90, help="how long jobs keep arriving")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, redis, shape = Path(stack.enter_context(tempfile.TemporaryDirectory())), None, {}
        if options.mode == "celery":
            redis, shape = harness.start_backends(stack, folder)
            shape |= {"apis": 2, "celery_workers": 2, "workers": 2}
        service = harness.Service(folder, **shape)
        stack.callback(service.stop)
        soak = Soak(service, redis, options.seed)
        stored = [stored_case(service, seed) for seed in range(5)]
        kinds = soak.random.choices(list(KINDS), list(KINDS.values()), k=options.jobs)
        cases = [make_case(kind, options.seed * 10**6 + i, stored) for i, kind in enumerate(kinds)]

        began, pause = time.monotonic(), options.seconds / options.kills
        with ThreadPoolExecutor(8) as threads:
            submissions = [
                threads.submit(soak.submit, i, case, began + i * options.seconds / len(cases))
                for i, case in enumerate(cases)
            ]
            # Kills go on for as long as jobs arrive, and until there have been enough.
            while time.monotonic() < began + options.seconds or (
                soak.kills.total() < options.kills and time.monotonic() < soak.deadline
            ):
                time.sleep(soak.random.uniform(0.2, 1.1) * pause)
                soak.kill_something()
            for submission in submissions:
                submission.result()
        faults = soak.audit(cases)
        seconds = time.monotonic() - began
        print(f"{len(cases)} jobs, {soak.kills.total()} kills {dict(soak.kills)}, {seconds:.0f} s")
    print("\n".join(faults) or "every job ended once, with the right answer")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
