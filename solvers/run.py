"""What belongs to one running solve: its threads, its counts of work, and its stop signal."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_WORK_PER_THREAD = 800_000  # multiplications; less does not repay waking a thread

# Freeing one large block teaches glibc to keep vectors over the rows on its heap. Otherwise it
# hands each back to the system, and page faults cost more than the arithmetic.
np.empty(30 << 20, np.uint8)


@dataclass
class Run:
    threads: int = 1
    check: Callable[[], None] = lambda: None  # raises to stop the solve from within a long step
    seconds_left: Callable[[], float] = lambda: np.inf
    mechanism: str = "auto"  # the last of auto's that ran
    entries: float = 0.0  # entries of X read so far
    calls: Counter[str] = field(default_factory=Counter)

    def is_stopping(self) -> bool:
        """`check`, for a callback that must not raise."""
        try:
            self.check()
        except Exception:
            return True
        return False


_current: ContextVar[Run] = ContextVar("run")
_IDLE = Run()
_blas = cache(ThreadpoolController)


def current() -> Run:
    return _current.get(_IDLE)


@contextmanager
def running(run: Run) -> Iterator[None]:
    """Make `run` current. BLAS gets one thread, because its pool and ours fight over cores."""
    token = _current.set(run)
    try:
        with _blas().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            yield
    finally:
        _current.reset(token)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(CORES, "dualgap", initializer=lambda: np.seterr(all="ignore"))


def over_rows(function: Callable[..., Any], work: float, *arrays: Any) -> Any:
    """Call `function` on one slice of the arrays per thread, and add up what it returns."""
    run = current()
    run.check()
    rows = len(arrays[0])
    parts = int(min(run.threads, work // _WORK_PER_THREAD, rows))
    if parts <= 1:
        return function(*arrays)
    cuts = [rows * part // parts for part in range(parts + 1)]
    pieces = [[array[cuts[i] : cuts[i + 1]] for array in arrays] for i in range(parts)]
    others = [_pool(os.getpid()).submit(function, *piece) for piece in pieces[1:]]
    total = function(*pieces[0])
    for other in others:
        part = other.result()
        if part is not None:
            total += part
    return total
