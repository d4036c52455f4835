"""`dualgap serve`: the API, and with no broker its workers too."""

import logging
import multiprocessing
import signal
import socket
import sys
from typing import TYPE_CHECKING

import uvicorn

from dualgap.settings import Settings, is_loopback
from dualgap.store import Store
from worker.logs import configure_logging
from worker.pool import Pool
from worker.processes import loading
from worker.recovery import Sweeper
from worker.signals import LocalSignals, Signals

if TYPE_CHECKING:
    from app.service import Service

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    service: "Service"

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self.service.start()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.service.stop()  # first, or long polls would hold the shutdown up
        await super().shutdown(sockets)
        _end_children()


def _end_children() -> None:
    for child in multiprocessing.active_children():
        child.kill()


def _listen(settings: Settings) -> socket.socket:
    if not (settings.api_keys or settings.allow_unauthenticated or is_loopback(settings.host)):
        raise ValueError(
            f"Listening on {settings.host} would let anyone in. Set DUALGAP_API_KEYS, or if "
            "something else guards the port, DUALGAP_ALLOW_UNAUTHENTICATED=true."
        )
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        where = f"{settings.host}:{settings.port}"
        raise ValueError(f"Cannot listen on {where}: {error.strerror}") from None


def serve(settings: Settings) -> None:
    """Run until SIGTERM or Ctrl-C. Raises `ValueError` if the settings do not allow a start."""
    configure_logging(settings.log_level)
    listener, store = _listen(settings), Store.open(settings)
    signals: Signals
    pool = None
    # Uvicorn raises the signal again once it has shut down. Being asked to stop is no failure.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    try:
        if settings.broker_url:
            from worker.broker import BrokerSignals

            signals = BrokerSignals(settings)
        else:
            signals = LocalSignals()
            pool = Pool(store, signals)
            pool.start()
        Sweeper(store, signals).start()

        # Imported only now, while the first worker starts on another core.
        with loading():
            from app.api import create_app
            from app.service import Service

        service = Service(store, signals, pool)
        config = uvicorn.Config(
            create_app(service),
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        server = _Server(config)
        server.service = service
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log.info("listening", extra={"url": url})
        server.run([listener])
    finally:
        if pool:
            pool.stop()
        _end_children()
