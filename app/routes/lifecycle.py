"""The routes that jobs and studies share: submit, list, poll, follow, cancel and delete."""

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Annotated

import orjson
from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from pydantic import BaseModel

from app.problems import documented
from app.replies import job_json, page_json, trace_points
from app.routes.common import (
    PREFER,
    Call,
    Caller,
    Cursor,
    IdempotencyKey,
    Limit,
    json_body,
    json_reply,
)
from dualgap.errors import InvalidInput
from dualgap.results import State
from dualgap.store import Store
from dualgap.store.database import Row
from dualgap.store.errors import NotFound, Unavailable
from dualgap.store.jobs import References
from dualgap.store.owned import Idempotency
from dualgap.store.schema import FINAL

log = logging.getLogger(__name__)

Check = Callable[[Store, str, bytes], References]

_LIGHT_BYTES = 64 * 1024
_CANCEL_WAIT = 2.0
_EVENT_SECONDS = 0.1
_KEEPALIVE_SECONDS = 15


def add_routes(
    router: APIRouter,
    kind: str,
    check: Check,
    spec: type[BaseModel],
    reply: type[BaseModel],
    listing: type[BaseModel],
) -> None:
    """`check(store, owner, body)` raises `InvalidInput`; it may run in a helper process."""

    @router.post(
        "",
        summary=f"Submit a {kind}",
        operation_id=f"submit_{kind}",
        status_code=202,
        response_model=reply,
        response_description="Accepted. `Location` is where to poll.",
        responses={200: {"model": reply, "description": "Done."}, **documented(409, 413, 429, 507)},
        openapi_extra=PREFER | json_body(spec),
    )
    async def submit(caller: Call, key: IdempotencyKey = None) -> Response:
        row = await _accept(caller, kind, check, key)
        if row.state not in FINAL:
            with suppress(Unavailable):  # it has been accepted, so the caller must learn its id
                row = await _wait(caller, kind, row.id, caller.wait(), row)
        status = 200 if row.state in FINAL else 202
        return json_reply(job_json(row), status, f"{caller.request.scope['path']}/{row.id}")

    @router.get(
        "", summary="List, newest first", operation_id=f"list_{kind}", response_model=listing
    )
    async def page(
        caller: Call,
        state: Annotated[State | None, Query(description="Only those in this state.")] = None,
        limit: Limit = 50,
        cursor: Cursor = None,
    ) -> Response:
        service = caller.service
        found = await service.query(
            service.store.jobs.page, caller.owner, kind, state, limit, cursor
        )
        return json_reply(page_json([job_json(row, "summary") for row in found[0]], found[1]))

    @router.get(
        "/{id}",
        summary=f"Poll a {kind}, or wait for it",
        operation_id=f"get_{kind}",
        response_model=reply,
        responses=documented(404),
        openapi_extra=PREFER,
    )
    async def get(caller: Call, id: str) -> Response:
        return json_reply(job_json(await _wait(caller, kind, id, caller.wait())))

    @router.post(
        "/{id}/cancel",
        summary=f"Cancel a {kind}",
        operation_id=f"cancel_{kind}",
        response_model=reply,
        responses=documented(404, 507),
        openapi_extra=PREFER,
    )
    async def cancel(caller: Call, id: str) -> Response:
        """A running job keeps its best point. The reply waits up to 2 seconds for it to stop.
        Cancelling what is done changes nothing."""
        service = caller.service
        await service.query(service.store.jobs.cancel, caller.owner, id, kind)
        service.signals.ended(id)
        log.info("cancel asked", extra={"job": id})
        return json_reply(job_json(await _wait(caller, kind, id, caller.wait(_CANCEL_WAIT))))

    @router.delete(
        "/{id}",
        summary=f"Delete a {kind}, stopping it if it runs",
        operation_id=f"delete_{kind}",
        status_code=204,
        responses=documented(404, 409, 507),
    )
    async def delete(caller: Call, id: str) -> None:
        service = caller.service
        await service.query(service.store.jobs.delete, caller.owner, id, kind)
        service.signals.ended(id)
        log.info("job deleted", extra={"job": id})

    @router.get(
        "/{id}/events",
        summary="Follow as server-sent events",
        operation_id=f"follow_{kind}",
        response_class=StreamingResponse,
        responses={200: {"content": {"text/event-stream": {}}}, **documented(404)},
    )
    async def events(
        caller: Call,
        id: str,
        after: Annotated[int | None, Header(alias="Last-Event-ID")] = None,
    ) -> Response:
        """`state` when that changes, `progress` for each trace point, and last `done`, which
        holds what a list would show of it."""
        await read(caller, id, "summary", kind)
        stream = _events(caller, kind, id, after)
        return EventSourceResponse(stream, headers={"Cache-Control": "no-store"})


async def read(caller: Caller, id: str, part: str, kind: str = "job") -> Row:
    return await caller.service.query(caller.service.store.jobs.get, caller.owner, id, kind, part)


def _is_light(body: bytes) -> bool:
    """Whether a check is brief: the body is small and names no data beyond itself."""
    heavy = (b'"dataset"', b'"shape"', b"\\u")
    return len(body) <= _LIGHT_BYTES and not any(word in body for word in heavy)


async def _accept(caller: Caller, kind: str, check: Check, key: str | None) -> Row:
    service, owner, body = caller.service, caller.owner, await caller.body()
    store, light, idempotency = service.store, _is_light(body), None
    if key:
        digest = hashlib.sha256(body) if light else await asyncio.to_thread(hashlib.sha256, body)
        idempotency = Idempotency.of(owner, kind, key, digest.hexdigest())

    def add(references: References | None) -> Row:
        return store.jobs.add(
            owner, kind, body, references or check(store, owner, body), idempotency
        )

    try:
        references = None if light else await service.helpers.run(check, owner, body)
        row = await service.query(add, references)
    except InvalidInput:  # a repeat holds even if what the first request named has gone since
        if first := await service.query(store.jobs.first_use, idempotency):
            return await read(caller, first, "result", kind)
        raise
    log.info("job accepted", extra={"job": row.id})
    return row


async def _wait(caller: Caller, kind: str, id: str, seconds: float, new: Row | None = None) -> Row:
    """A `new` row is announced to the workers only once its end cannot be missed."""
    waiters, until = caller.service.waiters, time.monotonic() + seconds
    with waiters.watching(id) as ended:
        if new:
            caller.service.signals.queued()
        row = new or await read(caller, id, "result", kind)
        while row.state not in FINAL and not waiters.closing and time.monotonic() < until:
            await waiters.sleep(ended, until - time.monotonic())
            row = await read(caller, id, "result", kind)
        return row


async def _events(caller: Caller, kind: str, id: str, after: int | None) -> AsyncIterator[bytes]:
    waiters, seen, sent_at = caller.service.waiters, None, time.monotonic()
    with waiters.watching(id) as ended, suppress(NotFound, Unavailable):
        while not waiters.closing:
            row, news = await read(caller, id, "summary", kind), []
            if seen is None or row.state != seen.state:
                news.append(format_sse_event(event="state", data_str=f'"{row.state}"'))
            if seen is None or row.progress != seen.progress or row.state in FINAL:
                for point in trace_points(await read(caller, id, "trace", kind), after):
                    after, data = point["iteration"], orjson.dumps(point).decode()
                    news.append(format_sse_event(event="progress", id=str(after), data_str=data))
            if row.state in FINAL:
                done = format_sse_event(event="done", data_str=job_json(row, "summary").decode())
                yield b"".join([*news, done])
                return
            if news or time.monotonic() - sent_at > _KEEPALIVE_SECONDS:
                yield b"".join(news) or KEEPALIVE_COMMENT
                sent_at = time.monotonic()
            seen = row
            await waiters.sleep(ended, _EVENT_SECONDS)
