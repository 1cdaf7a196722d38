"""One element of a job array: its share of the commands, run in turn and added to the task log."""

import fcntl
import signal
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from . import locks, runlog
from .attempts import STRICT, attempt
from .commands import pick_commands
from .runlog import Record, Run

_REST = 1.0
"""Between an element's writes to the log, so that short tasks do not crowd its lock."""


@dataclass(frozen=True)
class ArrayElement:
    file: Path
    log: Path
    commands: int
    """Those that the file had when the script was written."""
    own: Sequence[int]
    """The ones to run, counted from 0."""
    planned: int
    """The commands of all the arrays that are submitted together."""
    about: Run
    is_random: bool
    """Whether the tasks that have run at any moment are a random sample of the file's."""
    retries: int = 0
    time_limit: float | None = None
    """For a whole pipeline, which is not tried again if it reaches that."""

    def run(self) -> int:
        """The exit status: 1 if a command failed, and 128 + n after signal n."""
        pipelines, count = pick_commands(self.file, set(self.own))
        if count != self.commands:
            raise ValueError(
                f"{self.file} no longer has {self.commands:,} commands but {count:,}: size it again"
            )
        tasks = {
            runlog.names_of(number + 1, depth)["task"]: command
            for number, stages in pipelines.items()
            for depth, command in enumerate(stages)
        }
        signals: list[int] = []
        signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
        with _SharedLog(self.log) as log:
            done, completed = self._completed(tasks)
            if len(done) == len(tasks):
                return 0
            stages = len(tasks) // len(pipelines)
            left = min(count * stages - completed, self.planned * stages)
            source = runlog.path_from(self.log, self.file)
            log.begin(replace(self.about, tasks=max(left, 1), file=source))
            ok = [self._pipeline(n, pipelines[n], done, log, signals) for n in self.own]
        return 128 + signals[0] if signals else int(not all(ok) or bool(log.fault))

    def _completed(self, tasks: dict[str, str]) -> tuple[dict[str, float], int]:
        """The run times of those of these tasks that have completed, and the count of all such."""
        done, count = {}, 0
        try:
            for line, record in runlog.records_in(self.log):
                if record["status"] == "completed":
                    count += 1
                    if record["task"] in tasks:
                        runlog.require_same(record, line, tasks[record["task"]])
                        done[record["task"]] = record["elapsed"]
        except ValueError as error:
            raise ValueError(f"{self.log}: {error}") from None
        return done, count

    def _pipeline(
        self,
        number: int,
        stages: list[str],
        done: dict[str, float],
        log: "_SharedLog",
        signals: list[int],
    ) -> bool:
        spent = 0.0
        for depth, command in enumerate(stages):
            names, attempts = runlog.names_of(number + 1, depth), 0
            names |= {runlog.PILOT: True} if self.is_random else {}
            while (name := names["task"]) not in done:
                if signals or log.fault:
                    return False
                limit = self.time_limit and max(self.time_limit - spent, 1e-3)
                log.add(runlog.started(names, time.time()))
                ended, unkept = attempt(name, STRICT + command, ".", None, None, limit)
                log.add(runlog.ended(names, vars(ended), command))
                for trouble in filter(None, (ended.error, unkept)):
                    print(f"{name}: {trouble}", file=sys.stderr)
                attempts += 1
                if ended.status == "completed":
                    done[name] = ended.elapsed
                elif ended.status != "failed" or attempts > self.retries:
                    return False
            spent += done[name]
        return True


class _SharedLog:
    """A log that many elements add to. A thread waits for its lock, so that no task has to."""

    def __init__(self, path: Path) -> None:
        self.fault: str | None = None
        self._path = path
        self._pending: list[Record] = []
        self._has_work, self._is_closing = threading.Event(), threading.Event()
        self._writer: threading.Thread | None = None

    def __enter__(self) -> "_SharedLog":
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._held = self._path.open("a+b")
        except OSError as error:
            raise runlog.UnwritableLog(self._path, error) from None
        locks.flock(self._path, self._held, fcntl.LOCK_SH)  # which keeps a runner out
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closing.set()
        self._has_work.set()
        if self._writer:
            self._writer.join()
        self._held.close()

    def begin(self, run: Run) -> None:
        """Nothing runs unless this can be written."""
        self._write([run.record()])
        self._writer = locks.in_background(self._keep_writing)

    def add(self, record: Record) -> None:
        self._pending.append(record)
        self._has_work.set()

    def _keep_writing(self) -> None:
        while self._has_work.wait():
            self._has_work.clear()
            is_last, count = self._is_closing.is_set(), len(self._pending)
            try:
                self._write(self._pending[:count])
                del self._pending[:count]
            except ValueError as error:  # the records are kept for another try
                self.fault = str(error)
                print(f"Error: {error}", file=sys.stderr)
            if is_last:
                return
            self._is_closing.wait(_REST)

    def _write(self, records: list[Record]) -> None:
        """The file is opened afresh, as only then must NFS show what other nodes have added."""
        if not records:
            return
        try:
            with locks.lease(self._path), self._path.open("a+b") as file:
                runlog.make_ready(self._path, file)
                runlog.append(self._path, file, records)
        except OSError as error:
            raise runlog.UnwritableLog(self._path, error) from None
