"""Independent run times in random order, with no queue.

In law, the workers are then independent renewal processes, of which only the M earliest starts
count. So time is cut into windows, and within one the tasks may be drawn in any order.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled, inlined
from .draws import CHUNK, draw
from .intrinsics import as_key, as_time
from .sorting import order_at

_LEAST_WINDOW = 256


@compiled
def run_all(
    state: Any, table: Floats, step: float, workers: int, places: Ints, runs: Floats
) -> Floats:
    """Fill each row with a run's finish times, in order at `places` alone. Return its longest task.

    `step` is a first guess at a window's length.
    """
    tasks, longest = runs.shape[1], np.empty(len(runs))
    usual, bulk = max(2 * workers, _LEAST_WINDOW), tasks - workers
    clocks, stack = np.empty(workers + 1), np.empty((128, 4), np.int64)
    start, end = np.empty(2 * usual + CHUNK), np.empty(2 * usual + CHUNK)
    times, used, first_step = np.empty(CHUNK), CHUNK, step
    for run in range(len(runs)):
        row, done, step, worst = runs[run], 0, first_step, 0
        for first in range(0, workers, CHUNK):
            wanted = min(workers - first, CHUNK)
            if used + wanted > CHUNK:
                draw(state, table, times)
                used = 0
            for i in range(wanted):
                clocks[uint64(first + i)] = times[uint64(used + i)]
                worst = max(worst, as_key(times[uint64(used + i)]))
            used += wanted
        while done < bulk:
            horizon = _least(clocks[:workers]) + step
            due, later = _split(clocks, workers, horizon, start)
            taken, count, busy, window_worst = 0, due, later, 0
            while taken < count:
                if used == CHUNK:
                    draw(state, table, times)
                    used = 0
                if count + CHUNK >= len(start):
                    start, end = np.concatenate((start, start)), np.concatenate((end, end))
                now, count, busy, most = _follow(
                    times[used:], horizon, start, end, clocks, taken, count, busy
                )
                taken, used, window_worst = now, used + now - taken, max(window_worst, most)
            if count > bulk - done:
                window_worst = _stop(start[:count], end, due, clocks[:later], row[done:], stack)
                worst = max(worst, window_worst)
                break
            _copy(start[:count], row[done:])
            order_at(row, done, done + count, places, stack)
            done, worst = done + count, max(worst, window_worst)
            step *= min(max(min(usual, 1.04 * (bulk - done) + workers / 16) / count, 0.1), 2.0)
        else:
            _copy(clocks[:workers], row[bulk:])
        order_at(row, done, tasks, places, stack)
        longest[run] = as_time(worst)
    return longest


@inlined
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):  # numba's own assignment divides at every element
        target[i] = source[i]


@inlined
def _least(times: Floats) -> float:
    key = as_key(np.inf)
    for i in range(len(times)):
        key = min(key, as_key(times[i]))
    return as_time(key)


@inlined
def _split(clocks: Floats, workers: int, horizon: float, start: Floats) -> tuple[int, int]:
    """Move the workers that are free by the horizon to `start`. Count them, and the others."""
    due = uint64(0)
    for worker in range(uint64(workers)):
        time = clocks[worker]
        start[due] = clocks[uint64(worker) - due] = time
        due += uint64(time <= horizon)
    return int64(due), workers - int64(due)


@inlined
def _follow(
    times: Floats, horizon: float, start: Floats, end: Floats, clocks: Floats, *counts: int
) -> tuple[int, int, int, int]:
    """Give each start a task. Its end is a further start, or else its worker's clock."""
    taken, count, busy = uint64(counts[0]), uint64(counts[1]), uint64(counts[2])
    used, worst = uint64(0), 0
    while taken < count and used < uint64(len(times)):
        time = start[taken] + times[used]
        worst = max(worst, as_key(times[used]))
        end[taken] = start[count] = clocks[busy] = time
        is_due = uint64(time <= horizon)
        count, busy = count + is_due, busy + (is_due ^ uint64(1))
        taken, used = taken + uint64(1), used + uint64(1)
    return int64(taken), int64(count), int64(busy), worst


@compiled
def _stop(start: Floats, end: Floats, due: int, busy: Floats, rest: Floats, stack: Ints) -> int:
    """The queue empties in this window: list the ends of the tasks that really start."""
    left = len(rest) - due - len(busy)
    ranked = start.copy()
    order_at(ranked, 0, len(ranked), np.full(1, left), stack)
    first_unused, ties = ranked[left], left
    for i in range(left):
        ties -= ranked[i] < first_unused
    # Of equal starts the first listed count, so a task's own run time has no say in it.
    kept, worst = uint64(0), 0
    for i in range(len(start)):
        is_tied = start[i] == first_unused
        is_real = (start[i] < first_unused) | (is_tied & (ties > 0))
        ranked[kept], worst = end[i], max(worst, as_key(end[i] - start[i]) * is_real)
        kept, ties = kept + uint64(is_real), ties - is_tied
    _copy(start[:due], rest)
    _copy(busy, rest[due:])
    _copy(ranked[:left], rest[due + len(busy) :])
    return worst
