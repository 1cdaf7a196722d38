"""Where the idle time of a run went."""

from dataclasses import dataclass

from ..checks import Floats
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
    startup = float(used.sum())
    return IdleSplit(
        startup=startup,
        gaps=max(len(used) * last_start - work_before - startup, 0.0),
        drain=max(len(used) * (makespan - last_start) - (work - work_before), 0.0),
        unused=(run.workers - len(used)) * makespan,
    )
