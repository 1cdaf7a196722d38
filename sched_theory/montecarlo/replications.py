"""Many runs of one job, on all cores.

Runs come in blocks whose size and seed depend on the job alone, so the thread count cannot
change an answer. Only a few numbers a run are kept: a new question replays the same runs.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numba import config

from .._core.checks import MAX_COUNT, Floats, Ints
from .._core.memory import memory_allowed, require_memory
from ..kernels.replicated import idle_times, launch_waits
from ..model.job import Job
from .blocks import RunBlock, run_block

Measured = TypeVar("Measured")
Progress = Callable[[int, int], None]

_TASKS_PER_BLOCK = 2**18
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
        require_memory(
            self._bytes_per_thread + self.runs * _BYTES_PER_RUN,
            f"simulating {self.job.tasks:,} tasks {self.runs:,} times",
            "use forecast (the predict command), whose cost does not grow with size",
        )
        if self.runs * self.job.tasks > MAX_COUNT:  # hours on every core
            raise ValueError(
                f"{self.runs:,} runs of {self.job.tasks:,} tasks are over {MAX_COUNT:,} tasks in "
                "all: give fewer runs, or use forecast (the predict command)"
            )

    def outcomes(self, ranks: Ints) -> Outcomes:
        """T_k and the idle time up to it, in every run, for rising ranks."""
        job = self.job

        def measure(block: RunBlock) -> tuple[Floats, Floats, Floats, Ints]:
            makespan, idle = block.ends[:, ranks - 1], idle_times(block.ends, job.bulk, ranks)
            if job.overheads.gap:
                idle += launch_waits(block.free(), job.overheads.gap, makespan)
            idle += (job.workers - job.active) * makespan
            return makespan, idle, block.longest, block.longest_rank

        return Outcomes(*map(np.concatenate, zip(*self._map(measure, ranks), strict=True)))

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        """The mean numbers of tasks done and of workers busy at each time."""

        def measure(block: RunBlock) -> Ints:
            events = *self._launches(block), block.ends, block.ends[:, self.job.bulk :]
            return np.array(
                [np.sort(times, axis=None).searchsorted(t, "right") for times in events]
            )

        counts = sum(self._map(measure, np.zeros(0, np.int64)), np.zeros((4, len(t))))
        freed, started, done, drained = counts / self.runs
        return done, self.job.active - drained - (freed - started)

    def _launches(self, block: RunBlock) -> tuple[Floats, Floats]:
        """When each task's worker was free, and when the launcher started it."""
        free = block.free()
        if not self.job.overheads.gap:
            return free, free
        turn = self.job.overheads.gap * np.arange(free.shape[1])
        return free, turn + np.maximum.accumulate(free - turn, axis=1)

    def _map(self, measure: Callable[[RunBlock], Measured], ranks: Ints) -> Iterator[Measured]:
        size = max(_TASKS_PER_BLOCK // self.job.tasks, 1)

        def measured_from(first: int) -> Measured:
            rng = np.random.Generator(np.random.SFC64([first, self.seed]))
            return measure(run_block(self.job, rng, min(size, self.runs - first), ranks))

        # Having freed an array this large, glibc keeps each block's pages for the next block.
        np.empty(2**21)
        firsts = range(0, self.runs, size)
        fitting = max(memory_allowed() // self._bytes_per_thread, 1)
        with ThreadPoolExecutor(min(self.threads or config.NUMBA_NUM_THREADS, fitting)) as pool:
            for batch in range(0, len(firsts), 1024):  # so that pending work stays small
                pending = firsts[batch : batch + 1024]
                for first, measured in zip(pending, pool.map(measured_from, pending), strict=True):
                    if self.on_progress:
                        self.on_progress(min(first + size, self.runs), self.runs)
                    yield measured

    def __getstate__(self) -> dict[str, object]:
        """A pickled copy shows no progress."""
        return vars(self) | {"on_progress": None}

    @property
    def _bytes_per_thread(self) -> int:
        job = self.job
        each = _BYTES_PER_TASK * (1 if job.has_theory else 2 * job.workload.stages)
        return job.tasks * each + job.active * _BYTES_PER_WORKER
