"""A job of any size and policy, from one run of a small job with as many tasks for each worker.

In a large job the head of the queue sweeps steadily down the priorities, and a task starts once it
is ready and the sweep has reached it. The small run shows when that is. Probes, drawn well into
the tail, then pass through the sweep without disturbing it, which gives the law of a pipeline's
end. T_k is the k-th of M such ends, plus the spread of the total work.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from .._core.checks import Floats
from ..kernels import staged
from ..kernels.sorting import stable_order
from ..laws import copula, from_knots
from ..laws.several import order_statistic
from ..model.job import Job
from ..model.workloads import Drawn
from ..theory.ranked import Completion, RankedTheory

_LEAST_TASKS = 2**13
_FEWEST_WORKERS = 64
_LEVELS = 4096
_SIDES: tuple[Literal["left"], Literal["right"]] = "left", "right"
_LONGEST, _PASSES = 64, 127


class ScaledDown(RankedTheory):
    """The same answer at every call: the draws are evenly spread, from a fixed seed."""

    method, words = "scaled-down", "a scaled-down simulation"

    def __init__(self, job: Job, launches: int) -> None:
        """The small run has about this many `launches`, and as many probes follow it."""
        super().__init__(job)
        points = max(launches // max(job.launches, 2), _LEAST_TASKS)
        # One small run places the edge of a wave only this well. Fitted on the synthetic stages
        # of benchmarks/two_stage.py.
        self.error = 0.006 * math.sqrt(2**16 / points) if job.bulk else 0.0
        dimensions, rng = max(job.workload.dimensions, 1), np.random.default_rng(0)
        workers = max(round(job.active * points / job.tasks), min(_FEWEST_WORKERS, job.active))
        size = min(round(workers * job.tasks / job.active), 2 * points)
        scores = rng.permutation(copula.quasi_random_scores(dimensions, size), axis=1)
        small = _lined_up(job, job.workload.at_scores(scores), rng)
        noise, weight = copula.widened_scores(dimensions, points)
        probes = _lined_up(job, job.workload.at_scores(noise), rng)

        totals = small.times.sum(axis=0)
        # Once any task has to queue, the first wave's run times move the sweep too.
        is_fixed = job.workload.is_fixed
        varying = job.tasks if job.bulk and not is_fixed else 0
        self._work_spread = float(totals.std()) * math.sqrt(varying) / job.active
        # With few workers the small job has fewer waves, so its clock is stretched.
        stretch = job.tasks / job.active / (size / workers)
        if not job.is_launcher_bound and job.bulk:
            stretch *= job.ideal.law.mean() / totals.mean()
        self._scale = job.active / workers
        self._sweep = _sweep(small, workers, job.overheads.gap * self._scale, stretch)
        ends = _pass_through(probes, self._sweep, rng)
        self._pipeline_end = copula.weighted_law(ends, weight, job.law.tail_shape)
        self._longest_ends = np.zeros((1, 0))
        if is_fixed:  # its longest tasks are in every run, which draws could miss
            drawn = job.workload.at_ranks(np.tile(np.arange(_LONGEST), _PASSES), rng)
            ends = _pass_through(_lined_up(job, drawn, rng), self._sweep, rng)
            self._longest_ends = -np.sort(-ends.reshape(_PASSES, _LONGEST))

    def completion(self, rank: int) -> Completion:
        job, (of_task, shared) = self.job, copula.quasi_random_scores(2, _LEVELS)
        kth = order_statistic(self._pipeline_end, rank, job.tasks)
        times = np.maximum(kth.isf(copula.survival(of_task)) + self._work_spread * shared, 0)
        mean, later = kth.mean(), job.tasks - rank
        if later < self._longest_ends.shape[1]:
            times = np.maximum(times, np.resize(self._longest_ends[:, later], _LEVELS))
            mean = float(times.mean())
        law = from_knots(np.sort(times), 1 - (np.arange(_LEVELS) + 0.5) / _LEVELS)
        return Completion.of(law, mean, self._idle_until(mean))

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        """Every unfinished pipeline holds a worker if there is one, but may wait for its launch."""
        job, sweep = self.job, self._sweep
        unfinished = job.tasks * self._pipeline_end.sf(t)
        held_up = sweep.free.searchsorted(t, "right") - sweep.launched.searchsorted(t, "right")
        return job.tasks - unfinished, np.minimum(unfinished, job.active) - self._scale * held_up

    def _idle_until(self, time: float) -> float:
        """The integral of the workers that `progress` does not count as busy."""
        job, sweep, end = self.job, self._sweep, self._pipeline_end
        drain = min(float(end.isf(job.active / job.tasks)), time)
        busy = job.active * drain + job.tasks * (end.capped_mean(time) - end.capped_mean(drain))
        held_up = np.sum(np.minimum(sweep.launched, time) - np.minimum(sweep.free, time))
        return float(job.workers * time - busy + self._scale * held_up)


class _Lined(NamedTuple):
    """By stage and task."""

    times: Floats
    priority: Floats


def _lined_up(job: Job, drawn: Drawn, rng: np.random.Generator) -> _Lined:
    times, priority = job.policy.prioritise(drawn)
    times = times.copy()  # the priorities may be the same array
    job.overheads.add_to(times, rng)
    return _Lined(times, priority)


class _Sweep(NamedTuple):
    line: Floats
    """By stage and place: minus the priority."""
    reached: Floats
    """When the head of the queue gets there: the first start at or after that place."""
    free: Floats
    """By launch: when its worker was free."""
    launched: Floats


def _sweep(small: _Lined, workers: int, gap: float, stretch: float) -> _Sweep:
    run = staged.run(small.times[:, None], small.priority[:, None], workers, gap)
    start = stretch * run.start.reshape(small.times.shape)
    reached = np.minimum.accumulate(start[:, ::-1], axis=1)[:, ::-1]
    return _Sweep(np.sort(-small.priority), reached, stretch * run.free[0], np.sort(start, None))


def _pass_through(probes: _Lined, sweep: _Sweep, rng: np.random.Generator) -> Floats:
    """When each probe's last stage ends. Among equal priorities it takes a random place."""
    ready = end = np.zeros(probes.times.shape[1])
    for stage, (times, priority) in enumerate(zip(*probes, strict=True)):
        order = stable_order(-priority)  # a search is far quicker for rising keys
        keys, (first, last) = -priority[order], np.empty((2, len(times)), np.int64)
        first[order], last[order] = (sweep.line[stage].searchsorted(keys, at) for at in _SIDES)
        place = first + (rng.random(len(times)) * (last - first)).astype(np.int64)
        end = np.maximum(ready, sweep.reached[stage].take(place, mode="clip")) + times
        if stage + 1 < len(probes.times):  # the next waits behind those already at the launcher
            ahead = sweep.free.searchsorted(end) - 1
            ready = np.maximum(end, sweep.launched.take(ahead, mode="clip"))
    return end
