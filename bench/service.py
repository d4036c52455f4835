"""What the service costs on top of the core, embedded and on Celery + Redis + PostgreSQL.

python -m bench.service [start small burst overhead polls sharing cold] [--mode embedded|celery]
"""

import argparse
import http.client
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np
import orjson
from scipy import sparse

from bench import workloads
from dualgap.settings import usable_cores
from tests import harness
from tests.service.problems import npz, slow, wait_for_progress

WAIT = {"Prefer": "wait=60"}
L2 = 0.01


class Connection(http.client.HTTPConnection):
    """A lean client, since it shares the cores with what it measures."""

    def __init__(self, url: str) -> None:
        super().__init__(url.removeprefix("http://"), timeout=120)

    def ask(self, path: str, body: bytes | None = None, headers: dict | None = None) -> dict:
        headers = {"Content-Type": "application/json", **(headers or {})}
        self.request("POST" if body else "GET", path, body, headers)
        reply = self.getresponse()
        content = reply.read()
        assert reply.status < 300, content
        return orjson.loads(content)


def timed(call):
    began = time.perf_counter()
    value = call()
    return time.perf_counter() - began, value


@cache
def classes(rows: int, columns: int):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    z = X @ random.normal(size=columns) / np.sqrt(columns)
    return X, (z + random.logistic(size=rows) > 0) * 1.0


SMALL_DATA = dict(zip("Xy", (array.tolist() for array in classes(100, 10)), strict=True))
SMALL = json.dumps({"data": SMALL_DATA, "loss": "logistic", "penalty": {"l2": L2}}).encode()


def solve(connection: Connection, body: bytes) -> dict:
    result = connection.ask("/v1/jobs", body, WAIT)["result"]
    assert result["status"] == "optimal"
    return result


def upload(service: harness.Service, work: workloads.Workload) -> str:
    arrays = {"X": work.X}
    if sparse.issparse(work.X):
        arrays = {name: getattr(work.X, name) for name in ("data", "indices", "indptr", "shape")}
        arrays["format"] = "csr"
    return service.upload("workload.npz", npz(y=work.y, **arrays))["id"]


def first_answer(service: harness.Service) -> float:
    for program in service.programs:
        program.stop()
    began = time.perf_counter()
    for program in service.programs:
        program.start()
    service.apis[0].wait_until(lambda: service.apis[0].answers("/healthz"))
    id = service.submit(json.loads(SMALL))
    harness.until(lambda: service.job(id, wait=60)["done"], harness.COMPILE_SECONDS)
    return time.perf_counter() - began


def start(service: harness.Service) -> str:
    seconds = [first_answer(service) for _ in range(3)]
    return f"start to first answer {median(seconds):.2f} s (target 5)"


def cold(service: harness.Service) -> str:
    with tempfile.TemporaryDirectory() as empty:
        for program in service.programs:
            program.options["env"] |= {"XDG_CACHE_HOME": empty, "NUMBA_CACHE_DIR": empty}
        return f"start to first answer with nothing compiled {first_answer(service):.0f} s"


def small(service: harness.Service) -> str:
    connection = Connection(service.url)
    runs = [timed(lambda: solve(connection, SMALL)) for _ in range(330)][30:]
    middle, tail = np.percentile([seconds * 1e3 for seconds, _ in runs], [50, 99])
    core = median(result["seconds"] for _, result in runs) * 1e3
    return f"100 x 10: median {middle:.1f} ms, p99 {tail:.1f} ms, of which the core {core:.1f} ms"


def jobs_per_second(url: str, path: str, body: bytes, jobs: int = 600, clients: int = 8) -> float:
    """Each client submits its share of the jobs, and then collects their results."""

    def client(_: int) -> None:
        connection = Connection(url)
        for id in [connection.ask(path, body)["id"] for _ in range(jobs // clients)]:
            while not (job := connection.ask(f"{path}/{id}", headers=WAIT))["done"]:
                time.sleep(0.05)
            assert job["result"]["coefficients"]

    with ThreadPoolExecutor(clients) as threads:
        return jobs / timed(lambda: list(threads.map(client, range(clients))))[0]


def burst(service: harness.Service) -> str:
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), harness.free_port()
        redis = harness.Redis(folder)
        stack.callback(redis.stop)
        # One thread each is the bare service's faster setting.
        env = os.environ | {"REDIS_URL": redis.url, "OMP_NUM_THREADS": "1"}
        for name, arguments, ready in (
            ("uvicorn", f"bench.service_bare:api --port {port} --no-access-log", "running on"),
            ("celery", f"-A bench.service_bare:celery worker -c {usable_cores()}", "[queues]"),
        ):
            command = [sys.executable, "-um", name, *arguments.split()]
            program = harness.Program(command, folder / name, env=env, cwd=harness.ROOT)
            stack.callback(program.stop)
            program.wait_until(lambda program=program, ready=ready: ready in program.log)
        bare = (f"http://127.0.0.1:{port}", "/jobs", json.dumps({**SMALL_DATA, "l2": L2}).encode())
        services = ((service.url, "/v1/jobs", SMALL), bare)
        rounds = [[jobs_per_second(*each) for each in services] for _ in range(4)][1:]
    ours, theirs = np.median(rounds, axis=0)
    return f"{ours:.0f} jobs/s, the bare service {theirs:.0f} jobs/s: {ours / theirs:.2f}x"


def overhead(service: harness.Service) -> str:
    """Each workload in turn through HTTP and by a call of the core. Medians are compared."""
    from bench.problems import problem_of
    from solvers.solve import solve as solve_directly

    lines, connection = ["milliseconds: through HTTP, the core, allowed"], Connection(service.url)
    for name in workloads.WORKLOADS:
        work = workloads.make(name)
        dataset, problem = upload(service, work), problem_of(work.X, work.y, work.spec)
        body = json.dumps({**work.spec, "data": {"dataset": dataset}}).encode()
        calls = (partial(solve, connection, body), partial(solve_directly, problem))
        rounds = [[timed(call)[0] for call in calls] for _ in range(7)]
        total, core = np.median(rounds[2:], axis=0) * 1e3
        allowed = 20 + 1.1 * core
        verdict = "" if total <= allowed else "  missed"
        lines.append(f"    {name:18}{total:7.0f}{core:7.0f}{allowed:7.0f}{verdict}")
        service.http.delete(f"/v1/datasets/{dataset}")
    return "\n".join(lines)


def polls(service: harness.Service) -> str:
    row = ",".join(f"{number:.6f}" for number in classes(100, 30)[0][0]).encode() + b"\n"
    table = b",".join(b"c%d" % i for i in range(30)) + b"\n" + row * 1_000_000
    busy = [service.submit(slow(120)) for _ in range(usable_cores() + 1)]
    for id in busy:
        wait_for_progress(service, id)
    connection, seconds = Connection(service.url), []
    with ThreadPoolExecutor(1) as thread:
        upload = thread.submit(Connection(service.url).ask, "/v1/datasets?name=large.csv", table)
        while not upload.done():
            seconds.append(timed(lambda: connection.ask(f"/v1/jobs/{busy[0]}"))[0] * 1e3)
            time.sleep(0.01)
    assert upload.result()["rows"] == 1_000_000
    for id in busy:
        assert service.http.post(f"/v1/jobs/{id}/cancel").json()["state"] == "cancelled"
    middle, tail = np.percentile(seconds, [50, 99])
    return (
        f"{len(seconds)} polls with every worker busy and a {len(table) / 1e6:.0f} MB CSV being "
        f"read: median {middle:.1f} ms, p99 {tail:.1f} ms (target 50)"
    )


def sharing(service: harness.Service) -> str:
    work, count = workloads.make("logistic_tall"), 12
    body = json.dumps({**work.spec, "data": {"dataset": upload(service, work)}}).encode()

    def all_of_them(clients: int) -> float:
        with ThreadPoolExecutor(clients) as threads:
            runs = threads.map(lambda _: solve(Connection(service.url), body), range(count))
            return timed(lambda: list(runs))[0]

    def solver_seconds() -> float:
        children = [child for program in service.programs for child in program.descendants()]
        return sum(sum(child.cpu_times()[:2]) for child in children)

    all_of_them(count)
    before, in_turn = solver_seconds(), all_of_them(1)
    cores, at_once = (solver_seconds() - before) / in_turn, all_of_them(count)
    return (
        f"a lone job keeps {cores:.1f} of {usable_cores()} cores busy; {count} jobs take "
        f"{in_turn:.2f} s in turn and {at_once:.2f} s at once"
    )


@contextmanager
def deployed(mode: str) -> Iterator[harness.Service]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        backends = harness.start_backends(stack, folder)[1] if mode == "celery" else {}
        service = harness.Service(folder, **backends)
        stack.callback(service.stop)
        time.sleep(4)  # the first worker is ready; let the others start too
        yield service


MEASURES = {f.__name__: f for f in (small, burst, overhead, sharing, polls, start, cold)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=list(MEASURES))
    parser.add_argument("--mode", choices=["embedded", "celery"])
    options = parser.parse_args()
    for mode in [options.mode] if options.mode else ["embedded", "celery"]:
        with deployed(mode) as service:
            for name, measure in MEASURES.items():
                if name in options.measures:
                    print(f"{mode:9}{name:9}{measure(service)}", flush=True)


if __name__ == "__main__":
    main()
