"""Past a limit the refusal is quick and names the setting, under a cap on memory and time."""

import gzip
import http.client
import io
import json

import numpy as np
import pytest

from dualgap.settings import Settings
from tests import harness
from tests.harness import expect
from tests.service.problems import SMALL, assert_solved, npz, problem_of, slow, wait_for_progress

SECONDS = 10
MEMORY = 600 * 2**20


@pytest.fixture(scope="module")
def strict(launch):
    """The limits on shapes keep their defaults. Reaching the cap on memory gives another error."""
    service = launch(
        workers=1,
        max_body_bytes=2**22,
        max_upload_bytes=2**22,
        max_decompressed_bytes=2**24,
        max_queued_jobs=2,
        max_run_seconds=2,
        max_memory_bytes=MEMORY,
        allowed_hosts="solver.example",
    )
    service.http.timeout = SECONDS
    yield service
    service.stop()


def assert_refused(reply, setting):
    assert f"DUALGAP_{setting}" in problem_of(reply, reply.status_code)["detail"]
    assert reply.status_code in (413, 422)


@pytest.mark.parametrize(
    ("path", "setting"),
    [("/v1/jobs", "MAX_BODY_BYTES"), ("/v1/datasets?name=a.csv", "MAX_UPLOAD_BYTES")],
)
def test_a_large_body(strict, path, setting):
    unannounced = (b" " * 2**20 for _ in range(5))
    assert_refused(strict.http.post(path, content=unannounced), setting)
    connection = http.client.HTTPConnection(strict.url.removeprefix("http://"), timeout=SECONDS)
    connection.request("POST", path, headers={"Content-Length": str(10**12)})  # and no body
    assert connection.getresponse().status == 413
    connection.close()
    assert not list(strict.data_dir.glob("incoming/*"))


def _sparse(rows, columns):
    return {"shape": [rows, columns], "indptr": [0, 0, 0], "indices": [], "data": []}


def _job(X, y=(0, 1), loss="squared", **fields):
    return json.dumps({"data": {"X": X, "y": list(y)}, "loss": loss, **fields})


_WIDE = np.eye(2, 300).tolist()
JOBS = {
    "lists": ("[" * 10**6, "MAX_NESTING"),
    "objects": ('{"a":' * 40 + "1" + "}" * 40, "MAX_NESTING"),
    "sparse columns": (_job(_sparse(2, 2 * 10**9)), "MAX_FEATURES"),
    "classes": (_job([[1]] * 2000, range(2000), "multinomial"), "MAX_CLASSES"),
    "polynomial": (_job(_WIDE, model={"type": "polynomial", "degree": 8}), "MAX_"),
    "kernel": (
        _job([[1]] * 10**5, [1] * 10**5, model="kernel", penalty={"l2": 1}),
        "MAX_MODEL_ENTRIES",
    ),
    "run time": (_job(_WIDE, time_limit=3), "MAX_RUN_SECONDS"),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_large_job(strict, name):
    body, setting = JOBS[name]
    assert_refused(strict.http.post("/v1/jobs", content=body), setting)


def test_brackets_in_text_are_not_nesting(strict):
    names = ["[" * 50, '\\"' + "{" * 50, "c\\", "[[d"]
    assert_solved(strict.solve({**SMALL, "data": {**SMALL["data"], "features": names}}))


def _zip_bomb():
    file = io.BytesIO()
    np.savez_compressed(file, X=np.zeros((2**19, 8)), y=np.zeros(2**19))
    return file.getvalue()


def _declared(rows, columns):
    empty = {"data": np.zeros(0), "indices": np.zeros(0, int), "indptr": np.zeros(3, int)}
    return npz(format="csr", shape=[rows, columns], y=np.zeros(2), **empty)


FILES = {
    "bomb.csv.gz": (lambda: gzip.compress(b"1,2\n" * 2**23, 1), "MAX_DECOMPRESSED_BYTES"),
    "bomb.npz": (_zip_bomb, "MAX_DECOMPRESSED_BYTES"),
    "rows.npz": (lambda: _declared(10**12, 2), "MAX_ROWS"),
    "columns.npz": (lambda: _declared(2, 10**12), "MAX_FEATURES"),
    "index.svm": (lambda: b"1 2000000000:1\n0 1:1\n", "MAX_FEATURES"),
    "wide.csv": (lambda: (b"1," * 200_000 + b"1\n") * 3, "MAX_COLUMNS"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_large_file(strict, name):
    make, setting = FILES[name]
    assert_refused(strict.http.post("/v1/datasets", params={"name": name}, content=make()), setting)


def test_a_full_queue_and_the_cap_on_run_time(strict):
    endless = strict.submit(slow(None))
    wait_for_progress(strict, endless)
    queued = [strict.submit(SMALL) for _ in range(2)]
    refusal = strict.http.post("/v1/jobs", json=SMALL)
    problem_of(refusal, 429)
    assert int(refusal.headers["retry-after"]) > 0
    assert "dualgap_queue_depth 2.0" in strict.http.get("/metrics").text
    cancelled = expect(strict.http.post(f"/v1/jobs/{queued[0]}/cancel"), 200)
    assert (cancelled["state"], cancelled["attempts"]) == ("cancelled", 0)
    assert strict.job(endless, wait=9)["result"]["status"] == "time_limit"
    assert_solved(strict.job(queued[1], wait=9))


def test_an_allowed_host(strict):
    expect(strict.http.get("/v1/jobs", headers={"Host": "Solver.example:8000"}), 200)


def test_every_setting_is_documented():
    page = (harness.ROOT / "docs" / "deploying.md").read_text()
    assert [name for name in Settings.model_fields if f"`DUALGAP_{name.upper()}`" not in page] == []
