"""Running one job in a child process, and killing it when the job is cancelled."""

import multiprocessing
import signal
import threading

from app.services.jobs.board import JobBoard
from app.services.jobs.child import run_job
from app.settings import Settings

_POLL_S = 0.1

# Children fork from a server that has done the imports, which saves each job a second or more.
_CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
_processes = multiprocessing.get_context("forkserver") if _CAN_FORK else multiprocessing.get_context("spawn")
_processes.set_forkserver_preload(["app.services.jobs.preload"])

_MOST_KILLS = 3


def prepare_children() -> None:
    """Have the server that they fork from do its imports now."""
    if _CAN_FORK:
        from multiprocessing import forkserver

        forkserver.ensure_running()


def supervise(settings: Settings, board: JobBoard, id: str, stopping: threading.Event) -> bool:
    """Returns whether the job has ended, or been taken over; if not, this process is stopping."""
    for _ in range(_MOST_KILLS):
        if (attempt := board.begin(id)) is None:
            return True
        child = _processes.Process(target=run_job, args=(settings, id), daemon=True)
        child.start()
        try:
            while child.is_alive() and not stopping.is_set() and board.is_running(id, attempt):
                child.join(_POLL_S)
            if board.job(id).status == "succeeded":
                child.join()  # it is deleting what the model replaced
        finally:
            child.kill()
            child.join()
        if not board.is_running(id, attempt):
            return True
        if stopping.wait(_POLL_S):
            return False
    hint = "; it probably ran out of memory" if child.exitcode == -signal.SIGKILL else ""
    board.fail(id, f"The job's process died {_MOST_KILLS} times, last with the code {child.exitcode}{hint}.")
    return True
