"""Processes that do the API's heavy work, away from its event loop and its GIL."""

import asyncio
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from dualgap.errors import TooLarge
from dualgap.settings import Settings
from dualgap.store import Store
from dualgap.store.errors import Unavailable
from worker import processes

T = TypeVar("T")

_MOST = 6
_SLOW_SECONDS = 0.5
_KEPT_BYTES = 2**29  # a helper left larger than this is replaced
_store: Store


def _start(settings: Settings) -> int:
    global _store
    processes.die_with_parent()
    processes.settle_in(settings)
    with processes.loading():
        import app.operations  # noqa: F401

    _store = Store(settings, seldom_used=True)
    return os.getpid()


def _call(operation: Callable[..., T], *arguments: Any) -> T:
    return operation(_store, *arguments)


class _Helper:
    """One process to an executor, so that its death fails only the request that it served."""

    def __init__(self, settings: Settings) -> None:
        self.executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.started = asyncio.wrap_future(self.executor.submit(_start, settings))

    @property
    def pid(self) -> int | None:
        started = self.started
        return started.result() if started.done() and not started.exception() else None

    def died(self) -> bool:
        """One that failed to start does not count: its request must learn of that."""
        return self.pid is not None and processes.status(self.pid) == "dead"

    def end(self) -> None:
        if self.pid and not self.died():
            processes.kill(self.pid)
        self.executor.shutdown(wait=False)


class Helpers:
    """More are started when those at hand are slow to come free, up to `_MOST`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: asyncio.LifoQueue[_Helper] = asyncio.LifoQueue()
        self._count = 0
        self._starting = False
        # Fewer than all, so that no submission or prediction queues behind large files.
        self.reading = asyncio.Semaphore(2)

    def prepare(self) -> None:
        """Have one ready, so that the next request does not wait for it to start."""
        if self._starting or not self._idle.empty() or self._count == _MOST:
            return
        helper = _Helper(self._settings)
        self._starting, self._count = True, self._count + 1

        def started(_: object) -> None:
            self._starting = False
            self._idle.put_nowait(helper)

        helper.started.add_done_callback(started)

    async def run(self, operation: Callable[..., T], *arguments: Any) -> T:
        """Call `operation(store, *arguments)`, within the limit on memory."""
        helper, reusable = await self._take(), False
        try:
            pid = await helper.started
            call = asyncio.wrap_future(helper.executor.submit(_call, operation, *arguments))
            await self._watch(call, pid)
            reusable = processes.own_memory(pid) < _KEPT_BYTES
            return call.result()
        except MemoryError:
            raise TooLarge("", processes.out_of_memory(self._settings)) from None
        except BrokenProcessPool:
            reusable = False
            raise Unavailable("The process that was reading this request died.") from None
        finally:
            if reusable:
                self._idle.put_nowait(helper)
            else:
                self._replace(helper)

    async def _take(self) -> _Helper:
        while True:
            if not self._count:
                self.prepare()
            try:
                async with asyncio.timeout(_SLOW_SECONDS):
                    helper = await self._idle.get()
            except TimeoutError:
                self.prepare()
                continue
            if not helper.died():
                return helper
            self._replace(helper)

    async def _watch(self, call: asyncio.Future[Any], pid: int) -> None:
        slow_at = time.monotonic() + _SLOW_SECONDS
        try:
            while not (await asyncio.wait([call], timeout=0.05))[0]:
                if processes.own_memory(pid) > self._settings.max_memory_bytes:
                    raise MemoryError
                if time.monotonic() > slow_at:
                    self.prepare()
        finally:
            call.cancel()

    def _replace(self, helper: _Helper) -> None:
        helper.end()
        self._count -= 1
        self.prepare()
