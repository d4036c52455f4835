"""What routes share: the caller, headers, bodies and JSON replies."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request, Response
from pydantic import BaseModel

from app.service import Service
from dualgap.errors import TooLarge

LONGEST_WAIT = 60


@dataclass(frozen=True)
class Caller:
    service: Service
    owner: str
    request: Request

    def wait(self, default: float = 0.0) -> float:
        """The seconds of `Prefer: wait=N`. As RFC 7240 asks, other preferences are ignored."""
        preferences = ",".join(self.request.headers.getlist("prefer"))
        asked = re.search(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]+\.?[0-9]*)', preferences, re.I)
        return min(float(asked[1]), LONGEST_WAIT) if asked else default

    async def chunks(self, setting: str) -> AsyncIterator[bytes]:
        """The body, refused as soon as it is known to be past the limit named `setting`."""
        limit, size = getattr(self.service.settings, setting), 0
        refusal = TooLarge("", f"The body is over {limit:,} bytes (DUALGAP_{setting.upper()}).")
        if int(self.request.headers.get("content-length", 0)) > limit:
            raise refusal
        async for chunk in self.request.stream():
            size += len(chunk)
            if size > limit:
                raise refusal
            yield chunk

    async def body(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks("max_body_bytes")])


async def _caller(request: Request) -> Caller:
    return Caller(request.app.state.service, request.scope["owner"], request)


Call = Annotated[Caller, Depends(_caller)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="Repeating a request with the same key returns what the first one made.",
    ),
]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
Cursor = Annotated[
    str | None, Query(pattern="^[0-9]{1,18}$", description="The `next` of the page before.")
]

# For `openapi_extra`, where a route reads the request itself.
PREFER: dict[str, Any] = {
    "parameters": [
        {
            "name": "Prefer",
            "in": "header",
            "description": f"`wait=N` holds the reply until it is done, for at most N seconds "
            f"(up to {LONGEST_WAIT}).",
            "schema": {"type": "string"},
            "example": "wait=10",
        }
    ]
}
BODY_MODELS: list[type[BaseModel]] = []


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    BODY_MODELS.append(model)
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def json_reply(body: bytes, status: int = 200, location: str | None = None) -> Response:
    headers = {"Location": location} if location else None
    return Response(body, status, headers, "application/json")
