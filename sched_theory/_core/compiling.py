"""How loops are compiled. Import this only from modules that are loaded on first use."""

from collections.abc import Callable
from contextlib import suppress
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])
_CACHE_FAULTS = (OSError, EOFError, UnpicklingError)


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """What `cache=True` sets up, but a full disk or a damaged file costs only a compilation."""

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(*_CACHE_FAULTS):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(*_CACHE_FAULTS):
            super().save_overload(*arguments)


def compiled(function: Function) -> Function:
    """Compile with numba, release the GIL, and cache on disk where any folder is writable."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = njit(**options)(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder can be written
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile into each caller, counting no references, so the function must allocate nothing.

    numba would count a reference to every array passed, atomically, at every call. Only compiled
    code may call the result: a wrapper for Python would take longer to compile than the step.
    """
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(forceinline=True, error_model="numpy", **bare)(function))
