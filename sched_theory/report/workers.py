"""How many workers a run had, and when each of them came."""

import numpy as np

from ..checks import Floats, Ints

_RESOLUTIONS = (1.0, 0.1, 0.01, 0.001)
_FLOAT_NOISE = 1e-6
"""Seconds since 1970 are held only about this closely."""
_LARGEST_TRIM = 0.05


def arrivals(start: Floats, end: Floats, worker: Ints | None) -> Floats:
    """For each worker in turn, the first time at which the run needed that many.

    That is the most tasks at once or, if it is more, the most named workers in service at once.
    """
    trimmed = _trimmed(start, end)
    found = _first_times_at_each_level(start, trimmed)
    if worker is None:
        return found
    first, last = np.full(worker.max() + 1, np.inf), np.full(worker.max() + 1, -np.inf)
    np.minimum.at(first, worker, start)
    np.maximum.at(last, worker, trimmed)
    in_service = _first_times_at_each_level(first[first <= last], last[first <= last])
    return in_service if len(in_service) >= len(found) else found


def most_cores(start: Floats, end: Floats, cores: Ints) -> int:
    """The most cores that were held at once."""
    order = np.argsort(np.concatenate([_trimmed(start, end), start]), kind="stable")
    return max(int(np.concatenate([-cores, cores])[order].cumsum().max()), 1)


def _trimmed(start: Floats, end: Floats) -> Floats:
    """Slightly early ends, since rounding can make a task seem to overlap the next."""
    return end - np.minimum(1.5 * _resolution(end - start), _LARGEST_TRIM * (end - start))


def _resolution(spans: Floats) -> float:
    """The coarsest step of which the spans are multiples."""
    sample = spans[:: len(spans) // 1000 + 1]
    for step in _RESOLUTIONS:
        if np.abs(sample - step * np.round(sample / step)).max() <= _FLOAT_NOISE:
            return step
    return _FLOAT_NOISE


def _first_times_at_each_level(start: Floats, end: Floats) -> Floats:
    starts = np.sort(start)
    at_once = np.arange(1, len(starts) + 1) - np.searchsorted(np.sort(end), starts, "right")
    most_so_far = np.maximum.accumulate(np.maximum(at_once, 1))
    return starts[np.searchsorted(most_so_far, np.arange(1, most_so_far[-1] + 1))]
