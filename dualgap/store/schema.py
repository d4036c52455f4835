"""The tables. A change here needs a migration, and `REVISION` names the newest one."""

import secrets
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

REVISION = "0001"

# Lower runs first.
FOREGROUND, BACKGROUND = 0, 1

metadata = sa.MetaData()
_Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def new_id() -> str:
    return secrets.token_hex(12)


class Now(FunctionElement[float]):
    """Unix time by the database's clock, so that machines need not agree on the time."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(element: Now, compiler: Any, **options: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(element: Now, compiler: Any, **options: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


def _owned() -> list[Any]:
    return [
        sa.Column("seq", _Serial, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("idempotency_key", sa.Text, unique=True),  # a digest that includes the owner
        sa.Column("request_digest", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
    ]


datasets = sa.Table(
    "datasets",
    metadata,
    *_owned(),
    sa.Column("description", sa.LargeBinary, nullable=False),
    sa.Index("datasets_by_owner", "owner", "seq"),
)

jobs = sa.Table(
    "jobs",
    metadata,
    *_owned(),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("parent_id", sa.Text),
    sa.Column("priority", sa.Integer, nullable=False),
    # queued, running, waiting (for its children), finished, failed or cancelled
    sa.Column("state", sa.Text, nullable=False),
    # Cleared when the job ends. Until then the foreign key stops the dataset's deletion.
    sa.Column("dataset_id", sa.Text, sa.ForeignKey("datasets.id")),
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    # Unlike `attempts` it never falls, so it tells the current run from a stale one.
    sa.Column("claim", sa.Integer, nullable=False, server_default="0"),
    sa.Column("machine", sa.Text),
    sa.Column("pool", sa.Text),
    sa.Column("pid", sa.Integer),
    sa.Column("lease_until", sa.Double),
    sa.Column("deadline", sa.Double),
    sa.Column("cancelled_at", sa.Double),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("outcome", sa.Text),  # the result's status, or the error's code
    sa.Column("error", sa.Text),
    sa.Column("untallied", sa.Boolean),
    # SQLite reads through a large value to reach the next, so the largest come last.
    sa.Column("progress", sa.LargeBinary),
    sa.Column("summary", sa.LargeBinary),
    sa.Column("trace", sa.LargeBinary),
    sa.Column("result", sa.LargeBinary),
    sa.Column("fit", sa.LargeBinary),
    sa.Index("jobs_by_state", "state", "priority", "seq"),
    sa.Index("jobs_by_owner", "owner", "kind", "seq"),
)


def _index_where_set(column: sa.Column[Any]) -> None:
    is_set = column.is_not(None)
    sa.Index(f"jobs_by_{column.name}", column, sqlite_where=is_set, postgresql_where=is_set)


for _column in (jobs.c.parent_id, jobs.c.dataset_id, jobs.c.untallied):
    _index_where_set(_column)

# Apart from `jobs`, so that renewing a lease never rewrites a large request.
requests = sa.Table(
    "requests",
    metadata,
    sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Column("start", sa.LargeBinary),
)

tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
)

FINAL = ("finished", "failed", "cancelled")


def literal(value: str | int) -> sa.ColumnElement[Any]:
    """One of our own constants, written into the SQL so that prepared plans can use it."""
    return sa.literal_column(repr(value))


def in_state(*states: str, table: sa.FromClause = jobs) -> sa.ColumnElement[bool]:
    return table.c.state.in_([literal(state) for state in states])


def ended(state: Any) -> dict[str, Any]:
    """The values that put a job in a final state."""
    return {
        "state": state,
        "finished_at": Now(),
        "dataset_id": sa.null(),
        "progress": sa.null(),
        "untallied": sa.true(),
    }
