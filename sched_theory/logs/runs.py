"""Separate runs in one log."""

import numpy as np

from .._core.checks import Floats, Ints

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
