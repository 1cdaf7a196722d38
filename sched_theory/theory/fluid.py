"""Schedule classes of equal tasks on groups of workers, at a cost free of M and N."""

import numpy as np

from .._core.checks import Floats, Ints
from .._core.compiling import compiled

RESOLUTION = 4e-4
"""Workers that are free within this share of the elapsed time move on as one group."""


@compiled
def _push(free_at: Floats, sizes: Ints, length: int, time: float, size: int) -> None:
    hole = length
    while hole and free_at[(hole - 1) // 2] > time:
        parent = (hole - 1) // 2
        free_at[hole], sizes[hole], hole = free_at[parent], sizes[parent], parent
    free_at[hole], sizes[hole] = time, size


@compiled
def _drop_first(free_at: Floats, sizes: Ints, length: int) -> None:
    hole, last = 0, length - 1
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        child += child + 1 < last and free_at[child + 1] < free_at[child]
        free_at[hole], sizes[hole], hole = free_at[child], sizes[child], child
    _push(free_at, sizes, hole, free_at[last], sizes[last])


@compiled
def _flow(
    values: Floats,
    counts: Ints,
    workers: int,
    free_at: Floats,
    sizes: Ints,
    at: Floats,
    freed: Ints,
) -> tuple[int, float]:
    free_at[0], sizes[0] = 0.0, workers
    groups, events, total, crowd = 1, 0, 0, 0.0
    for kind in range(len(values)):
        left, duration = counts[kind], values[kind]
        while left:
            limit, group, time = free_at[0] * (1 + RESOLUTION), 0, 0.0
            while groups and free_at[0] <= limit and group < left:
                taken = min(sizes[0], left - group)
                group, time = group + taken, time + taken * free_at[0]
                sizes[0] -= taken
                if not sizes[0]:
                    _drop_first(free_at, sizes, groups)
                    groups -= 1
            time /= group
            # Tasks shorter than the resolution go several rounds at a time.
            rounds = left // group
            if duration > 0:
                rounds = max(int(min(rounds, RESOLUTION * time / duration)), 1)
            left, total = left - rounds * group, total + rounds * group
            if events + groups + 2 >= len(at):
                return -1, 0.0
            at[events], freed[events], events = time, total, events + 1
            _push(free_at, sizes, groups, time + rounds * duration, group)
            groups += 1
            if total > workers:
                crowd = max(crowd, time + rounds * duration)
    while groups:
        total += sizes[0]
        at[events], freed[events], events = free_at[0], total, events + 1
        _drop_first(free_at, sizes, groups)
        groups -= 1
    return events, crowd


def flow(values: Floats, counts: Ints, workers: int) -> tuple[Floats, Ints, float]:
    """Run counts[i] tasks of length values[i], in that order.

    Returns rising times, the tasks done by each, and the last end of a task that had to queue.
    """
    room = 4096
    while True:
        at, freed = np.empty(room), np.empty(room, np.int64)
        events, crowd = _flow(values, counts, workers, at.copy(), freed.copy(), at, freed)
        if events >= 0:
            # The first N workers to take a task have finished none.
            return np.maximum.accumulate(at[:events]), freed[:events] - workers, crowd
        room *= 8
