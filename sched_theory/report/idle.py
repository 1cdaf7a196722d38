"""Where the idle time of a run went."""

from dataclasses import dataclass

import numpy as np

from .._core.checks import Floats
from .timeline import Timeline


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
        times = np.unique(np.concatenate([run.start, run.end, run.lent.changes]))
        in_gaps = np.searchsorted(used, times[:-1], "right") - run.load.at(times[:-1])
        startup -= float(np.diff(times) @ (run.lent.at(times[:-1]) - in_gaps.clip(0)).clip(0))
    after = len(used) * (makespan - last_start) - (work - work_before) - (lent - lent_before)
    return IdleSplit(
        startup=max(startup, 0.0),
        gaps=max(len(used) * last_start - work_before - lent_before - startup, 0.0),
        drain=max(after, 0.0),
        unused=(run.workers - len(used)) * makespan,
    )
