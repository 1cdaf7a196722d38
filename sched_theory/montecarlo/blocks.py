"""Draw a block of runs and schedule it, with the kernel that its line-up needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.checks import Floats, Ints
from ..kernels import draws, renewal, replicated, staged
from ..kernels.vectors import WIDTH
from ..model.job import Job

_FEW_WORKERS = 40
"""Up to here, lanes of runs are quicker than the renewal form."""


@dataclass(frozen=True)
class RunBlock:
    """One row a run."""

    ends: Floats
    """When tasks, or whole pipelines, end. Each rank that was asked for is in its place, with the
    earlier ends before it, and so is the first end of the drain."""
    free: Callable[[], Floats]
    """When the worker of each launch was free: rising, if there is a launcher."""
    longest: Floats
    longest_rank: Ints
    """Its place in the queue, which is known if there is one worker."""


def run_block(job: Job, rng: np.random.Generator, count: int, ranks: Ints) -> RunBlock:
    """Make this many runs of the job. They are the same whatever the `ranks`."""
    workers, gap, places = job.active, job.overheads.gap, np.union1d(ranks - 1, job.bulk)
    if _is_renewal(job, count):
        law, ends = job.ideal.law, np.empty((count, job.tasks))
        state, step = draws.generators(rng), job.median_time
        most = renewal.run_all(state, law.alias_table, step, workers, places, ends)
        longest = most, np.zeros(count, np.int64)
    else:
        times, priority = job.policy.line_up(job.workload, rng, count)
        job.overheads.add_to(times, rng)
        if priority is not None:
            runs = staged.run(times, priority, workers, gap)
            return RunBlock(runs.ends, lambda: runs.free, *_longest(times.sum(axis=0)))
        ends = times[0]
        longest = _longest(ends)
        replicated.finish(ends, workers, places, gap)
    return RunBlock(ends, lambda: np.c_[np.zeros((count, workers)), ends[:, : job.bulk]], *longest)


def _is_renewal(job: Job, count: int) -> bool:
    """Whether workers are independent renewal processes, whose time moves on with most tasks."""
    is_random = job.has_theory and job.workload.dimensions and job.sortedness == 0
    if not is_random or job.overheads.gap or job.overheads.failure or job.active == 1:
        return False
    is_small = job.active <= _FEW_WORKERS and count >= WIDTH // 2
    return not is_small and job.median_time > 0


def _longest(runs: Floats) -> tuple[Floats, Ints]:
    place = runs.argmax(axis=1)
    return runs[np.arange(len(runs)), place], place + 1
