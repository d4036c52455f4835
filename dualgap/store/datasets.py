"""Datasets: a row each, and an immutable folder that is in place before the row is."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from dualgap.settings import Settings
from dualgap.store import owned
from dualgap.store.database import Database, Row
from dualgap.store.errors import Conflict, DiskFull, NotFound
from dualgap.store.files import move_durably
from dualgap.store.owned import Idempotency
from dualgap.store.prepared import Prepared
from dualgap.store.schema import Now, datasets, new_id

_ABANDONED_SECONDS = 6 * 3600
_DESCRIBED = sa.select(datasets.c.seq, datasets.c.id, datasets.c.created_at, datasets.c.description)
_MINE = owned.mine(datasets, "dataset")
_GET = Prepared(_DESCRIBED.where(_MINE))


class Datasets:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._incoming = settings.data_dir / "incoming"

    def new_scratch(self) -> Path:
        """A temporary folder on the datasets' own disk."""
        folder = self._incoming / new_id()
        folder.mkdir(parents=True)
        return folder

    def remove_scratch(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)

    def remove_abandoned_scratch(self) -> None:
        """Clear what a process killed during an upload left behind."""
        for folder in self._incoming.glob("*"):
            with suppress(FileNotFoundError):
                touched = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
                if time.time() - touched > _ABANDONED_SECONDS:
                    self.remove_scratch(folder)

    def first_use(self, idempotency: Idempotency | None) -> str | None:
        return owned.first_use(self._database, datasets, idempotency)

    def add(
        self, owner: str, folder: Path, description: bytes, idempotency: Idempotency | None = None
    ) -> str:
        """Take over a folder written in a scratch folder, and return the dataset's id."""
        id = new_id()
        move_durably(folder, self._settings.dataset_folder(id))
        values = owned.idempotency_values(idempotency)
        insert = datasets.insert().values(
            id=id, owner=owner, created_at=Now(), description=description, **values
        )
        # After any other failure the row may have been committed, so its files must stay.
        try:
            self._database.write(insert.returning(datasets.c.id))
        except (sa.exc.IntegrityError, DiskFull):
            self._remove_files(id)
            if first := self.first_use(idempotency):
                return first
            raise
        return id

    def get(self, owner: str, id: str) -> Row:
        row = self._database.row(_GET, who=owner, dataset=owned.checked_id("dataset", id))
        if row is None:
            raise NotFound("dataset")
        return row

    def page(self, owner: str, limit: int, cursor: str | None) -> tuple[list[Row], str | None]:
        query = _DESCRIBED.where(datasets.c.owner == owner)
        return owned.page(self._database, datasets, query, limit, cursor)

    def delete(self, owner: str, id: str) -> None:
        delete = datasets.delete().where(_MINE).returning(datasets.c.id)
        try:
            row = self._database.write(delete, who=owner, dataset=owned.checked_id("dataset", id))
        except sa.exc.IntegrityError:
            raise Conflict(
                "An unfinished job needs this dataset. Wait for it, or cancel it."
            ) from None
        if row is None:
            raise NotFound("dataset")
        self._remove_files(id)

    def expire(self, seconds: float) -> None:
        old = sa.select(datasets.c.owner, datasets.c.id).where(
            datasets.c.created_at < Now() - seconds
        )
        for row in self._database.rows(old):
            with suppress(Conflict, NotFound):
                self.delete(row.owner, row.id)

    def _remove_files(self, id: str) -> None:
        shutil.rmtree(self._settings.dataset_folder(id), ignore_errors=True)
