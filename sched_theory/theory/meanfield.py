"""Mean-field theory, for a launcher's rate and for an order that is only roughly by run time.

Starts follow their expected course, which is exact as N grows. Given the starts, each task ends
independently, and the spread of the total work widens the result.
"""

import numpy as np

from .._core.checks import Floats
from .._core.compiling import compiled
from ..laws import from_knots
from ..laws.several import convolved
from ..model.job import Job
from .ranked import Completion, RankedTheory
from .renewal import at_least
from .strata import strata
from .unordered import likely_variance

_STEPS = 2048
_SEARCH_STEPS = 128


class MeanField(RankedTheory):
    """Curves of the tasks unfinished and running, and of the count's variance."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._edges, self._laws = strata(job)
        law = job.ideal.law
        emptied = job.tasks * (law.mean() / job.workers * (job.bulk > 0) + job.overheads.gap)
        longest, typical = law.isf([1e-3 / job.tasks, 0.25])
        longest, typical = longest or law.mean(), typical or law.mean()  # most may take no time
        for steps in (_SEARCH_STEPS, _SEARCH_STEPS, _STEPS):
            self._step = (1.1 * emptied + min(longest, 3 * max(emptied, typical))) / steps
            starts, curves, self._waited = self._march(steps)
            emptied = self._step * (np.flatnonzero(starts.any(axis=0))[-1] + 2)
        far, far_curves = self._beyond(starts)
        self._times = np.r_[self._step * (np.arange(_STEPS) + 0.5), far]
        self._running, squares = np.c_[curves, far_curves]
        self._variance = np.maximum(self._running - squares, 0) + self._ranking_variance(starts)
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
        time = from_knots(t, 1 - at_least(-left, -unfinished, variance, -variance))
        waiting = job.workers - np.maximum(self._running, min(left + 1, 1))
        idle = np.trapezoid(
            np.r_[waiting[0], waiting * time.sf(self._times)], np.r_[0, self._times]
        )
        # In a sorted queue, the first wave's run times vary together too.
        varying = min(self._waited, rank) + job.active * (job.sortedness != 0)
        spread = np.sqrt(likely_variance(job.ideal, time.mean()) * varying) / job.workers
        given = job.workload.is_fixed
        # With very few tasks the mean field can undercut the work itself.
        mean = max(time.mean(), (left == 0) * job.tasks * job.ideal.law.mean() / job.workers)
        return Completion(time if given else convolved(time, 0, spread), mean, float(idle))

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        unfinished = np.interp(t, self._times, self._unfinished, left=self.job.tasks, right=0)
        return self.job.tasks - unfinished, np.interp(t, self._times, self._running, right=0)

    def _march(self, steps: int) -> tuple[Floats, Floats, float]:
        lattice = self._step * np.arange(steps + 1)
        survival = np.diff([law.capped_mean(lattice) for law in self._laws]) / self._step
        starts, curves = np.zeros_like(survival), np.zeros((2, steps))
        launches = self._step * self.job.overheads.launcher
        waited = _march_steps(
            survival, self._edges, float(self.job.workers), launches, starts, curves
        )
        return starts, curves, waited

    def _ranking_variance(self, starts: Floats) -> Floats | float:
        """Each stretch holds a fixed range of ranks, but chance decides their run times.

        The sorted predictions stray as a Brownian bridge does, which moves the number running.
        """
        if len(self._laws) == 1 or self.job.workload.is_fixed:
            return 0.0
        t = np.r_[self._times[:_STEPS:8], self._times[_STEPS:]]
        begins = self._step * (starts > 0).argmax(axis=1)
        pairs = zip(self._laws, self._laws[1:], begins[1:], strict=False)
        steps = [0 * t, *(later.sf(t - at) - earlier.sf(t - at) for earlier, later, at in pairs)]
        effect, counts = np.cumsum(steps, axis=0), np.diff(self._edges)
        variance = counts @ (effect - counts @ effect / self.job.tasks) ** 2
        return np.interp(self._times, t, variance).clip(0)  # interpolation can round below zero

    def _beyond(self, starts: Floats) -> tuple[Floats, Floats]:
        """Times past the lattice and the curves there, where starts can be pooled."""
        end = self._step * _STEPS
        last = end + self.job.ideal.law.times[-1]
        t = np.geomspace(end, last, int(np.clip(np.log(last / end) / 0.01, 2, 700)))
        curves = np.zeros((2, len(t)))
        for row, law in zip(starts.reshape(len(starts), 32, -1), self._laws, strict=True):
            count = row.sum(axis=1)
            moment = (row * np.arange(_STEPS).reshape(32, -1)).sum(axis=1)
            used = count > 0
            lasting = law.sf(t - self._step * (moment[used] / count[used])[:, None])
            curves += count[used] @ np.array([lasting, lasting**2])
        return t, curves


@compiled
def _march_steps(
    survival: Floats, edges: Floats, workers: float, launches: float, starts: Floats, curves: Floats
) -> float:
    """Start tasks as fast as free workers and `launches` a step allow.

    `survival` has a row for each stretch of the queue, whose places are `edges`. Fills `starts`
    by stretch and step, and the rows of `curves` with the expected number of tasks running and
    the sum of their squared chances. Returns how many starts had to wait for a worker.
    """
    running, squares = curves[0], curves[1]
    steps, stretch, started, waited = len(running), 0, 0.0, 0.0
    for step in range(steps):
        allowed = launches if step else launches / 2
        begun = started
        while stretch < len(survival) and allowed > 0 and running[step] < workers * (1 - 1e-12):
            lasting = survival[stretch]
            room = (workers - running[step]) / max(lasting[0], 1e-200)
            left = edges[stretch + 1] - started
            count = min(room, allowed, left)
            starts[stretch, step] += count
            later, later_squares = running[step:], squares[step:]
            for age in range(steps - step):
                later[age] += count * lasting[age]
                later_squares[age] += count * lasting[age] * lasting[age]
            started, allowed, stretch = started + count, allowed - count, stretch + (count == left)
        if allowed > 0:
            waited += max(started - np.maximum(begun, workers), 0.0)
    return waited
