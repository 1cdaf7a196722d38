"""Which waiting task goes first: the one with the least key, then the one that was ready first.

Keys are known before the run, so they are sorted once and the event loop compares none.
"""

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.compiling import compiled
from ..kernels.sorting import stable_order
from .task_table import TaskTable, TaskView, in_batches

Key = Callable[[TaskView], Any]

ORDERERS: dict[str, Key] = {
    "fifo": lambda task: (),
    "shortest-first": lambda task: task.compute_cost,
    "longest-first": lambda task: -task.compute_cost,
    "critical-path": lambda task: -task.critical_path,
    "two-stage": lambda task: (task.stage, -task.parent_cost),
}


def priorities(table: TaskTable, orderer: str | Key) -> Ints:
    """Small whole numbers of zero or more that sort, and tie, as the tasks' keys do."""
    if callable(orderer):
        parts = _keys_in_turn(table, orderer)
    else:
        key = ORDERERS[checks.choice(orderer, tuple(ORDERERS), "orderer")]
        keys = key(TaskView(table, slice(None), {}))
        parts = keys if isinstance(keys, tuple) else [keys]
    if not parts:
        return np.zeros(table.size, np.int64)
    combined = _ranks(parts[0])
    for part in map(_ranks, parts[1:]):
        combined *= part.max() + 1
        combined += part
        if combined.max() > 2 * table.size:
            combined = _ranks(combined)
    return combined


def _keys_in_turn(table: TaskTable, key: Key) -> Sequence[Any]:
    """Columns of floats where the keys are numbers or like tuples of them, or else of objects."""
    with suppress(TypeError, ValueError, struct.error):
        columns = np.hstack([_as_floats(keys) for keys in in_batches(table, key)])
        if not np.abs(columns).max(where=np.isfinite(columns), initial=0) >= 2**53:  # or rounded
            return list(columns)
    return [np.fromiter(chain.from_iterable(in_batches(table, key)), object)]


def _as_floats(keys: list[Any]) -> Floats:
    parts = zip(*keys, strict=True) if isinstance(keys[0], tuple) else [keys]
    packed = b"".join(struct.pack(f"{len(keys)}d", *part) for part in parts)
    return np.frombuffer(packed).reshape(-1, len(keys))


def _ranks(keys: Any) -> Ints:
    if keys.dtype.kind in "biu" and int(keys.max()) - int(keys.min()) < len(keys):
        return np.subtract(keys, keys.min(), dtype=np.int64)
    if (undefined := keys != keys).any():
        raise ValueError(f"the orderer's key for task {undefined.argmax()} is nan: give a number")
    if keys.dtype == float:
        # The first key often ties with many, as for all tasks with no parents. One stands for them.
        needs_sorting = keys != keys[0]
        needs_sorting[0] = True
        tasks = np.flatnonzero(needs_sorting)
        return _ranks_along(tasks.take(stable_order(keys.take(tasks))), keys)
    try:
        return np.unique(keys, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(
            f"the orderer's keys cannot be sorted ({error}): return a number or a tuple of them"
        ) from None


@compiled
def _ranks_along(order: Ints, keys: Any) -> Ints:
    """`order` may leave out the keys that tie with the first."""
    ranks, rank, last = np.empty(len(keys), np.int64), 0, keys[order[0]]
    for task in order:
        rank += keys[task] != last
        ranks[task], last = rank, keys[task]
    first_rank = ranks[0]
    for task in range(len(keys)):
        ranks[task] = first_rank if keys[task] == keys[0] else ranks[task]
    return ranks
