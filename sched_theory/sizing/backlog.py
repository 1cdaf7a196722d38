"""What a commands file has left to run, by its task log. Advice and its scripts both start here."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._core.display import counted
from ..model.job import Job
from ..model.workloads.draws import outlasting
from ..pilots import Evidence
from ..pilots.individual import AlikeTasks, EachTask
from ..shell import runlog
from ..shell.commands import read_commands
from ..timeline.reading import Place


@dataclass(frozen=True)
class Backlog:
    file: str
    log: str
    commands: int
    """In the file. Each is a pipeline of this many `stages`."""
    stages: int
    left: Sequence[int]
    """Those that have not completed, counted from 0."""
    stopped: tuple[float, ...] = ()
    """How long each of them had run that was cut short."""

    def check_count(self, tasks: int | None, *, may_be_left: bool) -> None:
        if tasks not in (None, self.commands, len(self.left) if may_be_left else None):
            raise ValueError(
                f"{self.file} has {self.commands:,} commands, and the advice is for {tasks:,} "
                "tasks: give the file to the advice as commands=, and leave tasks= or --tasks out"
            )

    def narrowed(self, evidence: Evidence, tasks: int | None) -> tuple[Evidence, int]:
        """The evidence for the tasks that are left, and their number."""
        self.check_count(tasks, may_be_left=True)
        if not self.left:
            raise ValueError(
                f"{self.log} shows all {counted(self.commands, 'command')} of {self.file} as "
                "completed: to run them again, name a new log with log= or --log"
            )
        is_table = isinstance(evidence, EachTask | AlikeTasks)
        if is_table and (rows := evidence.workload(None).tasks) != self.commands:
            raise ValueError(
                f"{self.file} has {self.commands:,} commands, and the estimates are for {rows:,} "
                "tasks: give the table one row for each command"
            )
        if isinstance(evidence, EachTask) and len(self.left) < self.commands:
            evidence = evidence.only(np.array(self.left))
        return evidence, len(self.left)

    def lengthened(self, job: Job) -> Job:
        """A task that was cut short is one of the long ones, and starts again from scratch."""
        if not self.stopped:
            return job
        if job.policy.needs_stages:  # which a law of whole pipelines cannot describe
            return replace(job, workload=job.workload.resized(self.commands))
        return replace(job, workload=outlasting(job.workload, np.array(self.stopped)))

    def describe(self) -> list[str]:
        if not (done := self.commands - len(self.left)):
            return []
        stopped = f" {len(self.stopped):,} of them were cut short, and so count as long ones."
        return [
            f"{self.log} shows {done:,} of the {self.commands:,} commands as completed, so this is "
            f"for the other {len(self.left):,}.{stopped * bool(self.stopped)}"
        ]


def backlog_of(commands: Place | None, log: Place | None) -> Backlog | None:
    """It is refused if a completed command has changed, as the job would be when it started."""
    if commands is None:
        if log is not None:
            raise ValueError("log is that of a commands file: give commands= (--commands) too")
        return None
    file = Path(commands).expanduser()
    pipelines = read_commands(file)
    path = runlog.default_log(file, keeps_apart=True) if log is None else Path(log).expanduser()
    whole = Backlog(str(file), str(path), len(pipelines), len(pipelines[0]), range(len(pipelines)))
    if not os.path.lexists(path):
        return whole
    try:
        done, cut_short = _progress(path, pipelines)
    except OSError as error:
        raise ValueError(f"cannot read {path} ({error.strerror}): check the log") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    is_left = np.isnan(done).any(axis=1)
    cut_short[~np.isnan(done)] = 0
    ages = (np.nansum(done, axis=1) + cut_short.sum(axis=1))[cut_short.any(axis=1)]
    return replace(whole, left=np.flatnonzero(is_left).tolist(), stopped=tuple(ages.tolist()))


def _progress(log: Path, pipelines: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """By pipeline and stage: the run time or NaN, and the longest attempt that was cut short."""
    places = {
        runlog.names_of(row + 1, depth)["task"]: (row, depth)
        for row, stages in enumerate(pipelines)
        for depth in range(len(stages))
    }
    shape = len(pipelines), len(pipelines[0])
    done, cut_short, began = np.full(shape, np.nan), np.zeros(shape), np.full(shape, np.inf)
    longest = latest = 0.0
    for line, record in runlog.records_in(log):
        place, status = places.get(str(record.get("task"))), record["status"]
        command = None if place is None else pipelines[place[0]][place[1]]
        if status == "completed":
            runlog.require_same(record, line, command)
        if place is None or command is None:
            continue
        start = record["start"] if isinstance(record.get("start"), int | float) else np.inf
        began[place] = start if status == runlog.STARTED else np.inf
        if status != runlog.STARTED:
            longest = max(longest, record["elapsed"])
            latest = max(latest, start + record["elapsed"]) if start < np.inf else latest
        if status == "completed":
            done[place] = record["elapsed"]
        elif status in ("stopped", "timeout") and record.get("digest") == runlog.digest(command):
            cut_short[place] = max(cut_short[place], record["elapsed"])
    # An attempt with no end was killed with its runner, some time before the log's last.
    return done, np.maximum(cut_short, np.clip(latest - began, 0, longest))
