"""The one pool that computes requests. A full queue refuses."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from app.services.errors import BusyError
from app.settings import Settings
from app.vision.core.cpu import CORES


class Workers:
    def __init__(self, settings: Settings) -> None:
        self.count = settings.workers or CORES
        self.pool = ThreadPoolExecutor(self.count, thread_name_prefix="worker")
        self.admitted = 0
        self._capacity = self.count * (1 + settings.queue_per_worker)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place from before a request's upload until its answer, which bounds memory. For one thread only."""
        if self.admitted >= self._capacity:
            raise BusyError("The queue is full; try again in a moment.")
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1
