"""`preview`: what a run would do, and how long it would take."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..answers import Forecast
from ..forecasting import Seed, forecast
from ..laws import Pipeline, Times, is_path, pipeline
from ..logs import TaskLog, read_log
from ..results import Result, Summary, Table
from ..units import format_duration
from .agenda import Agenda, State, checked_policy
from .backends import Backend
from .journal import completed_in
from .plans import Plan, Task


@dataclass(frozen=True, eq=False, repr=False)
class Preview(Result):
    """The tasks that would run and, given run times, a forecast for each job."""

    plan: Plan
    tasks: tuple[Task, ...]
    forecasts: dict[str, Forecast]

    @property
    def ends(self) -> dict[str, float]:
        """When each job is expected to end, if jobs that share workers take them in turn."""
        ends: dict[str, float] = {}
        free_at: dict[Backend, float] = {}
        for job in self.plan.jobs:
            own = self.forecasts[job.name].makespan() if job.name in self.forecasts else 0.0
            start = max([free_at.get(job.backend, 0.0), *(ends[name] for name in job.after)])
            ends[job.name] = free_at[job.backend] = start + float(own)
        return ends

    def summary(self) -> Summary:
        listing = "\n".join(f"{task.name}: {task.command}" for task in self.tasks)
        parts: Summary = [listing, *self.plan.summary()]
        if not self.forecasts:
            return parts
        ends = self.ends
        rows = [
            [
                name,
                found.policy,
                format_duration(float(found.makespan())),
                f"{found.idle_fraction():.1%}",
                format_duration(ends[name]),
            ]
            for name, found in self.forecasts.items()
        ]
        header = ["job", "order", "makespan", "idle", "ends after"]
        return [*parts, Table(header, rows, "Forecast, without start-up or queue wait")]


def preview(
    plan: Plan,
    times: Times | None = None,
    *,
    policy: str = "unordered",
    pilot: int | None = None,
    rng: Seed = 0,
    resume_from: str | os.PathLike[str] | None = None,
) -> Preview:
    """List what `run` would run, and forecast it from a log or a law. Nothing is written.

    Examples
    --------
    >>> from sched_theory.runner import Local, pipelines
    >>> preview(pipelines(["work"] * 10).on(Local(4)), "constant:1m").ends
    {'pipelines': 180.0}
    """
    policy = checked_policy(policy, plan)
    done = {} if resume_from is None else completed_in(Path(resume_from).expanduser(), plan)
    states = Agenda(plan, policy, done, None if pilot is None else plan.pilot(pilot, rng)).states
    tasks = tuple(t for t, state in zip(plan.tasks, states, strict=True) if state is State.OPEN)
    if isinstance(times, os.PathLike) or (isinstance(times, str) and is_path(times)):
        times = read_log(times)
    forecasts = {}
    for job in plan.jobs:
        own = [task for task in tasks if task.job == job.name]
        if own and times is not None:
            law, count = workload(plan, own, times)
            has_no_order = policy == "two-stage" and not isinstance(law, Pipeline)
            order = "unordered" if has_no_order else policy
            forecasts[job.name] = forecast(
                law, tasks=count, workers=job.backend.workers, policy=order
            )
    return Preview(plan, tasks, forecasts)


def workload(plan: Plan, tasks: Sequence[Task], times: Times) -> tuple[Times, int]:
    """The run times that describe these tasks, and how many draws from them the tasks make.

    Where no pipeline has a stage twice, a draw is a whole pipeline; otherwise it is a task. Of a
    log that knows the tasks' stages, only those count.
    """
    used = {task.stage for task in tasks}
    stages = [stage for stage in dict.fromkeys(task.stage for task in plan.tasks) if stage in used]
    in_turn = len({(task.pipeline, task.stage) for task in tasks}) == len(tasks)
    if isinstance(times, TaskLog):
        is_paired = in_turn and times.pipeline is not None and len(times.kinds) > 1
        if not used <= set(times.kinds):
            times = pipeline(times) if is_paired else times
        elif is_paired and len(stages) > 1:
            times = pipeline(times, order=stages)
        else:
            return times.select(*stages), len(tasks)
    return times, len({task.pipeline for task in tasks}) if in_turn else len(tasks)
