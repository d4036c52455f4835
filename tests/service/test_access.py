"""Each key sees only its own. With no keys, only this machine's own programs get in."""

import httpx
import pytest

from app.server import serve
from dualgap.settings import Settings
from tests.harness import expect
from tests.service.problems import CSV, SMALL, assert_solved, on_csv, pointers, problem_of

ALICE, BOB = "alice-0f3a9c51", "bob-77d2e8b4"
OPEN = {"/healthz", "/readyz"}


@pytest.fixture(scope="module", params=["embedded", "celery"])
def keyed(request, launch):
    service = launch(request.param, api_keys=f"{ALICE}, {BOB}", workers=1, log_level="DEBUG")
    yield service
    service.stop()


@pytest.fixture
def bob(keyed):
    with keyed.client(BOB) as client:
        yield client


def routes(service):
    """From the schema, so that a route added later is tested too."""
    paths = service.http.get("/openapi.json").json()["paths"]
    return [(method, path) for path, methods in paths.items() for method in methods]


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", f"Basic {ALICE}", ALICE])
def test_every_route_needs_a_key(keyed, header):
    with keyed.client() as stranger:
        for method, path in routes(keyed):
            headers = {"Authorization": header} if header else {}
            reply = stranger.request(method, path.replace("{id}", "0" * 24), headers=headers)
            if path in OPEN:
                expect(reply, 200)
            else:
                problem_of(reply, 401)
                assert reply.headers["www-authenticate"] == "Bearer"


def test_another_key_reaches_nothing_by_any_route(keyed, bob):
    dataset = keyed.upload("trial.csv", CSV)
    study = {"job": on_csv(dataset), "compare": ["auto"]}
    study = expect(keyed.http.post("/v1/studies", json=study, headers={"Prefer": "wait=60"}), 200)
    job = study["result"]["points"][0]["job"]
    ids = {"jobs": job, "datasets": dataset["id"], "studies": study["id"]}
    for method, path in routes(keyed):
        if "{id}" in path:
            for id in ids.values():
                reply = bob.request(method, path.replace("{id}", id), json={"X": [[1, 2]]})
                problem_of(reply, 404)
    for name, id in ids.items():
        assert id not in bob.get(f"/v1/{name}").text
        assert id in keyed.http.get(f"/v1/{name}").text

    for spec, pointer in (
        (on_csv(dataset), "/data/dataset"),
        ({**SMALL, "start": {"job": job}}, "/start/job"),
    ):
        assert pointers(bob.post("/v1/jobs", json=spec)) == [pointer]
        inside_a_study = bob.post("/v1/studies", json={"job": spec, "compare": ["auto"]})
        assert pointers(inside_a_study) == [f"/job{pointer}"]
    own = expect(bob.post("/v1/jobs", json=SMALL, headers={"Prefer": "wait=60"}), 200)
    on_anothers = bob.post(f"/v1/jobs/{own['id']}/predict", json={"dataset": dataset["id"]})
    assert pointers(on_anothers) == ["/dataset"]


def test_idempotency_keys_belong_to_their_api_key(keyed, bob):
    headers = {"Idempotency-Key": "same"}
    for request in (
        {"url": "/v1/jobs", "json": SMALL},
        {"url": "/v1/datasets?name=a.csv", "content": CSV},
    ):
        made = {
            client.post(**request, headers=headers).json()["id"] for client in (keyed.http, bob)
        }
        assert len(made) == 2


def test_keys_and_data_stay_out_of_logs_and_keys_out_of_the_store(keyed):
    secret = "patient_4711"
    assert_solved(keyed.solve({**SMALL, "data": {**SMALL["data"], "features": [secret, *"abc"]}}))
    keyed.upload(f"{secret}.csv", CSV.replace(b"dose", secret.encode()))
    keyed.http.post("/v1/jobs", json={**SMALL, secret: 1})
    assert "job accepted" in keyed.log
    assert not any(text in keyed.log for text in (ALICE, BOB, secret))
    stored = b"".join(path.read_bytes() for path in keyed.data_dir.glob("*.sqlite*"))
    assert ALICE.encode() not in stored


def test_a_fault_inside_shows_no_traceback_and_no_path(keyed):
    dataset = keyed.upload("trial.csv", CSV)
    for file in (keyed.data_dir / "datasets" / dataset["id"]).iterdir():
        file.write_bytes(b"patient_4711")
    reply = keyed.http.post("/v1/jobs", json=on_csv(dataset))
    problem_of(reply, 500)
    assert str(keyed.data_dir) not in reply.text
    assert '"message":"request failed"' in keyed.log and "patient_4711" not in keyed.log


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example:8000"},
        {"Host": "[::1"},
        {"Origin": "https://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_without_keys_a_web_page_cannot_drive_it(service, headers):
    problem_of(service.http.post("/v1/jobs", json=SMALL, headers=headers), 403)
    problem_of(service.http.get("/v1/jobs", headers=headers), 403)


def test_without_keys_its_own_page_can(service):
    for host in (httpx.URL(service.url).netloc.decode(), "localhost:8000", "[::1]:8000"):
        reply = service.http.get("/v1/jobs", headers={"Host": host, "Origin": f"http://{host}"})
        assert reply.status_code == 200 and reply.headers["x-frame-options"] == "DENY"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_without_keys_it_listens_on_loopback_only(tmp_path, monkeypatch, host):
    def refuse_to_bind(*arguments, **options):
        raise OSError(0, "got as far as binding")

    monkeypatch.setattr("socket.create_server", refuse_to_bind)
    monkeypatch.setattr("app.server.configure_logging", lambda level: None)
    with pytest.raises(ValueError, match="DUALGAP_API_KEYS"):
        serve(Settings(host=host, data_dir=tmp_path))
    for told in ({"api_keys": ALICE}, {"allow_unauthenticated": True}):
        with pytest.raises(ValueError, match="got as far as binding"):
            serve(Settings(host=host, data_dir=tmp_path, **told))


def test_a_blank_list_of_keys_does_not_open_the_service(monkeypatch):
    monkeypatch.setenv("DUALGAP_API_KEYS", " , ")
    with pytest.raises(ValueError, match="only commas"):
        Settings()
