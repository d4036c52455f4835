"""Create datasets, jobs, requests and tallies."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _columns(kind: Any, names: str, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, **options) for name in names.split()]


def _owned() -> list[sa.Column[Any]]:
    return [
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *_columns(sa.Text, "id owner", nullable=False),
        *_columns(sa.Text, "idempotency_key request_digest"),
        sa.Column("created_at", sa.Double, nullable=False),
    ]


def _unique() -> list[sa.UniqueConstraint]:
    return [sa.UniqueConstraint("id"), sa.UniqueConstraint("idempotency_key")]


def upgrade() -> None:
    op.create_table(
        "datasets", *_owned(), sa.Column("description", sa.LargeBinary, nullable=False), *_unique()
    )
    op.create_index("datasets_by_owner", "datasets", ["owner", "seq"])

    op.create_table(
        "jobs",
        *_owned(),
        *_columns(sa.Text, "kind state", nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("dataset_id", sa.Text, sa.ForeignKey("datasets.id")),
        *_columns(sa.Integer, "attempts claim", nullable=False, server_default="0"),
        *_columns(sa.Text, "parent_id machine pool outcome error"),
        sa.Column("pid", sa.Integer),
        *_columns(sa.Double, "lease_until deadline cancelled_at started_at finished_at"),
        sa.Column("untallied", sa.Boolean),
        *_columns(sa.LargeBinary, "progress summary trace result fit"),
        *_unique(),
    )
    op.create_index("jobs_by_state", "jobs", ["state", "priority", "seq"])
    op.create_index("jobs_by_owner", "jobs", ["owner", "kind", "seq"])
    for name in ("parent_id", "dataset_id", "untallied"):
        is_set = sa.column(name).is_not(None)
        op.create_index(
            f"jobs_by_{name}", "jobs", [name], sqlite_where=is_set, postgresql_where=is_set
        )

    job = sa.ForeignKey("jobs.id", ondelete="CASCADE")
    op.create_table(
        "requests",
        sa.Column("job_id", sa.Text, job, primary_key=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sa.Column("start", sa.LargeBinary),
    )
    op.create_table(
        "tallies",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.Double, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":  # compressing these costs more than solving
        for table, column in (("requests", "body"), ("jobs", "result"), ("jobs", "fit")):
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL")
