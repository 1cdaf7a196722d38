"""The two-stage kernel: pipelines whose stages are scheduled apart, on like workers.

All of a run's tasks get a place in one line: stage by stage, and by priority within a
stage. A task that ends makes at most one other ready, so its worker takes the first that
waits, and a worker that finds none is never needed again.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled, inlined
from . import bitsets, replicated, tournament
from .bitsets import NONE, Sets
from .intrinsics import as_key, as_time
from .sorting import stable_order

_LEAST_IN_BATCHES = 1000
"""Workers: with fewer, the batches of `replicated` do not repay the return to Python."""


class Runs(NamedTuple):
    """One row a run."""

    ends: Floats
    """When whole pipelines end: rising."""
    free: Floats
    """When the worker of each launch was free: rising."""
    start: Floats
    """By place in the line."""


def run(times: Floats, priority: Floats, workers: int, gap: float) -> Runs:
    """Schedule `times`, which like `priority` are by stage, run and pipeline.

    The highest priority goes first, and launches are at least `gap` apart.
    """
    stages, count, pipelines = times.shape
    order = np.empty(times.shape, np.int64)
    for stage, keys in enumerate(priority):
        order[stage] = _falling_order(keys) if keys.any() else np.arange(pipelines)
    runs = Runs(np.empty((count, pipelines)), *np.empty((2, count, stages * pipelines)))
    waiting, tree = bitsets.empty_sets(1, stages * pipelines), tournament.empty_tree(workers)
    in_batches = not gap and workers >= _LEAST_IN_BATCHES
    ended = _run_all(times, order, workers, gap, in_batches, waiting, *tree, runs)
    for row in np.flatnonzero(ended < pipelines):
        rest, last = runs.ends[row, ended[row] :], runs.start[row, -pipelines:]
        replicated.finish(rest[None], workers, np.zeros(0, np.int64))
        rest[-workers:].sort()
        runs.free[row, workers - len(rest) :] = last[last < 0] = rest[:-workers]
    return runs


def _falling_order(keys: Floats) -> Ints:
    if keys.shape[1] < 2000:
        return np.argsort(keys)[:, ::-1]
    return np.array([stable_order(row)[::-1] for row in keys])


@compiled
def _run_all(
    times: Floats,
    order: Ints,
    workers: int,
    gap: float,
    in_batches: bool,
    waiting: Sets,
    keys: Any,
    owners: Any,
    runs: Runs,
) -> Ints:
    """Count the pipelines that ended in each run. `in_batches`, it stops when only a queue is left.

    The rest of its `ends` are then the workers' clocks and that queue, whose `start` is negative.
    """
    stages, count, pipelines = times.shape
    cost, successor = np.empty(stages * pipelines), np.empty(stages * pipelines, np.int64)
    later, then = np.empty(pipelines, np.int64), np.empty(workers, np.int64)
    ended = np.empty(count, np.int64)
    for run in range(count):
        later[:] = NONE
        for stage in range(stages - 1, -1, -1):
            for turn in range(pipelines):
                pipeline = uint64(order[stage, run, turn])
                place = uint64(stage * pipelines + turn)
                cost[place], successor[place] = times[stage, run, pipeline], later[pipeline]
                later[pipeline] = place
        row = Runs(runs.ends[run], runs.free[run], runs.start[run])
        row.start[:] = -1.0
        ended[run] = done = _run(cost, successor, gap, in_batches, waiting, keys, owners, then, row)
        if done < pipelines:
            waiting[:] = 0
            for worker in range(workers):
                row.ends[done + worker] = as_time(keys[len(keys) // 2 + worker])
            queued = done + workers
            for last in range(len(cost) - pipelines, len(cost)):
                if row.start[last] < 0:
                    row.ends[queued], queued = cost[last], queued + 1
    return ended


@inlined
def _run(
    cost: Floats,
    successor: Ints,
    gap: float,
    in_batches: bool,
    waiting: Sets,
    keys: Any,
    owners: Any,
    then: Ints,
    row: Runs,
) -> int:
    """`then` holds, for each worker, the place of the task that its own makes ready."""
    (ends, free, start), workers, leaves = row, len(then), len(keys) // 2
    for first in range(workers):
        keys[leaves + first] = as_key(cost[first] + first * gap)
        then[first], free[first], start[first] = successor[first], 0.0, first * gap
    key, worker = tournament.play_all(keys, owners)
    launches, launched, done = workers, (workers - 1) * gap, 0
    awaited = len(cost) - len(ends)
    while done < len(ends):
        if in_batches and not awaited and len(cost) - launches > workers // 4:
            break
        now = as_time(key)
        if then[worker] == NONE:
            ends[done] = now
            done += 1
        else:
            bitsets.add(waiting, 0, then[worker])
            awaited -= 1
        place, end = launches, np.inf
        if launches >= len(ends):
            place = bitsets.least(waiting, 0)
        if place != NONE:
            if launches >= len(ends):
                bitsets.remove(waiting, 0, place)
            free[launches], launched = now, max(now, launched + gap)
            start[uint64(place)] = launched
            launches += 1
            then[worker], end = successor[uint64(place)], launched + cost[uint64(place)]
        key, worker = tournament.replay(keys, owners, worker, end)
    return done
