"""Draw a block of runs and schedule it, with the kernel that the policy needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..checks import Floats, Ints
from ..jobs import Job
from . import draws, kernel, staged
from .pairs import pairs_of


@dataclass(frozen=True)
class Block:
    """One row a run."""

    ends: Floats
    """When tasks, or whole pipelines, end: rising."""
    free: Callable[[], Floats]
    """When the worker of each launch was free."""
    longest: Floats
    longest_rank: Ints


Run = Callable[[np.random.Generator, int], Block]


def runner(job: Job) -> Run:
    """A function that makes this many runs of the job."""
    return _paired(job) if job.is_paired else _whole(job)


def _whole(job: Job) -> Run:
    fill, workers = draws.filler(job), job.active

    def run(rng: np.random.Generator, count: int) -> Block:
        runs = np.empty((count, job.tasks))
        fill(rng, runs)
        longest = _longest(runs)
        kernel.finish_in_place(runs, workers, *kernel.empty_tree(workers), job.overheads.gap)
        runs[:, job.bulk :].sort(axis=1)
        return Block(runs, lambda: np.c_[np.zeros((count, workers)), runs[:, : job.bulk]], *longest)

    return run


def _paired(job: Job) -> Run:
    pairs = pairs_of(job)

    def run(rng: np.random.Generator, count: int) -> Block:
        times, priority = pairs.draw(rng, count)
        draws.add_overheads(rng, times, job.overheads)
        runs = staged.run(times, priority, job.active, job.overheads.gap)
        return Block(runs.ends, lambda: runs.free, *_longest(times.sum(axis=0)))

    return run


def _longest(runs: Floats) -> tuple[Floats, Ints]:
    place = runs.argmax(axis=1)
    return runs[np.arange(len(runs)), place], place + 1
