"""Many runs of tasks in a given order. Each row of durations is replaced by its finish times."""

import numpy as np
from numba import uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled
from . import tournament, vectors
from .intrinsics import as_key, as_time, select
from .sorting import order_at
from .vectors import WIDTH

MOST_IN_LANES = 128
"""With more workers than this, a step through all their clocks costs more than one up a tree."""


def has_lanes(runs: int, workers: int) -> bool:
    return workers * WIDTH <= MOST_IN_LANES * min(runs, WIDTH)


def finish(runs: Floats, workers: int, places: Ints, gap: float = 0.0) -> None:
    """The finish times rise, but the drain's only at `places`. Launches are `gap` or more apart."""
    bulk, done, clocks = runs.shape[1] - workers, 0, runs[:, :workers]
    if gap:
        clocks += gap * np.arange(workers)
    if (clocks[0, 1:] <= clocks[0, :-1]).all() and (clocks[:, 1:] <= clocks[:, :-1]).all():
        clocks[:] = clocks[:, ::-1]
    else:
        clocks.sort()
    if has_lanes(len(runs), workers):
        steps = np.diff(runs[0, workers : workers + 32])  # in a sorted queue, few ends sink far
        is_sorted = (steps <= 0).all() or (steps >= 0).all()
        _in_lanes(runs, workers, gap, 8 if is_sorted else workers)
        return
    # A batch is the tasks that start before any of them ends. They take the sorted clocks in turn.
    clocks += 0.0  # times are compared as integers, and a sum is never -0.0
    tree, stretch = None, workers
    while done < bulk:
        if done:
            _sort_first(runs[:, done : done + workers], bulk - done)
        size = 0 if gap else _batch_size(runs, done, workers)
        if size >= min(max(workers // 3, 2000 // len(runs)), bulk - done):
            runs[:, done + workers : done + workers + size] += runs[:, done : done + size]
            stretch = workers
        else:  # too few to repay a sort, so the tree takes over, for longer each time
            stretch *= 2
            size = bulk - done if gap else min(max(stretch, 4000 // len(runs)), bulk - done)
            _by_tree(
                runs, done, size, workers, gap, *(tree := tree or tournament.empty_tree(workers))
            )
        done += size
    _order_drain(runs, bulk, places)


def _sort_first(clocks: Floats, count: int) -> None:
    """No more of the earliest clocks than there are tasks to take them."""
    if count < clocks.shape[1] // 2:
        clocks.partition(count)
        clocks = clocks[:, :count]
    clocks.sort()


@compiled
def _order_drain(runs: Floats, bulk: int, places: Ints) -> None:
    stack = np.empty((128, 4), np.int64)
    for run in range(len(runs)):
        order_at(runs[run], bulk, runs.shape[1], places, stack)


@compiled
def _batch_size(runs: Floats, done: int, workers: int) -> int:
    """The largest that suits every run."""
    size = min(workers, runs.shape[1] - workers - done)
    for run in range(len(runs)):
        clocks, durations = runs[run, done : done + size], runs[run, done + workers :]
        first_end = as_key(np.inf)
        for task in range(size):
            first_end = min(first_end, as_key(clocks[task] + durations[task]))
        # No task ends before it starts, so those past the batch do not change its first end.
        size = np.searchsorted(clocks, as_time(first_end), "right")
    return size


@compiled
def _by_tree(
    runs: Floats, done: int, size: int, workers: int, gap: float, keys: Ints, owners: Ints
) -> None:
    leaves = len(keys) // 2
    for run in range(len(runs)):
        row = runs[run, done:]
        for leaf in range(workers):
            keys[leaves + leaf] = as_key(row[leaf])
        key, worker = tournament.play_all(keys, owners)
        launched = (workers - 1) * gap
        for task in range(uint64(size)):
            row[task] = as_time(key)
            earliest = as_key(launched + gap)
            launched = as_time(select(key < earliest, earliest, key))
            end = launched + row[task + uint64(workers)]
            key, worker = tournament.replay(keys, owners, worker, end)
        for leaf in range(workers):
            row[size + leaf] = as_time(keys[leaves + leaf])


@compiled
def _in_lanes(runs: Floats, workers: int, gap: float, depth: int) -> None:
    """One run in each lane. The clocks stay sorted, as each new end sinks through them.

    After each `depth` places, it stops if it has come to rest in every lane.
    """
    tasks, stretch = runs.shape[1], 256
    # The tasks of a stretch follow the clocks, as they do in a row.
    tile, launcher = np.zeros((workers + stretch, WIDTH)), np.full((2, WIDTH), gap)
    for first in range(0, len(runs), WIDTH):
        rows = runs[first : first + WIDTH]
        launcher[1] = (workers - 1) * gap
        pause, launched = vectors.load(launcher, 0), vectors.load(launcher, 1)
        for done in range(0, tasks - workers, stretch):
            size = min(stretch, tasks - workers - done)
            squares = (workers + size) // WIDTH * WIDTH * (len(rows) == WIDTH)
            for i in range(0, squares, WIDTH):
                vectors.copy_transposed(rows, done + i, tile, i * WIDTH)
            for lane in range(len(rows)):
                for i in range(squares, workers + size):
                    tile[i, lane] = rows[lane, done + i]
            for task in range(size):
                launched = vectors.most(vectors.add(launched, pause), vectors.load(tile, task))
                end = vectors.add(launched, vectors.load(tile, task + workers))
                later, top = end, task + workers - 1
                while top > task:
                    bottom = max(top - depth, task)
                    for place in range(top, bottom, -1):
                        clock = vectors.load(tile, place)
                        vectors.store(tile, place + 1, vectors.most(clock, later))
                        later = vectors.least(clock, end)
                    top = bottom
                    if vectors.none_above(vectors.load(tile, top), end):
                        break
                vectors.store(tile, top + 1, later)
            for i in range(0, squares, WIDTH):
                vectors.copy_transposed(tile, i * WIDTH, rows, done + i)
            for lane in range(len(rows)):
                for i in range(squares, workers + size):
                    rows[lane, done + i] = tile[i, lane]


@compiled
def idle_times(runs: Floats, bulk: int, ranks: Ints) -> Floats:
    """Up to each of the rising ranks: the waits of the workers whose last task has ended.

    A row need only be in order at those ranks, and where the drain begins.
    """
    idle = np.zeros((len(runs), len(ranks)))
    for run in range(len(runs)):
        row, total, counted, before = runs[run], 0.0, bulk, 0.0
        for column, rank in enumerate(ranks):
            if rank > bulk:
                until = row[rank - 1]
                total += (counted - bulk) * (until - before)
                for task in range(uint64(counted), uint64(rank)):
                    total += until - row[task]
                idle[run, column], counted, before = total, rank, until
    return idle


@compiled
def launch_waits(free: Floats, gap: float, until: Floats) -> Floats:
    """How long workers that were `free` waited for the launcher, up to each of the rising times."""
    waits, start = np.empty(until.shape), np.empty(free.shape[1])
    for run in range(len(free)):
        row, launched = free[run], -gap
        for task in range(len(row)):
            start[task] = launched = max(row[task], launched + gap)
        started, past = 0, 0.0
        for column, time in enumerate(until[run]):
            while started < len(row) and start[started] <= time:
                past, started = past + start[started] - row[started], started + 1
            waiting, waits[run, column] = started, past
            while waiting < len(row) and row[waiting] < time:
                waits[run, column] += time - row[waiting]
                waiting += 1
    return waits
