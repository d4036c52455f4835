"""Running totals for the metrics. In SQL, they cover every process and outlive deleted jobs."""

from bisect import bisect_left
from collections import defaultdict

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from dualgap.store.database import Database
from dualgap.store.schema import Now, in_state, jobs, tallies

BUCKETS = (0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 300.0, 1800.0, float("inf"))


class Tallies:
    """Totals are named `ended STATE OUTCOME`, `wait BUCKET`, `wait sum`, and likewise `run`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        insert = (sqlite.insert if database.is_sqlite else postgresql.insert)(tallies)
        self._add = insert.on_conflict_do_update(
            index_elements=["name"], set_={"value": tallies.c.value + insert.excluded.value}
        )

    def count(self, connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
        """Add ended jobs to the totals, once each. It is done late to keep finishing cheap."""
        take = (
            jobs.update()
            .where(jobs.c.untallied.is_not(None), which)
            .values(untallied=None)
            .returning(*jobs.c["kind", "state", "outcome", "created_at", "started_at"])
            .returning(jobs.c.finished_at)
        )
        totals: dict[str, float] = defaultdict(float)
        for job in connection.execute(take).all():
            if job.kind != "job":
                continue
            totals[f"ended {job.state} {job.outcome or job.state}"] += 1
            if job.started_at is not None:
                wait, run = job.started_at - job.created_at, job.finished_at - job.started_at
                for name, seconds in (("wait", wait), ("run", run)):
                    totals[f"{name} {BUCKETS[bisect_left(BUCKETS, seconds)]}"] += 1
                    totals[f"{name} sum"] += seconds
        if totals:  # in one order everywhere, so that two transactions cannot deadlock
            rows = [{"name": name, "value": totals[name]} for name in sorted(totals)]
            connection.execute(self._add, rows)

    def catch_up(self) -> None:
        untallied = sa.select(jobs.c.seq).where(jobs.c.untallied.is_not(None)).limit(500)
        while batch := [row.seq for row in self._database.rows(untallied)]:
            with self._database.transaction() as connection:
                self.count(connection, jobs.c.seq.in_(batch))

    def totals(self) -> dict[str, float]:
        self.catch_up()
        return {row.name: row.value for row in self._database.rows(sa.select(tallies))}

    def unfinished(self) -> dict[str, tuple[int, float]]:
        """For `queued` and `running`: how many jobs, and the age of the oldest."""
        query = sa.select(jobs.c.state, sa.func.count(), Now() - sa.func.min(jobs.c.created_at))
        query = query.where(in_state("queued", "running")).group_by(jobs.c.state)
        found = {state: (count, age) for state, count, age in self._database.rows(query)}
        return {state: found.get(state, (0, 0.0)) for state in ("queued", "running")}
