"""The decorators for hot loops.

A kernel's annotations are its signature (see `arrays`), so every kernel can be compiled before the first request.
Kernels check no bounds: the Python function that calls one answers for its indices.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba import types

from app.vision.core.kernel_cache import Locator

Function = TypeVar("Function", bound=Callable[..., Any])

numba.config.CACHE_LOCATOR_CLASSES = f"{Locator.__module__}.{Locator.__name__}"

# Sums may be reordered and fused, which vectorises them. Infinities and NaNs keep their meaning.
_FAST_MATHS = {"reassoc", "contract", "arcp", "nsz", "afn"}
_SETTINGS = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATHS, "no_cfunc_wrapper": True}

KERNELS: list[Any] = []


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, without the GIL and cached on disk.

    Arguments are arrays, `int`, `float`, `bool`, NumPy scalars, and tuples or named tuples of those.
    """
    compiled = numba.njit(cache=True, **_SETTINGS)(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function that only kernels call, into each of them. It takes whatever types they pass."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_SETTINGS)(function))


def borrowing(function: Function) -> Function:
    """`inlined`, for a function that neither makes nor returns an array.

    Numba counts references to the arrays that a function with branches is given, which can cost ten times its work.
    """
    compiled = inlined(function)
    cast(Any, compiled).targetoptions["_nrt"] = False
    return compiled


def signature(compiled: Any) -> tuple[Any, ...]:
    """The Numba types that a kernel's annotations declare for its arguments."""
    hints = get_type_hints(compiled.py_func, include_extras=True)
    return tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")


def _numba_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        layout = hint.__metadata__[0]
        (axes,) = layout.axes
        return types.Array(numba.from_dtype(np.dtype(layout.element)), axes, "C")
    if get_origin(hint) is tuple:
        return types.Tuple([_numba_type(part) for part in get_args(hint)])
    if issubclass(hint, tuple):
        fields = get_type_hints(hint, include_extras=True).values()
        return types.BaseTuple.from_types([_numba_type(field) for field in fields], hint)
    return numba.typeof(hint())
