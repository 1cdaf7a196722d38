"""One exact run."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats, Ints
from ..logs import TaskLog
from ..results import Result, Summary
from ..units import format_duration


@dataclass(frozen=True, eq=False, repr=False)
class Schedule(Result):
    """When and where each task ran, in the order that the tasks were given."""

    start: Floats
    end: Floats
    worker: Ints
    workers: int

    @property
    def makespan(self) -> float:
        """When the last task ends."""
        return float(self.end.max())

    @property
    def idle(self) -> float:
        """Worker-seconds with no task, up to the makespan."""
        return max(self.workers * self.makespan - float((self.end - self.start).sum()), 0.0)

    def summary(self) -> Summary:
        idle = self.idle / (self.workers * self.makespan) if self.idle else 0
        return [
            f"{len(self.end):,} tasks on {self.workers:,} workers: "
            f"makespan {format_duration(self.makespan)}, {idle:.1%} idle"
        ]


def schedule(durations: ArrayLike | TaskLog, workers: int) -> Schedule:
    """Run tasks in the order given, each on the first free worker; ties go to the lowest.

    >>> run = schedule([3, 1, 1, 2], workers=2)
    >>> run.worker.tolist(), run.end.tolist(), run.makespan
    ([0, 1, 1, 1], [3.0, 1.0, 2.0, 4.0], 4.0)
    """
    from . import kernel

    times = checks.durations(durations.durations if isinstance(durations, TaskLog) else durations)
    workers = checks.count(workers, "workers")
    active = min(workers, len(times))
    start, end, worker = np.empty(len(times)), np.empty(len(times)), np.empty(len(times), np.int64)
    kernel.assign(times, active, *kernel.empty_tree(active), start, end, worker)
    return Schedule(start, end, worker, workers)
