"""Mean-field theory, for a launcher's rate and for an order that is only roughly by run time.

Starts follow their expected course, which is exact as N grows. Given the starts, each task ends
independently. Chance in the work before a task moves its start, which widens the result.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._core.checks import Floats, Ints
from .._core.tiers import compiled_when_busy
from ..laws import Law, from_knots
from ..laws.several import convolved
from ..model.job import Job
from .ranked import Completion, RankedTheory
from .renewal import at_least
from .strata import strata

_STEPS = 1024
_SEARCH_STEPS = 96
_STEPS_POOLED = 16


class _Groups(NamedTuple):
    """Tasks of one stretch of the queue that start at about the same time."""

    stretch: Ints
    tasks: Floats
    start: Floats
    decided: Floats
    """When a task last had to wait for a worker, or 0. The work until then decides their start."""


class MeanField(RankedTheory):
    """Curves of the tasks unfinished and running, and of the count's variance."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._queue, law = strata(job), job.ideal.law
        emptied = job.tasks * (law.mean() / job.workers * (job.bulk > 0) + job.overheads.gap)
        longest, typical = law.isf([1e-3 / job.tasks, 0.25])
        longest, typical = longest or law.mean(), typical or law.mean()  # most may take no time
        for steps in (_SEARCH_STEPS, _SEARCH_STEPS, _STEPS):
            self._step = (1.1 * emptied + min(longest, max(emptied, 3 * typical))) / steps
            lattice = self._step * np.arange(steps + 1, dtype=float)
            survival = np.diff(self._queue.capped_mean(lattice)) / self._step
            launches = self._step * job.overheads.launcher
            starts, curves = _march(survival, self._queue.edges, job.workers, launches)
            emptied = self._step * (np.flatnonzero(starts.any(axis=0))[-1] + 2)
        self._groups = self._pooled(starts, launches)
        self._begins = self._step * (starts > 0).argmax(axis=1)
        far, far_curves = self._beyond()
        self._times = np.r_[self._step * (np.arange(_STEPS) + 0.5), far]
        self._running, squares = np.c_[curves, far_curves]
        self._variance = np.maximum(self._running - squares, 0) + self._ranking_variance()
        queued = np.cumsum(starts.sum(axis=0)[:0:-1])[::-1]
        self._unfinished = self._running + np.r_[queued, np.zeros(len(far) + 1)]

    def completion(self, rank: int) -> Completion:
        job, left = self.job, self.job.tasks - rank
        reach = 7 * np.sqrt(self._variance) + 2
        near = np.flatnonzero(np.abs(self._unfinished - left) < reach)
        crossing = int(np.sum(self._unfinished > left + 0.5))
        first, last = min(near.min(initial=crossing), crossing) - 1, near.max(initial=crossing) + 1
        columns = np.arange(len(self._times))
        index = np.linspace(first, last, min(16 * (last - first), max(last - first, 512)) + 1)
        t, unfinished, variance = (
            np.interp(index, columns, row)
            for row in (self._times, self._unfinished, self._variance)
        )
        survival = 1 - at_least(-left, -unfinished, variance, -variance)
        # A dip at a sharp edge of the curves must not hide the tasks that outlast it.
        time = from_knots(t, np.maximum.accumulate(survival[::-1])[::-1])
        waiting = job.workers - np.maximum(self._running, min(left + 1, 1))
        idle = np.trapezoid(
            np.r_[waiting[0], waiting * time.sf(self._times)], np.r_[0, self._times]
        )
        # With very few tasks the mean field can undercut the work itself.
        mean = max(time.mean(), self._work_bound(rank))
        return Completion(mean, float(idle), partial(self._widened, time))

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        unfinished = np.interp(t, self._times, self._unfinished, left=self.job.tasks, right=0)
        return self.job.tasks - unfinished, np.interp(t, self._times, self._running, right=0)

    def _pooled(self, starts: Floats, launches: float) -> _Groups:
        total = starts.sum(axis=0)
        has_waited = (total < launches * (1 - 1e-9)) & (np.cumsum(total) > self.job.workers + 0.5)
        stretch, step = np.nonzero(starts)
        _, first, group = np.unique(stretch * _STEPS + step // _STEPS_POOLED, True, True)
        last_wait = np.maximum.accumulate(np.arange(_STEPS) * has_waited)
        tasks, *sums = (
            np.bincount(group, starts[stretch, step] * weight).astype(float)
            for weight in (1, step, last_wait[step])
        )
        return _Groups(stretch[first], tasks, *(self._step * total / tasks for total in sums))

    def _widened(self, time: Law, _: float) -> Law:
        """With the delay that chance in the work adds. Part of it goes with the time itself."""
        variance, covariance = (0, 0) if self.job.workload.is_fixed else self._delay(time)
        if not variance > 0:
            return time
        scores = -ndtri(time.survival.clip(1e-9, 1 - 1e-9))
        sd = np.ptp(time.isf([0.98, 0.02])) / (2 * ndtri(0.98)) + self._step
        together = np.clip(covariance / sd, 0, np.sqrt(variance))
        time = from_knots(time.times + together * scores, time.survival)
        return convolved(time, 0, np.sqrt(max(variance - together**2, 0)))

    def _delay(self, time: Law) -> tuple[float, float]:
        """Its variance, and its covariance with a completion that has this law: a linear response.

        A task that holds its worker a second longer delays later starts by 1 / N. If it is still
        running at the end, it delays the completion too.
        """
        job, queue, (stretch, tasks, start, decided) = self.job, self._queue, self._groups
        early, end, late = time.isf([0.98, 0.5, 0.02]) + self._step * np.array([-1, 0, 1])
        pooled = self._step * _STEPS_POOLED  # even a group of instant tasks takes so long to end
        before, running, after = (
            np.maximum(queue.sf(age.clip(0), stretch), np.clip(0.5 - age / pooled, 0, 1))
            for age in np.subtract.outer([early, end, late], start)
        )
        ending = tasks * (before - after)
        if not (delayed := ending @ (decided > 0)) > 1e-9:
            return 0.0, 0.0
        # Of the delay: for a second of work before those starts were decided, and a task unended.
        by_work, by_task = delayed / ending.sum() / job.workers, (late - early) / ending.sum()
        began, longest = ending @ decided / delayed, job.ideal.law.isf(0.1 / job.tasks)
        held = np.clip(began - start, 0, longest)
        work = queue.capped_mean(held, stretch)
        variance = tasks @ (queue.capped_square(held, stretch) - work**2)
        covariance = tasks @ (running * (held - work))
        if len(queue) > 1:
            unended = self._by_rank(queue.sf, np.array([end]))[:, 0]
            worked = self._by_rank(queue.capped_mean, np.array([began]), longest)[:, 0]
            counts = np.diff(queue.edges)
            variance += counts @ worked**2
            covariance += counts @ (unended * worked)
        return by_work**2 * variance, by_work * by_task * covariance

    def _ranking_variance(self) -> Floats | float:
        """Each stretch holds a fixed range of ranks, but chance decides their run times.

        The sorted predictions stray as a Brownian bridge does, which moves the number running.
        """
        if len(self._queue) == 1 or self.job.workload.is_fixed:
            return 0.0
        t = np.r_[self._times[:_STEPS:8], self._times[_STEPS::4]]
        variance = np.diff(self._queue.edges) @ self._by_rank(self._queue.sf, t) ** 2
        return np.interp(self._times, t, variance).clip(0)  # interpolation can round below zero

    def _by_rank(
        self, curve: Callable[[Floats, Ints], Floats], t: Floats, oldest: Floats | float = np.inf
    ) -> Floats:
        """How a task of each stretch moves the sum of this curve at each time, against the mean.

        It pushes the first task of every later stretch into the place of the one before.
        """
        later, ages = np.arange(1, len(self._queue))[:, None], t - self._begins[1:, None]
        ages, has_begun = ages.clip(0, oldest), ages >= 0
        steps = (curve(ages, later) - curve(ages, later - 1)) * has_begun
        effect = np.cumsum(np.r_[[0 * t], steps], axis=0)
        return effect - np.diff(self._queue.edges) @ effect / self.job.tasks

    def _beyond(self) -> tuple[Floats, Floats]:
        """Times past the lattice and the curves there, where starts can be pooled."""
        end, (stretch, tasks, start, _) = self._step * _STEPS, self._groups
        last = end + self.job.ideal.law.times[-1]
        # The steps are short as far as any run is likely to go.
        likely = min(end + float(self.job.ideal.law.isf(1e-4 / self.job.tasks)), last)
        steps = int(np.clip(np.log(likely / end) / 0.015, 2, 400))
        t = np.r_[np.geomspace(end, likely, steps), np.geomspace(likely, last, 40)[1:]]
        lasting = self._queue.sf(t - start[:, None], stretch[:, None])
        return t, tasks @ np.array([lasting, lasting**2])


def _march(survival: Floats, edges: Floats, workers: int, launches: float) -> tuple[Floats, Floats]:
    """Start tasks as fast as free workers and `launches` a step allow.

    `survival` has a row for each stretch of the queue, whose places are `edges`. Returns the starts
    by stretch and step; and the expected number of tasks running, with the sum of their squared
    chances.
    """
    steps = survival.shape[1]
    starts, curves = np.zeros(survival.shape), np.zeros((2, steps))
    step, allowed = 0, launches / 2
    for row, lasting, left in zip(starts, survival, np.diff(edges).tolist(), strict=True):
        first, backwards = step, lasting[::-1].copy()
        step, allowed = _start(row, curves[0], backwards, left, workers, launches, step, allowed)
        if first < steps:
            ahead, begun = lasting[: steps - first], row[first : step + 1]
            curves[0, first:] += np.convolve(begun, ahead)[: steps - first]
            curves[1, first:] += np.convolve(begun, ahead * ahead)[: steps - first]
    return starts, curves


@compiled_when_busy
def _start(
    starts: Floats,
    running: Floats,
    backwards: Floats,
    left: float,
    workers: int,
    launches: float,
    first: int,
    allowed: float,
) -> tuple[int, float]:
    """Start the tasks `left` in a stretch, whose survival is given backwards, from a `first` step.

    `running` are those of earlier stretches. Returns the last step, and the launches it has left.
    """
    steps, at_once = len(starts), max(float(backwards[-1]), 1e-200)
    for step in range(first, steps):
        busy = running[step] + np.dot(starts[first:step], backwards[first - step - 1 : -1])
        starts[step] = count = min(max(workers - float(busy), 0.0) / at_once, allowed, left)
        if count == left:
            return step, allowed - count
        left, allowed = left - count, launches
    return steps, allowed
