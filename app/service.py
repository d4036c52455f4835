"""The running parts behind the routes."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from app.helpers import Helpers
from app.waiting import Waiters
from dualgap.store import Store
from dualgap.store.errors import Unavailable
from worker.pool import Pool
from worker.signals import Signals

T = TypeVar("T")

_DATABASE_SECONDS = 15


class Service:
    def __init__(self, store: Store, signals: Signals, pool: Pool | None) -> None:
        self.store = store
        self.settings = store.settings
        self.signals = signals
        self.pool = pool
        self.waiters = Waiters()
        self.helpers = Helpers(self.settings)
        self._threads = ThreadPoolExecutor(8, "database")
        self._tasks: list[asyncio.Task[None]] = []

    async def query(self, call: Callable[..., T], *arguments: Any) -> T:
        """Use the store from a thread. A database that hangs counts as one that is down."""
        try:
            async with asyncio.timeout(_DATABASE_SECONDS):
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(self._threads, call, *arguments)
        except TimeoutError:
            raise Unavailable("The database is not answering.") from None

    def start(self) -> None:
        loop = asyncio.get_running_loop()

        def on_ended(job_id: str) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self.waiters.wake, job_id)

        threading.Thread(target=self.signals.listen, args=(on_ended,), daemon=True).start()
        backstop = self.waiters.backstop(lambda ids: self.query(self.store.jobs.unfinished, ids))
        self._tasks = [loop.create_task(backstop), loop.create_task(self._prepare_helpers())]

    async def _prepare_helpers(self) -> None:
        while self.pool and not self.pool.warm:  # the first worker has the cores until then
            await asyncio.sleep(0.1)
        self.helpers.prepare()

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self.pool:
            self.pool.stop()
        self.waiters.close()
