"""Errors as RFC 9457 problem details."""

import errno
import json
import logging
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dualgap.errors import InvalidInput, TooLarge, field_error
from dualgap.store.errors import Conflict, DiskFull, NotFound, QueueFull, Unavailable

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


def problem(status: int, detail: str, headers: Any = None, **more: object) -> Response:
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail, **more}
    # Text that echoes a request may hold a lone surrogate, which only an escape can carry.
    return Response(json.dumps(body), status, headers, MEDIA_TYPE)


def _invalid(errors: list[dict[str, str]]) -> Response:
    first = InvalidInput(errors[0]["pointer"], errors[0]["detail"])
    return problem(422, str(first), errors=errors)


async def answer(request: Request, error: Exception) -> Response:
    match error:
        case TooLarge(pointer=""):
            return problem(413, error.detail)
        case InvalidInput():
            alone = [{"pointer": error.pointer, "detail": error.detail}]
            return _invalid(getattr(error, "errors", alone))
        case RequestValidationError():
            return _invalid([field_error(detail) for detail in error.errors()])
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case NotFound():
            return problem(404, str(error))
        case Conflict():
            return problem(409, str(error))
        case QueueFull():
            return problem(429, str(error), {"Retry-After": "2"})
        case DiskFull() | OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return problem(507, "The disk is full, so nothing was stored. Free some space.")
        case Unavailable():
            return problem(503, f"{error} Try again shortly.", {"Retry-After": "2"})
        case ClientDisconnect():
            return problem(400, "The request ended early.")
    route = getattr(request.scope.get("route"), "path", None)
    log.error("request failed", exc_info=error, extra={"route": route})
    return problem(500, "The service failed. Its log has the details.")
