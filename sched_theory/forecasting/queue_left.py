"""`QueueLeft`: the forecast of a queue of independent tasks in progress."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core import checks
from .._core.display import Table
from .._core.units import format_duration
from ..model.job import Job
from ..montecarlo.remainders import RemainderRuns
from ..pilots.samples import Sample
from ..pilots.so_far import SoFar
from ..pilots.trends import Trend
from .methods import ONE_ANSWER, solve
from .time_left import OverdueTask, TimeLeft, levels_of, odds

_OVERDUE = 0.02
"""The chance that a job with nothing wrong has a task named as overdue."""


@dataclass(frozen=True, eq=False, repr=False)
class QueueLeft(TimeLeft):
    """The `TimeLeft` of independent tasks.

    Attributes
    ----------
    pilot
        The run times so far, with the trend and any estimates divided out.
    trend
        How the run times change along the queue.
    fed
        The most workers that the launcher can keep busy, as far as the log shows.
    """

    evidence: SoFar
    solution: RemainderRuns
    fed: int

    @property
    def pilot(self) -> Sample:
        return Sample(self.evidence.seen)

    @property
    def trend(self) -> Trend:
        return self.evidence.trend

    def on(self, workers: int, *, runs: int | None = None) -> "QueueLeft":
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

    @cached_property
    def _larger(self) -> tuple["QueueLeft", ...]:
        counts = {min(factor * self.workers, self.tasks, self.fed) for factor in (2, 4)}
        runs = max(self.solution.runs // 3, 20)
        return tuple(self.on(count, runs=runs) for count in sorted(counts) if count > self.workers)

    @property
    def _runs(self) -> int:
        return self.solution.runs // 3

    def _details(self, confidence: float) -> dict[str, Any]:
        levels = levels_of(confidence)
        return {
            "more_workers": [
                {"workers": larger.workers}
                | {name: larger.makespan(confidence=level) for name, level in levels.items()}
                | {"chance": larger._chance_in_time()}
                for larger in self._larger
            ],
        }

    def _table(self, figures: dict[str, Any], level: str) -> Table | str:
        limit = figures["walltime"]
        sizes = [{"workers": self.workers, "chance": self._chance_in_time()} | figures["left"]]
        sizes += figures["more_workers"]
        header = ["workers", "time left", f"{level} within", *["in time"] * bool(limit)]
        rows = [
            [f"{row['workers']:,}", format_duration(row["median"]), format_duration(row["late"])]
            + ([odds(row["chance"], self._runs)] if limit else [])
            for row in sizes
        ]
        why = "The launcher is the limit" if self.tasks > self.workers else "No task waits"
        return Table(header, rows) if self._larger else f"{why}, so more workers cannot help."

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
) -> QueueLeft:
    solution = solve(job, ONE_ANSWER, runs=runs)
    assert isinstance(solution, RemainderRuns)
    return QueueLeft(job, evidence, solution, evidence.state, walltime, fed)
