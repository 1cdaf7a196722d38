"""How much memory a question may take, and a pause of the garbage collector."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Refuse work that needs this many bytes, if the machine cannot spare them."""
    if needed > (allowed := memory_allowed()):
        raise ValueError(
            f"{what} needs {needed / 2**30:,.1f} GiB of memory, and {allowed / 2**30:,.1f} GiB is "
            f"allowed: {remedy}"
        )


def memory_allowed() -> int:
    """Half of the memory that this process may use, in bytes."""
    if not hasattr(os, "sysconf"):  # Windows
        return 2**32
    import resource

    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return (total if limit == resource.RLIM_INFINITY else min(total, limit)) // 2


@contextmanager
def gc_paused() -> Iterator[None]:
    """For making millions of objects that all stay alive. Keep users' code outside."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
