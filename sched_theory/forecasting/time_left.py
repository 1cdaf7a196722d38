"""`TimeLeft`: the forecast of a job in progress."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import numpy as np

from .._core import checks
from .._core.display import Summary, Table, counted, percent
from .._core.units import format_duration
from ..logs.kinds import short_label
from ..timeline.snapshots import Snapshot, as_date
from .forecasts import Forecast

_MOST_NAMED = 5


@dataclass(frozen=True)
class OverdueTask:
    """A running task that is older than the tasks which have ended make likely."""

    name: str
    age: float


@dataclass(frozen=True, eq=False, repr=False)
class TimeLeft(Forecast, ABC):
    """A `Forecast` of the running and waiting tasks. Its times count from now.

    Attributes
    ----------
    state
        The job so far: `done`, `ages`, `waiting`, `tasks`, `elapsed` and `notes`.
    walltime
        The job's limit, from its first start, or None.
    overdue
        The running tasks that have taken suspiciously long, oldest first.
    """

    state: Snapshot
    walltime: float | None

    @property
    @abstractmethod
    def overdue(self) -> tuple[OverdueTask, ...]:
        """Oldest first."""

    def end(self, confidence: float = 0.5) -> datetime | None:
        """The date by which the job ends with this chance. None if the log has no dates."""
        return as_date(self.state.now + self.makespan(confidence=confidence), self.state.zoneless)

    def as_dict(self, confidence: float = 0.95) -> dict[str, Any]:
        """All the figures, ready for JSON."""
        state, levels = self.state, levels_of(confidence)
        ends = {name: self.end(level) for name, level in levels.items()}
        now = as_date(state.now, state.zoneless)
        return {
            "finished": False,
            "tasks": state.tasks,
            "done": state.done,
            "running": len(state.ages),
            "waiting": state.waiting,
            "workers": self.workers,
            "now": now and now.isoformat(),
            "elapsed": state.elapsed,
            "confidence": confidence,
            "left": {name: self.makespan(confidence=level) for name, level in levels.items()},
            "end": {name: date and date.isoformat() for name, date in ends.items()},
            "walltime": self._against_walltime(),
            **self._details(confidence),
            "overdue": [asdict(task) for task in self.overdue],
            "notes": self._notes(),
        }

    def summary(self, confidence: float = 0.95) -> Summary:
        state, figures = self.state, self.as_dict(confidence)
        early, median, late = map(format_duration, figures["left"].values())
        level, soon = (
            percent(max(confidence, 1 - confidence)),
            percent(round(abs(2 * confidence - 1), 9)),
        )
        lines = [f"About {median} left: between {early} and {late} in {soon} of cases."]
        if (likely := self.end()) and (latest := self.end(levels_of(confidence)["late"])):
            lines.append(
                f"It should end near {_minute(likely)}, and by {_minute(latest)} ({level})."
            )
        if limit := figures["walltime"]:
            lines.append(_walltime_line(limit, figures["left"]["late"], level, self._runs))
        counts = (
            f"{state.done:,} of {state.tasks:,} tasks are done after "
            f"{format_duration(state.elapsed)}; {len(state.ages):,} running and "
            f"{state.waiting:,} waiting, on {counted(self.nodes, self.job.cluster.node_noun)}."
        )
        return [
            "\n".join(lines),
            counts,
            self._table(figures, level),
            self._overdue_line(),
            "\n".join(figures["notes"]),
        ]

    @property
    @abstractmethod
    def _runs(self) -> int:
        """The simulations behind a chance."""

    @abstractmethod
    def _details(self, confidence: float) -> dict[str, Any]:
        """What its kind of job adds to `as_dict`."""

    @abstractmethod
    def _table(self, figures: dict[str, Any], level: str) -> Table | str:
        """Those figures, for people."""

    def _notes(self) -> list[str]:
        return list(self.state.notes)

    def _chance_in_time(self) -> float | None:
        if self.walltime is None:
            return None
        return (
            self.chance(self.walltime - self.state.elapsed)
            if self.walltime > self.state.elapsed
            else 0.0
        )

    def _against_walltime(self) -> dict[str, Any] | None:
        if self.walltime is None:
            return None
        left = self.walltime - self.state.elapsed
        (done,), (busy,) = self.solution.progress(np.array([max(left, 0)]))
        return {
            "limit": self.walltime,
            "left": left,
            "chance": self._chance_in_time(),
            "killed": float(busy),
            "never_started": max(float(self.tasks - done - busy), 0.0),
        }

    def _overdue_line(self) -> str:
        named = [
            f"{short_label(task.name)} ({format_duration(task.age)})"
            for task in self.overdue[:_MOST_NAMED]
        ]
        if not named:
            return ""
        more = f" and {len(self.overdue) - len(named):,} more" * (len(self.overdue) > len(named))
        return f"Overdue: {', '.join(named)}{more}. A task that hangs will never end: check."


def levels_of(confidence: float) -> dict[str, float]:
    early, late = sorted([checks.confidence(confidence), 1 - confidence])
    return {"early": early, "median": 0.5, "late": late}


def _walltime_line(limit: dict[str, Any], late: float, level: str, runs: int) -> str:
    walltime = f"wall time of {format_duration(limit['limit'])}"
    if limit["left"] <= 0:
        return f"The {walltime} passed {format_duration(-limit['left'])} ago."
    line = f"The chance of making the {walltime}, in {format_duration(limit['left'])}, is "
    line += f"{odds(limit['chance'], runs)}."
    if late <= limit["left"]:
        return line
    return (
        f"{line} On average it would kill {limit['killed']:,.1f} tasks and leave "
        f"{limit['never_started']:,.1f} unstarted. For {level}, ask for "
        f"{format_duration(late - limit['left'])} more."
    )


def odds(chance: float, runs: int) -> str:
    """No surer than so many runs can show."""
    least = min(max(1 / runs, 0.01), 0.05)
    if least <= chance <= 1 - least:
        return f"{chance:.0%}"
    return f"under {least:.0%}" if chance < least else f"over {1 - least:.0%}"


def _minute(date: datetime) -> str:
    return f"{date:%a %Y-%m-%d %H:%M}"
