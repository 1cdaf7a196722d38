"""The loop that hands tasks to the pools and logs what comes back."""

import math
import os
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import cache
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from .backends import Backend
from .journal import Journal
from .plans import ShellTask
from .pools import WorkerPool
from .reports import Progress, RunReport, overwrite_needed, time_to_finish
from .scheduler import Scheduler, State
from .standalone.attempts import Attempt

_CHECK_PERIOD = 0.5
_RECENT = 1000
"""Run times kept for each stage, for the forecast of the finish."""
# Parsl gets one task for each worker, so that each choice is made as late as it can be. Only
# while tasks are so brief that the round trip would show does it get a few more, by priority.
_BRIEF, _BRIEF_TASKS_PER_WORKER, _SMOOTHING = 0.05, 8, 0.1
# Without it, a program that fails goes unseen if its output is piped to one that does not.
_STRICT = "set -o pipefail\n"

Pending = Future[dict[str, Any]]


class _Sent(NamedTuple):
    task: int
    at: float


class Rules(NamedTuple):
    """What `run` was asked for."""

    retries: int
    time_limit: float | None
    target: int
    """The number of completed pipelines at which the run stops."""
    overwrite: bool


class Dispatcher:
    """One run."""

    def __init__(self, scheduler: Scheduler, journal: Journal, rules: Rules) -> None:
        self.signal: int | None = None
        self._scheduler, self._journal, self._rules = scheduler, journal, rules
        self._changes = {
            name: cache(job.change) for name, job in scheduler.jobs.items() if job.change
        }
        self._tasks = scheduler.plan.tasks
        self._folder = os.getcwd()
        self._printed_to = os.path.abspath(f"{journal.path}.out")
        self._pools: dict[Backend, WorkerPool] = {}
        self._sent: dict[Backend, dict[Pending, _Sent]] = defaultdict(dict)
        self._returned: SimpleQueue[tuple[Backend, Pending] | None] = SimpleQueue()
        self._retried: Counter[int] = Counter()
        self._failures: dict[str, str] = {}
        self._total = len(self._tasks) - scheduler.states.count(State.OMITTED)
        self._typical: float | None = None
        self._first_start, self._last_end = math.inf, -math.inf
        self._recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_RECENT))
        for index, elapsed in journal.history.done.items():
            self._recent[self._tasks[index].stage].append(elapsed)

    def interrupt(self, signal: int, frame: object) -> None:
        """A signal handler, which has the run stop in good order."""
        self.signal = signal
        self._returned.put(None)

    def run(self, progress: Callable[[Progress], None] | None) -> RunReport:
        fault = None
        with ExitStack() as self._closing:
            try:
                self._loop(progress)
            except ChildProcessError as error:
                fault = str(error)
            while not self._returned.empty():
                self._receive(timeout=0)
            self._log_unfinished()
        counts = Counter(self._scheduler.states)
        return RunReport(
            self._journal.path,
            completed=counts[State.COMPLETED],
            resumed=len(self._journal.history.done),
            failures=self._failures,
            skipped=counts[State.SKIPPED],
            left=counts[State.OPEN] + counts[State.OMITTED],
            makespan=max(self._last_end - self._first_start, 0.0),
            fault=fault,
        )

    def _loop(self, progress: Callable[[Progress], None] | None) -> None:
        scheduler, next_check = self._scheduler, 0.0
        while (
            self.signal is None
            and scheduler.open_on.total()
            and scheduler.completed_pipelines < self._rules.target
        ):
            for backend, open_tasks in scheduler.open_on.items():
                if open_tasks:
                    self._feed(backend)
                elif backend in self._pools:
                    self._pools.pop(backend).close()
            self._receive(timeout=_CHECK_PERIOD if any(self._sent.values()) else 0)
            if time.monotonic() >= next_check:
                for pool in self._pools.values():
                    pool.check()
                if progress:
                    progress(self._progress())
                next_check = time.monotonic() + _CHECK_PERIOD

    def _feed(self, backend: Backend) -> None:
        scheduler, sent = self._scheduler, self._sent[backend]
        are_brief = self._typical is not None and self._typical < _BRIEF
        room = backend.workers * (_BRIEF_TASKS_PER_WORKER if are_brief else 1)
        while len(sent) < room and scheduler.has_ready(backend):
            priority, index = scheduler.take(backend)
            task = self._tasks[index]
            if cause := self._obstacle(task):
                self._fail(index, cause)
                continue
            self._journal.claim(task)
            job = scheduler.jobs[task.job]
            future = self._pool(backend).submit(
                priority,
                task.name,
                job.setup + _STRICT + task.command,
                self._folder,
                task.output,
                job.printed_to or self._printed_to,
                self._rules.time_limit,
            )
            sent[future] = _Sent(index, time.time())
            future.add_done_callback(lambda done: self._returned.put((backend, done)))

    def _obstacle(self, task: ShellTask) -> str | None:
        """What has happened to the files since the run began that forbids the task to start."""
        if not self._rules.overwrite and (existing := self._journal.history.in_the_way([task])):
            return overwrite_needed(existing)
        if missing := [path for path in task.consumes if not os.path.exists(path)]:
            return f"its input {missing[0]!r} is gone: restore it, or start a new log"
        return self._changes[task.job]() if task.job in self._changes else None

    def _pool(self, backend: Backend) -> WorkerPool:
        if backend not in self._pools:
            needed = backend.at_most(self._scheduler.open_on[backend])
            self._pools[backend] = WorkerPool(needed, lock=self._journal.file.fileno())
            self._closing.callback(self._pools[backend].close)
        return self._pools[backend]

    def _receive(self, timeout: float) -> None:
        with suppress(Empty):
            if returned := self._returned.get(timeout=timeout):
                backend, future = returned
                if (error := future.exception()) is None:
                    self._record(self._sent[backend].pop(future).task, Attempt(**future.result()))
                elif not (pool := self._pools[backend]).has_failed:
                    index, sent_at = self._sent[backend].pop(future)
                    self._record(index, pool.cut_short(sent_at, error))

    def _record(self, index: int, attempt: Attempt) -> None:
        task = self._tasks[index]
        self._log(index, attempt)
        if attempt.status == "completed":
            self._scheduler.settle(index, State.COMPLETED, attempt.elapsed)
            for path in task.consumes:
                with suppress(OSError):  # a part that stays harms nothing
                    os.remove(path)
            self._recent[task.stage].append(attempt.elapsed)
            typical = attempt.elapsed if self._typical is None else self._typical
            self._typical = typical + _SMOOTHING * (attempt.elapsed - typical)
        elif self._retried[index] < self._rules.retries:
            self._retried[index] += 1
            self._scheduler.enqueue(index)
        else:
            self._fail(index, attempt.error or attempt.status)

    def _fail(self, index: int, cause: str) -> None:
        self._scheduler.settle(index, State.FAILED, 0.0)
        self._failures[self._tasks[index].name] = cause

    def _log(self, index: int, attempt: Attempt) -> None:
        self._journal.add(self._tasks[index], attempt)
        self._first_start = min(self._first_start, attempt.start)
        self._last_end = max(self._last_end, attempt.start + attempt.elapsed)

    def _log_unfinished(self) -> None:
        """The tasks that are cut short tend to be the long ones, so a pilot must show them."""
        for backend, pool in self._pools.items():
            for index, sent_at in islice(self._sent[backend].values(), pool.connected):
                self._log(index, pool.cut_short(sent_at))

    def _progress(self) -> Progress:
        running = Counter(
            self._tasks[sent.task].stage for each in self._sent.values() for sent in each.values()
        )
        workers = sum(pool.connected for pool in self._pools.values())
        queued = self._scheduler.open_in_stage - running
        return Progress(
            settled=self._total - self._scheduler.open_on.total(),
            total=self._total,
            failed=len(self._failures),
            workers=workers,
            remaining=time_to_finish(self._recent, queued, running.total(), workers),
        )
