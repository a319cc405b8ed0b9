"""Getting every kernel compiled before the first request."""

import gc
import importlib
import inspect
import logging
import multiprocessing
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core.lowering import BaseLower

import app.services.kinds  # importing the tables registers every kernel
import app.services.operations  # noqa: F401
from app.vision.core.cpu import CORES
from app.vision.core.kernel import KERNELS, signature
from app.vision.core.kernel_cache import cache_folder

log = logging.getLogger(__name__)


def compile_kernels() -> None:
    """Fill the cache, on all cores. Child processes do it, so the compiler's memory is returned afterwards."""
    cold = {module: kernels for module, kernels in _by_module().items() if not _marker(kernels).exists()}
    if not cold:
        return
    log.info("Compiling %d kernels for this CPU; later starts reuse them.", sum(map(len, cold.values())))
    largest_first = sorted(cold, key=lambda module: -len(cold[module]))
    with ProcessPoolExecutor(min(CORES, len(cold)), multiprocessing.get_context("spawn"), _spare_the_compiler) as pool:
        list(pool.map(_compile_module, largest_first))


def start_numba() -> None:
    """Loading the first kernel sets Numba up. Each of the others then takes 2 ms, and its memory, when first used."""
    KERNELS[0].compile(signature(KERNELS[0]))


def _by_module() -> dict[str, list[Any]]:
    modules = defaultdict(list)
    for compiled in KERNELS:
        modules[compiled.__module__].append(compiled)
    return modules


def _spare_the_compiler() -> None:
    """Collecting garbage at the usual rate, and C entry points that nothing calls, each take a seventh of its time."""
    gc.set_threshold(200_000)
    BaseLower.create_cfunc_wrapper = lambda _: None  # Numba has an option for ours, but none for its own functions


def _compile_module(module: str) -> None:
    importlib.import_module(module)
    kernels = _by_module()[module]
    for compiled in kernels:
        compiled.compile(signature(compiled))
    _marker(kernels).touch()


def _marker(kernels: list[Any]) -> Path:
    """The file that says that a module's kernels are in the cache, for this CPU, Python and Numba."""
    target = f"{numba.config.CPU_NAME or get_host_cpu_name()}-{sys.implementation.cache_tag}-{numba.__version__}"
    return cache_folder(Path(inspect.getfile(kernels[0].py_func))) / f"compiled-{target}"
