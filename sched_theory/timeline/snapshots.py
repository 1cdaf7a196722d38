"""The state of a job in progress, from its log so far."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import counted
from .._core.units import LONGEST_TIME
from ..logs import TaskLog
from ..shell.runlog import Run
from .occupancy import Occupancy, number_runs, trimmed_ends

_OLDEST_IMPLIED = 3.0
"""Times the longest task. A slot that has been silent for longer is taken not to exist."""
_LEAST_REFILLS = 10
_DATES = (6e8, 2e11)
"""Seconds since 1970 in this range are dates. Smaller ones count from the start of a run."""


class JobFinished(ValueError):
    """There is nothing left to forecast."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The attempts so far, in the order of their launch. Times are seconds."""

    times: Floats
    """How long each held its worker, or has held it so far."""
    running: NDArray[np.bool_]
    place: Ints
    """Of its task in the queue, from 0."""
    waiting: int
    workers: int
    most_at_once: int = 1
    """The workers that it has been seen to use."""
    delay: float = 0.0
    """How long a worker has lately stood idle between two tasks."""
    limit: float = np.inf
    """At which a task is stopped."""
    names: tuple[str, ...] = ()
    """Of the running tasks."""
    now: float = 0.0
    """On the log's clock."""
    elapsed: float = 0.0
    """Since the latest run began."""
    ends: Floats = field(default_factory=lambda: np.empty(0))
    """When the tasks of that run ended, from its first start: rising."""
    zoneless: bool = False
    notes: tuple[str, ...] = ()
    """What was assumed."""
    queue: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The log's `task` at each place so far."""

    @property
    def started(self) -> int:
        """Tasks, however many attempts each took."""
        return int(self.place.max(initial=-1)) + 1

    @property
    def ages(self) -> Floats:
        return self.times[self.running]

    @property
    def done(self) -> int:
        """The tasks that have ended, well or badly."""
        return self.started - len(self.ages)

    @property
    def tasks(self) -> int:
        return self.started + self.waiting


@dataclass(frozen=True)
class _Attempts:
    """A running attempt ends at the log's last time. Without start times, all of them do."""

    start: Floats
    end: Floats
    times: Floats
    running: NDArray[np.bool_]
    inferred: NDArray[np.bool_]
    task: Ints
    name: NDArray[Any]
    turn: Floats
    """The lower of two was earlier in the queue. See `_turns`."""

    def __getitem__(self, rows: Any) -> "_Attempts":
        if rows.dtype == bool and rows.all():
            return self
        return _Attempts(*(column[rows] for column in vars(self).values()))

    def occupancy(self) -> Occupancy:
        """In which the running attempts never end."""
        ends = np.where(self.running, np.inf, trimmed_ends(self.start, self.end))
        return Occupancy(self.start, ends)

    def with_inferred(self, start: Floats, last: float) -> "_Attempts":
        count = len(start)
        true, tasks = np.ones(count, bool), self.task.max() + 1 + np.arange(count)
        more = start, np.full(count, last), last - start, true, true, tasks, np.full(count, None)
        columns: Any = zip(vars(self).values(), (*more, np.full(count, np.nan)), strict=True)
        return _Attempts(*(np.concatenate(pair) for pair in columns))


def snapshot_of(
    log: TaskLog, tasks: int | None, workers: int | None, now: datetime | float | str | None
) -> Snapshot:
    """Fill in what the log leaves out, from the numbers of tasks and workers where given."""
    tasks = None if tasks is None else checks.count(tasks, "tasks")
    given = log.workers if workers is None else checks.count(workers, "workers")
    rows, began = _attempts(log)
    stated = latest_run(log)
    last, listed = float(rows.end.max()), rows[~rows.inferred]
    lists_running = bool(listed.running.any() or log.waiting)
    seen = int(np.count_nonzero(np.bincount(listed.task)))
    total = _total(log, listed, seen, tasks)
    count = given or stated.workers or log.slots or _count_workers(log, rows[rows.start >= began])
    if count < listed.running.sum():
        raise ValueError(
            f"workers is {count}, and {log.source} shows {listed.running.sum():,} tasks running: "
            "give at least that many, or leave it out"
        )
    if lists_running:
        rows = listed
    elif log.start is not None:
        rows = _with_unlisted(rows, began, count, total - seen)
    rows = rows[_queue_order(rows, log.number is not None)]
    _, first, task = np.unique(rows.task, return_index=True, return_inverse=True)
    place = np.argsort(np.argsort(first))[task]
    moment, latest = moment_in(log, now, last), rows[rows.start >= began]
    waiting = total - len(first)
    notes = [clock_note(log, moment, now is None)]
    if tasks is None:
        notes.append("The number of tasks is the log's; --tasks overrides it.")
    if given is None and stated.workers is None and waiting:
        notes.append("The number of workers is inferred from the log; --workers overrides it.")
    if unlisted := int(rows.inferred.sum()):
        notes.append(
            f"The log does not list the {counted(unlisted, 'running task')}: each is "
            "taken to have started when a worker fell free."
        )
    if log.is_mixed:
        notes.append(
            "The log mixes very different kinds of task, and those to come are taken to "
            "be a like mix."
        )
    elif log.format == "nextflow" and waiting and not log.is_selected:
        notes.append("If other processes are to follow, give an earlier run as --pilot.")
    is_timed, pool = log.start is not None, latest.occupancy()
    if stated.deadline and stated.walltime:  # the job's clock runs during its start-up too
        began = min(began, stated.deadline - stated.walltime)
    return Snapshot(
        times=rows.times + (moment - last) * rows.running,
        running=rows.running,
        place=place,
        waiting=waiting,
        workers=count,
        most_at_once=max(int(pool.level.max()), int(rows.running.sum()), 1),
        delay=_delay(latest, pool) if is_timed else 0.0,
        limit=np.inf if log.time_limit is None else _limit(log.time_limit, rows.times),
        names=tuple(
            name or f"task {number + 1} of the queue"
            for name, number in zip(rows.name[rows.running], place[rows.running], strict=True)
        ),
        now=moment,
        elapsed=moment - began if is_timed else max(rows.times.sum() / count, -began),
        ends=np.sort(latest.end[~latest.running]) - began if is_timed else np.empty(0),
        zoneless=log.zoneless,
        notes=tuple(notes),
        queue=rows.task[np.sort(first)],
    )


def latest_run(log: TaskLog) -> Run:
    """What the log says of the last run in which a task has started, if anything."""
    return Run(0.0) if log.run is None else log.runs[log.run.max()]


def _attempts(log: TaskLog) -> tuple[_Attempts, float]:
    """And the start of the latest run. What an earlier run left running has to start again."""
    times, none = checks.durations(log.holding), np.zeros(len(log.elapsed), bool)
    start = -times if log.start is None else log.start
    start = np.where(np.isnan(start), np.nanmin(start), start)
    run = number_runs(start, start + times) if log.run is None else log.run
    names = log.name if log.running_id is None else log.running_id
    rows = _Attempts(
        start,
        start + times,
        times,
        none if log.running is None else log.running,
        none if log.inferred is None else log.inferred,
        np.arange(len(times)) if log.task is None else log.task,
        np.full(len(times), None) if names is None else names,
        _turns(log, start + times),
    )
    is_latest = run == run.max()
    rows.end[rows.running & is_latest] = rows.end.max()
    return rows[is_latest | ~rows.running], float(start[is_latest].min())


def _turns(log: TaskLog, end: Floats) -> Floats:
    """A file in the order of the ends says nothing of the queue's, and must not seem to."""
    if log.number is not None:
        return log.number
    ends = end if log.running is None else end[~log.running]
    is_by_end = log.start is not None and np.sum(np.diff(ends) < -1) < 0.02 * len(ends)
    return np.full(len(end), np.nan) if is_by_end else np.arange(len(end), dtype=float)


def _queue_order(rows: _Attempts, is_numbered: bool) -> Ints:
    """By number, or else by start. Tasks that nothing tells apart come in random order."""
    chance = np.random.default_rng(0).random(len(rows.turn))
    (known,) = np.nonzero(~np.isnan(rows.turn))
    if not len(known):
        return np.lexsort((chance, rows.start))
    # A task with no turn takes that of any that started with it. Put last, they would make a trend.
    known = known[np.lexsort((rows.turn[known], rows.start[known]))]
    first, end = (
        np.searchsorted(rows.start[known], rows.start, side) for side in ("left", "right")
    )
    beside = known[(first + chance * (end - first)).astype(np.int64).clip(max=len(known) - 1)]
    turn = np.where(np.isnan(rows.turn), rows.turn[beside], rows.turn)
    return np.lexsort((rows.start, turn) if is_numbered else (turn, rows.start))


def _total(log: TaskLog, listed: _Attempts, seen: int, tasks: int | None) -> int:
    """M. Some logs show the running tasks and not the waiting ones."""
    ends = listed.end[~listed.running]
    if tasks is not None and tasks < seen:
        raise ValueError(
            f"tasks is {tasks:,}, and {log.source} already has {seen:,}: give the number in the "
            "whole job, with those that are done"
        )
    if tasks is None and (left := latest_run(log).left) and not log.waiting:
        raise JobFinished(
            f"The run has ended, and has left {counted(left, 'task')} of {log.source} to a later "
            "one. To forecast those, give the number in all, with tasks= or --tasks."
        )
    if tasks is None and (log.hides_waiting or not (log.waiting or latest_run(log).tasks)):
        last_start = listed.start.max()
        is_refilled = log.start is not None and (ends <= last_start).any()
        if (
            log.hides_waiting
            or log.inferred is not None
            or (listed.running.any() and is_refilled and np.sum(ends > last_start) < 2)
        ):
            raise ValueError(
                f"{log.source} does not show how many tasks have yet to start: give the number in "
                "the whole job, with tasks= or --tasks; for a workflow, an earlier run as --pilot"
            )
    total = seen + log.waiting if tasks is None else tasks
    if total == seen and not listed.running.any():
        more = (
            " If more are to come, give the number in all, with tasks= or --tasks; or for a "
            "workflow, an earlier run as --pilot."
        )
        raise JobFinished(
            f"The job has finished: {log.source} has {counted(seen, 'task')}, and none is running "
            f"or waiting.{more * (tasks is None)}"
        )
    return total


def _count_workers(log: TaskLog, rows: _Attempts) -> int:
    """The most tasks at once: lately, if the running ones are known, as a share may change."""
    running = int(rows.running.sum())
    if not running and (
        log.start is None or rows.start.max() < trimmed_ends(rows.start, rows.end).min()
    ):
        raise ValueError(
            f"{log.source} does not show how many tasks run at once: give workers= or --workers"
        )
    if log.start is None:
        return running
    pool = rows.occupancy()
    since = np.median(rows.start) if running else -np.inf
    return max(int(pool.level[pool.times >= since].max()), running, 1)


def _with_unlisted(rows: _Attempts, began: float, workers: int, left: int) -> _Attempts:
    """While tasks are `left`, a slot that was never seen again holds one. The oldest go first.

    `in_flight` fills such slots only on clear evidence that the log was cut off, which is
    known here.
    """
    latest, last = rows[rows.start >= began], float(rows.end.max())
    pool = latest.occupancy()
    last_in_slot = pool.last_in_each_slot()
    freed = latest.end[last_in_slot[~latest.running[last_in_slot]]]
    unseen = 0 if rows.inferred.any() else np.clip(workers - pool.level.max(), 0, left)
    starts = np.r_[np.full(unseen, began), freed]
    rows = rows.with_inferred(starts[last - starts <= _OLDEST_IMPLIED * rows.times.max()], last)
    (inferred,) = np.nonzero(rows.inferred)
    beyond = inferred[np.argsort(rows.start[inferred], kind="stable")][min(workers, left) :]
    return rows[np.delete(np.arange(len(rows.start)), beyond)]


def _delay(rows: _Attempts, pool: Occupancy) -> float:
    """The idle time of the workers over the later half of the launches, for each launch."""
    since, until = np.median(rows.start), rows.start.max()
    launches = np.sum(rows.start > since)
    if min(launches, np.sum(rows.end < until)) < _LEAST_REFILLS:
        return 0.0
    work = np.sum(rows.end.clip(since, until) - rows.start.clip(since, until))
    return max(
        float(pool.level[pool.times >= since].max() * (until - since) - work) / launches, 0.0
    )


def _limit(limits: Floats, times: Floats) -> float:
    """A scheduler stops a task somewhat after its limit."""
    return np.inf if np.isnan(limits).any() else float(max(limits.max(), times.max()))


def moment_in(log: TaskLog, now: datetime | float | str | None, last: float) -> float:
    if now is None:
        return last
    if log.start is None:
        raise ValueError(f"{log.source} has no start times to count from: leave now out")
    moment = _as_seconds(now, last, log.zoneless)
    if moment < last - 1:  # dates are rounded
        raise ValueError(
            f"now is {_written(moment, log.zoneless)}, before the log's last time, "
            f"{_written(last, log.zoneless)}: give a later one, or leave it out"
        )
    return max(moment, last)


def clock_note(log: TaskLog, moment: float, is_default: bool) -> str:
    if log.start is None:
        return "The log has no start times, so the time so far is estimated from its work."
    how = "the log's last time; --now overrides it" if is_default else "as given"
    return f"Now is {_written(moment, log.zoneless)}, {how}."


def as_date(seconds: float, zoneless: bool) -> datetime | None:
    """As the log would write it, or else in this machine's zone. None if the log has no dates."""
    if not _DATES[0] < seconds < _DATES[1]:
        return None
    date = datetime.fromtimestamp(round(seconds), UTC)
    return date.replace(tzinfo=None) if zoneless else date.astimezone()


def _as_seconds(now: datetime | float | str, last: float, zoneless: bool) -> float:
    """A moment on the clock of a log whose latest time is `last`."""
    try:
        if abs(number := float(now)) <= LONGEST_TIME:  # type: ignore[arg-type]
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    try:
        date = datetime.now() if now == "now" else datetime.fromisoformat(str(now))
    except ValueError:
        raise ValueError(
            f"now is {now!r}: write it like 2026-03-02T14:30, as 'now', or in the log's seconds"
        ) from None
    if as_date(last, zoneless) is None:
        raise ValueError(f"now is {now!r}, and the log has no dates: give it in the log's seconds")
    # A log that names no zone is taken to be in this machine's.
    if zoneless:
        date = (date.astimezone() if date.tzinfo else date).replace(tzinfo=UTC)
    return date.timestamp()


def _written(seconds: float, zoneless: bool) -> str:
    """A moment on the log's clock, for people."""
    date = as_date(seconds, zoneless)
    return f"{date:%Y-%m-%d %H:%M:%S %Z}".strip() if date else f"{seconds:,.1f} s"
