"""The routes, embedded and on Celery."""

import csv
import json
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from dualgap.results import Job
from tests.harness import expect, until
from tests.service.problems import (
    CSV,
    SMALL,
    assert_solved,
    on_csv,
    pointers,
    problem_of,
    slow,
    wait_for_progress,
)


def test_submit_then_poll(any_service):
    reply = any_service.http.post("/v1/jobs", json=SMALL)
    job = expect(reply, 202)
    assert (job["state"], job["done"], job["result"]) == ("queued", False, None)
    until(lambda: any_service.http.get(reply.headers["location"]).json()["done"])
    done = any_service.job(job["id"])
    assert_solved(done)
    assert set(done) == set(Job.model_fields) and done["attempts"] == 1
    times = Job.model_validate(done)
    assert times.created_at <= times.started_at <= times.finished_at


def test_a_running_job_shows_progress_and_keeps_its_best_point_when_cancelled(any_service):
    http = any_service.http
    id = expect(http.post("/v1/jobs", json=slow(), headers={"Prefer": "wait=0.1"}), 202)["id"]
    progress = wait_for_progress(any_service, id)["progress"]
    path, after = f"/v1/jobs/{id}", progress["iteration"]
    later = until(lambda: http.get(f"{path}/trace", params={"after": after}).json()["points"])
    assert min(point["iteration"] for point in later) > after
    problem_of(http.post(f"{path}/predict", json={"X": [[0, 0, 0, 0]]}), 409)

    job = expect(http.post(f"{path}/cancel", headers={"Prefer": "wait=30"}), 200)
    assert job["state"] == job["result"]["status"] == "cancelled"
    assert job["result"]["objective"] <= progress["objective"]
    assert expect(http.post(f"{path}/cancel"), 200) == job
    expect(http.post(f"{path}/predict", json={"X": [[0, 0, 0, 0]]}), 200)


@pytest.mark.parametrize("loss", ["squared", "absolute", "logistic", "hinge", "poisson", "gamma"])
def test_values_near_the_largest_float_end_with_a_status(service, loss):
    X, y = np.array([[1, 2], [3, 5], [4, 1], [2, 2], [0, 4]]), np.array([1, 2, 1, 2, 1])
    huge = [
        ({"X": X * 1e300}, {}),
        ({"X": X * [1e300, 1]}, {"standardize": True, "penalty": {"l1": 0.1}}),
        ({"weights": y * 1e300, "offset": y * -1e300}, {}),
        ({}, {"penalty": {"l2": 1e300}, "constraints": [{"type": "box", "lower": 1e300}]}),
    ]
    if loss not in ("logistic", "hinge"):
        huge.append(({"y": y * 1e300}, {}))
    for arrays, fields in huge:
        data = {name: array.tolist() for name, array in ({"X": X, "y": y} | arrays).items()}
        job = service.solve({"data": data, "loss": loss, "time_limit": 0.05, **fields})
        assert Job.model_validate(job).state == "finished", job


def test_time_limit_keeps_the_best_point(any_service):
    job = any_service.solve(slow(0.05))
    assert (job["state"], job["result"]["status"]) == ("finished", "time_limit")
    assert len(job["result"]["coefficients"]) == 4


def test_deleting_a_running_job_releases_its_waiters_and_its_worker(any_service):
    id = any_service.submit(slow())
    wait_for_progress(any_service, id)
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(
            any_service.http.get, f"/v1/jobs/{id}", headers={"Prefer": "wait=60"}
        )
        time.sleep(0.1)
        expect(any_service.http.delete(f"/v1/jobs/{id}"), 204)
        problem_of(waiter.result(), 404)
    until(lambda: re.search(f'"job":"{id}".*"superseded"', any_service.log))


def test_trace_as_json_csv_and_events(any_service):
    job = any_service.solve(slow(max_iterations=30))
    path = f"/v1/jobs/{job['id']}"
    points = any_service.http.get(f"{path}/trace").json()["points"]
    assert points[-1]["iteration"] == job["result"]["iterations"] == 30
    table = any_service.http.get(f"{path}/trace", headers={"Accept": "text/csv"})
    assert table.headers["content-type"].startswith("text/csv")
    rows = csv.DictReader(table.text.splitlines())
    assert [{k: float(v) if v else None for k, v in row.items()} for row in rows] == points
    resumed = {"Last-Event-ID": str(points[-3]["iteration"])}
    events = _events(any_service.http.get(f"{path}/events", headers=resumed).text)
    assert events[:-1] == [("state", "finished"), *(("progress", point) for point in points[-2:])]


def _events(text):
    return [(name, json.loads(data)) for name, data in re.findall("event: (.*)\ndata: (.*)", text)]


def test_events_arrive_while_the_job_runs(any_service):
    id, lines = any_service.submit(slow()), []
    with any_service.http.stream("GET", f"/v1/jobs/{id}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for line in stream.iter_lines():
            if line == "event: progress" and line not in lines[:20]:
                any_service.http.post(f"/v1/jobs/{id}/cancel")
            lines.append(line)
    events = _events("\n".join(lines))
    iterations = [point["iteration"] for name, point in events if name == "progress"]
    assert iterations and iterations == sorted(set(iterations))
    assert events[-1][0] == "done" and events[-1][1]["state"] == "cancelled"


def test_lists_are_paged_newest_first_without_coefficients(any_service):
    ids = [any_service.solve(SMALL)["id"] for _ in range(3)]
    first = any_service.http.get("/v1/jobs", params={"limit": 2, "state": "finished"}).json()
    second = any_service.http.get("/v1/jobs", params={"limit": 1, "cursor": first["next"]}).json()
    assert [job["id"] for job in first["items"] + second["items"]] == ids[::-1]
    assert first["items"][0]["result"]["status"] == "optimal"
    assert "coefficients" not in first["items"][0]["result"]
    failed = any_service.http.get("/v1/jobs", params={"state": "failed"}).json()["items"]
    assert not set(ids) & {job["id"] for job in failed}


def test_a_dataset_is_kept_while_needed_and_its_jobs_predict_without_it(any_service):
    http, dataset = any_service.http, any_service.upload("trial.csv", CSV)
    path = f"/v1/datasets/{dataset['id']}"
    assert dataset["rows"] == 12 and http.get(path).json() == dataset
    assert http.get("/v1/datasets", params={"limit": 1}).json()["items"] == [dataset]
    job = any_service.solve(on_csv(dataset))
    table = np.loadtxt(CSV.decode().splitlines()[1:], delimiter=",")
    design = np.c_[table[:, :2], np.ones(12)]
    fitted = design @ np.linalg.lstsq(design, table[:, 2])[0]
    predict = f"/v1/jobs/{job['id']}/predict"
    predictions = expect(http.post(predict, json={"dataset": dataset["id"]}), 200)["predictions"]
    assert predictions == pytest.approx(fitted, abs=1e-3)

    holder = any_service.submit(slow(data=on_csv(dataset)["data"]))
    problem_of(http.delete(path), 409)
    http.post(f"/v1/jobs/{holder}/cancel", headers={"Prefer": "wait=30"})
    expect(http.delete(path), 204)
    assert not (any_service.data_dir / "datasets" / dataset["id"]).exists()
    assert pointers(http.post("/v1/jobs", json=on_csv(dataset))) == ["/data/dataset"]
    by_name = expect(http.post(predict, json={"rows": [{"age": 1, "dose": 1}]}), 200)
    assert by_name["predictions"] == pytest.approx([predictions[1]])


def test_a_start_from_an_earlier_job_outlives_that_job(any_service):
    earlier = any_service.solve(SMALL)
    id = any_service.submit({**SMALL, "start": {"job": earlier["id"]}, "max_iterations": 0})
    expect(any_service.http.delete(f"/v1/jobs/{earlier['id']}"), 204)
    coefficients = any_service.job(id, 60)["result"]["coefficients"]
    assert coefficients == pytest.approx(earlier["result"]["coefficients"], abs=1e-9)


@pytest.mark.parametrize(
    ("path", "body", "other"),
    [
        ("/v1/jobs", json.dumps(SMALL), json.dumps({**SMALL, "seed": 1})),
        ("/v1/datasets?name=trial.csv", CSV, CSV + b"1,2,3\n"),
    ],
    ids=["job", "dataset"],
)
def test_concurrent_repeats_of_an_idempotency_key_make_one_thing(any_service, path, body, other):
    key = str(uuid.uuid4())

    def post(content):
        return any_service.http.post(path, content=content, headers={"Idempotency-Key": key})

    folders = set(any_service.data_dir.glob("datasets/*"))
    with ThreadPoolExecutor(6) as threads:
        ids = {expect(reply, 200, 201, 202)["id"] for reply in threads.map(post, [body] * 6)}
    assert len(ids) == 1
    assert {path.name for path in set(any_service.data_dir.glob("datasets/*")) - folders} <= ids
    problem_of(post(other), 409)


def _metrics(service):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_count_outcomes_even_of_deleted_jobs(any_service):
    before = _metrics(any_service)
    any_service.solve(SMALL)
    any_service.http.delete(f"/v1/jobs/{any_service.solve(SMALL)['id']}")
    after = _metrics(any_service)
    for name in (
        ("dualgap_jobs_total", "optimal", "finished"),
        ("dualgap_wait_seconds_count",),
        ("dualgap_solve_seconds_bucket", "+Inf"),
    ):
        assert after[name] - before.get(name, 0) == 2
    assert after["dualgap_queue_depth",] == 0


def test_logs_are_json_and_name_the_job(any_service):
    id = any_service.solve(SMALL)["id"]

    def messages():
        events = [event for program in any_service.programs for event in program.events()]
        return {event["message"] for event in events if event.get("job") == id}

    assert until(lambda: messages() == {"job accepted", "job ran"})
    assert all(line.startswith("{") for line in any_service.log.splitlines())


@pytest.mark.parametrize(
    ("body", "pointer"),
    [
        (b"", ""),
        (b"[]", ""),
        (b"\xff\xfe{", ""),
        (b'{"data": {"X": [[NaN]], "y": [1]}, "loss": "squared"}', ""),
        (b'{"data": {"X": [[1e999]], "y": [1]}, "loss": "squared"}', ""),
        (json.dumps({"data": SMALL["data"]}), "/loss"),
        (json.dumps({**SMALL, "tolerence": 1}), "/tolerence"),
        (json.dumps({**SMALL, "penalty": {"l1": -1}}), "/penalty/l1"),
        (json.dumps({**SMALL, "loss": "logistic"}), "/data/y"),
        (json.dumps({**SMALL, "start": {"job": "0" * 24}}), "/start/job"),
        (json.dumps({"data": {"dataset": "../.."}, "loss": "squared"}), "/data/dataset"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else None,
)
def test_a_bad_job_is_refused_with_a_pointer(service, body, pointer):
    assert pointers(service.http.post("/v1/jobs", content=body)) == [pointer]


def test_other_errors_are_problems_too(service):
    assert pointers(service.http.get("/v1/jobs?limit=0")) == ["/limit"]
    problem_of(service.http.get("/v1/nothing"), 404)
    problem_of(service.http.get("/v1/jobs/%00"), 404)
    problem_of(service.http.put("/v1/jobs"), 405)
    for name, content in (("model.pkl", CSV), ("empty.csv", b""), ("broken.npz", b"PK")):
        problem_of(service.http.post("/v1/datasets", params={"name": name}, content=content), 422)
    assert not list(service.data_dir.glob("incoming/*"))


def test_capabilities(service):
    can = expect(service.http.get("/v1/capabilities"), 200)
    assert {"squared", "quantile", "multinomial"} <= set(can["losses"])
    assert {"nonnegative", "l1_ball", "monotone"} <= set(can["constraints"])
    assert {"auto", "saga"} <= set(can["solvers"]) and "kernel" in can["models"]
    assert can["limits"]["max_queued_jobs"] == 10_000


def test_docs_load_nothing_from_another_host_and_their_examples_solve(service):
    links = re.findall('(?:src|href)="([^"]+)"', service.http.get("/docs").text)
    assert len(links) == 3
    assert all(link[0] == "/" and service.http.get(link).status_code == 200 for link in links)
    schemas = service.http.get("/openapi.json").json()["components"]["schemas"]
    for example in schemas["JobSpec"]["examples"]:
        assert service.solve(example)["result"]["status"] == "optimal"
