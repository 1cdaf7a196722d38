"""A launcher's rate, as a correction to the theory of the perfect queue."""

from functools import cached_property, partial

import numpy as np
from scipy.special import expit, logsumexp

from .._core.checks import Floats
from ..laws import Law, from_knots
from ..model.job import Job
from .meanfield import MeanField
from .ranked import Completion, RankedTheory

_LEVELS = expit(np.linspace(14, -14, 225))
_NEGLIGIBLE = 0.004


def is_slight(job: Job) -> bool:
    """Whether all that the launcher does is to delay the job by half of its first wave's ramp."""
    law, load = job.ideal.law, job.launcher_load
    if job.sortedness or not 0 < load < 0.5:  # sorted, the short tasks bunch
        return load < _NEGLIGIBLE
    # In random order it only staggers the first wave, which a wider spread of run times hides.
    spread = np.diff(law.isf(np.exp(-np.arange(0.5, np.log(job.tasks) + 2)))).min()
    return bool(load * job.active / job.tasks < _NEGLIGIBLE or load * law.mean() < 0.5 * spread)


class Launched(RankedTheory):
    """The perfect queue's answer, plus the change that the launcher makes in mean-field theory.

    Most of the mean field's own error is in both of its terms, and cancels.
    """

    def __init__(self, job: Job, perfect: RankedTheory) -> None:
        super().__init__(job)
        self._perfect = perfect
        self._ramp = (job.active - 1) * job.overheads.gap
        self._is_slight = is_slight(job)

    def completion(self, rank: int) -> Completion:
        job, perfect, delay = self.job, self._perfect.at_rank(rank), self._delay(rank)
        mean, idle = perfect.mean + delay, perfect.idle + job.workers * delay
        if not self._is_slight:
            limited, free = (model.at_rank(rank) for model in self._mean_fields)
            mean, idle = mean + limited.mean - free.mean, idle + limited.idle - free.idle
        earliest = max((rank - 1) * job.overheads.gap, self._work_bound(rank))
        return Completion(max(mean, earliest), idle, partial(self._time, rank, mean))

    def _time(self, rank: int, mean: float, near: float) -> Law:
        times = self._perfect.at_rank(rank).time(near).isf(_LEVELS) + self._delay(rank)
        if not self._is_slight:
            limited, free = (model.at_rank(rank) for model in self._mean_fields)
            limited_times = limited.time(near).isf(_LEVELS)
            change = limited_times - free.time(near).isf(_LEVELS)
            times = times + change
            # The difference can cancel too much of the spread, which would be unsafe.
            wider = np.clip(limited_times + mean - limited.mean, times, times + np.abs(change))
            times = np.sort(np.where(_LEVELS < 0.5, wider, times))
        return from_knots(np.maximum(times, (rank - 1) * self.job.overheads.gap), _LEVELS)

    def _delay(self, rank: int) -> float:
        """What the mean fields do not show."""
        queueing = self._queueing * min(rank, self.job.bulk) / self.job.workers
        return queueing + self._ramp / 2 * self._is_slight

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        law = self.job.ideal.law
        cycle = max(law.mean(), self._ramp)
        emptied = self.job.bulk / self.job.workers * (cycle + self._queueing)
        waiting = self._queueing / (cycle + self._queueing)
        unqueued = t - waiting * np.minimum(t, emptied)
        if self._is_slight:
            done, busy = self._perfect.progress(np.maximum(unqueued - self._ramp / 2, 0))
            busy = np.minimum(busy, 1 + t * self.job.overheads.launcher)
        else:
            done, busy = self._mean_fields[0].progress(unqueued)
        return done, busy * (1 - waiting * (t < emptied))

    @cached_property
    def _mean_fields(self) -> tuple[RankedTheory, RankedTheory]:
        return MeanField(self.job), MeanField(self.job.paying(launcher=np.inf))

    @cached_property
    def _queueing(self) -> float:
        """A worker's mean wait that comes from bunched requests, which a mean field misses.

        This is Takacs's formula for N sources and one server of fixed service time. It is for
        exponential run times; regular ones bunch less.
        """
        law, workers, gap = self.job.ideal.law, self.job.workers, self.job.overheads.gap
        away = law.mean() - gap
        if workers > 10_000 or away < 1e-3 * gap:
            return 0.0
        j, load = np.arange(1.0, workers), gap / away
        terms = np.cumsum(np.log((workers - j) / j) + j * load + np.log(-np.expm1(-j * load)))
        serving = expit(np.log(workers * load) + logsumexp(np.r_[0, terms]))
        extra = workers * gap / serving - max(law.mean(), workers * gap)
        return float(max(extra, 0) * min(law.std() / law.mean(), 1) ** 0.5)
