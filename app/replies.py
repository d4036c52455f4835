"""Rows of the store as JSON. Stored JSON is spliced in without being parsed again."""

from datetime import UTC, datetime
from typing import Any

import orjson

from dualgap.store.database import Row
from dualgap.store.schema import FINAL


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(round(seconds, 3), UTC)


def _stored(json: bytes | None) -> orjson.Fragment | None:
    return None if json is None else orjson.Fragment(json)


def _json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_UTC_Z)


def job_json(row: Row, part: str = "result") -> bytes:
    """A `Job` or a `Study`; with `summary` as the part, a `JobSummary`."""
    reply = {
        "id": row.id,
        "state": row.state,
        "done": row.state in FINAL,
        "error": row.error and {"code": row.outcome, "message": row.error},
        "created_at": _moment(row.created_at),
        "started_at": _moment(row.started_at),
        "finished_at": _moment(row.finished_at),
    }
    if row.kind == "job":
        reply |= {"attempts": row.attempts, "progress": _stored(row.progress)}
    return _json(reply | {"result": _stored(getattr(row, part))})


def dataset_json(row: Row) -> bytes:
    identity = _json({"id": row.id, "created_at": _moment(row.created_at)})
    return identity[:-1] + b"," + row.description[1:]


def page_json(items: list[bytes], cursor: str | None) -> bytes:
    return _json({"items": [orjson.Fragment(item) for item in items], "next": cursor})


def trace_points(row: Row, after: int | None = None) -> list[dict[str, Any]]:
    points = orjson.loads(row.trace or b"[]")
    return [point for point in points if after is None or point["iteration"] > after]
