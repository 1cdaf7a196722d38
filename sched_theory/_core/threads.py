"""How many threads a pool may have. A login node may show 256 CPUs and allow a user 128 threads."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from .memory import cgroup_limits

_POOLS_IN_LIMIT = 32
"""There are seven pools in all, and the user's other processes count against the limit too."""
_VARIABLES = ("OMP_NUM_THREADS", "POLARS_MAX_THREADS")
"""OpenBLAS and polars read them once, as they load. OPENBLAS_NUM_THREADS overrides the first."""
_LIBRARIES = ("numpy", "scipy.linalg", "scipy.special", "scipy.optimize", "polars")


def pool_size(cost: int = _POOLS_IN_LIMIT) -> int:
    """One for each CPU, or fewer if each takes `cost` of `ulimit -u` or of a cgroup's pids.max."""
    limits = list(cgroup_limits(controller="pids"))
    if sys.platform != "win32":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_NPROC)[0]) != resource.RLIM_INFINITY:
            limits.append(limit)
    return min([_cpus(), *(max(limit // cost, 1) for limit in limits)])


def limit_libraries(threads: int) -> None:
    """Size the pools of those that have yet to load, unless the user's environment does."""
    if threads < _cpus():
        others = [finder for finder in sys.meta_path if not isinstance(finder, _SmallPools)]
        sys.meta_path[:] = [_SmallPools(threads), *others]


class _SmallPools:
    """An import hook. The variables are set only while a library loads, so no task gets them."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _LIBRARIES else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_small(module: ModuleType) -> None:
                with _variables_set(self.threads):
                    load(module)
                if name == "scipy.optimize":
                    _start_solver(module, self.threads)

            spec.loader.exec_module = load_small  # type: ignore[method-assign]
        return spec


@contextmanager
def _variables_set(threads: int) -> Iterator[None]:
    unset = [name for name in _VARIABLES if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, str(threads)))
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


def _start_solver(optimize: ModuleType, threads: int) -> None:
    """linprog's solver, HiGHS, reads no variable. It keeps the pool of its first problem."""
    with warnings.catch_warnings(action="ignore"):  # scipy warns as it passes the option on
        optimize.linprog([1], options={"threads": threads})


def _cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
