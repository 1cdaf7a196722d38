"""One run, real or replayed, that answers the questions which a `Forecast` answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..answers import Value
from ..checks import Floats
from ..jobs import Job
from ..logs import TaskLog


@dataclass(frozen=True, eq=False)
class Timeline:
    """When each task held a worker, in seconds from the start of the run."""

    start: Floats
    end: Floats
    job: Job

    @property
    def workers(self) -> int:
        return self.job.workers

    @cached_property
    def _starts(self) -> Floats:
        return np.sort(self.start)

    @cached_property
    def _ends(self) -> Floats:
        return np.sort(self.end)

    def makespan(self, p: ArrayLike = 1.0) -> Value:
        """T_p, the time of the ceil(pM)-th end."""
        return self._ends[self.job.ranks(checks.fractions(p)) - 1]

    def work(self, t: ArrayLike) -> Value:
        """The worker-seconds spent on tasks up to time t."""
        return _time_since(self._starts, t) - _time_since(self._ends, t)

    def idle(self, p: ArrayLike = 1.0) -> Value:
        """The worker-seconds with no task, up to T_p."""
        time = self.makespan(p)
        return np.maximum(self.workers * time - self.work(time), 0)

    def occupancy(self, p: ArrayLike = 1.0) -> Value:
        """The share of the workers' time that was spent on tasks, up to T_p."""
        total = self.workers * self.makespan(p)
        return 1 - self.idle(p) / np.where(total > 0, total, 1)

    def completed(self, t: ArrayLike) -> Value:
        """The fraction of the tasks that had ended at time t."""
        return np.searchsorted(self._ends, checks.times(t, "t"), "right") / self.job.tasks

    def busy(self, t: ArrayLike) -> Value:
        """The fraction of the workers that had a task at time t."""
        started = np.searchsorted(self._starts, checks.times(t, "t"), "right") / self.job.tasks
        return np.clip((started - self.completed(t)) * self.job.tasks / self.workers, 0, 1)


def _time_since(events: Floats, t: ArrayLike) -> Value:
    """The sum, over the sorted events before t, of the time from each to t."""
    times = checks.times(t, "t")
    before = np.searchsorted(events, times)
    return before * times - np.cumulative_sum(events, include_initial=True)[before]


def timed(log: TaskLog) -> tuple[TaskLog, Floats, Floats]:
    """The tasks that have a start, with their starts and ends in seconds from the first."""
    if log.start is None:
        raise ValueError(f"{log.source} has no start times: give a log that has them")
    end = log.start + log.elapsed if log.end is None else log.end
    known = end >= log.start
    if not known.any():
        raise ValueError(f"every task in {log.source} ends before it starts: check the columns")
    origin = log.start[known].min()
    return log.subset(known, "no start and end"), log.start[known] - origin, end[known] - origin
