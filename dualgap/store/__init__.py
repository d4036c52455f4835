"""The record of every job and dataset: SQLite in the data folder, or PostgreSQL by URL."""

from dualgap.settings import Settings
from dualgap.store.attempts import Attempts
from dualgap.store.database import Database
from dualgap.store.datasets import Datasets
from dualgap.store.errors import Unavailable
from dualgap.store.jobs import Jobs
from dualgap.store.tallies import Tallies


class Store:
    """Safe to share between threads. `open` also brings the schema up to date."""

    def __init__(self, settings: Settings, seldom_used: bool = False) -> None:
        self.settings = settings
        self.database = Database(settings, seldom_used)
        self.tallies = Tallies(self.database)
        self.jobs = Jobs(self.database, self.tallies, settings)
        self.attempts = Attempts(self.database, settings)
        self.datasets = Datasets(self.database, settings)

    @classmethod
    def open(cls, settings: Settings) -> "Store":
        """Raises `ValueError`, for whoever starts the program, if the database cannot be used."""
        try:
            store = cls(settings)
            store.database.migrate()
        except OSError as error:
            raise ValueError(f"Cannot use {settings.data_dir}: {error.strerror}.") from None
        except Unavailable as error:
            raise ValueError(f"{error} Check DUALGAP_DATABASE_URL and the data folder.") from None
        return store
