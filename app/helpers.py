"""Processes that do the API's heavy work, away from its event loop and its GIL."""

import asyncio
import multiprocessing
import os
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

_KEPT_BYTES = 2**29  # a helper left larger than this is replaced
_store: Store


def _start(settings: Settings) -> int:
    global _store
    processes.die_with_parent()
    processes.settle_in(settings)
    import app.operations  # noqa: F401

    _store = Store(settings)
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
        return self.started.done() and (not self.pid or processes.status(self.pid) == "dead")

    def end(self) -> None:
        if self.pid and not self.died():
            processes.kill(self.pid)
        self.executor.shutdown(wait=False)


class Helpers:
    """Up to `size` processes, started as they are needed."""

    def __init__(self, settings: Settings, size: int) -> None:
        self._settings = settings
        self._room = asyncio.Semaphore(size)
        self._idle: list[_Helper] = []

    def prepare(self) -> None:
        """Have one ready, so that the next request does not wait for it to start."""
        if not self._idle:
            self._idle.append(_Helper(self._settings))

    async def run(self, operation: Callable[..., T], *arguments: Any) -> T:
        """Call `operation(store, *arguments)`, within the limit on memory."""
        async with self._room:
            while self._idle and self._idle[-1].died():
                self._idle.pop().end()
            helper = self._idle.pop() if self._idle else _Helper(self._settings)
            reusable = False
            try:
                pid = await helper.started
                call = asyncio.wrap_future(helper.executor.submit(_call, operation, *arguments))
                try:
                    while not (await asyncio.wait([call], timeout=0.05))[0]:
                        if processes.own_memory(pid) > self._settings.max_memory_bytes:
                            raise MemoryError
                finally:
                    call.cancel()
                reusable = processes.own_memory(pid) < _KEPT_BYTES
                return call.result()
            except MemoryError:
                raise TooLarge("", processes.out_of_memory(self._settings)) from None
            except BrokenProcessPool:
                reusable = False
                raise Unavailable("The process that was reading this request died.") from None
            finally:
                if reusable:
                    self._idle.append(helper)
                else:
                    helper.end()
                    self.prepare()
