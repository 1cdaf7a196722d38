"""A run whose tasks need several cores, memory or GPUs."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._core.checks import Floats, Ints
from .._core.compiling import compiled
from ..kernels import packing
from ..kernels.packing import CORES, GPUS, MEMORY, SLOTS, UNLIMITED, Bins, Cargo
from ..model.needs import Needs, format_memory
from .mappers import Mapper, checked_slot
from .network import bandwidth_between
from .systems import System
from .task_table import TaskTable, TaskView

_GPU_PARTS = 720_720
"""It divides by every number up to 16, so that equal shares fill a GPU exactly."""


def needs_packing(table: TaskTable, system: System) -> bool:
    """Whether anything but a free slot can hold a task up."""
    if table.resources is None:
        return False
    cores, memory, gpus = table.resources.T
    has_limit = np.isfinite(system.groups.memory).any()
    return bool((cores != 1).any() or gpus.any() or (has_limit and memory.any()))


def whole_needs(resources: Floats) -> Ints:
    """Rows of cores, bytes and GPUs, in the columns and units of the packing loop."""
    cores, memory, gpus = resources.T
    needs = np.zeros((len(resources), 4), np.int64)
    needs[:, SLOTS] = cores > 0
    needs[:, CORES], needs[:, MEMORY] = np.minimum([cores, np.ceil(memory)], UNLIMITED // 2)
    for count in np.unique(gpus[gpus > 0]).tolist():
        parts = int(Needs(gpus=count).gpu_share * _GPU_PARTS)
        needs[gpus == count, GPUS] = min(max(parts, 1), UNLIMITED)
    return needs


def whole_room(slots: Any, cores: Any, memory: Any, gpus: Any) -> Ints:
    """The same for what a node has. Any of them may be infinite."""
    room = np.stack([slots, cores, memory, np.multiply(gpus, _GPU_PARTS)], axis=-1)
    return np.minimum(room, UNLIMITED // 2).astype(np.int64)


def cargo_of(table: TaskTable, needs: Ints, suits: Any, priority: Ints) -> Cargo:
    parents = table.spread(np.diff(table.parents.first))
    return packing.make_cargo(table.role, table.children, parents, needs, suits, priority)


def run_packed(
    table: TaskTable, system: System, priority: Ints, mapper: str | Mapper
) -> tuple[Floats, Floats, Ints]:
    """Each task's start, end and first slot."""
    groups, resources = system.groups, np.asarray(table.resources)
    order = np.argsort(-groups.power * (mapper == "fastest"), kind="stable")
    room = whole_room(groups.size, groups.size, groups.memory, groups.gpus)
    first_slot = groups.size.cumsum() - groups.size
    bins = Bins(
        room[order],
        first_slot[order],
        groups.power[order],
        groups.kind[order],
        system.overheads.overhead,
        system.overheads.gap,
    )
    kinds = system.kinds.values
    suits = np.array([[kind in wanted for kind in kinds] for wanted in table.runs_on.values])
    cargo = cargo_of(table, whole_needs(resources), suits[table.runs_on.index], priority)
    require_room(table, cargo, bins)
    has_data = system.has_transfers or callable(mapper) or mapper == "data-locality"
    ask = _asker(table, system, bins, mapper) if has_data else None
    return packing.pack(cargo, table.compute_cost, bins, ask)


def require_room(table: TaskTable, cargo: Cargo, bins: Bins) -> None:
    """Refuse a task that fits no empty node."""
    fits = cargo.needs[:, SLOTS] == 0
    designs = np.column_stack([bins.room, bins.kind])
    designs = np.unique(designs[np.r_[True, (designs[1:] != designs[:-1]).any(axis=1)]], axis=0)
    for *room, kind in designs:
        fits |= (cargo.needs <= room).all(axis=1) & cargo.suits[:, kind]
    if fits.all():
        return
    task = int(fits[cargo.need[table.role]].argmin())
    need = cargo.need[table.role[task]]
    most = designs[cargo.suits[need, designs[:, -1]], :-1].max(axis=0)
    shown: dict[int, tuple[str, Any]] = {
        GPUS: ("GPUs", lambda parts: f"{parts / _GPU_PARTS:g}"),
        CORES: ("cores", "{:,}".format),
        MEMORY: ("of memory", format_memory),
    }
    asked = {
        resource: f"{form(cargo.needs[need, resource])} {word}"
        for resource, (word, form) in shown.items()
    }
    short = [resource for resource in shown if cargo.needs[need, resource] > most[resource]]
    cause = (
        f"{asked[short[0]]}, and a node has at most {shown[short[0]][1](most[short[0]])}"
        if short
        else f"{', '.join(asked.values())}, and no one node has them all"
    )
    raise ValueError(
        f"task {table.name[task]!r:.200} fits no node: it needs {cause}; give larger nodes, or let "
        "the task ask for less"
    )


def _asker(table: TaskTable, system: System, bins: Bins, mapper: str | Mapper) -> packing.Ask:
    """A function that chooses a task's bin, and times the transfers to it."""
    node_of, columns = system.node[bins.first_slot], dict[str, Any]()
    first, step = table.parents

    def ask(task: int, with_room: Ints, slot: Ints) -> tuple[int, float]:
        edges = slice(first[table.role[task]], first[table.role[task] + 1])
        parents, sent = task + step[edges], table.sent[edges]
        sizes = np.where(np.isnan(sent), table.data_size[parents], sent)
        sources, chosen = system.node[slot[parents]], with_room[0]
        held = np.bincount(sources, sizes, len(system.nodes))
        if callable(mapper):
            free = [system.slots[number] for number in bins.first_slot[with_room]]
            inputs: dict[Hashable, float] = {system.nodes[n]: float(held[n]) for n in sources}
            answer = mapper(TaskView(table, task, columns), list(free), inputs)
            numbers = [choice.number for choice in free]
            chosen = with_room[numbers.index(checked_slot(answer, numbers, table, task))]
        elif mapper == "data-locality":
            chosen = with_room[held[node_of[with_room]].argmax()]
        return int(chosen), _fetch_time(*system.routes, sources, sizes, node_of[chosen])

    return ask


@compiled
def _fetch_time(above: Ints, width: Floats, sources: Ints, sizes: Floats, node: int) -> float:
    total = 0.0
    for edge in range(len(sources)):
        total += sizes[edge] / bandwidth_between(above, width, sources[edge], node)
    return total
