"""The client behind a proxy that loses replies, refuses requests and cuts long polls short."""

import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dualgap import Client, Unreachable
from tests.client.samples import ENDLESS, fitted_prices, houses, regression
from tests.harness import free_port


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append((self.command, self.path, body))
        fault = proxy.fault(Counter(proxy.requests)[proxy.requests[-1]])
        if isinstance(fault, int):
            return self.answer(fault, b"<html>Try later</html>")
        dropped = ("Host", "Prefer") if fault == "impatient" else ("Host",)
        headers = {name: value for name, value in self.headers.items() if name not in dropped}
        reply = proxy.upstream.request(self.command, self.path, content=body, headers=headers)
        if fault != "lost":
            self.answer(reply.status_code, reply.content)

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_DELETE = relay


@pytest.fixture
def proxy(service):
    """`fault(n)` says what happens to the nth copy of a request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.upstream, proxy.requests, proxy.fault = service.http, [], lambda copy: None
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.mark.parametrize("fault", ["lost", 429, 502, 503])
def test_a_repeated_request_makes_one_dataset_and_one_job(client, proxy, table, fault):
    jobs, datasets = len(list(client.jobs())), len(list(client.datasets()))
    proxy.fault = lambda copy: fault if copy == 1 else None
    with Client(proxy.url) as flaky:
        dataset = flaky.upload(table)
        result = flaky.solve(dataset, "price", loss="squared")
        assert (len(list(client.jobs())), len(list(client.datasets()))) == (jobs + 1, datasets + 1)
        assert flaky.predict(result, dataset).predictions == pytest.approx(fitted_prices(houses()))
        flaky.delete(dataset)
    assert len(list(client.datasets())) == datasets


def test_waiting_goes_on_when_a_long_poll_ends_and_does_not_spin(proxy):
    proxy.fault = lambda copy: "impatient"
    with Client(proxy.url) as client:
        result = client.solve(*regression(), **{**ENDLESS, "time_limit": 0.7})
    assert result.status == "time_limit"
    assert 3 <= len(proxy.requests) < 100


def test_large_arrays_travel_in_binary(proxy):
    X, y = regression(5000, 20)
    with Client(proxy.url) as client:
        client.solve(X, y, loss="squared")
    assert sum(len(body) for _, _, body in proxy.requests) < 1.01 * (X.nbytes + y.nbytes)


def test_retries_end_with_the_cause(proxy):
    proxy.fault = lambda copy: 503
    with Client(proxy.url, retry_seconds=0.3) as client, pytest.raises(Unreachable, match="503"):
        client.get("a")
    proxy.fault = lambda copy: 200
    with Client(proxy.url) as client, pytest.raises(Unreachable, match="not dualgap"):
        client.get("a")


def test_a_wrong_address_is_named_without_its_password():
    address = f"127.0.0.1:{free_port()}"
    with Client(f"http://me:secret@{address}") as client, pytest.raises(Unreachable) as error:
        client.get("a")
    assert address in str(error.value) and "secret" not in str(error.value)
