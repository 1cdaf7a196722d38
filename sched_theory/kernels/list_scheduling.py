"""Independent tasks in a given order, each on the worker that is free first."""

from typing import Any

from numba import uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled
from .intrinsics import as_key, as_time
from .tournament import play_all, replay


@compiled
def _take_turns(
    durations: Floats, workers: int, keys: Any, start: Floats, end: Floats, who: Ints
) -> int:
    """Workers just take turns while tasks end in order, as equal or rising times do.

    Return the first task that needs the tree.
    """
    leaves, worker, latest = keys[len(keys) // 2 :], 0, 0.0
    for task in range(len(durations)):
        if task >= workers:
            start[task], who[task] = as_time(leaves[worker]), worker
            end[task] = start[task] + durations[task]
            leaves[worker] = as_key(end[task])
        if end[task] < latest or (end[task] == latest and worker == 0):
            return max(task + 1, workers)
        latest, worker = end[task], worker + 1 if worker + 1 < workers else 0
    return len(durations)


@compiled
def assign(
    durations: Floats, workers: int, keys: Any, owners: Any, start: Floats, end: Floats, who: Ints
) -> None:
    """Give each task in turn to the worker that is free first."""
    first = filled = 0
    while filled < workers and first < len(durations):
        start[first], end[first], who[first] = 0.0, durations[first] + 0.0, filled
        keys[len(keys) // 2 + filled] = as_key(end[first])
        filled += durations[first] > 0  # after a zero-length task the same worker is still first
        first += 1
    if first == workers:
        first = _take_turns(durations, workers, keys, start, end, who)
    key, worker = play_all(keys, owners)
    for task in range(uint64(first), uint64(len(durations))):
        now = as_time(key)
        finish = now + durations[task]
        start[task], end[task], who[task] = now, finish, worker
        key, worker = replay(keys, owners, worker, finish)
