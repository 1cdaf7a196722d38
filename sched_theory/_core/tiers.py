"""Loops that run as plain Python, until compiling them would pay."""

import sys
import time
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
_PATIENCE = 0.3
"""Seconds: about what loading numba and a cached loop takes. Either way the result is the same."""


def compiled_when_busy(function: Function) -> Function:
    """For a loop that a single answer hardly uses, but a sweep does."""
    spent = 0.0

    @cache
    def fast() -> Function:
        from .compiling import compiled  # loads numba

        return compiled(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal spent
        if spent > _PATIENCE or "numba" in sys.modules:
            return fast()(*arguments)
        began, result = time.perf_counter(), function(*arguments)
        spent += time.perf_counter() - began
        return result

    return cast(Function, call)
