"""What the starts and ends in a log show: its separate runs, and how finely it was timed."""

import numpy as np

from .._core.checks import Floats, Ints

_RESOLUTIONS = (1.0, 0.1, 0.01, 0.001)
_FLOAT_NOISE = 1e-6
"""Seconds since 1970 are held only about this closely."""
_LARGEST_TRIM = 0.05
_SHORTEST_PAUSE = 600.0
_LONG_PAUSE = 6 * 3600.0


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
