"""`TimeLeft`: the forecast of a job in progress."""

from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from .._core import checks
from .._core.display import Summary, Table, counted, percent
from .._core.units import format_duration
from ..logs.kinds import short_label
from ..model.job import Job
from ..montecarlo.remainders import RemainderRuns
from ..pilots.samples import Sample
from ..pilots.so_far import SoFar
from ..pilots.trends import Trend
from ..timeline.snapshots import Snapshot, as_date
from .forecasts import Forecast
from .methods import ONE_ANSWER, solve

_OVERDUE = 0.02
"""The chance that a job with nothing wrong has a task named as overdue."""
_MOST_NAMED = 5


@dataclass(frozen=True)
class OverdueTask:
    """A running task that is older than the tasks which have ended make likely."""

    name: str
    age: float


@dataclass(frozen=True, eq=False, repr=False)
class TimeLeft(Forecast):
    """A `Forecast` of the running and waiting tasks. Its times count from now.

    Attributes
    ----------
    state
        The job so far: `done`, `ages`, `waiting`, `tasks`, `elapsed` and `notes`.
    pilot
        The run times so far, with the trend and any estimates divided out.
    trend
        How the run times change along the queue.
    fed
        The most workers that the launcher can keep busy, as far as the log shows.
    walltime
        The job's limit, from its first start, or None.
    overdue
        The running tasks that have taken suspiciously long, oldest first.
    """

    evidence: SoFar
    solution: RemainderRuns
    fed: int
    walltime: float | None

    @property
    def state(self) -> Snapshot:
        return self.evidence.state

    @property
    def pilot(self) -> Sample:
        return Sample(self.evidence.seen)

    @property
    def trend(self) -> Trend:
        return self.evidence.trend

    def end(self, confidence: float = 0.5) -> datetime | None:
        """The date by which the job ends with this chance. None if the log has no dates."""
        return as_date(self.state.now + self.makespan(confidence=confidence), self.state.zoneless)

    def on(self, workers: int, *, runs: int | None = None) -> "TimeLeft":
        """The same job, with this many workers from now on, or as many as can be `fed`."""
        count = checks.count(workers, "workers", least=max(len(self.state.ages), 1))
        runs = self.solution.runs if runs is None else checks.count(runs, "runs", least=20)
        job = self.job.on(min(count, self.fed))
        return time_left_on(job, self.evidence, self.fed, self.walltime, runs)

    @cached_property
    def overdue(self) -> tuple[OverdueTask, ...]:
        """Oldest first. Each is held against the law of the others."""
        state, seen = self.state, self.evidence.seen
        ages = state.ages / self.solution.left.running_scales
        is_usual = seen.times <= seen.times[~seen.is_killed].max()
        law = self.evidence.law if is_usual.all() else Sample(seen.select(is_usual)).law
        (late,) = np.nonzero(state.started * law.sf(ages) < _OVERDUE)
        late = late[np.argsort(-state.ages[late], kind="stable")]
        return tuple(OverdueTask(state.names[i], float(state.ages[i])) for i in late)

    def as_dict(self, confidence: float = 0.95) -> dict[str, Any]:
        """All the figures, ready for JSON."""
        state, levels = self.state, _levels(confidence)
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
            "more_workers": [
                {"workers": larger.workers}
                | {name: larger.makespan(confidence=level) for name, level in levels.items()}
                | {"chance": larger._chance_in_time()}
                for larger in self._larger
            ],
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
        if (likely := self.end()) and (latest := self.end(_levels(confidence)["late"])):
            lines.append(
                f"It should end near {_minute(likely)}, and by {_minute(latest)} ({level})."
            )
        if limit := figures["walltime"]:
            lines.append(
                _walltime_line(limit, figures["left"]["late"], level, self.solution.runs // 3)
            )
        counts = (
            f"{state.done:,} of {state.tasks:,} tasks are done after "
            f"{format_duration(state.elapsed)}; {len(state.ages):,} running and "
            f"{state.waiting:,} waiting, on {counted(self.workers, 'worker')}."
        )
        sizes = [{"workers": self.workers, "chance": self._chance_in_time()} | figures["left"]]
        sizes += figures["more_workers"]
        header = ["workers", "time left", f"{level} within", *["in time"] * bool(limit)]
        rows = [
            [f"{row['workers']:,}", format_duration(row["median"]), format_duration(row["late"])]
            + ([_odds(row["chance"], self.solution.runs // 3)] if limit else [])
            for row in sizes
        ]
        why = "The launcher is the limit" if self.tasks > self.workers else "No task waits"
        more = Table(header, rows) if self._larger else f"{why}, so more workers cannot help."
        return ["\n".join(lines), counts, more, self._overdue_line(), "\n".join(figures["notes"])]

    @cached_property
    def _larger(self) -> tuple["TimeLeft", ...]:
        counts = {min(factor * self.workers, self.tasks, self.fed) for factor in (2, 4)}
        runs = max(self.solution.runs // 3, 20)
        return tuple(self.on(count, runs=runs) for count in sorted(counts) if count > self.workers)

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

    def _notes(self) -> list[str]:
        state, notes = self.state, []
        if len(self.trend.places) > 1:
            notes.append(
                "Run times change along the queue, so recent tasks count for more: they take "
                f"{self.trend(np.array(state.started)):.2f}x the usual."
            )
        if state.waiting and state.delay > 0.02 * self.job.law.mean():
            notes.append(
                f"This allows for {format_duration(state.delay)} of idle time between tasks."
            )
        return [*state.notes, *notes]


def time_left_on(
    job: Job, evidence: SoFar, fed: int, walltime: float | None, runs: int | None
) -> TimeLeft:
    solution = solve(job, ONE_ANSWER, runs=runs)
    assert isinstance(solution, RemainderRuns)
    return TimeLeft(job, evidence, solution, fed, walltime)


def _levels(confidence: float) -> dict[str, float]:
    early, late = sorted([checks.confidence(confidence), 1 - confidence])
    return {"early": early, "median": 0.5, "late": late}


def _walltime_line(limit: dict[str, Any], late: float, level: str, runs: int) -> str:
    walltime = f"wall time of {format_duration(limit['limit'])}"
    if limit["left"] <= 0:
        return f"The {walltime} passed {format_duration(-limit['left'])} ago."
    line = f"The chance of making the {walltime}, in {format_duration(limit['left'])}, is "
    line += f"{_odds(limit['chance'], runs)}."
    if late <= limit["left"]:
        return line
    return (
        f"{line} On average it would kill {limit['killed']:,.1f} tasks and leave "
        f"{limit['never_started']:,.1f} unstarted. For {level}, ask for "
        f"{format_duration(late - limit['left'])} more."
    )


def _odds(chance: float, runs: int) -> str:
    """No surer than so many runs can show."""
    least = min(max(1 / runs, 0.01), 0.05)
    if least <= chance <= 1 - least:
        return f"{chance:.0%}"
    return f"under {least:.0%}" if chance < least else f"over {1 - least:.0%}"


def _minute(date: datetime) -> str:
    return f"{date:%a %Y-%m-%d %H:%M}"
