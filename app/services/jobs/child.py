"""The process that carries out one job, at low priority so that serving stays quick."""

import logging
import multiprocessing
import os
import signal
import threading
import time

from app.services.errors import StorageError
from app.services.jobs.board import JobBoard
from app.services.jobs.orders import carry_out
from app.services.library import Library
from app.settings import Settings
from app.vision.core.cpu import tune_process, working
from app.vision.core.errors import InputError
from app.vision.core.model import Progress

log = logging.getLogger(__name__)

_REPORT_EVERY_S = 0.2


def run_job(settings: Settings, id: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which hands the job on
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(15)
    tune_process()
    library = Library(settings)
    board = JobBoard(settings, library)
    try:
        order = board.order(id)
        sources = {field: board.blobs.open(blob) for field, blob in order.blobs.items()}
        with working():
            outcome = carry_out(order, sources, library, settings, _reporter(board, id))
        board.succeed(id, outcome)
    except (InputError, StorageError) as error:
        board.fail(id, str(error))
    except Exception as error:
        log.exception("Job %s failed.", id)
        board.fail(id, f"Something went wrong on our side ({type(error).__name__}); the service's log has the cause.")


def _reporter(board: JobBoard, id: str) -> Progress:
    reported_at = 0.0

    def report(share: float, message: str) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at > _REPORT_EVERY_S:
            reported_at = time.monotonic()
            board.report(id, share, message)

    return report


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
