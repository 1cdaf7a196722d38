"""Writing the task log, and reading it back to resume."""

import fcntl
import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..logs.runlog import FORMAT, VERSION, check_header
from .attempts import Attempt
from .plans import Plan, Task

# The guardian of a runner that was killed holds the lock until that run's processes have ended.
_LOCK_WAIT = 5.0


class Journal:
    """An open task log. Each record reaches the operating system as soon as it is added."""

    def __init__(self, path: Path, file: BinaryIO, done: dict[int, float]) -> None:
        self.path = path
        self.file = file
        self.done = done
        """The run times of the tasks that earlier runs completed, by their index in the plan."""
        if not file.tell():
            self._write({"format": FORMAT, "version": VERSION})

    def add(self, task: Task, attempt: Attempt) -> None:
        names = {"task": task.name, "stage": task.stage, "pipeline": task.pipeline}
        self._write(names | vars(attempt) | {"digest": _digest(task)})

    def _write(self, record: dict[str, object]) -> None:
        self.file.write(json.dumps(record).encode() + b"\n")
        self.file.flush()


@contextmanager
def open_journal(path: Path, plan: Plan, resume: bool) -> Iterator[Journal]:
    """Start a log or, to resume, go on with it. One runner at a time holds it."""
    if path.exists() and not resume:
        raise ValueError(f"the log {path} exists: go on with --resume, or name another with --log")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b" if resume else "x+b") as file:
        try:
            _lock(file)
            done, whole_bytes = _read(file, plan)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        file.truncate(whole_bytes)
        file.seek(whole_bytes)
        yield Journal(path, file, done)


def completed_in(path: Path, plan: Plan) -> dict[int, float]:
    """What `Journal.done` would be, with nothing written."""
    if not path.exists():
        return {}
    with path.open("rb") as file:
        return _read(file, plan)[0]


def _lock(file: BinaryIO) -> None:
    deadline = time.monotonic() + _LOCK_WAIT
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
    raise ValueError("another run is writing this log: wait for it, or stop it")


def _read(file: BinaryIO, plan: Plan) -> tuple[dict[int, float], int]:
    """The completed tasks' run times, and the size of the log without a line that was cut off."""
    file.seek(0)
    if not (header := file.readline()):
        return {}, 0
    check_header(header)
    indices = {task.name: index for index, task in enumerate(plan.tasks)}
    done, size = {}, len(header) if header.endswith(b"\n") else 0
    for number, line in enumerate(file, 2):
        if not line.endswith(b"\n"):
            break
        size += len(line)
        try:
            record = json.loads(line)
            if record["status"] != "completed":
                continue
            index, digest = indices.get(record["task"]), record["digest"]
            elapsed = float(record["elapsed"])
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"line {number} is no task's record: mend or remove it") from None
        if index is None or digest != _digest(plan.tasks[index]):
            raise ValueError(
                f"line {number}: task {record['task']!r} completed, but now it is missing or has "
                "another command: restore it, or start a new log"
            )
        done[index] = elapsed
    return done, size


def _digest(task: Task) -> str:
    return hashlib.sha256(task.command.encode(errors="surrogateescape")).hexdigest()[:16]
