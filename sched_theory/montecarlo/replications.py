"""Many runs of one job, on all cores.

Runs come in blocks whose size and seed depend on the job alone, so the thread count cannot
change an answer. Only a few numbers a run are kept: a new question replays the same runs.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numba import config

from ..checks import Floats, Ints
from ..jobs import Job
from . import draws, kernel

Measured = TypeVar("Measured")
Progress = Callable[[int, int], None]

_TASKS_PER_BLOCK = 2**17
_BYTES_PER_TASK = 48  # a run, and the copies that curves and overheads need
_BYTES_PER_WORKER = 80  # the tree at up to twice the workers, and the drain's running sum
_BYTES_PER_RUN = 400  # what is kept for the usual fractions


@dataclass(frozen=True)
class Outcomes:
    """One row a run; `makespan` and `idle` have one column a rank."""

    makespan: Floats
    idle: Floats
    longest: Floats
    """The longest run time."""
    longest_rank: Ints
    """Its place in the queue, from 1."""


@dataclass(frozen=True, eq=False)
class Replications:
    """A repeatable set of runs."""

    job: Job
    runs: int
    seed: int
    threads: int | None = None
    on_progress: Progress | None = None

    def __post_init__(self) -> None:
        needed = self._bytes_per_thread + self.runs * _BYTES_PER_RUN
        if needed > memory_allowed():
            raise ValueError(
                f"simulating {self.job.tasks:,} tasks {self.runs:,} times needs "
                f"{needed / 2**30:,.1f} GiB of memory, and {memory_allowed() / 2**30:,.1f} GiB is "
                "allowed: use forecast (the predict command), whose cost does not grow with size"
            )

    def outcomes(self, ranks: Ints) -> Outcomes:
        """T_k and the idle time up to it, in every run."""
        job = self.job
        drained = np.maximum(ranks - job.bulk, 0)

        def measure(runs: Floats) -> tuple[Floats, Floats, Floats, Ints]:
            place = runs.argmax(axis=1)
            longest = runs[np.arange(len(runs)), place]
            self._finish(runs)
            makespan = runs[:, ranks - 1]
            # Between the j-th finish of the drain and the next, j workers wait.
            waits = np.zeros((len(runs), job.active + 1))
            np.subtract(runs[:, job.bulk + 1 :], runs[:, job.bulk : -1], out=waits[:, 2:])
            waits[:, 2:] *= np.arange(1.0, job.active)
            idle = waits.cumsum(axis=1, out=waits)[:, drained]
            if job.overheads.gap:
                free, start = self._launches(runs)
                for column, until in enumerate(makespan.T[..., None]):
                    idle[:, column] += np.sum(np.minimum(start, until) - np.minimum(free, until), 1)
            return makespan, idle + (job.workers - job.active) * makespan, longest, place + 1

        return Outcomes(*map(np.concatenate, zip(*self._map(measure), strict=True)))

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        """The mean numbers of tasks done and of workers busy at each time."""

        def measure(runs: Floats) -> Ints:
            self._finish(runs)
            events = self._launches(runs)[1], runs
            return np.array(
                [np.sort(times, axis=None).searchsorted(t, "right") for times in events]
            )

        started, done = sum(self._map(measure), np.zeros((2, len(t)))) / self.runs
        return done, started - done

    def _launches(self, ends: Floats) -> tuple[Floats, Floats]:
        """When each task's worker was free, and when the launcher started it."""
        job = self.job
        free = np.c_[np.zeros((len(ends), job.active)), ends[:, : job.bulk]]
        turn = job.overheads.gap * np.arange(job.tasks)
        return free, turn + np.maximum.accumulate(free - turn, axis=1)

    def _finish(self, runs: Floats) -> None:
        """Turn each row of durations into its sorted finish times."""
        workers, gap = self.job.active, self.job.overheads.gap
        kernel.finish_in_place(runs, workers, *kernel.empty_tree(workers), gap)
        runs[:, self.job.bulk :].sort(axis=1)

    def _map(self, measure: Callable[[Floats], Measured]) -> Iterator[Measured]:
        size, fill = max(_TASKS_PER_BLOCK // self.job.tasks, 1), self._fill

        def run_block(first: int) -> Measured:
            runs = np.empty((min(size, self.runs - first), self.job.tasks))
            fill(np.random.Generator(np.random.SFC64([first, self.seed])), runs)
            return measure(runs)

        firsts = range(0, self.runs, size)
        fitting = max(memory_allowed() // self._bytes_per_thread, 1)
        with ThreadPoolExecutor(min(self.threads or config.NUMBA_NUM_THREADS, fitting)) as pool:
            for batch in range(0, len(firsts), 1024):  # so that pending work stays small
                pending = firsts[batch : batch + 1024]
                for first, measured in zip(pending, pool.map(run_block, pending), strict=True):
                    if self.on_progress:
                        self.on_progress(min(first + size, self.runs), self.runs)
                    yield measured

    @cached_property
    def _fill(self) -> draws.Fill:
        return draws.filler(self.job)

    @property
    def _bytes_per_thread(self) -> int:
        return self.job.tasks * _BYTES_PER_TASK + self.job.active * _BYTES_PER_WORKER


def memory_allowed() -> int:
    """Half of the memory that this process may use, in bytes."""
    if not hasattr(os, "sysconf"):  # Windows
        return 2**32
    import resource

    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return (total if limit == resource.RLIM_INFINITY else min(total, limit)) // 2
