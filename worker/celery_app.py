"""`dualgap worker`: a Celery worker whose one task calls `run_job` until no job is left.

SQL owns retries, so messages are acknowledged early and there is no result backend.
"""

import logging
import os
import socket
import time
from importlib import import_module

import psutil
from celery import signals as hooks

from dualgap.settings import Settings
from dualgap.store import Store
from dualgap.store.schema import new_id
from worker import processes
from worker.broker import TASK, BrokerSignals, celery_app
from worker.logs import configure_logging
from worker.recovery import Sweeper, Warden
from worker.run import Runner, run_job, warm_up

log = logging.getLogger(__name__)


def run_worker(settings: Settings) -> None:
    configure_logging(settings.log_level)
    app = celery_app(settings, socket_connect_timeout=2, socket_timeout=10)
    app.conf.update(
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_proc_alive_timeout=1800,  # a child may have to compile
        worker_lost_wait=0.1,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_enable_prefetch_count_reduction=False,
    )
    store, signals, pool = Store.open(settings), BrokerSignals(settings), new_id()
    warden = Warden(store, signals, pool)
    watchers = (warden, Sweeper(store, signals))
    with processes.loading():
        import_module("worker.solve")  # once, for every child that is forked
    runner: Runner

    @hooks.worker_process_init.connect(weak=False)
    def start_child(**_: object) -> None:
        nonlocal runner
        processes.settle_in(settings)
        runner = Runner(Store(settings), BrokerSignals(settings), pool, disposable=True)
        warm_up()

    @app.task(name=TASK, shared=False)
    def run_jobs() -> None:
        try:
            while run_job(runner):
                pass
        except Exception:  # only by dying does a process let go of a job that it has claimed
            log.exception("worker failed")
            os._exit(1)

    @hooks.worker_shutting_down.connect(weak=False)
    def hand_back(**_: object) -> None:
        # Celery would wait for running jobs, and for a Redis that may be frozen.
        warden.hand_back([child.pid for child in psutil.Process().children()])
        time.sleep(0.1)  # for the wake-ups to leave; if they do not, a sweeper sends them
        os._exit(0)

    @hooks.worker_ready.connect(weak=False)
    def announce(**_: object) -> None:
        log.info("worker ready")

    def pause_watchers() -> None:
        """A database connection must not cross a fork."""
        for watcher in watchers:
            watcher.busy.acquire()
        store.database.close()

    def resume_watchers() -> None:
        for watcher in watchers:
            watcher.busy.release()

    hooks.setup_logging.connect(lambda **_: None, weak=False)  # keep ours
    os.register_at_fork(before=pause_watchers, after_in_parent=resume_watchers)
    for watcher in watchers:
        watcher.start()
    app.Worker(
        hostname=f"dualgap-{pool[:6]}@{socket.gethostname()}",
        pool_cls="prefork",
        concurrency=settings.workers,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
