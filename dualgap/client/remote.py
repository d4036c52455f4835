"""A service across HTTP. Every request is safe to repeat, so any that fails in passing is."""

import random
import time
import uuid
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import orjson
from pydantic import ValidationError

from dualgap.client.backend import Json
from dualgap.client.errors import Refused, Unreachable, error_for
from dualgap.client.replies import Kind
from dualgap.results import ProblemDetails

_ROUTES = {"job": "/v1/jobs", "study": "/v1/studies", "dataset": "/v1/datasets"}
_JSON = {"Content-Type": "application/json"}
_PASSING_STATUSES = {408, 429, 502, 503, 504}
_PASSING_ERRORS = (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError)
_FIRST_CONTACT_SECONDS = 1.0  # a wrong address should not take a minute to report
_ANSWER_SECONDS = 30.0
_READING_SECONDS = 3600.0  # the service reads a large file, or predicts its rows, before it answers


class _FileBody:
    """Starts from the top each time it is iterated, so that a retry sends the whole file."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __iter__(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            while chunk := file.read(1 << 20):
                yield chunk


class RemoteBackend:
    def __init__(self, url: str, api_key: str | None, retry_seconds: float) -> None:
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise Refused("The API key may hold only printable ASCII characters.")
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key else {},
            )
        except httpx.InvalidURL as error:
            raise Refused(f"The server's URL is not valid: {error}") from None
        self._address = self._http.base_url.copy_with(userinfo=b"")
        self._retry_seconds = retry_seconds
        self._reached = False

    def create(self, kind: Kind, body: bytes, key: str, wait: float) -> Json:
        headers = {**_JSON, "Idempotency-Key": key}
        return self._send("POST", _ROUTES[kind], wait=wait, headers=headers, content=body)

    def get(self, kind: Kind, id: str, wait: float = 0) -> Json:
        return self._send("GET", _route(kind, id), wait=wait)

    def page(self, kind: Kind, state: str | None, cursor: str | None) -> Json:
        return self._send("GET", _ROUTES[kind], params=_given(state=state, cursor=cursor))

    def cancel(self, kind: Kind, id: str) -> None:
        self._send("POST", _route(kind, id) + "/cancel")

    def delete(self, kind: Kind, id: str) -> None:
        self._send("DELETE", _route(kind, id))

    def upload(self, path: Path, name: str, options: Json) -> Json:
        headers = {
            "Content-Type": "application/octet-stream",
            "Content-Length": str(path.stat().st_size),
            "Idempotency-Key": uuid.uuid4().hex,
        }
        return self._send(
            "POST",
            _ROUTES["dataset"],
            patience=_READING_SECONDS,
            headers=headers,
            params={"name": name, **options},
            content=_FileBody(path),
        )

    def trace(self, id: str, after: int | None) -> Json:
        return self._send("GET", _route("job", id) + "/trace", params=_given(after=after))

    def predict(self, id: str, body: bytes) -> Json:
        route = _route("job", id) + "/predict"
        return self._send("POST", route, patience=_READING_SECONDS, headers=_JSON, content=body)

    def close(self) -> None:
        self._http.close()

    def _send(
        self,
        method: str,
        route: str,
        *,
        wait: float = 0,
        patience: float = _ANSWER_SECONDS,
        headers: dict[str, str] | None = None,
        **request: Any,
    ) -> Json:
        headers = {**(headers or {}), **({"Prefer": f"wait={wait:g}"} if wait else {})}
        timeout = httpx.Timeout(wait + patience, connect=10)
        first_failure = None
        for attempt in count():
            pause = min(0.05 * 2 ** min(attempt, 10), 2) * random.uniform(0.5, 1)
            try:
                reply = self._http.request(
                    method, route, headers=headers, timeout=timeout, **request
                )
            except _PASSING_ERRORS as error:
                self._reached |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                trouble = str(error) or type(error).__name__
            except httpx.HTTPError as error:
                raise Unreachable(f"Cannot use {self._address}: {error}") from None
            else:
                self._reached = True
                if method == "DELETE" and attempt and reply.status_code == 404:
                    return {}  # the attempt whose answer was lost removed it
                if reply.status_code not in _PASSING_STATUSES:
                    return self._read(reply)
                trouble = _problem(reply).detail
                if (asked := reply.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, int(asked))
            first_failure = first_failure or time.monotonic()
            allowed = self._retry_seconds
            if not self._reached:
                allowed = min(allowed, _FIRST_CONTACT_SECONDS)
            if time.monotonic() + pause - first_failure > allowed:
                break
            time.sleep(pause)
        raise Unreachable(f"The service at {self._address} is not available: {trouble}")

    def _read(self, reply: httpx.Response) -> Json:
        if not reply.is_success:
            raise error_for(_problem(reply))
        try:
            return {} if reply.status_code == 204 else orjson.loads(reply.content)
        except orjson.JSONDecodeError:
            raise Unreachable(f"What answers at {self._address} is not dualgap.") from None


def _route(kind: Kind, id: str) -> str:
    if not id.strip("."):  # these would name the collection, or what is above it
        raise Refused(f"There is no such {kind}.", 404)
    return f"{_ROUTES[kind]}/{quote(id, safe='')}"


def _given(**parameters: object) -> Json:
    return {name: value for name, value in parameters.items() if value is not None}


def _problem(reply: httpx.Response) -> ProblemDetails:
    try:
        return ProblemDetails.model_validate_json(reply.content)
    except ValidationError:  # from a proxy, say
        title = f"HTTP {reply.status_code} {reply.reason_phrase}"
        return ProblemDetails(title=title, status=reply.status_code, detail=title)
