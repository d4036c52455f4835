"""What every child process of the service has in common."""

import ctypes
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from dualgap.settings import Settings
from worker.logs import configure_logging

_PR_SET_PDEATHSIG = 1


def settle_in(settings: Settings) -> None:
    """Leave stopping to the parent, and the processor to the API when it wants it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    os.nice(5)
    configure_logging(settings.log_level)


@contextmanager
def loading() -> Iterator[None]:
    """Imports make objects that live for ever. The collector skips them, now and from now on."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":  # this works even while a library holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def status(pid: int) -> str:
    """`dead`, `frozen` or `alive`."""
    try:
        found = psutil.Process(pid).status()
    except psutil.NoSuchProcess:
        return "dead"
    return {psutil.STATUS_ZOMBIE: "dead", psutil.STATUS_STOPPED: "frozen"}.get(found, "alive")


def own_memory(pid: int) -> int:
    """Resident bytes, without mapped files."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.NoSuchProcess:
        return 0
    return memory.rss - getattr(memory, "shared", 0)


def out_of_memory(settings: Settings) -> str:
    return (
        f"It needed more memory than the limit of {settings.max_memory_bytes / 2**20:,.0f} MiB "
        "(DUALGAP_MAX_MEMORY_BYTES), or than the machine had free."
    )


def kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
