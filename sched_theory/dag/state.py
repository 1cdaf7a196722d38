"""The arrays of one run, grouped as in Algorithm 1."""

from typing import Any, NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from .._core.compiling import compiled
from ..kernels import bitsets
from ..kernels.bitsets import Sets
from .systems import System
from .task_table import TaskTable
from .traces import Trace


class Tasks(NamedTuple):
    """M, the workflow model. The fields before `role` have one entry a role, or an edge."""

    first_parent: Ints
    parent_step: Ints
    sent: Floats
    first_child: Ints
    child_step: Ints
    need: Ints
    """The row of `SlotPool.suits` that says which slots can run it."""
    role: Any
    cost: Floats
    data_size: Floats
    unmet: Any
    """The parents that have yet to end."""
    start: Floats
    end: Floats
    elapsed: Floats
    slot: Ints


class Waiting(NamedTuple):
    """W. Each priority owns a stretch of `line`, which its tasks fill as they become ready."""

    priority: Any
    next_place: Any
    line: Any
    places: Sets
    """For each need, the places in the line whose task still waits."""


class SlotPool(NamedTuple):
    """S, the system model."""

    node: Ints
    first_slot: Ints
    """Of each node, and one more."""
    power: Floats
    kind: Ints
    suits: Any
    """Whether each need is met by each kind of slot."""
    preferred: Ints
    """The slots, in the order that the mapper tries them."""
    preference: Ints
    """Each slot's place in that order."""
    free: Sets
    """For each kind, the preferences of its free slots."""
    running: Any
    """Each slot's latest task."""
    above: Ints
    width: Floats
    held: Floats
    """Room to add up a task's inputs by node; zero between uses."""
    has_transfers: bool
    launch_latency: float
    launch_gap: float


def make_tasks(table: TaskTable, trace: Trace, *, with_data: bool) -> Tasks:
    unmet = table.spread(np.diff(table.parents.first).astype(np.uint32))
    return Tasks(
        *table.parents,
        table.sent,
        *table.children,
        table.runs_on.index,
        table.role,
        table.compute_cost,
        table.data_size if with_data else table.compute_cost[:0],
        unmet,
        trace.start,
        trace.end,
        trace.elapsed,
        trace.worker,
    )


def make_waiting(table: TaskTable, priority: Ints) -> Waiting:
    places = bitsets.empty_sets(len(table.runs_on.values), table.size)
    next_place = _stretches(priority, priority.max() + 1)
    return Waiting(priority.astype(np.uint32), next_place, np.empty(table.size, np.uint32), places)


def make_pool(table: TaskTable, system: System, preferred: Ints) -> SlotPool:
    kinds = system.kinds.values
    preference = np.empty_like(preferred)
    preference[preferred] = np.arange(len(preferred))
    return SlotPool(
        system.node,
        system.node.searchsorted(np.arange(len(system.nodes) + 1)),
        system.power,
        system.kinds.index,
        np.array([[kind in need for kind in kinds] for need in table.runs_on.values]),
        preferred,
        preference,
        bitsets.empty_sets(len(kinds), len(preferred)),
        np.zeros(len(preferred), np.uint32),
        *system.routes,
        np.zeros(len(system.nodes)),
        system.has_transfers,
        system.overheads.overhead,
        system.overheads.gap,
    )


@compiled
def _stretches(priority: Ints, priorities: int) -> Any:
    """The number of tasks ahead of each priority."""
    ahead = np.zeros(priorities + 1, np.uint32)
    for level in priority:
        ahead[level + 1] += 1
    for level in range(priorities):
        ahead[level + 1] += ahead[level]
    return ahead


def check_kinds(table: TaskTable, system: System) -> None:
    for number, need in enumerate(table.runs_on.values):
        if need.isdisjoint(system.slot_counts):
            task = (table.runs_on.index[table.role] == number).argmax()
            raise ValueError(
                f"no slot can run task {table.name[task]!r}: it runs on {sorted(need)}, and the "
                f"system has {sorted(system.slot_counts)}; add such slots, or change its runs_on"
            )
