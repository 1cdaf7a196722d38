"""List scheduling on a tournament tree with no data-dependent branch.

Leaf w holds the time at which worker w is next free, and each node the earlier of its children.
A task costs log2(N) conditional moves whatever the run times are, so ties, sorted input and
heavy tails are as quick as anything else. Times are compared as integers: the bits of floats
of zero or more sort as the floats do.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, types, uint64
from numba.extending import intrinsic

from ..checks import Floats, Ints
from ..compiled import compiled
from .inlining import inlined, prefetch

Tree = tuple[Any, Any]
_NODES_BEYOND_CACHE = 2**17
_SUBTREES, _LEVELS_FETCHED = 64, 5


@intrinsic  # type: ignore[untyped-decorator]
def select(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, marked so that LLVM does not make it a branch."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = builder.select(*arguments)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return chosen(condition, chosen, other), emit


@intrinsic  # type: ignore[untyped-decorator]
def as_key(_: Any, time: Any) -> Any:
    return types.int64(time), lambda c, builder, s, args: builder.bitcast(args[0], ir.IntType(64))


@intrinsic  # type: ignore[untyped-decorator]
def as_time(_: Any, key: Any) -> Any:
    return types.float64(key), lambda c, builder, s, args: builder.bitcast(args[0], ir.DoubleType())


def empty_tree(workers: int) -> Tree:
    """Keys and owners of a tree whose leaves are the second half. Spare leaves are never free."""
    leaves = 1 << (workers - 1).bit_length()
    keys = np.full(2 * leaves, np.inf).view(np.int64)
    return keys, np.arange(-leaves, leaves).astype(np.uint32)


@compiled
def play_all(keys: Any, owners: Any) -> tuple[Any, Any]:
    """Fill the nodes from the leaves. Return the root's key and worker."""
    for node in range(len(keys) // 2 - 1, 0, -1):
        winner = 2 * node + (keys[2 * node + 1] < keys[2 * node])
        keys[node], owners[node] = keys[winner], owners[winner]
    return keys[1], uint64(owners[1])


@inlined
def replay(keys: Any, owners: Any, worker: Any, free_at: float) -> tuple[Any, Any]:
    """Change one worker's leaf. Return the root's new key and worker."""
    one = uint64(1)
    leaf = (uint64(len(keys)) >> one) + worker
    key, node = as_key(free_at), leaf
    while node > one:
        keys[node], owners[node] = key, worker
        sibling = node ^ one
        rival = keys[sibling]
        beaten = rival - int64(node & one) < key  # a left sibling, the lower worker, wins a tie
        key = select(beaten, rival, key)
        worker = select(beaten, uint64(owners[sibling]), worker)
        node >>= one
    keys[one] = key  # a lone worker's leaf is the root
    if len(keys) >= _NODES_BEYOND_CACHE:
        _fetch_ahead(keys, owners, leaf)
    return key, worker


@inlined
def _fetch_ahead(keys: Any, owners: Any, leaf: Any) -> None:
    """The new winner of this leaf's subtree has its turn soon, so start to load its path."""
    leaves = uint64(len(keys)) >> uint64(1)
    node = leaves + uint64(owners[leaf // (leaves // uint64(_SUBTREES))])
    for _ in range(_LEVELS_FETCHED):
        prefetch(keys, node)
        prefetch(owners, node)
        node >>= uint64(1)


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


@compiled
def finish_in_place(runs: Floats, workers: int, keys: Any, owners: Any, gap: float = 0.0) -> None:
    """Replace each row of durations by its finish times: in order, but for the last `workers`.

    Launches are at least `gap` apart.
    """
    leaves, bulk = len(keys) // 2, runs.shape[1] - workers
    for run in range(len(runs)):
        row = runs[run]
        for leaf in range(workers):
            keys[leaves + leaf] = as_key(row[leaf] + leaf * gap)  # a sum is never -0.0
        key, worker = play_all(keys, owners)
        launched = (workers - 1) * gap
        for done in range(uint64(bulk)):
            row[done] = as_time(key)
            earliest = as_key(launched + gap)
            launched = as_time(select(key < earliest, earliest, key))
            key, worker = replay(keys, owners, worker, launched + row[done + uint64(workers)])
        for leaf in range(workers):
            row[bulk + leaf] = as_time(keys[leaves + leaf])


@compiled
def invert_in_place(levels: Floats, guide: Any, pieces: Floats) -> None:
    """Replace uniform draws by run times. See `draws.quantile_table` for the arguments."""
    for i in range(len(levels)):
        level = levels[i]
        piece = uint64(guide[uint64(level * len(guide))])
        piece += uint64(level >= pieces[piece, 0])  # the usual step, taken without a branch
        while level >= pieces[piece, 0]:
            piece += uint64(1)
        levels[i] = pieces[piece, 1] + pieces[piece, 2] * (pieces[piece, 0] - level)
