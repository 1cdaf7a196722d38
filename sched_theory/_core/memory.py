"""How much memory a question may take, and a pause of the garbage collector."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath

_LIMIT_FILES = {"memory": ("memory.limit_in_bytes", "memory.max"), "pids": ("pids.max", "pids.max")}
"""In versions 1 and 2 of cgroups."""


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
    return min(total, total if limit == resource.RLIM_INFINITY else limit, *cgroup_limits()) // 2


@cache
def cgroup_limits(root: Path = Path("/"), controller: str = "memory") -> tuple[int, ...]:
    """The limits of this process's control group and those above it: see cgroups(7).

    Slurm limits the job and the step, and runs a task in a group below them. A container may see
    only its own group, at the top of the mount, so levels that are absent are passed over.
    """
    limits, (first, second) = [], _LIMIT_FILES[controller]
    with suppress(OSError):  # not Linux
        for line in (root / "proc/self/cgroup").read_bytes().splitlines():
            _, controllers, path = os.fsdecode(line).split(":", 2)
            if not controllers:  # version 2
                mount, name = root / "sys/fs/cgroup", second
            elif controller in controllers.split(","):
                mount, name = root / "sys/fs/cgroup" / controller, first
            else:
                continue
            group = PurePosixPath(path.lstrip("/"))
            for level in group, *group.parents:
                with suppress(OSError, ValueError):  # no limit is written as "max"
                    limits.append(int((mount / level / name).read_bytes()))
    return tuple(limits)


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


def keep_freed_pages() -> None:
    """Having freed a block this large, glibc keeps the pages of smaller ones for the next."""
    bytes(2**24)
