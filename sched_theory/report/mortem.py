"""`postmortem` and its result."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..answers import Forecast
from ..checks import Floats
from ..forecasting import forecast
from ..logs import TaskLog
from ..montecarlo import schedule
from ..results import Result, Summary
from . import wording
from .alternatives import Alternative, alternatives
from .assumptions import Check, check_assumptions
from .idle import IdleSplit, split_idle
from .timeline import Timeline, timed
from .workers import arrivals

FRACTIONS = (0.9, 0.99, 0.999, 0.9999, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class PostMortem(Result):
    """A run beside what the model expects of it. Times are seconds."""

    log: TaskLog
    workers: int
    workers_inferred: bool
    workers_per_node: int | None
    fractions: Floats
    measured: Timeline | None
    """None, like `idle`, for a log with no start times."""
    forecast: Forecast
    """The same tasks in random order, on a perfect queue."""
    replay: Timeline
    """The same tasks in the order in which they started, on a perfect queue."""
    idle: IdleSplit | None
    alternatives: tuple[Alternative, ...]
    checks: tuple[Check, ...]

    @property
    def runs(self) -> dict[str, Timeline | Forecast]:
        """The measured run, if there is one, the forecast and the replay."""
        measured = {"measured": self.measured} if self.measured else {}
        return {**measured, "forecast": self.forecast, "replay": self.replay}

    def sections(self) -> dict[str, Summary]:
        """The summary, under headings."""
        return wording.sections(self)

    def summary(self) -> Summary:
        return [part for section in self.sections().values() for part in section]

    def as_dict(self) -> dict[str, Any]:
        """All the figures, ready for JSON."""
        return {
            "log": self.log.account(),
            "tasks": self.forecast.tasks,
            "workers": self.workers,
            "workers_inferred": self.workers_inferred,
            "workers_per_node": self.workers_per_node,
            "measured": None,
            **{name: self._rows(run) for name, run in self.runs.items()},
            "idle": self.idle and asdict(self.idle),
            "alternatives": [asdict(each) | {"cost": each.cost} for each in self.alternatives],
            "checks": [asdict(check) for check in self.checks],
        }

    def _rows(self, run: Timeline | Forecast) -> list[dict[str, float]]:
        p = self.fractions
        columns = p, run.makespan(p), run.idle(p), run.occupancy(p)
        keys = "fraction", "makespan", "idle", "occupancy"
        return [dict(zip(keys, row, strict=True)) for row in np.transpose(columns).tolist()]


def postmortem(
    log: TaskLog,
    *,
    workers: int | None = None,
    workers_per_node: int | None = None,
    p: ArrayLike = FRACTIONS,
) -> PostMortem:
    """Say where the time of a run went, and why it differs from the forecast.

    Parameters
    ----------
    log
        A real log or a simulated trace. Failed and censored tasks count: they held workers too.
    workers
        N. By default it is inferred from the start and end times; a log with none needs it.
    workers_per_node
        With this, costs are node-hours and the other sizes that are tried are whole nodes.
    p
        The fractions of the tasks at which to compare.

    Examples
    --------
    >>> start, end = np.array([0.0, 0, 2, 3]), np.array([3.0, 1, 4, 9])
    >>> report = postmortem(TaskLog(end - start, start=start, end=end))
    >>> report.workers, report.idle
    (2, IdleSplit(startup=0.0, gaps=1.0, drain=5.0, unused=0.0))
    """
    if not isinstance(log, TaskLog):
        raise ValueError(f"the log is a {type(log).__name__}: give a TaskLog, as read_log returns")
    fractions = np.unique(checks.fractions(p))
    given = log.workers if workers is None else checks.count(workers, "workers")
    if workers_per_node is not None:
        workers_per_node = checks.count(workers_per_node, "workers per node")
    if not log.elapsed.any():
        raise ValueError(f"no task in {log.source} took any time: give a log with finer times")
    if log.start is not None:
        log, start, end = timed(log)
        came = arrivals(start, end, log.worker)
        queue = (end - start)[np.argsort(start, kind="stable")]
        expected = forecast(queue, workers=given or len(came))
        measured = Timeline(start, end, expected.job)
        _check_capacity(measured, len(came))
        idle = split_idle(measured, came)
    elif given is not None:
        queue, measured, idle = log.elapsed, None, None
        expected = forecast(queue, workers=given)
    else:
        raise ValueError(
            f"{log.source} has no start times, so its workers cannot be counted: "
            "give workers= or --workers"
        )
    replayed = schedule(queue, expected.workers)
    return PostMortem(
        log=log,
        workers=expected.workers,
        workers_inferred=given is None,
        workers_per_node=workers_per_node,
        fractions=fractions,
        measured=measured,
        forecast=expected,
        replay=Timeline(replayed.start, replayed.end, expected.job),
        idle=idle,
        alternatives=alternatives(queue, expected.workers, workers_per_node or 1),
        checks=check_assumptions(log, measured, idle),
    )


def _check_capacity(run: Timeline, most_at_once: int) -> None:
    makespan = run.makespan()
    if run.workers < most_at_once and run.work(makespan) > 1.01 * run.workers * makespan:
        raise ValueError(
            f"workers is {run.workers}, too few for the work in the log, which shows "
            f"{most_at_once:,} at once: give more, or leave it out"
        )
