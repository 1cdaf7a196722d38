"""The time that a run has left, forecast beside the loop that feeds its workers."""

import time
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from ..forecasting.in_progress import time_left
from ..pilots.so_far import LEAST_ENDED, TooEarly
from ..timeline.snapshots import Snapshot

_PERIOD = 5.0
_RESTS = 30
"""After a forecast comes a rest this many times as long, so that it takes little from the run."""
_RUNS = 60


class Countdown:
    """Between forecasts, the latest one counts down."""

    def __init__(self) -> None:
        self._ended: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None
        self._due = time.time() + _PERIOD
        self._end: float | None = None

    def add(self, stage: str, start: float, elapsed: float) -> None:
        """Note a completed task."""
        self._ended[stage].extend((start, elapsed))

    def remaining(
        self, running: Sequence[tuple[str, float]], queued: Mapping[str, int], workers: int
    ) -> float | None:
        """In seconds. `running` has each task's stage and start, and `queued` counts by stage."""
        now = time.time()
        if self._pending and self._pending.done():
            self._pending = self._pending.result()
        if workers and not self._pending and now >= self._due and (running or queued):
            ended = {stage: np.array(rows).reshape(-1, 2) for stage, rows in self._ended.items()}
            self._pending = self._thread.submit(self._update, ended, running, queued, workers, now)
        return self._end - now if workers and self._end and self._end > now else None

    def close(self) -> None:
        self._thread.shutdown()

    def _update(
        self,
        ended: Mapping[str, np.ndarray],
        running: Sequence[tuple[str, float]],
        queued: Mapping[str, int],
        workers: int,
        now: float,
    ) -> None:
        """A stage's mean so far is the estimate for its tasks. An unseen one is like the others."""
        if sum(map(len, ended.values())) < LEAST_ENDED:
            return
        began = time.thread_time()
        start, times = np.concatenate(list(ended.values())).T
        means = {stage: max(rows[:, 1].mean(), 1e-6) for stage, rows in ended.items()}
        usual, starts = max(times.mean(), 1e-6), np.array([began for _, began in running])
        run_times = np.r_[
            np.repeat(list(means.values()), [len(rows) for rows in ended.values()]),
            [means.get(stage, usual) for stage, _ in running],
        ]
        order = np.argsort(np.r_[start, starts], kind="stable")
        # The order of the stages to come is not known, so each task is of their mean length.
        waiting = sum(queued.values())
        work = sum(means.get(stage, usual) * count for stage, count in queued.items())
        state = Snapshot(
            np.r_[times, np.maximum(now - starts, 0)][order],
            order >= len(times),
            np.arange(len(order)),
            waiting,
            max(workers, len(running)),
        )
        estimates = np.r_[run_times[order], np.full(waiting, work / max(waiting, 1))]
        with suppress(TooEarly):
            left = time_left(state, estimates=estimates, runs=_RUNS)
            self._end = now + left.makespan(confidence=0.5)
        self._due = time.time() + max(_PERIOD, _RESTS * (time.thread_time() - began))
