"""Many runs of one job, on all cores.

Runs come in blocks whose size and seed depend on the job alone, so the thread count cannot
change an answer. Only a few numbers a run are kept: a new question replays the same runs.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numba import config

from .._core.checks import MAX_COUNT, Floats, Ints
from .._core.memory import keep_freed_pages, memory_allowed, require_memory
from .._core.threads import pool_size
from ..model.job import Job
from ..model.policies import Order
from .blocks import Outcomes, RunBlock, queue_block

Measured = TypeVar("Measured")
Progress = Callable[[int, int], None]

_NO_RANKS = np.zeros(0, np.int64)
_TASKS_PER_BLOCK = 2**18
_BYTES_PER_TASK = 48  # a run, and the copies that curves and overheads need
_BYTES_PER_WORKER = 80  # the tree at up to twice the workers, and the drain's running sum
_BYTES_PER_RUN = 400  # what is kept for the usual fractions


@dataclass(frozen=True, eq=False)
class Replications:
    """A repeatable set of runs."""

    job: Job
    runs: int
    seed: int
    threads: int | None = None
    on_progress: Progress | None = None
    make_block: Callable[[Job, np.random.Generator, int, Ints], RunBlock] = queue_block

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
        times, size = np.empty((2, self.runs, len(ranks))), self._block_size
        whole = Outcomes(times[0], times[1], np.empty(self.runs), np.empty(self.runs, np.int64))
        for n, block in enumerate(self._map(lambda block: block.outcomes(ranks), ranks)):
            for column, part in zip(whole, block, strict=True):
                column[n * size : (n + 1) * size] = part
        return whole

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        """The mean numbers of tasks done and of workers busy at each time."""
        counts = self._map(lambda block: block.progress(t), _NO_RANKS)
        done, busy = sum(counts, np.zeros((2, len(t)))) / self.runs
        return done, busy

    def blocks(self) -> Iterator[RunBlock]:
        """The same runs, one block after another."""
        return (self._block(first, _NO_RANKS) for first in range(0, self.runs, self._block_size))

    def _block(self, first: int, ranks: Ints) -> RunBlock:
        rng = np.random.Generator(np.random.SFC64([first, self.seed]))
        return self.make_block(self.job, rng, min(self._block_size, self.runs - first), ranks)

    def _map(self, measure: Callable[[RunBlock], Measured], ranks: Ints) -> Iterator[Measured]:
        size = self._block_size

        def measured_from(first: int) -> Measured:
            return measure(self._block(first, ranks))

        keep_freed_pages()
        firsts = range(0, self.runs, size)
        fitting = max(memory_allowed() // self._bytes_per_thread, 1)
        usual = config.NUMBA_NUM_THREADS if "NUMBA_NUM_THREADS" in os.environ else pool_size()
        with ThreadPoolExecutor(min(self.threads or usual, fitting)) as pool:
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
    def _block_size(self) -> int:
        return max(_TASKS_PER_BLOCK // self.job.tasks, 1)

    @property
    def _bytes_per_thread(self) -> int:
        job = self.job
        per_task = _BYTES_PER_TASK * (2 * job.workload.stages if job.order is Order.OTHER else 1)
        return job.tasks * per_task + job.active * _BYTES_PER_WORKER
