"""Q, the events to come: when each busy slot's task ends. Ties go to the lowest slot.

A tournament tree holds the events of a small system. On a large one it would wait for memory at
every event, so events past a horizon are only noted. When their turn comes most of them are
sorted in one go, which also shows the loop which tasks to fetch ahead of time.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from .._core.checks import Floats, Ints
from .._core.compiling import compiled, inlined
from . import tournament
from .bitsets import NONE
from .intrinsics import as_key, as_time, select
from .sorting import stable_order

LEAST_CROWD = 4096
"""With fewer events than this, sorting them would not repay the return to Python."""
UNSORTED = -1
_WIDEST_STRIDE = 31  # a prime, so as not to keep step with the slots of a node
_LAST_TIME = np.finfo(float).max  # the horizon, if no sampled slot is busy

_CURSOR = np.dtype(
    [
        ("events", np.int64),
        ("crowd", np.int64),  # the number of events from which far ones are deferred
        ("horizon", float),
        ("first_deferred", float),
        ("next_sorted", np.uint64),
        ("root_time", float),
        ("root_slot", np.uint64),
        ("stale", np.int64),  # a leaf that was taken, and is mostly set again before it matters
    ]
)


class EventQueue(NamedTuple):
    cursor: Any
    keys: Any
    owners: Any
    deferred: Floats
    """By slot; infinite for none."""
    sorted_time: Floats
    """These end with an infinite one."""
    sorted_slot: Ints


def empty_queue(slots: int) -> EventQueue:
    crowd = max(LEAST_CROWD, slots // 8)
    cursor = np.array([(0, crowd, 0.0, np.inf, 0, np.inf, 0, NONE)], _CURSOR)
    never = np.full(slots, np.inf)
    return EventQueue(
        cursor, *tournament.empty_tree(slots), never, np.array([np.inf]), np.array([0])
    )


def sort_ahead(queue: EventQueue) -> EventQueue:
    """Move the horizon past most of the events, and sort the deferred ones before it."""
    cursor, deferred = queue.cursor[0], queue.deferred
    leaves = queue.keys[len(queue.keys) // 2 :].view(float)[: len(deferred)]
    stride = min(1 + len(deferred) // 512, _WIDEST_STRIDE)
    sample = np.minimum(deferred[::stride], leaves[::stride])
    sample = np.sort(np.append(sample[sample < np.inf], _LAST_TIME))
    cursor["horizon"] = max(sample[(len(sample) - 1) * 3 // 5], cursor["first_deferred"])
    times, slots = np.empty(len(deferred) + 1), np.empty(len(deferred) + 1, np.int64)
    count, cursor["first_deferred"] = _take_due(deferred, cursor["horizon"], times, slots)
    order, cursor["next_sorted"] = stable_order(times[: count + 1]), 0
    return queue._replace(sorted_time=times.take(order), sorted_slot=slots.take(order))


@compiled
def _take_due(deferred: Floats, horizon: float, times: Floats, slots: Ints) -> tuple[int, float]:
    """List the events up to the horizon, and an infinite one. Return how many, and the next."""
    never, due, count = as_key(np.inf), as_key(horizon), uint64(0)
    first = never
    for slot in range(len(deferred)):  # with no branch, which would be a toss-up
        key = as_key(deferred[slot])
        times[count], slots[count] = deferred[slot], slot
        count += uint64(key <= due)
        left = select(key <= due, never, key)
        deferred[slot], first = as_time(left), min(first, left)
    times[count], slots[count] = np.inf, 0
    return int64(count), as_time(first)


@inlined
def size(queue: EventQueue) -> int:
    return queue.cursor[0].events


@inlined
def insert(queue: EventQueue, slot: Any, time: float) -> None:
    cursor = queue.cursor[0]
    cursor.events += 1
    if time > cursor.horizon and cursor.events > cursor.crowd:
        queue.deferred[slot] = time
        cursor.first_deferred = min(cursor.first_deferred, time)
    else:
        _set_leaf(queue, slot, time)


@inlined
def extract_min(queue: EventQueue) -> tuple[float, int]:
    """The next event's time and slot. The slot is NONE, or UNSORTED if `sort_ahead` is due."""
    cursor = queue.cursor[0]
    if cursor.stale != NONE:
        _set_leaf(queue, uint64(cursor.stale), np.inf)
    time, slot = queue.sorted_time[cursor.next_sorted], queue.sorted_slot[cursor.next_sorted]
    if min(time, cursor.root_time) >= cursor.first_deferred:
        return time, UNSORTED if cursor.events else NONE
    cursor.events -= 1
    if (cursor.root_time, int64(cursor.root_slot)) < (time, slot):
        cursor.stale = cursor.root_slot
        return cursor.root_time, cursor.stale
    cursor.next_sorted += uint64(1)
    return time, slot


@inlined
def upcoming(queue: EventQueue, ahead: int) -> Any:
    """A guess at the slot whose task ends this many events from now."""
    place = min(int64(queue.cursor[0].next_sorted) + ahead, len(queue.sorted_slot) - 1)
    return uint64(queue.sorted_slot[uint64(place)])


@inlined
def _set_leaf(queue: EventQueue, slot: Any, time: float) -> None:
    cursor = queue.cursor[0]
    key, cursor.root_slot = tournament.replay(queue.keys, queue.owners, slot, time)
    cursor.root_time = as_time(key)
    if int64(slot) == cursor.stale:
        cursor.stale = NONE
