"""Writing the task log, and reading it back to resume."""

import fcntl
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from ..shell import locks, runlog
from ..shell.attempts import Attempt
from ..shell.runlog import PILOT, STARTED, Record, Run, UnwritableLog
from .plans import Plan, ShellTask


@dataclass
class History:
    """What a log says of the runs so far."""

    done: dict[int, float] = field(default_factory=dict)
    """The run times of the tasks that completed, by their index in the plan."""
    written: set[str] = field(default_factory=set)
    """The files that its tasks have set out to write."""

    def in_the_way(self, tasks: Iterable[ShellTask]) -> tuple[str, ...]:
        """The files that these tasks would replace, and that no task of this log has made."""
        others = (path for task in tasks for path in task.writes if path not in self.written)
        return tuple(path for path in others if os.path.isfile(path) or os.path.isdir(path))


class Journal:
    """An open task log. Each record reaches the operating system as soon as it is added."""

    def __init__(self, path: Path, file: BinaryIO, history: History, is_pilot: bool) -> None:
        self.path, self.file, self.history = path, file, history
        self._marks = {PILOT: True} if is_pilot else {}
        runlog.make_ready(path, file)

    def note(self, run: Run) -> None:
        runlog.append(self.path, self.file, [run.record()])

    def claim(self, task: ShellTask) -> None:
        """Note the files that a task is about to write, so that a later run may replace them."""
        if not self.history.written.issuperset(task.writes):
            self.history.written.update(task.writes)
            self._write({"task": task.name, "status": STARTED, "writes": task.writes})

    def begin(self, task: ShellTask, start: float) -> None:
        """Note that an attempt has a worker, so that the log shows it even if it never ends."""
        self.history.written.update(task.writes)
        self._write(runlog.started(_names(task), start, task.writes))

    def add(self, task: ShellTask, attempt: Attempt) -> None:
        self._write(runlog.ended(_names(task), vars(attempt), task.command))

    def _write(self, record: Record) -> None:
        runlog.append(self.path, self.file, [record | self._marks])


@contextmanager
def open_journal(path: Path, plan: Plan, resume: bool, is_pilot: bool = False) -> Iterator[Journal]:
    """Start a log or, to resume, go on with it. One runner at a time holds it."""
    if resume:
        _require_log(path)
    elif os.path.lexists(path):
        raise ValueError(f"the log {path} exists: go on with --resume, or name another with --log")
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not resume:
                path.touch(exist_ok=False)
            file = stack.enter_context(path.open("a+b"))
            if not locks.flock(path, file, fcntl.LOCK_EX):
                stack.enter_context(locks.lease(path))
        except OSError as error:
            raise UnwritableLog(path, error) from None
        try:
            journal = Journal(path, file, history_in(path, plan), is_pilot)
        except UnwritableLog:
            if not resume:
                path.unlink()
            raise
        yield journal


def history_in(path: Path, plan: Plan) -> History:
    """What `open_journal` would find, with nothing written."""
    _require_log(path)
    history, indices = History(), {task.name: index for index, task in enumerate(plan.tasks)}
    try:
        for line, record in runlog.records_in(path):
            if record["status"] == STARTED:
                history.written.update(record["writes"])
            elif record["status"] == "completed":
                index = indices.get(record["task"])
                runlog.require_same(
                    record, line, None if index is None else plan.tasks[index].command
                )
                history.done[indices[record["task"]]] = float(record["elapsed"])
        _check_order(plan, history.done)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return history


def _require_log(path: Path) -> None:
    if not path.is_file():
        raise ValueError(f"there is no log {path} to resume: check --log, or leave out --resume")


def _check_order(plan: Plan, done: dict[int, float]) -> None:
    """A task's result is out of date if something that it needs is still to run."""
    unfinished = plan.job_sizes - Counter(plan.tasks[index].job for index in done)
    for task in (plan.tasks[index] for index in done):
        awaited = [plan.tasks[need].name for need in task.needs if need not in done]
        for name in (*awaited, *filter(unfinished.get, task.needs_jobs)):
            raise ValueError(
                f"task {task.name!r} completed, but it needs {name!r}, which has not: remove "
                "that task's line to run it again, or start a new log"
            )


def _names(task: ShellTask) -> Record:
    return {"task": task.name, "stage": task.stage, "pipeline": task.pipeline}
