"""The embedded workers: child processes of the server that claim jobs from the database."""

import ctypes
import logging
import multiprocessing
import threading
from multiprocessing.process import BaseProcess

from dualgap.settings import Settings
from dualgap.store import Store
from dualgap.store.schema import new_id
from worker import processes
from worker.recovery import Warden
from worker.signals import LocalSignals

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, store: Store, signals: LocalSignals) -> None:
        self._settings = store.settings
        self._signals = signals
        self._warden = Warden(store, signals, new_id())
        self._context = multiprocessing.get_context("spawn")
        self._warm = self._context.RawValue("b", False)
        self._processes: list[BaseProcess] = []
        self._changing = threading.Lock()

    @property
    def warm(self) -> bool:
        """Whether a process has loaded its kernels, so that a job would not wait for them."""
        return bool(self._warm.value)

    def start(self) -> None:
        threading.Thread(target=self._keep_full, name="pool", daemon=True).start()
        self._warden.start()

    def stop(self) -> None:
        with self._changing:
            if not self._warden.stopped.is_set():
                self._warden.hand_back([process.pid for process in self._processes if process.pid])

    def _keep_full(self) -> None:
        arguments = (self._settings, self._signals, self._warden.pool, self._warm)
        while True:
            with self._changing:
                if self._warden.stopped.is_set():
                    return
                self._processes = [process for process in self._processes if process.is_alive()]
                # The first starts alone, so that it is ready as soon as can be.
                wanted = self._settings.workers if self.warm else 1
                try:
                    for _ in range(wanted - len(self._processes)):
                        process = self._context.Process(target=_work, args=arguments, daemon=True)
                        process.start()
                        self._processes.append(process)
                except OSError:
                    log.exception("a worker could not be started")
            self._signals.queued()  # for jobs whose wake-up never came
            self._warden.stopped.wait(0.25)


def _work(settings: Settings, signals: LocalSignals, pool: str, warm: ctypes.c_byte) -> None:
    processes.die_with_parent()
    processes.settle_in(settings)
    with processes.loading():
        from worker.run import Runner, run_job, warm_up  # the server itself loads no solver

    runner = Runner(Store(settings), signals, pool, disposable=True)
    warm_up()
    warm.value = True
    while True:
        if not run_job(runner):
            signals.wait_for_work()
