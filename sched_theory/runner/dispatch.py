"""The loop that hands tasks to the pools and logs what comes back."""

import heapq
import math
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from queue import Empty, SimpleQueue
from typing import NamedTuple

from ..shell.attempts import STRICT, Attempt
from ..shell.runlog import Run, UnwritableLog
from .backends import Backend
from .countdowns import Countdown
from .journal import Journal
from .plans import ShellTask
from .pools import WorkerPool
from .reports import Progress, RunReport, overwrite_needed
from .scheduler import Scheduler, State

_CHECK_PERIOD = 0.5
# Parsl gets one task for each worker, so that each choice is made as late as it can be. Only
# while tasks are so brief that the round trip would show does it get a few more, by priority.
_BRIEF, _BRIEF_TASKS_PER_WORKER, _SMOOTHING = 0.05, 8, 0.1

Pending = Future[tuple[Attempt, str | None]]


class _InFlight:
    """The attempts that one pool holds, by the index of their task."""

    def __init__(self) -> None:
        self.running: dict[int, float] = {}
        """The time at which each got a worker."""
        self.queued: list[tuple[float, int, int]] = []
        """A heap of those that wait in Parsl, by its order: priority, time sent, and index."""

    def __len__(self) -> int:
        return len(self.running) + len(self.queued)


class Rules(NamedTuple):
    """What `run` was asked for."""

    retries: int
    time_limit: float | None
    per_pipeline: bool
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
        self._sent: dict[Backend, _InFlight] = defaultdict(_InFlight)
        self._returned: SimpleQueue[tuple[Backend, int, Pending] | None] = SimpleQueue()
        self._retried: Counter[int] = Counter()
        self._failures: dict[str, str] = {}
        self._faults: dict[str, None] = {}
        self._total = len(self._tasks) - scheduler.states.count(State.OMITTED)
        self._typical: float | None = None
        self._first_start, self._last_end = math.inf, -math.inf
        self._countdown = Countdown()
        for index, elapsed in journal.history.done.items():
            self._countdown.add(self._tasks[index].stage, 0.0, elapsed)

    def interrupt(self, signal: int, frame: object) -> None:
        """A signal handler, which has the run stop in good order."""
        self.signal = signal
        self._returned.put(None)

    def run(self, about: Run, progress: Callable[[Progress], None] | None) -> RunReport:
        with ExitStack() as self._closing:
            self._closing.callback(self._countdown.close)
            with self._noting_faults():
                self._note(about)
                self._loop(progress)
            with self._noting_faults():
                self._wind_up()
                left = len(self._tasks) - self._scheduler.states.count(State.COMPLETED)
                self._note(replace(about, left=left))
        counts = Counter(self._scheduler.states)
        return RunReport(
            self._journal.path,
            completed=counts[State.COMPLETED],
            resumed=len(self._journal.history.done),
            failures=self._failures,
            skipped=counts[State.SKIPPED],
            left=counts[State.OPEN] + counts[State.OMITTED],
            makespan=max(self._last_end - self._first_start, 0.0),
            fault="\n".join(self._faults) or None,
        )

    def _note(self, about: Run) -> None:
        if about.tasks:
            self._journal.note(about)

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except ChildProcessError as error:
            self._faults[str(error)] = None
        except UnwritableLog as error:
            self._faults[f"The run stopped, as {error}."] = None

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
            must_wait = any(self._sent.values()) or any(map(scheduler.has_ready, self._pools))
            self._receive(timeout=_CHECK_PERIOD if must_wait else 0)
            if time.monotonic() >= next_check:
                for pool in self._pools.values():
                    pool.check()
                if progress:
                    progress(self._progress())
                next_check = time.monotonic() + _CHECK_PERIOD

    def _feed(self, backend: Backend) -> None:
        """Only workers that are ready get tasks, so that the log can say when each one starts."""
        scheduler, sent, pool = self._scheduler, self._sent[backend], self._pools.get(backend)
        workers = pool.connected if pool else 1
        while sent.queued and len(sent.running) < workers:
            self._begin(sent, heapq.heappop(sent.queued)[-1], time.time())
        are_brief = self._typical is not None and self._typical < _BRIEF
        room = workers * (_BRIEF_TASKS_PER_WORKER if are_brief else 1)
        while len(sent) < room and scheduler.has_ready(backend):
            priority, index = scheduler.take(backend)
            if cause := self._obstacle(self._tasks[index]):
                self._fail(index, cause)
            elif pool is None:
                self._open(backend)
                return scheduler.enqueue(index)
            elif len(sent.running) < workers:
                self._begin(sent, index, time.time())
                self._submit(pool, backend, index, priority)
            else:
                self._journal.claim(self._tasks[index])
                heapq.heappush(sent.queued, (priority, time.monotonic_ns(), index))
                self._submit(pool, backend, index, priority)

    def _begin(self, sent: _InFlight, index: int, start: float) -> None:
        self._journal.begin(self._tasks[index], round(start, 6))
        sent.running[index] = start

    def _submit(self, pool: WorkerPool, backend: Backend, index: int, priority: float) -> None:
        task = self._tasks[index]
        job = self._scheduler.jobs[task.job]
        if (limit := self._rules.time_limit) and self._rules.per_pipeline:
            limit = max(limit - self._scheduler.spent.get(task.pipeline, 0.0), 1e-3)
        future = pool.submit(
            priority,
            task.name,
            job.setup + STRICT + task.command,
            self._folder,
            task.output,
            job.printed_to or self._printed_to,
            limit,
        )
        future.add_done_callback(lambda done: self._returned.put((backend, index, done)))

    def _obstacle(self, task: ShellTask) -> str | None:
        """What has happened to the files since the run began that forbids the task to start."""
        if not self._rules.overwrite and (existing := self._journal.history.in_the_way([task])):
            return overwrite_needed(existing)
        if missing := [path for path in task.consumes if not os.path.exists(path)]:
            return f"its input {missing[0]!r} is gone: restore it, or start a new log"
        return self._changes[task.job]() if task.job in self._changes else None

    def _open(self, backend: Backend) -> None:
        needed = backend.at_most(self._scheduler.open_on[backend])
        pool = WorkerPool(needed, self._journal.file.fileno(), lambda: self._returned.put(None))
        self._pools[backend] = pool
        self._closing.callback(pool.close)

    def _receive(self, timeout: float) -> None:
        with suppress(Empty):
            if returned := self._returned.get(timeout=timeout):
                self._take(*returned)

    def _take(self, backend: Backend, index: int, future: Pending) -> None:
        sent, pool = self._sent[backend], self._pools[backend]
        if (error := future.exception()) is None:
            attempt, unkept = future.result()
            if unkept:
                self._faults[f"What some tasks printed is lost, as {unkept}."] = None
        elif pool.has_failed:
            return
        else:
            attempt = pool.cut_short(sent.running.get(index, time.time()), error)
        if index not in sent.running:  # it has overtaken the result that freed its worker
            sent.queued[:] = sorted(entry for entry in sent.queued if entry[-1] != index)
            self._begin(sent, index, attempt.start)
        del sent.running[index]
        self._record(index, attempt)

    def _record(self, index: int, attempt: Attempt) -> None:
        task = self._tasks[index]
        self._log(index, attempt)
        is_final = attempt.status == "timeout" and self._rules.per_pipeline
        if attempt.status == "completed":
            self._scheduler.settle(index, State.COMPLETED, attempt.elapsed)
            for path in task.consumes:
                with suppress(OSError):  # a part that stays harms nothing
                    os.remove(path)
            self._countdown.add(task.stage, attempt.start, attempt.elapsed)
            typical = attempt.elapsed if self._typical is None else self._typical
            self._typical = typical + _SMOOTHING * (attempt.elapsed - typical)
        elif self._retried[index] < self._rules.retries and not is_final:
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

    def _wind_up(self) -> None:
        """Log the tasks that are cut short. They tend to be long ones, which a pilot needs."""
        while not self._returned.empty():
            self._receive(timeout=0)
        unfinished = {
            index: pool.cut_short(start)
            for backend, pool in self._pools.items()
            for index, start in self._sent[backend].running.items()
        }
        for pool in self._pools.values():
            pool.halt()
        # One that completed while its worker was being stopped must not run again.
        while not self._returned.empty():
            if (returned := self._returned.get()) and not returned[-1].exception():
                backend, index, future = returned
                if future.result()[0].status == "completed":
                    unfinished.pop(index, None)
                    self._take(backend, index, future)
        for index, attempt in unfinished.items():
            self._log(index, attempt)

    def _progress(self) -> Progress:
        running = [
            (self._tasks[index].stage, start)
            for sent in self._sent.values()
            for index, start in sent.running.items()
        ]
        workers = sum(pool.connected for pool in self._pools.values())
        queued = self._scheduler.open_in_stage - Counter(stage for stage, _ in running)
        return Progress(
            settled=self._total - self._scheduler.open_on.total(),
            total=self._total,
            failed=len(self._failures),
            workers=workers,
            remaining=self._countdown.remaining(running, queued, workers),
        )
