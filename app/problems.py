"""Errors as RFC 9457 problem details."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.refusals import Details, details, invalid, refusal
from dualgap.errors import field_error

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_MEANINGS = {
    401: "The API key is missing or wrong.",
    403: "The `Host` or `Origin` header is foreign.",
    404: "There is no such thing, or it belongs to another key.",
    409: "The request does not fit the state of what it names, or reuses an `Idempotency-Key`.",
    413: "The request is past a limit, which the detail names.",
    422: "A field is wrong. `errors` points at it.",
    429: "The queue is full. Try again after `Retry-After` seconds.",
    503: "The database is not available. Try again after `Retry-After` seconds.",
    507: "The disk is full. Nothing was stored.",
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI `responses` for these errors."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def _reply(body: Details, headers: Mapping[str, str] | None = None) -> Response:
    if body["status"] in (429, 503):
        headers = {"Retry-After": "2"}
    # Text that echoes a request may hold a lone surrogate, which only an escape can carry.
    return Response(json.dumps(body), body["status"], headers, MEDIA_TYPE)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return _reply(details(status, detail), headers)


async def answer(request: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError():
            faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]  # no "query"
            return _reply(invalid([field_error(fault) for fault in faults]))
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case ClientDisconnect():
            return problem(400, "The request ended early.")
    if known := refusal(error):
        return _reply(known)
    route = getattr(request.scope.get("route"), "path", None)
    log.error("request failed", exc_info=error, extra={"route": route})
    return problem(500, "The service failed. Its log has the details.")
