"""The errors that callers are meant to see, as problem details. Free of any web framework."""

import errno
from http import HTTPStatus
from typing import Any

from dualgap.errors import InvalidInput, TooLarge
from dualgap.store.errors import Conflict, DiskFull, NotFound, QueueFull, Unavailable

Details = dict[str, Any]


def details(status: int, detail: str, **more: object) -> Details:
    title = HTTPStatus(status).phrase
    return {"type": "about:blank", "title": title, "status": status, "detail": detail, **more}


def invalid(errors: list[dict[str, str]]) -> Details:
    first = InvalidInput(errors[0]["pointer"], errors[0]["detail"])
    return details(422, str(first), errors=errors)


def refusal(error: Exception) -> Details | None:
    """None if the error is a fault of ours."""
    match error:
        case TooLarge(pointer=""):
            return details(413, error.detail)
        case InvalidInput():
            alone = [{"pointer": error.pointer, "detail": error.detail}]
            return invalid(getattr(error, "errors", alone))
        case NotFound():
            return details(404, str(error))
        case Conflict():
            return details(409, str(error))
        case QueueFull():
            return details(429, str(error))
        case DiskFull() | OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return details(507, "The disk is full, so nothing was stored. Free some space.")
        case Unavailable():
            return details(503, f"{error} Try again shortly.")
    return None
