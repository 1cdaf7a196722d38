"""The task log that the runner writes: a header, then one JSON object a line."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

from .._core.units import LONGEST_TIME

FORMAT = "sched-theory task log"
VERSION = 1
STARTED = "started"
"""The status of every record that ends no attempt."""
ENDINGS = ("completed", "failed", "lost", "timeout", "stopped")
PILOT = "pilot"
"""A key that is true in the records of tasks that were drawn at random."""
LARGEST_LOG = 4 * 2**30
LONGEST_RECORD = 2**20
Record = dict[str, Any]


@dataclass(frozen=True)
class Run:
    """One start of the runner, or one submission of arrays. None is not known."""

    start: float
    """Seconds since 1970."""
    tasks: int | None = None
    """Those that it set out to run."""
    workers: int | None = None
    """Unless they come one batch job at a time."""
    policy: str | None = None
    order: str | None = None
    """Where the policy leaves a choice: 'random', or 'given'."""
    seed: int | None = None
    pilot: int | None = None
    """Its size, if it is one."""
    walltime: float | None = None
    """Of the batch job that holds all its workers."""
    deadline: float | None = None
    """When that job will be killed, if it was running at the start."""
    file: str | None = None
    """The path of its commands, from the log's folder."""
    array: str | None = None
    job: str | None = None
    """Each element repeats the record, with its array's name and the scheduler's id for that."""
    left: int | None = None
    """The record is repeated at the run's end, with the tasks that it has not completed."""

    def record(self) -> Record:
        stated = {name: value for name, value in asdict(self).items() if value is not None}
        return {"task": None, "status": STARTED, "writes": [], "run": stated}

    @classmethod
    def of(cls, stated: object) -> "Run | None":
        """From a record's `run`. None if that is damaged."""
        if not (isinstance(stated, dict) and "start" in stated):
            return None
        known = {name: value for name, value in stated.items() if name in _RUN_FIELDS}
        for name, value in known.items():
            if type(value) not in _RUN_FIELDS[name]:
                return None
            if name != "seed" and not (isinstance(value, str) or 0 <= value < 1e12):
                return None
        return cls(**known)


_RUN_FIELDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("start", "walltime", "deadline"), (int, float)),
    **dict.fromkeys(("tasks", "workers", "seed", "pilot", "left"), (int,)),
    **dict.fromkeys(("policy", "order", "file", "array", "job"), (str,)),
}


class UnwritableLog(ValueError):
    """A record could not be added to the task log."""

    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(
            f"the task log {path} cannot be written ({error.strerror}): make room for it, or "
            "choose another place with --log"
        )


def names_of(pipeline: int, depth: int, stages: Sequence[str] | None = None) -> Record:
    """Of a task in a list of pipelines, which count from 1."""
    stage = stages[depth] if stages else f"stage{depth + 1}"
    return {"task": f"{pipeline}/{stage}", "stage": stage, "pipeline": str(pipeline)}


def started(names: Record, start: float, writes: Sequence[str] = ()) -> Record:
    """The record of an attempt that has a worker."""
    return names | {"status": STARTED, "start": start, "writes": writes}


def ended(names: Record, attempt: Record, command: str) -> Record:
    """That of its end, from the fields of an `Attempt`."""
    return names | attempt | {"digest": digest(command)}


def digest(command: str) -> str:
    return hashlib.sha256(os.fsencode(command)).hexdigest()[:16]


def require_same(record: Record, line: int, command: str | None) -> None:
    """Refuse a completed task's record, unless it is of this command."""
    if command is None or record.get("digest") != digest(command):
        raise ValueError(
            f"line {line}: task {record['task']!r:.80} completed, but now it is missing or has "
            "another command: restore it, or start a new log with --log"
        )


def check_header(line: str | bytes) -> None:
    """Refuse a first line that is not that of a task log of this version."""
    header = _parsed(line)
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError("this is no task log of 'sched-theory run': check the path")
    if header.get("version") != VERSION:
        raise ValueError(
            f"this task log has version {header.get('version')!r:.20}, and only version "
            f"{VERSION} is known: upgrade sched-theory"
        )


def records_in(path: Path) -> Iterator[tuple[int, Record]]:
    """Each with its line's number, but for a last line that is cut off."""
    if path.stat().st_size > LARGEST_LOG:
        raise ValueError(f"the log holds over {LARGEST_LOG >> 30} GiB: check --log")
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(LONGEST_RECORD), b"")
        if header := next(lines, None):
            check_header(header)
        for number, line in enumerate(lines, 2):
            if record := _record(line):
                yield number, record
            elif not line.endswith(b"\n") and len(line) < LONGEST_RECORD:
                return
            elif line.strip():
                raise ValueError(f"line {number} is no task's record: mend or remove it")


def make_ready(path: Path, file: BinaryIO) -> None:
    """Give a new log its header, and take a line that was cut off from the end of an old one."""
    size = os.fstat(file.fileno()).st_size
    if not size:
        append(path, file, [{"format": FORMAT, "version": VERSION}])
    elif os.pread(file.fileno(), 1, size - 1) != b"\n":
        tail = os.pread(file.fileno(), LONGEST_RECORD, max(size - LONGEST_RECORD, 0))
        last = tail.rpartition(b"\n")[2]
        if len(last) == size or _record(last):
            _write(path, file, b"\n")
        else:
            os.ftruncate(file.fileno(), size - len(last))


def append(path: Path, file: BinaryIO, records: Sequence[Record]) -> None:
    """To a file that is open for appending, and that nobody else is writing."""
    _write(path, file, "".join(json.dumps(record) + "\n" for record in records).encode())


def default_log(file: Path, *, keeps_apart: bool = False) -> Path:
    """In the current folder, by the file's name; with a tag if another file's log has that.

    A job script `keeps_apart`: it takes no free name that another file might, while the job waits.
    """
    plain = Path(f"{file.stem}.tasks.jsonl")
    place = os.path.relpath(file.resolve())
    tagged = Path(f"{file.stem}-{digest(place)[:4]}.tasks.jsonl")
    if tagged.exists() or _is_of_another(plain, file):
        return tagged
    is_here = file.absolute().parent.resolve() == Path.cwd()
    return tagged if keeps_apart and not (is_here or plain.exists()) else plain


def path_from(log: Path, file: Path) -> str:
    """For `Run.file`. It stays true if a folder that holds both is moved."""
    return os.path.relpath(file.resolve(), log.absolute().parent.resolve())


def _is_of_another(log: Path, file: Path) -> bool:
    """A file that is gone may have been renamed to this one, which the digests will show."""
    with suppress(OSError, ValueError):
        runs = (Run.of(record.get("run")) for _, record in records_in(log))
        owner = next((run.file for run in runs if run), None)
        return owner is not None and not file.samefile(owner)
    return False


def _write(path: Path, file: BinaryIO, data: bytes) -> None:
    """All of it or none, so that the log stays readable on a full disk."""
    written, descriptor = 0, file.fileno()
    try:
        while written < len(data):
            written += os.write(descriptor, data[written:])
    except OSError as error:
        with suppress(OSError):
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
        raise UnwritableLog(path, error) from None


def _parsed(line: str | bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _record(line: bytes) -> Record | None:
    record: Record = _parsed(line)
    match record:
        case {"status": status, "writes": list(paths)} if status == STARTED:
            return record if all(isinstance(path, str) for path in paths) else None
        case {"status": str(status), "task": str(), "elapsed": int(elapsed) | float(elapsed)}:
            return record if status in ENDINGS and 0 <= elapsed <= LONGEST_TIME else None
    return None
