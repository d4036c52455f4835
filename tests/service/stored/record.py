"""Record what this version stores, for later versions to open. Run it once for each release:

python -m tests.service.stored.record
"""

import json
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy import sparse

from tests import harness
from tests.harness import expect
from tests.service.problems import SMALL, npz, slow, wait_for_progress

KEY = "stored-key"
FOLDER = Path(__file__).parent


def _datasets(service):
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 3)).round(2)
    y = (X.sum(axis=1) + random.normal(size=40)).round(2)
    sites = ["Nord", "Süd", "West"]
    lines = ["dose,age,site,cured"] + [
        f"{x[0]},{x[1] if i % 9 else ''},{sites[i % 3]},{'yes' if t > 0 else 'no'}"
        for i, (x, t) in enumerate(zip(X, y, strict=True))
    ]
    csr = sparse.csr_array(X * (X > 0))
    parts = {name: getattr(csr, name) for name in ("data", "indices", "indptr", "shape")}
    return (
        service.upload("table.csv", "\n".join(lines).encode())["id"],
        service.upload("dense.npz", npz(X=X, y=y))["id"],
        service.upload("sparse.npz", npz(format="csr", y=np.arange(40) % 3, **parts))["id"],
    )


def _fill(service):
    """Store one of everything. Returns what was asked and answered."""
    http, (table, dense, sparse) = service.http, _datasets(service)
    ridge = {"data": {"dataset": dense}, "loss": "squared", "penalty": {"l2": 0.1}}
    on_table = {"dataset": table, "target": "cured", "missing": "mean"}
    specs = [
        ridge,
        {**ridge, "data": on_table, "loss": "logistic"},
        {**ridge, "data": {"dataset": sparse}, "loss": "multinomial"},
        {**ridge, "model": {"type": "polynomial", "degree": 2}},
        {**ridge, "model": {"type": "kernel", "kernel": "rbf"}},
        {**ridge, "model": {"type": "network", "hidden": [3]}, "max_iterations": 20},
    ]
    jobs = [{"id": service.solve(spec)["id"], "spec": spec} for spec in specs]
    for job in jobs:
        rows = {"dataset": job["spec"]["data"]["dataset"]}
        job["predicted"] = expect(http.post(f"/v1/jobs/{job['id']}/predict", json=rows), 200)
    for study in ({"path": {"penalty": "l1", "count": 4}, "folds": 2}, {"compare": ["auto", "gd"]}):
        reply = http.post(
            "/v1/studies", json={"job": ridge, **study}, headers={"Prefer": "wait=60"}
        )
        assert expect(reply, 200)["state"] == "finished"

    # The one worker is kept busy, so that the rest stay in the queue.
    interrupted = service.submit(slow(1.5))
    wait_for_progress(service, interrupted)
    expect(http.post(f"/v1/jobs/{service.submit(SMALL)}/cancel"), 200)
    queued = {"content": json.dumps(SMALL), "headers": {"Idempotency-Key": "once"}}
    queued_id = expect(http.post("/v1/jobs", **queued), 202)["id"]
    paths = []
    for kind in ("datasets", "jobs", "studies"):
        for item in expect(http.get(f"/v1/{kind}"), 200)["items"]:
            if item.get("done", True):
                paths.append(f"/v1/{kind}/{item['id']}")
                paths += [f"{paths[-1]}/trace"] * (kind == "jobs")
    replies = {path: expect(http.get(path), 200) for path in paths}
    assert not service.job(interrupted)["done"]
    return {
        "replies": replies,
        "jobs": jobs,
        "interrupted": interrupted,
        "queued": {"id": queued_id, "request": queued},
    }


def record(database):
    with ExitStack() as stack:
        folder, settings = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if database == "postgresql":
            postgres = harness.Postgres()
            stack.callback(postgres.stop)
            settings["database_url"] = postgres.new_database()
        service = harness.Service(folder, api_keys=KEY, workers=1, **settings)
        stack.callback(service.stop)
        (service.data_dir / "expected.json").write_text(json.dumps(_fill(service)))
        service.stop()  # by SIGKILL, so one job is left running
        if settings:
            dump = [harness.find_program("pg_dump"), "--no-owner", settings["database_url"]]
            subprocess.run([*dump, "--file", service.data_dir / "dump.sql"], check=True)
        shutil.make_archive(FOLDER / f"{version('dualgap')}-{database}", "zip", service.data_dir)


if __name__ == "__main__":
    for database in ("sqlite", "postgresql"):
        record(database)
