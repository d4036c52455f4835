"""Wake-ups between processes. They are hints: any may be lost, and SQL has the truth."""

import socket
from collections.abc import Callable
from contextlib import suppress

# Messages pile up only while no worker is free. One that is woken goes on until the queue is
# empty, so most of the pile will wake it for nothing.
ENOUGH_WAKE_UPS = 8


class Signals:
    """Wakes nobody, which suits a job that is run by the process that submitted it."""

    def queued(self) -> None:
        """Wake a worker. Never blocks."""

    def ended(self, job_id: str) -> None:
        """Wake the requests that wait for this job. Never blocks."""

    def listen(self, on_ended: Callable[[str], object]) -> None:
        """Call back, for ever, with the id of each job that ends."""

    def backlog(self) -> int | None:
        """How many messages wait for a worker, or None if that is unknown."""
        return None

    def reachable(self) -> bool:
        return True


class LocalSignals(Signals):
    """Datagrams between a server and its own workers. A killed process leaves no lock held."""

    def __init__(self) -> None:
        self._server, self._workers = socket.socketpair(type=socket.SOCK_DGRAM)

    def queued(self) -> None:
        _send(self._server, "look")

    def ended(self, job_id: str) -> None:
        _send(self._workers, job_id)

    def listen(self, on_ended: Callable[[str], object]) -> None:
        while True:
            on_ended(self._server.recv(64).decode())

    def wait_for_work(self) -> None:
        self._workers.recv(64)


def _send(end: socket.socket, job_id: str) -> None:
    with suppress(OSError):  # full: the other side has wake-ups enough
        end.send(job_id.encode(), socket.MSG_DONTWAIT)
