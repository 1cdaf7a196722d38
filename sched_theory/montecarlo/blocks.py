"""Draw a block of runs and schedule it, with the kernel that its line-up needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .._core.checks import Floats, Ints
from ..kernels import draws, renewal, replicated, staged
from ..kernels.vectors import WIDTH
from ..laws import Law
from ..model.job import Job
from ..model.policies import Order

_FEW_WORKERS = 40
"""Up to here, lanes of runs are quicker than the renewal form."""


class Outcomes(NamedTuple):
    """One row a run; `makespan` and `idle` have one column a rank."""

    makespan: Floats
    idle: Floats
    longest: Floats
    """The longest run time."""
    longest_rank: Ints
    """Its place in the queue, from 1."""


class RunBlock(Protocol):
    """Some runs of a job."""

    def outcomes(self, ranks: Ints) -> Outcomes:
        """T_k and the idle time up to it, for the rising ranks that the block was made for."""

    def progress(self, t: Floats) -> Floats:
        """Rows of the tasks done and of the workers busy at each time, summed over the runs."""


@dataclass(frozen=True)
class QueueBlock:
    """Runs of tasks that share one queue, with one row each."""

    job: Job
    ends: Floats
    """When tasks, or whole pipelines, end. Each rank that was asked for is in its place, with the
    earlier ends before it, and so is the first end of the drain."""
    free: Callable[[], Floats]
    """When the worker of each launch was free: rising, if there is a launcher."""
    longest: Floats
    longest_rank: Ints
    """Its place in the queue, which is known if there is one worker."""

    def outcomes(self, ranks: Ints) -> Outcomes:
        job, makespan = self.job, self.ends[:, ranks - 1]
        idle = replicated.idle_times(self.ends, job.bulk, ranks)
        if job.overheads.gap:
            idle += replicated.launch_waits(self.free(), job.overheads.gap, makespan)
        idle += (job.workers - job.active) * makespan
        return Outcomes(makespan, idle, self.longest, self.longest_rank)

    def progress(self, t: Floats) -> Floats:
        job = self.job
        free = launched = self.free()
        if job.overheads.gap:
            turn = job.overheads.gap * np.arange(free.shape[1])
            launched = turn + np.maximum.accumulate(free - turn, axis=1)
        events = free, launched, self.ends, self.ends[:, job.bulk :]
        freed, started, done, drained = (np.sort(e, None).searchsorted(t, "right") for e in events)
        return np.array([done, len(self.ends) * job.active - drained - (freed - started)], float)


def queue_block(job: Job, rng: np.random.Generator, count: int, ranks: Ints) -> QueueBlock:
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
            return QueueBlock(job, runs.ends, lambda: runs.free, *_longest(job, times))
        ends = times[0]
        longest = _longest(job, times)
        replicated.finish(ends, workers, places, gap)
    return QueueBlock(
        job, ends, lambda: np.c_[np.zeros((count, workers)), ends[:, : job.bulk]], *longest
    )


def _is_renewal(job: Job, count: int) -> bool:
    """Whether workers are independent renewal processes, whose time moves on with most tasks."""
    is_random = job.order is Order.RANDOM and job.workload.dimensions
    if not is_random or job.overheads.gap or job.overheads.failure or job.active == 1:
        return False
    is_small = job.active <= _FEW_WORKERS and count >= WIDTH // 2
    return not is_small and job.median_time > 0


def _longest(job: Job, times: Floats) -> tuple[Floats, Ints]:
    """From times by stage, run and task. Zeros, unless an estimate will need them."""
    if heavy_longest(job) is None:
        return np.zeros(times.shape[1]), np.zeros(times.shape[1], np.int64)
    runs = times.sum(axis=0) if len(times) > 1 else times[0]
    place = runs.argmax(axis=1)
    return runs[np.arange(len(runs)), place], place + 1


def heavy_longest(job: Job) -> Law | None:
    """The law of the longest task, if its spread is as large as its mean."""
    if not job.workload.is_one_law:
        return None
    if job.launches > 1 and job.overheads.failure:  # stages fail apart, which `ideal` ignores
        return None
    longest = job.ideal.workload.order_statistic(job.tasks)
    return longest if longest.std() > 1.05 * longest.mean() else None
