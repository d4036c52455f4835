"""Jobs as workers see them. Every write names its claim, so a stale run changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from dualgap.settings import Settings
from dualgap.store.database import BACKGROUND_LOCK, Database, Row, Statement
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


@dataclass(frozen=True)
class Seat:
    """Where a job runs. Pools on one machine share its cores."""

    machine: str
    pool: str
    pid: int


@dataclass(frozen=True)
class Child:
    kind: str
    request: bytes


_other = jobs.alias("other")
_CURRENT = sa.and_(
    jobs.c.id == sa.bindparam("job"), jobs.c.claim == sa.bindparam("my_claim"), in_state("running")
)
_CANCEL_ASKED = jobs.c.cancelled_at.is_not(None)
_LEASE = Now() + sa.bindparam("lease", type_=sa.Double)


def _count(*conditions: sa.ColumnElement[bool], most: int) -> sa.ScalarSelect[int]:
    found = sa.select(literal(1)).select_from(_other).where(*conditions).limit(most)
    return sa.select(sa.func.count()).select_from(found.subquery()).scalar_subquery()


# The other jobs that compete for this machine's cores, and those that are about to.
_NOT_ITSELF = _other.c.seq != sa.literal_column("jobs.seq")
_HERE = _other.c.machine == sa.bindparam("my_machine")
_RIVALS = (
    _count(in_state("running", table=_other), _HERE, _NOT_ITSELF, most=256).label("beside"),
    _count(in_state("queued", table=_other), _NOT_ITSELF, most=32).label("behind"),
)


def _claim(*conditions: sa.ColumnElement[bool]) -> sa.Executable:
    def stored(column: sa.Column[Any]) -> sa.Label[Any]:
        # Given the bare column, SQLite 3.40 scans every request instead of using the index.
        query = sa.select(column).where(requests.c.job_id == sa.literal_column("(jobs.id || '')"))
        return query.scalar_subquery().label(column.name)

    return (
        jobs.update()
        .where(in_state("queued"), *conditions)
        .values(
            state="running",
            attempts=jobs.c.attempts + 1,
            claim=jobs.c.claim + 1,
            machine=sa.bindparam("my_machine"),
            pool=sa.bindparam("my_pool"),
            pid=sa.bindparam("my_pid"),
            lease_until=_LEASE,
            deadline=Now() + sa.bindparam("longest", type_=sa.Double),
            started_at=sa.func.coalesce(jobs.c.started_at, Now()),
            trace=sa.null(),
        )
        .returning(
            *jobs.c["id", "claim", "kind", "owner", "parent_id", "dataset_id", "attempts"],
            stored(requests.c.body),
            stored(requests.c.start),
            jobs.c.cancelled_at,  # SQLite 3.40 gets IS NOT NULL wrong in RETURNING
            *_RIVALS,
        )
    )


def _oldest(priority: int) -> sa.ColumnElement[bool]:
    query = sa.select(_other.c.seq).where(
        in_state("queued", table=_other), _other.c.priority == literal(priority)
    )
    query = query.order_by(_other.c.seq).limit(1).with_for_update(skip_locked=True)
    return jobs.c.seq == query.scalar_subquery()


_NAMED = jobs.c.id == sa.bindparam("job")
_BACKGROUND_HAS_ROOM = sa.select(sa.func.count()).select_from(_other).where(
    in_state("running", table=_other),
    _other.c.priority == literal(BACKGROUND),
    _other.c.pool == sa.bindparam("my_pool"),
).scalar_subquery() < sa.bindparam("background_seats")
_CLAIM_NAMED = Prepared(_claim(_NAMED, jobs.c.priority == literal(FOREGROUND)))
_CLAIM_OLDEST = Prepared(_claim(_oldest(FOREGROUND)))
_CLAIM_NAMED_CHILD = _claim(_NAMED, _BACKGROUND_HAS_ROOM)
_CLAIM_OLDEST_CHILD = _claim(_oldest(BACKGROUND), _BACKGROUND_HAS_ROOM)
_ANY_CHILD = Prepared(
    sa.select(jobs.c.seq)
    .where(in_state("queued"), jobs.c.priority == literal(BACKGROUND))
    .limit(literal(1))
)
_STANDING = sa.select(_CANCEL_ASKED.label("cancelled"), *_RIVALS).where(_CURRENT)
_UPDATE = jobs.update().where(_CURRENT).returning(jobs.c.id)
_END = Prepared(_UPDATE.values(ended(sa.bindparam("final_state"))))
_RUNNING_IN_POOL = in_state("running") & (jobs.c.pool == sa.bindparam("my_pool"))
_WATCHED = sa.select(
    *jobs.c["id", "claim", "attempts", "pid"],
    *jobs.c["cancelled_at", "deadline", "lease_until"],
    Now().label("now"),
)


class Attempts:
    """A `run` is any row with the job's `id` and `claim`. Writes return False if it is stale."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings

    def claim(self, seat: Seat, id: str | None = None) -> Row | None:
        """Start the queued job `id`, or else the one that is next in line."""
        values = {
            "my_machine": seat.machine,
            "my_pool": seat.pool,
            "my_pid": seat.pid,
            "lease": self._settings.lease_seconds,
            "longest": self._settings.max_run_seconds,
        }
        if id:
            values["job"] = id
        if run := self._database.row(_CLAIM_NAMED if id else _CLAIM_OLDEST, **values):
            return run
        if not self._database.row(_ANY_CHILD):
            return None
        # Children of studies leave one seat of the pool free for whatever is submitted next.
        values["background_seats"] = max(1, self._settings.workers - 1)
        with self._database.transaction(BACKGROUND_LOCK) as connection:
            claim = _CLAIM_NAMED_CHILD if id else _CLAIM_OLDEST_CHILD
            return connection.execute(claim, values).one_or_none()

    def standing(self, run: Row, machine: str) -> Row | None:
        """Whether it is `cancelled`, and how many jobs run `beside` it and queue `behind` it."""
        return self._database.row(_STANDING, job=run.id, my_claim=run.claim, my_machine=machine)

    def report(self, run: Row, **columns: bytes) -> bool:
        return self._write(_UPDATE, run, **columns)

    def set_deadline(self, run: Row, seconds: float) -> bool:
        return self._write(_UPDATE.values(deadline=Now() + seconds), run)

    def end(self, run: Row, state: str, **columns: str | bytes | None) -> bool:
        return self._write(_END, run, final_state=state, **columns)

    def fail(self, run: Row, code: str, message: str) -> bool:
        return self.end(run, "failed", outcome=code, error=message)

    def requeue(self, run: Row, *, refund: bool, only_if_lapsed: bool = False) -> bool:
        """Take a job from its run. Without `refund`, that uses up one of its attempts."""
        update = _UPDATE.where(jobs.c.lease_until < Now()) if only_if_lapsed else _UPDATE
        if not refund and run.attempts >= self._settings.max_attempts:
            message = (
                f"The solver's process died in each of {run.attempts} attempts. It crashed or "
                "was killed, perhaps by the system for want of memory."
            )
            failed = {**ended("failed"), "outcome": "worker_died", "error": message}
            released = update.values(failed)
        else:
            attempts = jobs.c.attempts - int(refund)
            released = update.values(state="queued", attempts=attempts, progress=None)
        return self._write(released.where(~_CANCEL_ASKED), run) or self._write(
            update.where(_CANCEL_ASKED).values(ended("cancelled")), run
        )

    def wait_for(self, run: Row, children: Sequence[Child]) -> list[str]:
        """Park a job until the children that this makes have all ended. Returns their ids."""
        park = _UPDATE.where(~_CANCEL_ASKED).values(
            state="waiting", attempts=jobs.c.attempts - 1, progress=None
        )
        add = jobs.insert().values(
            owner=run.owner,
            parent_id=run.id,
            dataset_id=run.dataset_id,
            state="queued",
            priority=BACKGROUND,
            created_at=Now(),
        )
        made = {new_id(): child for child in children}
        with self._database.transaction() as connection:
            if connection.execute(park, {"job": run.id, "my_claim": run.claim}).one_or_none():
                for id, child in made.items():
                    connection.execute(add, {"id": id, "kind": child.kind})
                    request = {"job_id": id, "body": child.request, "start": run.start}
                    connection.execute(requests.insert(), request)
                return list(made)
        self.end(run, "cancelled")
        return []

    def resume_parents(self) -> list[str]:
        """Queue the waiting jobs whose children have all ended."""
        unfinished = sa.exists().where(
            _other.c.parent_id == jobs.c.id, ~in_state(*FINAL, table=_other)
        )
        ready = sa.select(jobs.c.id, jobs.c.claim).where(in_state("waiting"), ~unfinished)
        resume = jobs.update().values(state="queued").returning(jobs.c.id)
        return [
            row.id
            for row in self._database.rows(ready)
            if self._database.row(
                resume.where(jobs.c.id == row.id, jobs.c.claim == row.claim, in_state("waiting"))
            )
        ]

    def running_in(self, pool: str) -> list[Row]:
        return self._database.rows(_WATCHED.where(_RUNNING_IN_POOL), my_pool=pool)

    def renew(self, run: Row) -> bool:
        renewal = _UPDATE.values(lease_until=_LEASE)
        return self._write(renewal, run, lease=self._settings.lease_seconds)

    def lapsed(self) -> list[Row]:
        return self._database.rows(_WATCHED.where(in_state("running"), jobs.c.lease_until < Now()))

    def left_waiting(self, seconds: float, most: int) -> int:
        """How many jobs, up to `most`, are queued although they were made `seconds` ago."""
        old = _other.c.created_at < Now() - seconds
        count = _count(in_state("queued", table=_other), old, most=most)
        return self._database.rows(sa.select(count))[0][0]

    def _write(self, update: Statement, run: Row, **values: Any) -> bool:
        return self._database.write(update, job=run.id, my_claim=run.claim, **values) is not None
