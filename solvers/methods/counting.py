"""A method's passes and oracle calls are its own: not those of its trace or certificate."""

from collections.abc import Iterator
from contextlib import contextmanager

from solvers.run import current


@contextmanager
def uncounted() -> Iterator[None]:
    run = current()
    entries, calls = run.entries, run.calls.copy()
    try:
        yield
    finally:
        run.entries, run.calls = entries, calls
