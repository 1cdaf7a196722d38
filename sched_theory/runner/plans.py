"""What is to be run: tasks, the jobs that hold them, and what each waits for."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.display import Result, Rows, Summary, Table
from .._core.memory import gc_paused
from ..forecasting.questions import Seed
from ..shell.commands import MOST_STAGES, command_bytes
from ..shell.runlog import names_of
from . import limits
from .backends import Backend, Local


@dataclass(frozen=True, slots=True)
class ShellTask:
    """One shell command."""

    name: str
    command: str
    job: str
    stage: str
    pipeline: str
    """Shared by the tasks that work on one item, from its first stage to its last."""
    needs: tuple[int, ...] = ()
    """The earlier tasks of the plan that must have completed."""
    needs_jobs: tuple[str, ...] = ()
    """Those of its job's `after` of which every task must have completed."""
    output: str | None = None
    """The file that it must write."""
    staging: tuple[str, ...] = ()
    """The files that it writes on the way."""
    consumes: tuple[str, ...] = ()
    """The files that it reads, and that are deleted once the log shows it as completed."""
    estimate: float | None = None

    def row(self) -> dict[str, str | None]:
        names = "name", "job", "stage", "pipeline", "command", "output"
        return {name: getattr(self, name) for name in names}

    @property
    def writes(self) -> tuple[str, ...]:
        return (*self.staging, self.output) if self.output else self.staging


@dataclass(frozen=True)
class PlannedJob:
    """Tasks that share their workers and their surroundings."""

    name: str
    backend: Backend = field(default_factory=Local)
    after: tuple[str, ...] = ()
    """The jobs that must have ended before this one starts."""
    setup: str = ""
    """Shell code that runs before each task."""
    printed_to: str | None = None
    """The file to which the tasks' standard output and error are added."""
    change: Callable[[], str | None] | None = None
    """Says how the jobs before it have made its planned tasks the wrong ones, if they have."""


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """Made by `pipelines` or `read_plan`. Each job and task comes after those that it needs.

    Attributes
    ----------
    jobs
        Groups of tasks that share their workers, each with a `name` and a `backend`.
    tasks
        Each has a `name`, `command`, `job`, `stage` and `pipeline`.
    pipeline_sizes, job_sizes, backend_sizes
        The number of tasks in each pipeline, in each job and on each back end.
    stage_places
        The place of each stage in the order of their first tasks.
    source
        The file that it was read from, or None.
    """

    jobs: tuple[PlannedJob, ...]
    tasks: tuple[ShellTask, ...]
    source: Path | None = None

    @cached_property
    def pipeline_sizes(self) -> Counter[str]:
        """The number of tasks in each pipeline."""
        return Counter(task.pipeline for task in self.tasks)

    @cached_property
    def job_sizes(self) -> Counter[str]:
        """The number of tasks in each job."""
        return Counter(task.job for task in self.tasks)

    @cached_property
    def backend_sizes(self) -> Counter[Backend]:
        """The number of tasks on each back end."""
        sizes: Counter[Backend] = Counter()
        for job in self.jobs:
            sizes[job.backend] += self.job_sizes[job.name]
        return sizes

    @cached_property
    def stage_places(self) -> dict[str, int]:
        """The place of each stage in the order of their first tasks."""
        return {name: n for n, name in enumerate(dict.fromkeys(task.stage for task in self.tasks))}

    def on(self, backend: Backend | Callable[[Backend], Backend]) -> "Plan":
        """The same with every job on this back end, or on what a function makes of its own."""
        choose = backend if callable(backend) else lambda _: backend
        jobs = tuple(replace(job, backend=choose(job.backend)) for job in self.jobs)
        return replace(self, jobs=jobs)

    def with_estimates(self, estimates: ArrayLike) -> "Plan":
        """The same with a number for each pipeline, which rises with its run time."""
        values = checks.numbers(estimates, "estimates")
        if values.shape != (len(self.pipeline_sizes),):
            raise ValueError(
                f"there are {values.size:,} estimates for {len(self.pipeline_sizes):,} pipelines: "
                "give one for each"
            )
        of = dict(zip(self.pipeline_sizes, values.tolist(), strict=True))
        return replace(self, tasks=tuple(replace(t, estimate=of[t.pipeline]) for t in self.tasks))

    def lineup(
        self, pilot: int | None, rng: Seed, part: tuple[int, int] | None, shuffle: bool
    ) -> dict[str, int] | None:
        """The pipelines to run, each with its place in the queue; or None for all, as written."""
        if part is not None and (pilot is not None or len(self.jobs) > 1):
            raise ValueError("--part splits all the pipelines of a single job: leave it out")
        if pilot is None and part is None and not shuffle:
            return None
        names = list(self.pipeline_sizes)
        if pilot is not None:
            names = self.pilot(pilot, rng)
        elif shuffle:  # with the pilot's seed, its pipelines come first
            names = [names[index] for index in np.random.default_rng(rng).permutation(len(names))]
        if part is not None:
            parts = checks.count(part[1], "the number of parts", most=len(names))
            # Every n-th, so that the parts are alike even if the file is sorted.
            names = names[checks.count(part[0], "the part", most=parts) - 1 :: parts]
        return {name: place for place, name in enumerate(names)}

    def pilot(self, size: int, rng: Seed) -> list[str]:
        """Random pipelines, and the jobs of a single task that they wait for.

        A pipeline that needs the whole of a larger job cannot be tried by itself.
        """
        size = checks.count(size, "pilot")
        awaited = {name for job in self.jobs for name in job.after}
        preparing: set[str] = set()
        blocked: set[str] = set()
        preparations: set[str] = set()
        for task in self.tasks:
            if not preparing.issuperset(task.needs_jobs):
                blocked.add(task.pipeline)
            elif task.job in awaited and self.job_sizes[task.job] == 1:
                preparing.add(task.job)
                preparations.add(task.pipeline)
        passed_over = blocked | preparations
        candidates = [name for name in self.pipeline_sizes if name not in passed_over]
        drawn = np.random.default_rng(rng).permutation(len(candidates))[:size]
        return [*sorted(preparations), *(candidates[index] for index in drawn)]

    def rows(self) -> Rows:
        """One for each task."""
        return [task.row() for task in self.tasks]

    def summary(self) -> Summary:
        rows = [
            [
                job.name,
                f"{self.job_sizes[job.name]:,}",
                f"{job.backend.workers:,}",
                str(job.backend),
                ", ".join(job.after) or "-",
            ]
            for job in self.jobs
        ]
        return [Table(["job", "tasks", "workers", "on", "after"], rows)]


def pipelines(
    commands: Iterable[str | Sequence[str]],
    *,
    stages: Sequence[str] | None = None,
    estimates: ArrayLike | None = None,
) -> Plan:
    """Plan independent pipelines of shell commands.

    Parameters
    ----------
    commands
        For each pipeline its commands, first to last, or its one command. Bash runs them, so
        pass file names through `shlex.quote`.
    stages
        The stages' names in the log. By default they are stage1, stage2 and so on.
    estimates
        For the policy 'longest-first': a number for each pipeline that rises with its run time.

    Returns
    -------
    Plan
        For `preview` and `run`.

    Examples
    --------
    >>> plan = pipelines([f"simulate {n}", f"reconstruct {n}"] for n in range(3))
    >>> plan.tasks[3].name, plan.tasks[3].command
    ('2/stage2', 'reconstruct 1')
    """
    if isinstance(commands, str):
        raise ValueError(f"the pipelines are the text {commands[:40]!r}: give a list of commands")
    if stages is not None and len(set(stages)) < len(stages):
        raise ValueError(f"the stages are {list(stages)}: give each a name of its own")
    job = PlannedJob("pipelines")
    plan = Plan((job,), _tasks(_checked(commands, stages), stages, job))
    return plan if estimates is None else plan.with_estimates(estimates)


@gc_paused()
def _tasks(
    rows: list[tuple[str, ...]], stages: Sequence[str] | None, job: PlannedJob
) -> tuple[ShellTask, ...]:
    tasks: list[ShellTask] = []
    for number, steps in enumerate(rows, 1):
        for depth, command in enumerate(steps):
            name, stage, pipeline = names_of(number, depth, stages).values()
            needs = (len(tasks) - 1,) if depth else ()
            tasks.append(ShellTask(name, command, job.name, stage, pipeline, needs))
    return tuple(tasks)


def _checked(
    commands: Iterable[str | Sequence[str]], stages: Sequence[str] | None
) -> list[tuple[str, ...]]:
    """Each pipeline's commands. An endless supply is refused before any task is made."""
    rows, tasks, size = [], 0, 0
    for number, given in enumerate(commands, 1):
        is_one = isinstance(given, str) or not isinstance(given, Iterable)
        steps: tuple[Any, ...] = (given,) if is_one else (*islice(given, MOST_STAGES + 1),)
        _check_steps(steps, number, stages)
        tasks, size = tasks + len(steps), size + sum(map(command_bytes, steps))
        limits.check_plan({limits.TASKS: tasks, limits.BYTES: size})
        rows.append(steps)
    if not rows:
        raise ValueError("there are no pipelines: give at least one command")
    return rows


def _check_steps(steps: tuple[object, ...], number: int, stages: Sequence[str] | None) -> None:
    if len(steps) > MOST_STAGES:
        raise ValueError(f"pipeline {number} has over {MOST_STAGES} stages: join some")
    if not steps or not all(isinstance(s, str) and s.strip() and "\0" not in s for s in steps):
        raise ValueError(f"pipeline {number} is {list(steps)!r:.80}: give a command for each stage")
    if stages is not None and len(steps) > len(stages):
        raise ValueError(
            f"pipeline {number} has {len(steps)} stages, and {len(stages)} are named: name them all"
        )
