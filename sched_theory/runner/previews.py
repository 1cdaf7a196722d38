"""`preview`: what a run would do, and how long it would take."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .._core.display import Result, Rows, Summary, Table
from .._core.units import format_duration
from ..forecasting.forecasts import Forecast
from ..forecasting.questions import Seed, forecast
from ..logs import TaskLog
from ..pilots import Pipeline, Times, pipeline
from ..pilots.sources import opened
from .backends import Backend
from .journal import History, history_in
from .plans import Plan, ShellTask
from .reports import overwrite_needed
from .scheduler import Scheduler, checked_policy


@dataclass(frozen=True, eq=False, repr=False)
class Preview(Result):
    """The tasks that would run and, given run times, a forecast for each job.

    Attributes
    ----------
    plan, tasks
        The whole plan, and those of its tasks that would run.
    forecasts, ends
        By job: its `Forecast`, and the seconds until it is expected to end.
    existing
        The files that the tasks would replace, for which a run needs `overwrite`.
    """

    plan: Plan
    tasks: tuple[ShellTask, ...]
    forecasts: dict[str, Forecast]
    existing: tuple[str, ...]

    @property
    def ends(self) -> dict[str, float]:
        """When each job is expected to end, if jobs that share workers take them in turn."""
        ends: dict[str, float] = {}
        free_at: dict[Backend, float] = {}
        for job in self.plan.jobs:
            duration = self.forecasts[job.name].makespan() if job.name in self.forecasts else 0.0
            start = max([free_at.get(job.backend, 0.0), *(ends[name] for name in job.after)])
            ends[job.name] = free_at[job.backend] = start + float(duration)
        return ends

    def rows(self) -> Rows:
        """One for each task that would run."""
        return [task.row() for task in self.tasks]

    def summary(self) -> Summary:
        listing = "\n".join(f"{task.name}: {task.command}" for task in self.tasks)
        parts: Summary = [os.fsencode(listing).decode(errors="replace"), *self.plan.summary()]
        if self.existing:
            parts.append(f"A run would be refused, as {overwrite_needed(self.existing)}.")
        if not self.forecasts:
            return parts
        ends = self.ends
        rows = [
            [
                name,
                outlook.policy,
                format_duration(float(outlook.makespan())),
                f"{outlook.idle_fraction():.1%}",
                format_duration(ends[name]),
            ]
            for name, outlook in self.forecasts.items()
        ]
        header = ["job", "order", "makespan", "idle", "ends after"]
        return [*parts, Table(header, rows, "Forecast, without start-up or queue wait")]


def preview(
    plan: Plan,
    times: Times | None = None,
    *,
    policy: str = "unordered",
    pilot: int | None = None,
    part: tuple[int, int] | None = None,
    shuffle: bool = False,
    rng: Seed = 0,
    resume_from: str | os.PathLike[str] | None = None,
) -> Preview:
    """List what `run` would run, and forecast it from a log or a law. Nothing is written.

    Parameters
    ----------
    plan, policy, pilot, part, shuffle, rng
        As for `run`.
    times
        Anything that `runtimes` takes. Without it there is no forecast.
    resume_from
        A task log, whose completed tasks are left out.

    Returns
    -------
    Preview
        The tasks, and when each job is expected to end.

    Examples
    --------
    >>> from sched_theory.runner import Local, pipelines
    >>> preview(pipelines(["work"] * 10).on(Local(4)), "constant:1m").ends
    {'pipelines': 180.0}
    """
    order = checked_policy(policy, plan)
    past = History() if resume_from is None else history_in(Path(resume_from).expanduser(), plan)
    tasks = Scheduler(plan, order, past.done, plan.lineup(pilot, rng, part, shuffle)).open_tasks()
    of_job = defaultdict(list)
    for task in tasks:
        of_job[task.job].append(task)
    times, forecasts = opened(times), {}
    for job in plan.jobs:
        if (job_tasks := of_job[job.name]) and times is not None:
            law, count = workload(plan, job_tasks, times)
            has_no_order = order.needs_stages and not isinstance(law, Pipeline)
            name = "unordered" if has_no_order else order.name
            forecasts[job.name] = forecast(
                law, tasks=count, workers=job.backend.workers, policy=name
            )
    return Preview(plan, tasks, forecasts, past.in_the_way(tasks))


def workload(plan: Plan, tasks: Sequence[ShellTask], times: Times) -> tuple[Times, int]:
    """The run times that describe these tasks, and how many draws from them the tasks make.

    Where no pipeline has a stage twice, a draw is a whole pipeline; otherwise it is a task. Of a
    log that knows the tasks' stages, only those count.
    """
    stages = sorted({task.stage for task in tasks}, key=plan.stage_places.__getitem__)
    in_turn = len({(task.pipeline, task.stage) for task in tasks}) == len(tasks)
    if isinstance(times, TaskLog):
        is_paired = in_turn and times.pipeline is not None and len(times.kinds) > 1
        if not set(stages) <= set(times.kinds):
            times = pipeline(times) if is_paired else times
        elif is_paired and len(stages) > 1:
            times = pipeline(times, order=stages)
        else:
            return times.select(*stages), len(tasks)
    return times, len({task.pipeline for task in tasks}) if in_turn else len(tasks)
