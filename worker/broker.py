"""Celery's queue and Redis's wake-ups. A task says only that the database has work."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import redis
from celery import Celery
from kombu.exceptions import KombuError
from redis.backoff import NoBackoff
from redis.retry import Retry

from dualgap.settings import Settings
from worker.signals import ENOUGH_WAKE_UPS, Signals

log = logging.getLogger(__name__)

TASK, QUEUE = "dualgap.run_jobs", "dualgap"
_ENDED = "dualgap-ended"
_WAKE_UP = ""
_BUSY_SECONDS = 0.02
_FAILURES = (redis.RedisError, KombuError, OSError)
_TIMEOUTS = {"socket_timeout": 1, "socket_connect_timeout": 1}


def _url(settings: Settings) -> str:
    url = settings.broker_url.get_secret_value() if settings.broker_url else ""
    if not url.startswith(("redis://", "rediss://")):
        raise ValueError("Set DUALGAP_BROKER_URL to a Redis address, such as redis://localhost.")
    return url


def celery_app(settings: Settings, **transport_options: object) -> Celery:
    app = Celery("dualgap", broker=_url(settings), set_as_current=False, fixups=[])
    app.conf.update(
        task_default_queue=QUEUE,
        task_ignore_result=True,
        accept_content=["json"],
        broker_transport_options={"priority_steps": [0], **transport_options},
    )
    return app


class BrokerSignals(Signals):
    """Sends from a thread of its own, so that a frozen Redis holds up no request and no job."""

    def __init__(self, settings: Settings) -> None:
        self._celery = celery_app(settings, max_retries=0, **_TIMEOUTS)
        self._redis = redis.Redis.from_url(_url(settings), retry=Retry(NoBackoff(), 0), **_TIMEOUTS)
        self._outbox: queue.SimpleQueue[str] = queue.SimpleQueue()  # ended ids, and wake-ups
        threading.Thread(target=self._deliver, name="broker", daemon=True).start()

    def queued(self) -> None:
        self._outbox.put(_WAKE_UP)

    def ended(self, job_id: str) -> None:
        self._outbox.put(job_id)

    def listen(self, on_ended: Callable[[str], object]) -> None:
        while True:
            with suppress(*_FAILURES), self._redis.pubsub(ignore_subscribe_messages=True) as ends:
                ends.subscribe(_ENDED)
                while True:
                    if message := ends.get_message(timeout=5):
                        on_ended(message["data"].decode())
                    else:
                        ends.ping()  # a dead connection shows only when written to
            time.sleep(0.5)

    def backlog(self) -> int | None:
        with suppress(*_FAILURES):
            return self._outbox.qsize() + self._redis.llen(QUEUE)
        return None

    def reachable(self) -> bool:
        return self.backlog() is not None

    def _deliver(self) -> None:
        while True:
            news = [self._outbox.get()]
            news += [self._outbox.get() for _ in range(self._outbox.qsize())]
            try:
                for job_id in news:
                    if job_id != _WAKE_UP:
                        self._redis.publish(_ENDED, job_id)
                if wanted := news.count(_WAKE_UP):
                    self._wake_workers(wanted)
            except Exception:
                log.warning("Redis is not answering; jobs wait in the database until it does")
                while not self._outbox.empty():
                    self._outbox.get()

    def _wake_workers(self, wanted: int) -> None:
        while wanted and (room := ENOUGH_WAKE_UPS - self._redis.llen(QUEUE)) > 0:
            for _ in range(min(wanted, room)):
                self._celery.send_task(TASK, retry=False, ignore_result=True)
                wanted -= 1
        if wanted:  # every worker is busy, so let the next ones gather, and ask once for them all
            time.sleep(_BUSY_SECONDS)
