"""Jobs as their owners see them. A study is a job of another kind, with children."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from dualgap.settings import Settings
from dualgap.store import owned
from dualgap.store.database import Database, Row
from dualgap.store.errors import Conflict, NotFound, QueueFull
from dualgap.store.owned import Idempotency
from dualgap.store.prepared import Prepared
from dualgap.store.schema import (
    BACKGROUND,
    FINAL,
    FOREGROUND,
    Now,
    ended,
    in_state,
    jobs,
    literal,
    new_id,
    requests,
)
from dualgap.store.tallies import Tallies


@dataclass(frozen=True)
class References:
    """What a request names: a dataset, and the fit of the job that it starts from."""

    dataset_id: str | None = None
    start: bytes | None = None


# A parent that waits for its children, or for a worker to gather them, is still running.
_STATE = sa.case(
    (in_state("waiting"), "running"),
    (in_state("queued") & (jobs.c.kind != "job") & (jobs.c.claim > 0), "running"),
    else_=jobs.c.state,
)
_LIFECYCLE = (
    _STATE.label("state"),
    *jobs.c["seq", "id", "kind", "parent_id", "attempts", "outcome", "error", "progress"],
    *jobs.c["created_at", "started_at", "finished_at"],
)
_MINE = owned.mine(jobs, "job") & (jobs.c.kind == sa.bindparam("of_kind"))
_GET = {
    part: Prepared(sa.select(*_LIFECYCLE, jobs.c[part]).where(_MINE))
    for part in ("result", "summary", "trace", "fit")
}
_GIVEN = ("id", "kind", "owner", "dataset_id", "idempotency_key", "request_digest")
_ROOM = sa.bindparam("room", type_=sa.BigInteger)
_NEWEST = sa.select(sa.func.max(jobs.c.seq)).correlate(None).scalar_subquery()
# Counting takes as long as the queue is. It cannot be full if it holds only recent jobs.
_MAY_BE_FULL = sa.exists().where(
    in_state("queued"),
    jobs.c.priority.in_([literal(FOREGROUND), literal(BACKGROUND)]),
    jobs.c.seq <= _NEWEST - _ROOM + literal(1),
)
_QUEUED = sa.select(sa.func.count()).where(in_state("queued")).scalar_subquery()
_ADD_IF_ROOM = (
    jobs.insert()
    .from_select(
        [*_GIVEN, "state", "priority", "created_at"],
        sa.select(
            *(sa.bindparam(f"new_{name}", type_=sa.Text) for name in _GIVEN),
            sa.literal("queued"),
            sa.literal(FOREGROUND),
            Now(),
        ).where(~_MAY_BE_FULL | (_QUEUED < _ROOM)),
    )
    .returning(*_LIFECYCLE, jobs.c.result)
)
_ADD_REQUEST = requests.insert()
# PostgreSQL does both in one statement, which saves three round trips.
_added = _ADD_IF_ROOM.cte("added")
_ADD_BOTH = Prepared(
    sa.select(_added).add_cte(
        _ADD_REQUEST.from_select(
            ["job_id", "body", "start"],
            sa.select(
                _added.c.id,
                *(sa.bindparam(name, type_=sa.LargeBinary) for name in ("text", "fitted")),
            ),
        ).cte("request")
    )
)


class Jobs:
    def __init__(self, database: Database, tallies: Tallies, settings: Settings) -> None:
        self._database = database
        self._tallies = tallies
        self._settings = settings

    def first_use(self, idempotency: Idempotency | None) -> str | None:
        return owned.first_use(self._database, jobs, idempotency)

    def add(
        self,
        owner: str,
        kind: str,
        body: bytes,
        references: References,
        idempotency: Idempotency | None = None,
    ) -> Row:
        """Queue a checked job, or return the one that was first made with this idempotency key."""
        id, room = new_id(), self._settings.max_queued_jobs
        given = {"id": id, "kind": kind, "owner": owner, "dataset_id": references.dataset_id}
        given |= owned.idempotency_values(idempotency)
        values = {f"new_{name}": value for name, value in given.items()}
        try:
            if row := self._insert({**values, "room": room}, body, references.start):
                return row
            raise QueueFull(
                f"{room:,} jobs are waiting already (DUALGAP_MAX_QUEUED_JOBS). Try again shortly."
            )
        except (sa.exc.IntegrityError, QueueFull) as error:
            if first := self.first_use(idempotency):
                return self.get(owner, first, kind)
            if isinstance(error, QueueFull):
                raise
            raise Conflict("The dataset was deleted as the job was being submitted.") from None

    def _insert(self, values: dict[str, Any], body: bytes, start: bytes | None) -> Row | None:
        if not self._database.is_sqlite:
            return self._database.write(_ADD_BOTH, **values, text=body, fitted=start)
        with self._database.transaction() as connection:
            if row := connection.execute(_ADD_IF_ROOM, values).one_or_none():
                connection.execute(_ADD_REQUEST, {"job_id": row.id, "body": body, "start": start})
            return row

    def get(self, owner: str, id: str, kind: str = "job", part: str = "result") -> Row:
        """Its lifecycle, and one `part`: result, summary, trace or fit."""
        row = self._database.row(
            _GET[part], job=owned.checked_id(kind, id), who=owner, of_kind=kind
        )
        if row is None:
            raise NotFound(kind)
        return row

    def page(
        self, owner: str, kind: str, state: str | None, limit: int, cursor: str | None
    ) -> tuple[list[Row], str | None]:
        query = sa.select(*_LIFECYCLE, jobs.c.summary)
        query = query.where(jobs.c.owner == owner, jobs.c.kind == kind)
        if state:
            query = query.where(_STATE.in_([state]))
        return owned.page(self._database, jobs, query, limit, cursor)

    def request(self, id: str) -> bytes:
        row = self._database.row(sa.select(requests.c.body).where(requests.c.job_id == id))
        if row is None:
            raise NotFound("job")
        return row.body

    def children(self, id: str, part: str = "result") -> list[Row]:
        """In the order in which they were made."""
        query = sa.select(*_LIFECYCLE, jobs.c[part]).where(jobs.c.parent_id == id)
        return self._database.rows(query.order_by(jobs.c.seq))

    def unfinished(self, ids: Collection[str]) -> set[str]:
        query = sa.select(jobs.c.id).where(jobs.c.id.in_(ids), ~in_state(*FINAL))
        return {row.id for row in self._database.rows(query)}

    def cancel(self, owner: str, id: str, kind: str = "job") -> None:
        """End it and its children now, or where they are running, ask them to stop."""
        self.get(owner, id, kind, "summary")
        with self._database.transaction() as connection:
            _cancel(connection, id)

    def delete(self, owner: str, id: str, kind: str = "job") -> None:
        """A study's ordinary jobs, such as its refit, outlive it. Its other children do not."""
        parent_id = self.get(owner, id, kind, "summary").parent_id
        if parent_id and self.unfinished([parent_id]):
            raise Conflict(f"The unfinished study {parent_id} needs this job. Cancel the study.")
        children = jobs.c.parent_id == id
        with self._database.transaction() as connection:
            _cancel(connection, id)
            self._tallies.count(connection, jobs.c.id == id)
            connection.execute(jobs.delete().where(jobs.c.id == id))
            connection.execute(jobs.delete().where(children, jobs.c.kind != "job"))
            connection.execute(jobs.update().where(children).values(parent_id=None))

    def expire(self, seconds: float) -> None:
        old = sa.select(jobs.c.owner, jobs.c.id, jobs.c.kind).where(
            jobs.c.finished_at < Now() - seconds, jobs.c.parent_id.is_(None)
        )
        for row in self._database.rows(old.limit(1000)):
            with suppress(NotFound):
                self.delete(row.owner, row.id, row.kind)


def _cancel(connection: sa.Connection, id: str) -> None:
    itself, children, child = jobs.c.id == id, jobs.c.parent_id == id, jobs.alias("child")
    # Marking locks the rows, so none changes state meanwhile. The parent can then add no child.
    mark = jobs.update().where(~in_state(*FINAL), jobs.c.cancelled_at.is_(None))
    for which in (itself, children):
        connection.execute(mark.where(which).values(cancelled_at=Now()))
    # A parent with a running child runs once more, to gather what that child keeps.
    gathering = sa.exists().where(child.c.parent_id == id, in_state("running", table=child))
    end = jobs.update().where(in_state("queued", "waiting")).values(ended("cancelled"))
    for which in (children, itself & ~gathering):
        connection.execute(end.where(which))
