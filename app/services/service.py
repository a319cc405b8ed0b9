"""The service's parts, put together, started and stopped."""

import logging
import threading

from app.services.errors import StorageError
from app.services.jobs.board import JobBoard
from app.services.jobs.dispatcher import Dispatcher
from app.services.library import Library
from app.services.runner import Runner
from app.services.warmup import compile_kernels, start_numba
from app.services.workers import Workers
from app.settings import Settings
from app.vision.core.cpu import tune_process

log = logging.getLogger(__name__)

_HOUSEKEEPING_EVERY_S = 3600


class Service:
    def __init__(self, settings: Settings) -> None:
        tune_process()
        self.settings = settings
        self.library = Library(settings)
        self.library.store.database.migrate()
        self.runner = Runner(settings, self.library)
        self.workers = Workers(settings)
        self.jobs = JobBoard(settings, self.library)
        self.dispatcher = Dispatcher(settings, self.jobs)
        self._closed = threading.Event()
        self.status = "starting"
        """What start-up is doing, until it is "ready"."""

    def warm_up(self) -> None:
        steps = {
            "compiling kernels": compile_kernels,
            "loading kernels": start_numba,
            "loading models": self.library.load_shipped,
        }
        for self.status, step in steps.items():
            step()
        self.status = "ready"
        log.info("Ready.")

    def start_background_work(self) -> None:
        if self.settings.run_jobs:
            self.dispatcher.start()
        threading.Thread(target=self._keep_house, name="housekeeping", daemon=True).start()

    def _keep_house(self) -> None:
        while not self._closed.is_set():
            try:
                self.library.load_stored()
                self.jobs.sweep()
            except StorageError as error:
                log.error("%s", error)
            self._closed.wait(_HOUSEKEEPING_EVERY_S)

    def close(self) -> None:
        self._closed.set()
        self.dispatcher.stop()
        self.workers.pool.shutdown(cancel_futures=True)
        self.library.store.database.close()
