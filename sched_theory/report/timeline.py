"""One run, real or replayed, that answers the questions which a `Forecast` answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats, Ints
from ..forecasting.forecasts import Value
from ..logs import TaskLog
from ..model.job import Job, rank_of
from ..timeline.occupancy import Occupancy


@dataclass(frozen=True, eq=False)
class Timeline:
    """When each task held a worker, in seconds from the start of the run."""

    start: Floats
    end: Floats
    job: Job
    workers: int
    size: Ints | None = None
    """The workers that each task held, if not one."""
    lent: Occupancy | None = None
    """The workers that tasks of other names held. They are neither busy nor idle."""

    @cached_property
    def load(self) -> Occupancy:
        return Occupancy(self.start, self.end, self.size)

    @cached_property
    def _ends(self) -> Floats:
        return np.sort(self.end)

    def makespan(self, p: ArrayLike = 1.0) -> Value:
        """T_p, the time of the ceil(pM)-th end."""
        return self._ends[rank_of(checks.fractions(p), len(self.end)) - 1]

    def work(self, t: ArrayLike) -> Value:
        """The worker-seconds spent on tasks up to time t."""
        return self.load.work(checks.times(t, "t"))

    def available(self, p: ArrayLike = 1.0) -> Value:
        """The worker-seconds up to T_p, less those that were lent."""
        time = self.makespan(p)
        return self.workers * time - (self.lent.work(time) if self.lent else 0)

    def idle(self, p: ArrayLike = 1.0) -> Value:
        """The worker-seconds with no task, up to T_p."""
        return np.maximum(self.available(p) - self.work(self.makespan(p)), 0)

    def occupancy(self, p: ArrayLike = 1.0) -> Value:
        """The share of the available time that was spent on tasks, up to T_p."""
        total = self.available(p)
        return 1 - self.idle(p) / np.where(total > 0, total, 1)

    def completed(self, t: ArrayLike) -> Value:
        """The fraction of the tasks that had ended at time t."""
        return np.searchsorted(self._ends, checks.times(t, "t"), "right") / len(self.end)

    def busy(self, t: ArrayLike) -> Value:
        """The fraction of the workers that had a task at time t."""
        return np.clip(self.load.at(checks.times(t, "t")) / self.workers, 0, 1)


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


def other_spans(log: TaskLog) -> Floats:
    """The starts and ends of the tasks of other names, in seconds from the log's first start."""
    if log.others is None or log.start is None:
        return np.empty((0, 2))
    return log.others[log.others[:, 1] >= log.others[:, 0]] - np.nanmin(log.start)


def sizes(log: TaskLog) -> Ints | None:
    """Each task's cores, where they differ and no workers are named: then a worker is a core."""
    differ = log.cores is not None and log.worker is None and np.ptp(log.cores) > 0
    return log.cores if differ else None
