"""A workflow's tasks on any number of like nodes, by their cores, memory and GPUs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from ..kernels.packing import CORES, GPUS, MEMORY, SLOTS, Bins, Cargo, like_bins, pack
from ..model.machines import Machine
from ..timeline.engines import Engine
from ..timeline.occupancy import most_at_once
from .packed import cargo_of, require_room, whole_needs, whole_room
from .task_table import TaskTable

_RESOURCES = {"cores": CORES, "memory": MEMORY, "gpus": GPUS, "workers": SLOTS}


class PackedRun(NamedTuple):
    """One entry for each row of the workflow: its tasks, and its junctions, which take no time."""

    cost: Floats
    start: Floats
    end: Floats


@dataclass(frozen=True, eq=False)
class Packing:
    """The ready task of the lowest `priority` goes first, on the first node with room."""

    table: TaskTable
    resources: Floats
    """The cores, bytes and GPUs of each role in the table."""
    priority: Ints
    usual_cost: Floats
    """The seconds for which each row holds them, as the workflow states."""
    node: Machine
    stall: Floats | None = None
    """For which the launcher stands still before each task. A junction needs no entry."""

    def run(self, cost: Floats, nodes: int, engine: Engine) -> PackedRun:
        """`cost` has the engine's handover in it."""
        return self._run(cost, like_bins(min(nodes, self.table.size), self._room), engine)

    def unlimited_run(self, cost: Floats, engine: Engine) -> PackedRun:
        """With room for every task as soon as it is ready."""
        room = whole_room(self.table.size, np.inf, np.inf, np.inf)
        return self._run(cost, like_bins(1, room), engine)

    def _run(self, cost: Floats, bins: Bins, engine: Engine) -> PackedRun:
        bins = bins._replace(launch_gap=engine.gap, lag=engine.lag, most_in_flight=engine.in_flight)
        return PackedRun(cost, *pack(self._cargo, cost, bins, stall=self.stall)[:2])

    @cached_property
    def stage(self) -> Ints:
        """Of each row. A junction has that of the stage whose end it stands for."""
        return self.table.spread(self.table.kinds.index)

    @cached_property
    def share(self) -> Floats:
        """The part of a node that each row takes, among tasks like it."""
        return 1 / self._fitting.min(axis=1)[self._need]

    @cached_property
    def is_task(self) -> np.typing.NDArray[np.bool_]:
        return self.share > 0

    def tasks_of(self, stage: int) -> Ints:
        return np.flatnonzero(self.is_task & (self.stage == stage))

    @property
    def awaited_stages(self) -> list[int]:
        """Those that end in a barrier."""
        return np.unique(self.stage[~self.is_task]).tolist()

    @cached_property
    def work(self) -> Floats:
        """Each row's usual node-seconds."""
        return self.share * self.usual_cost

    @cached_property
    def scarcest(self) -> tuple[str, ...]:
        """What fills the nodes for most of the work, with any resource that does so as well."""
        fills = self._fitting == self._fitting.min(axis=1, keepdims=True)
        fills[:, SLOTS] &= fills.sum(axis=1) == 1
        work = np.bincount(self._need, self.work, len(fills)) @ fills
        return tuple(name for name, index in _RESOURCES.items() if work[index] > 0.9 * work.max())

    @cached_property
    def workers_per_node(self) -> int:
        """The tasks that a node runs at once, of the stage that takes most node-hours."""
        heaviest = self.tasks_of(int(np.bincount(self.stage, self.work).argmax()))
        return round(1 / float(np.median(self.share[heaviest])))

    def useful_nodes(self, engine: Engine) -> int:
        """No more could be kept busy."""
        _, start, end = self.unlimited_run(self.usual_cost, engine)
        return int(np.ceil(most_at_once(start, end, self.share) - 1e-6))

    @cached_property
    def _room(self) -> Ints:
        node = self.node
        cores = np.inf if node.crowds_cores else node.cores_per_node or np.inf
        slots = min(node.workers_per_node or np.inf, cores, self.table.size)
        gpus = node.gpus_per_node if node.has_hardware else np.inf
        return whole_room(slots, cores, node.memory_per_node or np.inf, gpus)

    @cached_property
    def _cargo(self) -> Cargo:
        suits = np.ones((len(self.resources), 1), bool)
        cargo = cargo_of(self.table, whole_needs(self.resources), suits, self.priority)
        require_room(self.table, cargo, like_bins(1, self._room))
        return cargo

    @cached_property
    def _need(self) -> Ints:
        """Each row's index into the distinct needs."""
        return self._cargo.need[self.table.role]

    @cached_property
    def _fitting(self) -> Floats:
        """For each need and each resource, the tasks that a node has room for."""
        needs = self._cargo.needs
        return np.where(needs > 0, self._room // np.maximum(needs, 1), np.inf)
