"""What jobs and datasets have in common: an owner, an idempotency key and pages."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from dualgap.store.database import Database, Row
from dualgap.store.errors import Conflict, NotFound
from dualgap.store.schema import literal

ANONYMOUS = ""


@dataclass(frozen=True)
class Idempotency:
    key: str
    request_digest: str

    @classmethod
    def of(cls, owner: str, kind: str, key: str, request_digest: str) -> "Idempotency":
        return cls(hashlib.sha256(f"{owner} {kind} {key}".encode()).hexdigest(), request_digest)


def mine(table: sa.Table, id: str) -> sa.ColumnElement[bool]:
    """The row named by the parameter `id`, if it belongs to the parameter `who`."""
    # Given the bare column, PostgreSQL may search all the owner's rows instead of using the id.
    owner = table.c.owner + literal("")
    return (table.c.id == sa.bindparam(id)) & (owner == sa.bindparam("who"))


def idempotency_values(idempotency: Idempotency | None) -> dict[str, str | None]:
    return {
        "idempotency_key": idempotency.key if idempotency else None,
        "request_digest": idempotency.request_digest if idempotency else None,
    }


def first_use(database: Database, table: sa.Table, idempotency: Idempotency | None) -> str | None:
    """The id of what an earlier request with this key made."""
    if idempotency is None:
        return None
    earlier = database.row(
        sa.select(table.c.id, table.c.request_digest).where(
            table.c.idempotency_key == idempotency.key
        )
    )
    if earlier and earlier.request_digest != idempotency.request_digest:
        raise Conflict("This Idempotency-Key was first used with a different request.")
    return earlier.id if earlier else None


def checked_id(kind: str, id: str) -> str:
    if not re.fullmatch("[0-9a-f]{24}", id):
        raise NotFound(kind)
    return id


def page(
    database: Database, table: sa.Table, query: sa.Select[Any], limit: int, cursor: str | None
) -> tuple[list[Row], str | None]:
    """Rows of `query`, newest first, and the cursor of the following page."""
    if cursor:
        query = query.where(table.c.seq < int(cursor))
    rows = database.rows(query.order_by(table.c.seq.desc()).limit(limit + 1))
    return rows[:limit], str(rows[limit - 1].seq) if len(rows) > limit else None
