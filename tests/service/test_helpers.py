"""The processes that read files and check large requests for the API."""

import asyncio
import multiprocessing
import os
import signal
import time

import pytest

from app.helpers import Helpers
from dualgap.errors import TooLarge
from dualgap.settings import Settings
from dualgap.store.errors import Unavailable

LIMIT = 300 * 2**20


def own_pid(store):
    return os.getpid()


def hoard(store):
    held = b"x" * LIMIT
    time.sleep(60)
    return held


def die(store):
    signal.raise_signal(signal.SIGKILL)


def wait_for(store, path):
    while not path.exists():
        time.sleep(0.02)


async def _exercise(helpers, flag):
    first = await helpers.run(own_pid)
    assert await helpers.run(own_pid) == first

    slow = asyncio.create_task(helpers.run(wait_for, flag))
    await asyncio.sleep(0)
    assert await helpers.run(own_pid) != first
    with pytest.raises(Unavailable):
        await helpers.run(die)
    flag.touch()
    await slow

    with pytest.raises(TooLarge, match="DUALGAP_MAX_MEMORY_BYTES"):
        await helpers.run(hoard)
    assert await helpers.run(own_pid) != first


def test_a_slow_dying_or_greedy_call_harms_no_other(tmp_path):
    helpers = Helpers(Settings(data_dir=tmp_path, max_memory_bytes=LIMIT))
    others = set(multiprocessing.active_children())
    try:
        asyncio.run(asyncio.wait_for(_exercise(helpers, tmp_path / "flag"), 50))
    finally:
        for child in set(multiprocessing.active_children()) - others:
            child.kill()
