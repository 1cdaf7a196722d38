"""The machine: nodes of slots, a network and a launcher."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.display import Result, Rows, Summary, counted, listed
from .._core.units import seconds
from ..model.machines import Machine
from ..model.needs import format_memory, memory_size
from ..model.overheads import Overheads
from .network import Routes, speed, uniform_routes, widest_routes
from .workflows import Labels

MOST_SLOTS = 2**24


@dataclass(frozen=True)
class Slots:
    """Like slots on one node. Each runs one task at a time.

    Parameters
    ----------
    count
        How many there are.
    power
        A task takes compute_cost / power seconds.
    kind
        Only a task whose `runs_on` has this word can use them.
    """

    count: int
    power: float = 1.0
    kind: str = "cpu"


@dataclass(frozen=True)
class Node:
    """A node that runs as many tasks at once as its cores, memory and GPUs allow.

    Parameters
    ----------
    cores
        Each is a "cpu" slot.
    memory
        Bytes, or text such as '64G'. By default it is no limit.
    gpus
        For tasks that ask for `gpus` beside their cores.
    power
        A task takes compute_cost / power seconds, however many cores it holds.

    Examples
    --------
    >>> System([Node(32, "128G", gpus=4)] * 2)
    2 nodes with 64 cpu slots, 256 GiB and 8 GPUs
    """

    cores: int
    memory: float | str | None = None
    gpus: int = 0
    power: float = 1.0


class SlotGroups(NamedTuple):
    """Like slots on one node, with the memory and GPUs that they share. One entry a group."""

    size: Any
    power: Any
    kind: Any
    memory: Any
    gpus: Any


class Slot(NamedTuple):
    """One slot, as a mapper sees it.

    Attributes
    ----------
    number, node
        Its number in the system, from 0, and the name of its node.
    power, kind
        As for `Slots`.
    """

    number: int
    node: Hashable
    power: float
    kind: str


NodeLike = int | Node | Slots | Sequence[Slots]


class System(Result):
    """Nodes of slots. Slots are numbered from 0, node by node.

    Parameters
    ----------
    nodes
        A list of nodes, named 0, 1, ..., or a mapping from names to nodes. A node is a `Node`,
        a number of CPU slots of power 1, `Slots`, or a list of `Slots`.
    topology
        A networkx graph of the nodes and any switches. Edges carry `bandwidth`, in bytes a second.
    bandwidth
        One bandwidth between all nodes, in place of a topology. With neither, data moves at once.
    launch_latency
        The time from a task's launch to its start.
    launch_rate
        The most launches a second, over the whole system.
    startup
        The time before the first launch.

    Attributes
    ----------
    nodes
        Their names.
    slots, slot_counts
        Every `Slot`, and the number of each kind.
    has_transfers
        Whether data takes time to move.

    Examples
    --------
    >>> System([[Slots(102), Slots(6, power=20, kind="gpu")]] * 256, bandwidth=25e9)
    256 nodes with 26,112 cpu slots and 1,536 gpu slots
    """

    def __init__(
        self,
        nodes: Sequence[NodeLike] | Mapping[Any, NodeLike],
        topology: Any = None,
        *,
        bandwidth: float | None = None,
        launch_latency: float | str = 0.0,
        launch_rate: float = np.inf,
        startup: float | str = 0.0,
    ) -> None:
        if not isinstance(nodes, Mapping | list | tuple) or not nodes:
            raise ValueError(f"nodes is {nodes!r}: give a list, such as [8] * 4 for 4 nodes of 8")
        named = dict(nodes.items() if isinstance(nodes, Mapping) else enumerate(nodes))
        # A large system repeats a few nodes, which need checking only once.
        designs = {id(node): node for node in named.values()}
        checked = {key: _groups(node) for key, node in designs.items()}
        groups = [(n, *s) for n, node in enumerate(named.values()) for s in checked[id(node)]]
        node, counts, power, kind, memory, gpus = zip(*groups, strict=True) if groups else [()] * 6
        checks.count(sum(counts), "the number of slots", most=MOST_SLOTS)
        kinds = Labels.of(kind)

        self.nodes: tuple[Hashable, ...] = tuple(named)
        self.node = np.repeat(node, counts)
        """Each slot's node, as an index into `nodes`."""
        self.power = np.repeat(power, counts)
        self.kinds = Labels(kinds.values, np.repeat(kinds.index, counts))
        columns = map(np.array, (counts, power, kinds.index, memory, gpus))
        self.groups = SlotGroups(*(column[np.array(counts) > 0] for column in columns))
        self.routes = _routes(self.nodes, topology, bandwidth)
        self.overheads = Overheads(
            seconds(startup, "startup"),
            seconds(launch_latency, "launch_latency"),
            speed(launch_rate, "launch_rate"),
        )

    def as_machine(self) -> Machine:
        """The same cluster as a forecast takes it, which needs like nodes and no network."""
        size, power, _, memory, gpus = self.groups
        is_alike = len(size) == len(self.nodes) and all((c == c[0]).all() for c in self.groups)
        if not is_alike or power[0] != 1 or list(self.slot_counts) != ["cpu"] or self.has_transfers:
            raise ValueError(
                f"a forecast needs like nodes of cpu slots of power 1, with no network, and this "
                f"is {self}: run it with dag.simulate"
            )
        return Machine(
            cores_per_node=int(size[0]),
            memory_per_node=float(memory[0]) if memory[0] < np.inf else 0.0,
            gpus_per_node=int(gpus[0]),
            nodes=len(self.nodes),
            overheads=self.overheads,
        )

    @property
    def has_transfers(self) -> bool:
        """Whether data takes time to move."""
        return bool(np.isfinite(self.routes.width).sum() > 1)

    @cached_property
    def slots(self) -> list[Slot]:
        columns = zip(self.node.tolist(), self.power.tolist(), self.kinds.index, strict=True)
        return [
            Slot(number, self.nodes[node], power, self.kinds.values[kind])
            for number, (node, power, kind) in enumerate(columns)
        ]

    @cached_property
    def slot_counts(self) -> dict[str, int]:
        """The number of slots of each kind that there is."""
        counts = enumerate(np.bincount(self.kinds.index).tolist())
        return {self.kinds.values[kind]: count for kind, count in counts if count}

    def rows(self) -> Rows:
        """One for each slot."""
        return [slot._asdict() for slot in self.slots]

    def summary(self) -> Summary:
        parts = [f"{count:,} {kind} slots" for kind, count in self.slot_counts.items()]
        memory, gpus = self.groups.memory.sum(), int(self.groups.gpus.sum())
        parts += [format_memory(memory)] * bool(memory < np.inf) + [counted(gpus, "GPU")] * (
            gpus > 0
        )
        return [f"{counted(len(self.nodes), 'node')} with {listed(parts)}"]


def _groups(node: Any) -> list[tuple[Any, ...]]:
    """For each, the fields of `SlotGroups`."""
    if isinstance(node, Node):
        memory = np.inf if node.memory in (None, np.inf) else memory_size(node.memory or 0)
        gpus = checks.count(node.gpus, "a node's gpus", least=0)
        cores = checks.count(node.cores, "a node's cores")
        return [(cores, speed(node.power, "power"), "cpu", memory, gpus)]
    parts = node if isinstance(node, list | tuple) else [node]
    return [_checked(part if isinstance(part, Slots) else Slots(part)) for part in parts]


def _checked(slots: Slots) -> tuple[Any, ...]:
    count = checks.count(slots.count, "a number of slots", least=0)
    return count, speed(slots.power, "power"), slots.kind, np.inf, 0


def _routes(nodes: Sequence[Hashable], topology: Any, bandwidth: float | None) -> Routes:
    if topology is None:
        width = np.inf if bandwidth is None else speed(bandwidth, "bandwidth")
        return uniform_routes(len(nodes), width)
    if bandwidth is not None:
        raise ValueError("both a topology and a bandwidth are given: leave one out")
    return widest_routes(nodes, topology)
