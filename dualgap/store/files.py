"""Locks and durable writes in the data folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Lock a file or folder until the block ends or the process dies."""
    with _opened(path) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


def move_durably(folder: Path, destination: Path) -> None:
    """After a power cut, `destination` is whole or absent."""
    for path in (*folder.rglob("*"), folder):
        sync(path)
    destination.parent.mkdir(exist_ok=True)
    folder.rename(destination)
    sync(destination.parent)
