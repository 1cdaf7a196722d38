"""The arrays of one run, grouped as in Algorithm 1."""

from typing import Any, NamedTuple

import numpy as np

from ..checks import Floats, Ints
from ..compiled import compiled
from ..montecarlo import bitsets
from ..montecarlo.bitsets import Sets
from .systems import System
from .traces import Trace
from .workload import Workload


class Tasks(NamedTuple):
    """M, the workflow model. The fields before `role` have one entry a role, or an edge."""

    first_parent: Ints
    parent_step: Ints
    sent: Floats
    first_child: Ints
    child_step: Ints
    need: Ints
    """The row of `Pool.suits` that says which slots can run it."""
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


class Pool(NamedTuple):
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


def make_tasks(workload: Workload, trace: Trace, *, with_data: bool) -> Tasks:
    unmet = workload.spread(np.diff(workload.parents.first).astype(np.uint32))
    return Tasks(
        *workload.parents,
        workload.sent,
        *workload.children,
        workload.runs_on.index,
        workload.role,
        workload.compute_cost,
        workload.data_size if with_data else workload.compute_cost[:0],
        unmet,
        trace.start,
        trace.end,
        trace.elapsed,
        trace.worker,
    )


def make_waiting(workload: Workload, priority: Ints) -> Waiting:
    places = bitsets.empty_sets(len(workload.runs_on.values), workload.size)
    next_place = _stretches(priority, priority.max() + 1)
    return Waiting(
        priority.astype(np.uint32), next_place, np.empty(workload.size, np.uint32), places
    )


def make_pool(workload: Workload, system: System, preferred: Ints) -> Pool:
    _check_needs(workload, system)
    kinds = system.kinds.values
    preference = np.empty_like(preferred)
    preference[preferred] = np.arange(len(preferred))
    return Pool(
        system.node,
        system.node.searchsorted(np.arange(len(system.nodes) + 1)),
        system.power,
        system.kinds.index,
        np.array([[kind in need for kind in kinds] for need in workload.runs_on.values]),
        preferred,
        preference,
        bitsets.empty_sets(len(kinds), len(preferred)),
        np.zeros(len(preferred), np.uint32),
        *system.routes,
        np.zeros(len(system.nodes)),
        bool(np.isfinite(system.routes.width).sum() > 1),
        system.launch_latency,
        1 / system.launch_rate,
    )


@compiled
def _stretches(priority: Ints, priorities: int) -> Any:
    """The number of tasks ahead of each priority."""
    ahead = np.zeros(priorities + 1, np.uint32)
    for each in priority:
        ahead[each + 1] += 1
    for each in range(priorities):
        ahead[each + 1] += ahead[each]
    return ahead


def _check_needs(workload: Workload, system: System) -> None:
    for number, need in enumerate(workload.runs_on.values):
        if need.isdisjoint(system.slot_counts):
            task = (workload.runs_on.index[workload.role] == number).argmax()
            raise ValueError(
                f"no slot can run task {workload.name[task]!r}: it runs on {sorted(need)}, and the "
                f"system has {sorted(system.slot_counts)}; add such slots, or change its runs_on"
            )
