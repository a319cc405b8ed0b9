"""Helpers for kernels that skip Numba's reference counting."""

from typing import Any, cast

from app.vision.core.kernel import Function, inlined


def borrowing(function: Function) -> Function:
    """`inlined`, for a function that neither makes nor returns an array.

    Numba counts references to the arrays that a function with branches is given, which can cost ten times its work.
    """
    compiled = inlined(function)
    cast(Any, compiled).targetoptions["_nrt"] = False
    return compiled
