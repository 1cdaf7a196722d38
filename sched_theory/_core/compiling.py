"""How loops are compiled. Import this only from modules that are loaded on first use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with numba, release the GIL, and cache on disk where any folder is writable."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return cast(Function, njit(**options)(function))


def inlined(function: Function) -> Function:
    """Compile into each caller, counting no references, so the function must allocate nothing.

    numba would count a reference to every array passed, atomically, at every call. Only compiled
    code may call the result: a wrapper for Python would take longer to compile than the step.
    """
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(forceinline=True, error_model="numpy", **bare)(function))
