"""Sharing the machine: how many cores we have, lending the idle ones, and stopping work that is overdue."""

import ctypes
import math
import os
import platform
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

from app.vision.core.errors import LimitError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no cgroup, or one whose quota is "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


CORES = _usable_cores()

_helpers = ThreadPoolExecutor(CORES, thread_name_prefix="helper")
_busy_threads: set[int] = set()
_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


def tune_process() -> None:
    """Keep libraries to one thread each, and keep freed memory: page faults on fresh arrays cost up to 40%."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")  # for libraries imported later
    if platform.libc_ver()[0] == "glibc":
        for setting, megabytes in ((_M_MMAP_THRESHOLD, 32), (_M_TRIM_THRESHOLD, 128), (_M_TOP_PAD, 64)):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)


@contextmanager
def working(seconds: float = math.inf) -> Iterator[None]:
    """Count this thread as using a core, and have `check_deadline` stop it after `seconds`."""
    thread = threading.get_ident()
    token = _deadline.set(min(_deadline.get(), time.monotonic() + seconds))
    _busy_threads.add(thread)
    try:
        yield
    finally:
        _busy_threads.discard(thread)
        _deadline.reset(token)


def check_deadline() -> None:
    """Call between the steps of any loop whose length the input decides."""
    if time.monotonic() > _deadline.get():
        raise LimitError("The request ran past the time limit; narrow the search, set `roi` or send a smaller image.")


def spread(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`map`, helped by whichever cores are idle. Items start in order, so put the largest first."""
    waiting = deque(enumerate(items))
    outcomes: dict[int, Outcome] = {}

    def work(may_go_on: Callable[[], bool]) -> None:
        while may_go_on():
            try:
                position, item = waiting.popleft()
            except IndexError:
                return
            try:
                check_deadline()
                outcomes[position] = function(item)
            except BaseException:
                waiting.clear()
                raise

    def help_while_idle() -> None:
        with working():
            work(lambda: len(_busy_threads) <= CORES)

    idle = CORES - len(_busy_threads | {threading.get_ident()})
    helpers = [_helpers.submit(copy_context().run, help_while_idle) for _ in range(min(idle, len(waiting) - 1))]
    work(lambda: True)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [outcomes[position] for position in range(len(outcomes))]
