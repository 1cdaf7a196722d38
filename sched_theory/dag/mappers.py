"""Which free slot a task gets."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numba import uint64

from .._core.checks import Ints
from .._core.compiling import compiled, inlined
from ..kernels import bitsets
from .state import SlotPool, Tasks
from .systems import Slot, System
from .task_table import TaskTable, TaskView

MAPPERS = ("first-free", "fastest", "data-locality")
Mapper = Callable[[TaskView, list[Slot], dict[Hashable, float]], Slot]
"""From a task, the free slots that can run it and its input bytes by node, to one of the slots."""


def preferred_slots(system: System, mapper: str | Mapper) -> Ints:
    """The slots, in the order that a mapper tries them."""
    if mapper == "fastest":
        return np.argsort(-system.power, kind="stable")
    return np.arange(len(system.power))


@inlined
def first_free(pool: SlotPool, need: int) -> int:
    """The preference of the best free slot that meets a need, or `bitsets.NONE`."""
    best = bitsets.NONE
    for kind in range(len(pool.free)):
        if pool.suits[uint64(need), kind]:
            best = min(best, bitsets.least(pool.free, kind))
    return best


@inlined
def nearest_data(tasks: Tasks, pool: SlotPool, task: int, need: int) -> int:
    """The first free slot on the node that holds most of a task's input."""
    role = tasks.role[task]
    edges = range(tasks.first_parent[role], tasks.first_parent[role + 1])
    for edge in edges:
        node, size = task_input(tasks, pool, task, edge)
        pool.held[node] += size
    best, most = first_free(pool, need), 0.0
    for edge in edges:
        node, _ = task_input(tasks, pool, task, edge)
        held, pool.held[node] = pool.held[node], 0.0
        if held > 0 and held >= most:
            slot = _next_free(pool, need, pool.first_slot[node])
            if slot < pool.first_slot[node + 1] and (held > most or slot < best):
                best, most = slot, held
    return best


@inlined
def task_input(tasks: Tasks, pool: SlotPool, task: int, edge: int) -> tuple[int, float]:
    """The node on which a parent ran, and the bytes that the task reads from it."""
    parent, sent = task + tasks.parent_step[edge], tasks.sent[edge]
    return pool.node[tasks.slot[parent]], tasks.data_size[parent] if np.isnan(sent) else sent


def asker(
    mapper: Mapper, table: TaskTable, system: System, tasks: Tasks, pool: SlotPool
) -> Callable[[int], int]:
    """A function that asks the user's mapper for a task's slot, and checks the answer."""
    slots = np.fromiter(system.slots, object)
    columns: dict[str, Any] = {}

    def ask(task: int) -> int:
        free, sources = _choices(tasks, pool, task)
        inputs: dict[Hashable, float] = {}
        for node, size in sources:
            inputs[system.nodes[node]] = inputs.get(system.nodes[node], 0.0) + size
        chosen = mapper(TaskView(table, task, columns), slots[free].tolist(), inputs)
        return checked_slot(chosen, free, table, task)

    return ask


def checked_slot(chosen: Any, free: Any, table: TaskTable, task: int) -> int:
    """The number of the slot that a user's mapper chose, if it is one of those offered."""
    if not (isinstance(chosen, Slot) and chosen.number in free):
        raise ValueError(
            f"the mapper chose {chosen!r} for task {table.name[task]!r}: "
            "return one of the free slots that it is given"
        )
    return int(chosen.number)


@compiled
def _choices(tasks: Tasks, pool: SlotPool, task: int) -> tuple[Ints, list[tuple[int, float]]]:
    role, free = tasks.role[task], []
    slot = _next_free(pool, tasks.need[role], 0)
    while slot != bitsets.NONE:
        free.append(slot)
        slot = _next_free(pool, tasks.need[role], slot + 1)
    edges = range(tasks.first_parent[role], tasks.first_parent[role + 1])
    return np.array(free), [task_input(tasks, pool, task, edge) for edge in edges]


@inlined
def _next_free(pool: SlotPool, need: int, lowest: Any) -> int:
    """The first free slot from `lowest` on, for mappers that prefer slots by their number."""
    best = bitsets.NONE
    for kind in range(len(pool.free)):
        if pool.suits[need, kind]:
            best = min(best, bitsets.least_from(pool.free, kind, lowest))
    return best
