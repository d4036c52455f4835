"""Connections, migrations, and the database's failures in our own terms."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from dualgap.settings import Settings
from dualgap.store.errors import DiskFull, Unavailable
from dualgap.store.files import file_lock, sync
from dualgap.store.prepared import Prepared
from dualgap.store.schema import REVISION

Row = sa.Row[*tuple[Any, ...]]
Statement = sa.Executable | Prepared

_MIGRATION_LOCK, BACKGROUND_LOCK = 0x6475616C00, 0x6475616C01
_LOCK_SECONDS = 5
_POSTGRESQL_DISK_FULL = "53100"
_POSTGRESQL_OPTIONS = {
    "client_encoding": "utf8",  # or a database made under the C locale gives bytes for text
    "connect_timeout": 3,
    # By default TCP waits from a quarter of an hour to two hours for a host that has vanished.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 12_000,
}
_POSTGRESQL_SESSION = """
    SET idle_in_transaction_session_timeout = '10s';
    -- A queue outruns its statistics, and a plan made for a small table is kept as it grows.
    -- Plain index scans suit every size, and they alone clear away the entries of ended jobs.
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off  -- or the cost charged for an unavoidable scan would set the compiler going
"""


def _url(settings: Settings) -> sa.URL:
    if not settings.database_url:
        return sa.URL.create("sqlite", database=str(settings.data_dir / "dualgap.sqlite"))
    with suppress(sa.exc.ArgumentError, ValueError):  # their text may quote the password
        url = sa.make_url(settings.database_url.get_secret_value())
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
    raise ValueError("Set DUALGAP_DATABASE_URL as postgresql://USER:PASSWORD@HOST/DATABASE.")


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
        cause = getattr(error, "orig", None)
        if (
            getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            or getattr(cause, "sqlstate", None) == _POSTGRESQL_DISK_FULL
        ):
            raise DiskFull("The database's disk is full.") from error
        raise Unavailable("The database is not available.") from error


class Database:
    def __init__(self, settings: Settings, seldom_used: bool = False) -> None:
        """One that is `seldom_used` may have missed a restart, so it tests its connections."""
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = settings.data_dir
        self._writing = threading.Lock()
        url = _url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = sa.create_engine(
            url,
            # Most writes are one statement. They then cost one round trip, and a process that
            # freezes between statements holds no lock.
            isolation_level="AUTOCOMMIT",
            pool_reset_on_return=None,
            pool_pre_ping=seldom_used and not self.is_sqlite,
            pool_size=8,
            pool_timeout=5,
            pool_use_lifo=True,
            hide_parameters=True,
            connect_args={"timeout": _LOCK_SECONDS} if self.is_sqlite else _POSTGRESQL_OPTIONS,
        )
        sa.event.listen(self.engine, "connect", self._configure)

    def _configure(self, connection: Any, record: object) -> None:
        if self.is_sqlite:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = NORMAL")  # and see `_make_durable`
            connection.execute("PRAGMA journal_size_limit = 67108864")
        else:
            connection.execute(_POSTGRESQL_SESSION)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        with _own_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def transaction(self, lock: int | None = None) -> Iterator[sa.Connection]:
        """Transactions that name the same `lock` run one at a time; in SQLite all do."""
        with self._turn(), self.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            try:
                if lock and not self.is_sqlite:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                connection.rollback()
                raise
        self._make_durable()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """SQLite waits for its lock by sleeping, ever longer. Threads do better to queue here."""
        if not self.is_sqlite:
            yield
        elif self._writing.acquire(timeout=_LOCK_SECONDS):
            try:
                yield
            finally:
                self._writing.release()
        else:
            raise Unavailable("The database is not available.")

    def rows(self, statement: Statement, **values: Any) -> list[Row]:
        if isinstance(statement, Prepared):
            with _own_errors():
                return statement.rows(self.engine, values)
        with self.connect() as connection:
            return list(connection.execute(statement, values).all())

    def row(self, statement: Statement, **values: Any) -> Row | None:
        return next(iter(self.rows(statement, **values)), None)

    def write(self, statement: Statement, **values: Any) -> Row | None:
        """Like `row`, but what it wrote outlasts a power cut."""
        row = self.row(statement, **values)
        self._make_durable()
        return row

    def _make_durable(self) -> None:
        """`synchronous = FULL` would do this with the write lock held, and all would wait."""
        if self.is_sqlite:
            sync(Path(f"{self.engine.url.database}-wal"))

    def ping(self) -> None:
        self.row(sa.select(1))

    def migrate(self) -> None:
        if self.is_sqlite:
            # Two processes that switch a new file to WAL at once do not wait for each other.
            with file_lock(self._folder), self.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.connect() as connection:
            if _revision(connection) == REVISION:
                return
        from alembic import command, config, util  # slow to import, and seldom needed

        with self.transaction(_MIGRATION_LOCK) as connection:
            setup = config.Config(attributes={"connection": connection})
            setup.set_main_option("script_location", "dualgap.store:migrations")
            try:
                command.upgrade(setup, "head")
            except util.CommandError:
                raise ValueError(
                    "The database was written by a newer version of dualgap. Upgrade this one."
                ) from None

    def close(self) -> None:
        self.engine.dispose()


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
