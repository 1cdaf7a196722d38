"""The worker that is free first: a tournament tree with no data-dependent branch.

Leaf w holds the time at which worker w is next free, and each node the earlier of its children.
A task costs log2(N) conditional moves whatever the run times are, so ties, sorted input and
heavy tails are as quick as anything else. Times are compared as integers: the bits of floats
of zero or more sort as the floats do.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled, inlined
from .intrinsics import as_key, as_time, prefetch, select

Tree = tuple[Any, Any]
_NODES_BEYOND_CACHE = 2**17
_SUBTREES, _LEVELS_FETCHED = 64, 5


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
