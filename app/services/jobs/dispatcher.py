"""Handing accepted jobs to DBOS's queue, and taking over those of workers that died."""

import logging
import threading
import time
from contextlib import suppress
from uuid import uuid4

from sqlalchemy import delete, insert, select, update

from app.services.errors import StorageError
from app.services.jobs.board import JobBoard
from app.services.jobs.supervisor import prepare_children, supervise
from app.services.store.database import database_url
from app.services.store.schema import executors
from app.settings import Settings

log = logging.getLogger(__name__)

_QUEUE = "jobs"
_WORKFLOW_VERSION = "1"  # DBOS would otherwise derive it from the code, and an upgrade would strand jobs
_BEAT_S = 1.0
_DEAD_AFTER_S = 8.0


class Dispatcher:
    """One for each process that trains. It runs one job at a time, since a job uses every core."""

    def __init__(self, settings: Settings, board: JobBoard) -> None:
        self._settings, self._board = settings, board
        self._id = uuid4().hex
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="dispatcher", daemon=True)
        self._last_beats: dict[str, tuple[int, float]] = {}

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """A running job is killed, and starts again on the next worker to notice."""
        self._stopping.set()
        self._board.posted.set()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        """DBOS and the children's server take a second and 200 MB, so they wait until there is a job."""
        while not self._stopping.is_set():
            with suppress(StorageError):
                if self._board.count("queued") or self._board.count("running"):
                    return self._dispatch()
            self._board.posted.wait(_BEAT_S)
            self._board.posted.clear()

    def _dispatch(self) -> None:
        prepare_children()
        from dbos import DBOS, SetWorkflowID

        url = database_url(self._settings, "queue.sqlite").render_as_string(hide_password=False)
        identity = {"executor_id": self._id, "application_version": _WORKFLOW_VERSION}
        DBOS(config={"name": "keensight", "system_database_url": url, "log_level": "ERROR", **identity})  # type: ignore[typeddict-item]
        workflow = DBOS.workflow(name="job", max_recovery_attempts=None)(lambda id: self._see_through(id))
        queue = None
        while not self._stopping.is_set():
            self._board.posted.clear()
            try:
                dead = self._beat()
                if queue is None:
                    DBOS.launch()
                    queue = DBOS.register_queue(_QUEUE, worker_concurrency=1, polling_interval_sec=0.5)
                if dead:
                    DBOS.recover_workflows(dead)
                    self._bury(dead)
                for id in self._board.waiting():
                    with SetWorkflowID(id):  # so enqueueing it again changes nothing
                        queue.enqueue(workflow, id)
                    DBOS.wake_queue(_QUEUE)
            except Exception:
                log.exception("Jobs can't be dispatched; trying again.")
            self._board.posted.wait(_BEAT_S)
        DBOS.destroy(destroy_registry=True)

    def _see_through(self, id: str) -> None:
        while True:
            try:
                if supervise(self._settings, self._board, id, self._stopping):
                    return
            except (StorageError, OSError, EOFError):
                log.exception("Job %s can't run now; trying again.", id)
            if self._stopping.wait(_BEAT_S):
                raise SystemExit  # DBOS records no outcome for this, so the workflow stays pending

    def _beat(self) -> list[str]:
        """Show that this process lives, and give those that have not done so for a while."""
        with self._board.database.transaction() as connection:
            beat = update(executors).filter_by(id=self._id).values(heartbeat=executors.c.heartbeat + 1)
            if not connection.execute(beat).rowcount:
                connection.execute(insert(executors).values(id=self._id, heartbeat=0))
            beats = connection.execute(select(executors).where(executors.c.id != self._id)).all()
        now, earlier = time.monotonic(), self._last_beats
        self._last_beats = {
            id: earlier[id] if id in earlier and earlier[id][0] == count else (count, now) for id, count in beats
        }
        return [id for id, (_, since) in self._last_beats.items() if now - since > _DEAD_AFTER_S]

    def _bury(self, dead: list[str]) -> None:
        with self._board.database.transaction() as connection:
            connection.execute(delete(executors).where(executors.c.id.in_(dead)))
