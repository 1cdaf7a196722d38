"""One exact run."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import Result, Rows, Summary, as_rows
from .._core.units import format_duration
from ..logs import TaskLog
from ..pilots.sources import opened


@dataclass(frozen=True, eq=False, repr=False)
class Schedule(Result):
    """When and where each task ran, in the order that the tasks were given.

    Attributes
    ----------
    start, end, worker
        For each task: seconds from the job's start, and its worker, from 0.
    workers, predictions
        As they were given.
    order
        The tasks' numbers, in the order of their launch.
    makespan, idle
        When the last task ends, and the worker-seconds with no task until then.
    """

    start: Floats
    end: Floats
    worker: Ints
    workers: int
    predictions: Floats | None = None

    @property
    def order(self) -> Ints:
        """The tasks' numbers, in the order of their launch."""
        return np.arange(len(self.end)) if self.predictions is None else _order(self.predictions)

    @property
    def makespan(self) -> float:
        """When the last task ends."""
        return float(self.end.max())

    @property
    def idle(self) -> float:
        """Worker-seconds with no task, up to the makespan."""
        return max(self.workers * self.makespan - float((self.end - self.start).sum()), 0.0)

    def write_order(
        self, path: str | os.PathLike[str], tasks: Iterable[object] | None = None
    ) -> None:
        """Write one line a task, in launch order: its entry in `tasks`, or else its number.

        With commands as `tasks`, the file is ready for GNU parallel or xargs.
        """
        lines = list(map(str, range(len(self.end)) if tasks is None else tasks))
        if len(lines) != len(self.end):
            raise ValueError(
                f"there are {len(lines):,} lines for {len(self.end):,} tasks: give one each"
            )
        if broken := [line for line in lines if "\n" in line]:
            raise ValueError(f"task {broken[0]!r} has a line break: give one line for each task")
        Path(path).write_text("".join(f"{lines[task]}\n" for task in self.order), encoding="utf-8")

    def rows(self) -> Rows:
        """One for each task."""
        return as_rows({"start": self.start, "end": self.end, "worker": self.worker})

    def summary(self) -> Summary:
        idle = self.idle / (self.workers * self.makespan) if self.idle else 0
        return [
            f"{len(self.end):,} tasks on {self.workers:,} workers: "
            f"makespan {format_duration(self.makespan)}, {idle:.1%} idle"
        ]


def schedule(
    durations: ArrayLike | TaskLog | os.PathLike[str],
    workers: int,
    *,
    predictions: ArrayLike | None = None,
) -> Schedule:
    """Run tasks in the order given, each on the first free worker; ties go to the lowest.

    Parameters
    ----------
    durations
        The run times in seconds, or a log, or its path.
    workers
        How many tasks run at once.
    predictions
        One for each task, in any unit. With them, the highest goes first.

    Returns
    -------
    Schedule
        Each task's start, end and worker.

    Examples
    --------
    >>> run = schedule([3, 1, 1, 2], workers=2)
    >>> run.worker.tolist(), run.end.tolist(), run.makespan
    ([0, 1, 1, 1], [3.0, 1.0, 2.0, 4.0], 4.0)
    >>> schedule([3, 1, 1, 2], workers=2, predictions=[70, 20, 10, 90]).order.tolist()
    [3, 0, 1, 2]
    """
    given = opened(durations)
    times = checks.durations(given.durations if isinstance(given, TaskLog) else given)
    workers = checks.count(workers, "workers")
    if predictions is None:
        return Schedule(*_in_turn(times, workers), workers)
    predicted = checks.predictions(predictions, len(times))
    order, turn = _order(predicted), np.empty(len(times), np.int64)
    turn[order] = np.arange(len(times))
    start, end, worker = _in_turn(times[order], workers)
    return Schedule(start[turn], end[turn], worker[turn], workers, predicted)


def _order(predictions: Floats) -> Ints:
    from ..kernels.sorting import stable_order  # loads numba

    return stable_order(-predictions)


def _in_turn(times: Floats, workers: int) -> tuple[Floats, Floats, Ints]:
    from ..kernels import tournament  # loads numba

    active = min(workers, len(times))
    start, end, worker = np.empty(len(times)), np.empty(len(times)), np.empty(len(times), np.int64)
    tournament.assign(times, active, *tournament.empty_tree(active), start, end, worker)
    return start, end, worker
