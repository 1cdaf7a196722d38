"""Writing the task log, and reading it back to resume."""

import fcntl
import hashlib
import json
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from .._core.units import LONGEST_TIME
from ..logs.runlog import FORMAT, OUTCOMES, PILOT, STARTED, VERSION, check_header
from .limits import LARGEST_LOG, LONGEST_RECORD
from .plans import Plan, ShellTask
from .standalone.attempts import Attempt

# The guardian of a runner that was killed holds the lock until that run's processes have ended.
_LOCK_WAIT = 5.0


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


class UnwritableLog(ValueError):
    """A record could not be added to the task log."""

    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(
            f"the task log {path} cannot be written ({error.strerror}): make room for it, or "
            "choose another place with --log"
        )


class Journal:
    """An open task log. Each record reaches the operating system as soon as it is added."""

    def __init__(self, path: Path, file: BinaryIO, history: History, is_pilot: bool) -> None:
        self.path, self.file, self.history = path, file, history
        self._marks = {PILOT: True} if is_pilot else {}
        self._end = file.truncate()
        if not self._end:
            self._append(json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n")
        elif os.pread(file.fileno(), 1, self._end - 1) != b"\n":
            self._append(b"\n")

    def claim(self, task: ShellTask) -> None:
        """Note the files that a task is about to write, so that a later run may replace them."""
        if not self.history.written.issuperset(task.writes):
            self.history.written.update(task.writes)
            self._write({"task": task.name, "status": STARTED, "writes": task.writes})

    def begin(self, task: ShellTask, start: float) -> None:
        """Note that an attempt has a worker, so that the log shows it even if it never ends."""
        self.history.written.update(task.writes)
        self._write(_names(task) | {"status": STARTED, "start": start, "writes": task.writes})

    def add(self, task: ShellTask, attempt: Attempt) -> None:
        self._write(_names(task) | vars(attempt) | {"digest": _digest(task)})

    def _write(self, record: dict[str, object]) -> None:
        self._append(json.dumps(record | self._marks).encode() + b"\n")

    def _append(self, data: bytes) -> None:
        """All of it or none, so that the log stays readable on a full disk."""
        written, descriptor = 0, self.file.fileno()
        try:
            while written < len(data):
                written += os.pwrite(descriptor, data[written:], self._end + written)
        except OSError as error:
            with suppress(OSError):
                os.ftruncate(descriptor, self._end)
            raise UnwritableLog(self.path, error) from None
        self._end += written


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
            file = stack.enter_context(path.open("r+b" if resume else "x+b"))
        except OSError as error:
            raise UnwritableLog(path, error) from None
        _lock(path, file)
        try:
            journal = Journal(path, file, _read(path, file, plan), is_pilot)
        except UnwritableLog:
            if not resume:
                path.unlink()
            raise
        yield journal


def history_in(path: Path, plan: Plan) -> History:
    """What `open_journal` would find, with nothing written."""
    _require_log(path)
    with path.open("rb") as file:
        return _read(path, file, plan)


def _require_log(path: Path) -> None:
    if not path.is_file():
        raise ValueError(f"there is no log {path} to resume: check --log, or leave out --resume")
    if path.stat().st_size > LARGEST_LOG:
        raise ValueError(f"the log {path} holds over {LARGEST_LOG >> 30} GiB: check --log")


def _lock(path: Path, file: BinaryIO) -> None:
    deadline = time.monotonic() + _LOCK_WAIT
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
    raise ValueError(f"another run is writing the log {path}: wait for it, or stop it")


def _read(path: Path, file: BinaryIO, plan: Plan) -> History:
    """Leaves the file at its end, or at the start of a last line that was cut off."""
    history, indices = History(), {task.name: index for index, task in enumerate(plan.tasks)}
    try:
        for number, record in _records(file):
            if record["status"] == STARTED:
                history.written.update(record["writes"])
            elif record["status"] == "completed":
                index = indices.get(record["task"])
                if index is None or record.get("digest") != _digest(plan.tasks[index]):
                    raise ValueError(
                        f"line {number}: task {record['task']!r:.80} completed, but now it is "
                        "missing or has another command: restore it, or start a new log"
                    )
                history.done[index] = float(record["elapsed"])
        _check_order(plan, history.done)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return history


def _records(file: BinaryIO) -> Iterator[tuple[int, dict[str, Any]]]:
    lines = iter(lambda: file.readline(LONGEST_RECORD), b"")
    if header := next(lines, None):
        check_header(header)
    for number, line in enumerate(lines, 2):
        if record := _record(line):
            yield number, record
        elif not line.endswith(b"\n") and len(line) < LONGEST_RECORD:
            file.seek(-len(line), os.SEEK_CUR)
            return
        elif line.strip():
            raise ValueError(f"line {number} is no task's record: mend or remove it")


def _record(line: bytes) -> dict[str, Any] | None:
    try:
        record: dict[str, Any] = json.loads(line)
    except (ValueError, RecursionError):
        return None
    match record:
        case {"status": status, "writes": list(paths)} if status == STARTED:
            return record if all(isinstance(path, str) for path in paths) else None
        case {"status": str(status), "task": str(), "elapsed": int(elapsed) | float(elapsed)}:
            return record if status in OUTCOMES and 0 <= elapsed <= LONGEST_TIME else None
    return None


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


def _names(task: ShellTask) -> dict[str, object]:
    return {"task": task.name, "stage": task.stage, "pipeline": task.pipeline}


def _digest(task: ShellTask) -> str:
    return hashlib.sha256(os.fsencode(task.command)).hexdigest()[:16]
