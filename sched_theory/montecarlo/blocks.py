"""Draw a block of runs and schedule it, with the kernel that its line-up needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.checks import Floats, Ints
from ..kernels import list_scheduling, staged, tournament
from ..model.job import Job


@dataclass(frozen=True)
class RunBlock:
    """One row a run."""

    ends: Floats
    """When tasks, or whole pipelines, end: rising."""
    free: Callable[[], Floats]
    """When the worker of each launch was free."""
    longest: Floats
    longest_rank: Ints


def run_block(job: Job, rng: np.random.Generator, count: int) -> RunBlock:
    """Make this many runs of the job."""
    times, priority = job.policy.line_up(job.workload, rng, count)
    job.overheads.add_to(times, rng)
    workers, gap = job.active, job.overheads.gap
    if priority is not None:
        runs = staged.run(times, priority, workers, gap)
        return RunBlock(runs.ends, lambda: runs.free, *_longest(times.sum(axis=0)))
    ends = times[0]
    longest = _longest(ends)
    list_scheduling.finish_in_place(ends, workers, *tournament.empty_tree(workers), gap)
    ends[:, job.bulk :].sort(axis=1)
    return RunBlock(ends, lambda: np.c_[np.zeros((count, workers)), ends[:, : job.bulk]], *longest)


def _longest(runs: Floats) -> tuple[Floats, Ints]:
    place = runs.argmax(axis=1)
    return runs[np.arange(len(runs)), place], place + 1
