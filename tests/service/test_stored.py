"""What each release stored still opens whole. Never record a released version's archive again."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from tests import harness
from tests.harness import expect
from tests.service.problems import assert_solved
from tests.service.stored.record import FOLDER, KEY

ARCHIVES = sorted(FOLDER.glob("*.zip"))


def assert_holds(now, then):
    """A later version may add fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then)


def test_each_database_has_an_archive():
    assert {path.stem.split("-")[1] for path in ARCHIVES} == {"sqlite", "postgresql"}


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_stored_data_opens_whole(archive, tmp_path, request, start_service):
    shutil.unpack_archive(archive, tmp_path)
    expected, settings = json.loads((tmp_path / "expected.json").read_text()), {}
    if (dump := tmp_path / "dump.sql").exists():
        url = settings["database_url"] = request.getfixturevalue("postgres").new_database()
        restore = [harness.find_program("psql"), url, "--set", "ON_ERROR_STOP=1", "--file", dump]
        subprocess.run(restore, check=True, capture_output=True)
    service = start_service(data_dir=tmp_path, api_keys=KEY, workers=1, lease_seconds=3, **settings)
    http = service.http

    for path, reply in expected["replies"].items():
        assert_holds(expect(http.get(path), 200), reply)
    for job in expected["jobs"]:
        path, spec = f"/v1/jobs/{job['id']}", job["spec"]
        predicted = http.post(f"{path}/predict", json={"dataset": spec["data"]["dataset"]})
        assert_holds(expect(predicted, 200), job["predicted"])
        if "model" not in spec:  # the old coefficients, on the old data, give the old objective
            again = service.solve({**spec, "start": {"job": job["id"]}, "max_iterations": 0})
            before = expected["replies"][path]["result"]
            assert np.isclose(again["result"]["objective"], before["objective"], rtol=1e-9)

    queued = expected["queued"]
    assert expect(http.post("/v1/jobs", **queued["request"]), 200, 202)["id"] == queued["id"]
    assert_solved(service.job(queued["id"], wait=30))
    interrupted = service.job(expected["interrupted"], wait=30)
    assert (interrupted["state"], interrupted["attempts"]) == ("finished", 2)
