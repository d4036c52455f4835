"""Requests that wait for a job to end. They hold no thread and no database connection."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from dualgap.store.errors import Unavailable

_BACKSTOP_SECONDS = 0.5


class Waiters:
    def __init__(self) -> None:
        self.closing = False
        self._events: dict[str, set[asyncio.Event]] = {}

    @contextmanager
    def watching(self, job_id: str) -> Iterator[asyncio.Event]:
        """An event that is set when the job may have ended. Enter before reading its state."""
        event = asyncio.Event()
        self._events.setdefault(job_id, set()).add(event)
        try:
            yield event
        finally:
            self._events[job_id].discard(event)
            if not self._events[job_id]:
                del self._events[job_id]

    async def sleep(self, event: asyncio.Event, seconds: float) -> None:
        if not self.closing:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await event.wait()
        event.clear()

    def wake(self, job_id: str) -> None:
        for event in self._events.get(job_id, ()):
            event.set()

    def close(self) -> None:
        self.closing = True
        for job_id in self._events:
            self.wake(job_id)

    async def backstop(self, unfinished: Callable[[list[str]], Awaitable[set[str]]]) -> None:
        """Make up for lost wake-ups, with one query for all who wait."""
        while True:
            await asyncio.sleep(_BACKSTOP_SECONDS)
            if ids := list(self._events):
                with suppress(Unavailable):
                    for job_id in set(ids) - await unfinished(ids):
                        self.wake(job_id)
