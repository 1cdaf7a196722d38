"""Where the idle time of a run's workers went."""

from dataclasses import dataclass

import numpy as np

from .._core.checks import Floats, Ints
from ..logs import TaskLog
from ..timeline.gaps import launch_gap
from ..timeline.occupancy import Occupancy, trimmed_ends
from .timeline import Timeline


def lent_workers(
    start: Floats, end: Floats, size: Ints | None, others: Floats, workers: int
) -> Occupancy | None:
    """The run's free workers that other tasks held. `others` has their starts and ends.

    Where all the tasks together needed more workers, the others fill those first.
    """
    others = others[(others[:, 0] < end.max()) & (others[:, 1] > others[:, 0].clip(0))]
    if not len(others):
        return None
    other_start, other_end = others.clip(0, end.max()).T
    times = np.unique(np.concatenate([start, end, other_start, other_end]))
    together = Occupancy(start, trimmed_ends(start, end), size).at(times)
    together = together + Occupancy(other_start, trimmed_ends(other_start, other_end)).at(times)
    beyond = max(np.max(together) - workers, 0)
    free = workers - Occupancy(start, end, size).at(times[:-1])
    lent = np.minimum(Occupancy(other_start, other_end).at(times[:-1]) - beyond, free).clip(0)
    return Occupancy(times[:-1], times[1:], lent) if lent.any() else None


@dataclass(frozen=True)
class IdleSplit:
    """Worker-seconds, which add up to the idle time of the whole run."""

    startup: float
    """Before each worker's first task."""
    gaps: float
    """Between tasks, while some had yet to start."""
    drain: float
    """After the last task had started."""
    unused: float
    """On workers that the run never needed."""


def split_idle(run: Timeline, arrivals: Floats) -> IdleSplit:
    """Split the idle time of a run whose workers took their first tasks at these times."""
    used = arrivals[: run.workers]
    makespan, last_start = float(run.makespan()), float(run.start.max())
    work_before, work = run.work([last_start, makespan]).tolist()
    startup, lent_before, lent = float(used.sum()), 0.0, 0.0
    if run.lent:
        lent_before, lent = np.asarray(run.lent.work([last_start, makespan])).tolist()
        # Workers that have had a task are lent first, and then those that have not.
        times = np.unique(np.concatenate([run.start, run.end, run.lent.times]))
        in_gaps = np.searchsorted(used, times[:-1], "right") - run.load.at(times[:-1])
        startup -= float(np.diff(times) @ (run.lent.at(times[:-1]) - in_gaps.clip(0)).clip(0))
    after = len(used) * (makespan - last_start) - (work - work_before) - (lent - lent_before)
    return IdleSplit(
        startup=max(startup, 0.0),
        gaps=max(len(used) * last_start - work_before - lent_before - startup, 0.0),
        drain=max(after, 0.0),
        unused=(run.workers - len(used)) * makespan,
    )


def idle_while_waiting(log: TaskLog, run: Timeline, idle: IdleSplit) -> float | None:
    """The worker-seconds that were free while a task waited. None where the log cannot tell.

    With no submit times, it takes a pool that is fed from one queue: its tasks are numbered, its
    workers are named, or it was seen to be refilled or to fill at a launcher's pace.
    """
    if log.submit is None or log.start is None or np.isnan(log.submit).any():
        is_fed = log.number is not None or log.worker is not None or log.slots
        return idle.startup + idle.gaps if is_fed or launch_rate(log) else None
    submit = np.clip(log.submit - log.start.min(), 0, run.start)
    times = np.unique(np.concatenate([submit, run.start, run.end]))
    free = run.workers - run.load.at(times[:-1]) - (run.lent.at(times[:-1]) if run.lent else 0)
    wanted = Occupancy(submit, run.start, run.size).at(times[:-1])
    return min(float(np.diff(times) @ np.minimum(free, wanted).clip(0)), idle.startup + idle.gaps)


def launch_rate(log: TaskLog) -> float | None:
    """Tasks a second, where the log shows that the launcher held them back."""
    gap = launch_gap(log)
    return 1 / gap if gap else None
