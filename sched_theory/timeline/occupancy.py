"""How many tasks ran at once, and what follows from that: a log's runs, slots and workers."""

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats, Ints

_RESOLUTIONS = (1.0, 0.1, 0.01, 0.001)
_FLOAT_NOISE = 1e-6
"""Seconds since 1970 are held only about this closely."""
_LARGEST_TRIM = 0.05
_SHORTEST_PAUSE = 600.0
_LONG_PAUSE = 6 * 3600.0
_MOST_WORKERS = 10**8


class Occupancy:
    """What tasks hold over time. Each holds its `amount`, such as its cores, or else one worker.

    Attributes
    ----------
    times, task, is_start
        Every start and end in turn, and whose it is. At one instant, the ends come first.
    level
        What is held just after each.
    """

    def __init__(self, start: Floats, end: Floats, amount: Ints | Floats | None = None) -> None:
        self.start, self.end = start, end
        times = np.r_[end, start]
        held = np.ones(len(start), np.int64) if amount is None else amount
        order = np.argsort(times, kind="stable")
        self.times, self.is_start = times[order], order >= len(end)
        self.task = order - len(end) * self.is_start
        self._after_changes = np.cumulative_sum(np.r_[-held, held][order], include_initial=True)
        self.level = self._after_changes[1:]

    def at(self, t: ArrayLike) -> Floats:
        """What is held at time t."""
        return self._after_changes[self.times.searchsorted(np.asarray(t), "right")]

    def work(self, t: ArrayLike) -> Floats:
        """The integral of that up to time t, such as worker-seconds."""
        work = np.cumulative_sum(np.diff(self.times) * self.level[:-1], include_initial=True)
        return np.interp(np.asarray(t, float), self.times, work)

    def slots_in_use(self) -> Ints:
        """Just after each change: the slots that hold a task then, or will again."""
        return np.maximum.accumulate(self.level[::-1])[::-1]

    def last_in_each_slot(self) -> Ints:
        """The tasks whose slot was never seen to be refilled, in the order of their ends.

        In a log that lists a task only once it has ended, such a slot may hold a task in flight.
        """
        return self.task[1:][np.diff(self.slots_in_use()) < 0]


def most_at_once(start: Floats, end: Floats, amount: Floats | float = 1.0) -> float:
    """The peak of what the tasks with known times held, without overlaps that are only rounding."""
    timed = np.isfinite(start + end)
    start, end, held = start[timed], end[timed], np.broadcast_to(amount, timed.shape)[timed]
    if not len(held):
        return 0.0
    return float(max(Occupancy(start, trimmed_ends(start, end), held).level.max(), held.max()))


def number_runs(start: Floats, end: Floats) -> Ints:
    """Each task's run, from 0. Runs are parted by a pause in which nothing runs.

    A pause is longer than 10 minutes and than any task; and than 6 hours or all the busy time.
    """
    order = np.argsort(start, kind="stable")
    latest_end = np.maximum.accumulate(end[order])
    pauses = np.maximum(start[order][1:] - latest_end[:-1], 0)
    busy = latest_end[-1] - start[order[0]] - pauses.sum()
    least = max(_SHORTEST_PAUSE, (end - start).max(), min(_LONG_PAUSE, busy))
    run = np.empty_like(order)
    run[order] = np.cumulative_sum(pauses > least, include_initial=True)
    return run


def resolution(spans: Floats) -> float:
    """The coarsest step of which the spans are multiples."""
    sample = spans[:: len(spans) // 1000 + 1]
    for step in _RESOLUTIONS:
        if np.abs(sample - step * np.round(sample / step)).max() <= _FLOAT_NOISE:
            return step
    return _FLOAT_NOISE


def trimmed_ends(start: Floats, end: Floats) -> Floats:
    """Slightly early ends, since rounding can make a task seem to overlap the next."""
    return end - np.minimum(1.5 * resolution(end - start), _LARGEST_TRIM * (end - start))


def arrivals(start: Floats, end: Floats, worker: Ints | None, size: Ints | None = None) -> Floats:
    """For each worker in turn, the first time at which the run needed that many.

    That is the most held at once or, if it is more, the most named workers in service at once.
    """
    trimmed = trimmed_ends(start, end)
    first_times = _first_times_at_each_level(start, trimmed, size)
    if worker is None:
        return first_times
    first, last = np.full(worker.max() + 1, np.inf), np.full(worker.max() + 1, -np.inf)
    np.minimum.at(first, worker, start)
    np.maximum.at(last, worker, trimmed)
    in_service = _first_times_at_each_level(first[first <= last], last[first <= last], None)
    return in_service if len(in_service) >= len(first_times) else first_times


def _first_times_at_each_level(start: Floats, end: Floats, size: Ints | None) -> Floats:
    starts = np.sort(start)
    at_once = np.maximum(Occupancy(start, end, size).at(starts), 1)
    if size is not None:  # a task of no length needs its workers too
        at_once = np.maximum(at_once, size[np.argsort(start)])
    most_so_far = np.maximum.accumulate(at_once)
    most = checks.count(most_so_far[-1], "the number of cores held at once", most=_MOST_WORKERS)
    return starts[np.searchsorted(most_so_far, np.arange(1, most + 1))]
