"""What the tasks of a log held, and the nodes on which they did."""

import math
from collections.abc import Iterator

import numpy as np

from .._core.checks import Floats, Ints
from ..logs import Outcome, TaskLog
from ..model.machines import Machine
from ..pilots.usage import MEMORY_MARGIN
from ..timeline.occupancy import most_at_once

_MOST_SPLITS = 16


def needs_in(log: TaskLog, stage: Ints, cores: Floats | Ints) -> Floats:
    """Rows of cores, bytes and GPUs. A task that asked for no memory holds what its stage used.

    It gets a margin unless the log has a timeline, from which its cores show how tightly it packed.
    """
    none = np.zeros(len(stage))
    used = np.zeros(stage.max() + 1)
    if log.peak_memory is not None:
        np.fmax.at(used, stage, np.where(log.has(Outcome.COMPLETED), log.peak_memory, 0))
    asked, gpus = (
        none if column is None else np.nan_to_num(column) for column in (log.memory, log.gpus)
    )
    used *= 1 if log.cores is None and log.start is not None else MEMORY_MARGIN
    return np.column_stack([cores, np.where(asked > 0, asked, used[stage]), gpus])


def peaks(log: TaskLog, needs: Floats, rows: Ints | slice = slice(None)) -> Floats:
    """The most cores, bytes and GPUs that these rows held at once."""
    start = np.asarray(log.start)[rows]
    end = start + log.holding[rows]
    return np.array([most_at_once(start, end, h) if h.any() else 0.0 for h in needs[rows].T])


def asked_for(log: TaskLog, needs: Floats) -> Floats:
    """Memory that was used but not asked for held nothing back."""
    return needs * [1, log.memory is not None, 1]


def node_holding(held: Floats | float, needs: Floats, origin: str, nodes: int = 1) -> Machine:
    """So many nodes that each have room for what was `held`, and for the largest task."""
    cores, memory, gpus = np.maximum(held, needs.max(axis=0)).tolist()
    return Machine(
        cores_per_node=math.ceil(cores),
        memory_per_node=memory,
        gpus_per_node=math.ceil(gpus),
        source=f"{origin}; --machine gives others",
        nodes=nodes,
    )


def nodes_to_hold(log: TaskLog, needs: Floats, node: Machine) -> float:
    """The nodes that the log's run would have filled at its fullest."""
    start = np.asarray(log.start)
    room = node.workers_per_node, node.cores_per_node, node.memory_per_node, node.gpus_per_node
    held = most_at_once(start, start + log.holding), *peaks(log, needs)
    return max(amount / has for amount, has in zip(held, room, strict=True) if has) * (1 - 1e-9)


def logged_nodes(log: TaskLog, needs: Floats) -> Iterator[Machine]:
    """The log's hosts. If it names none: one node that holds its whole run, and then that split."""
    needs, host = asked_for(log, needs), np.zeros(len(needs), int) if log.host is None else log.host
    hosts = np.split(
        np.argsort(host, kind="stable"), np.unique(host, return_counts=True)[1].cumsum()[:-1]
    )
    held = np.array([log.host_cores or 0, log.host_memory or 0, 0])
    if log.start is not None:
        held = np.max([held, *(peaks(log, needs, rows) for rows in hosts)], axis=0)
    if log.host_cores or (log.host is not None and log.start is not None):
        origin = (
            "as far as the log shows" if log.host_cores else "the most that a host held in the log"
        )
        yield node_holding(held, needs, origin, len(hosts))
    elif log.start is not None:
        yield node_holding(held, needs, "the most that the log's run held")
        yield from _splits(held, needs)


def _splits(held: Floats, needs: Floats) -> Iterator[Machine]:
    counts = np.arange(2, held[0] // needs[:, 0].max() + 1, dtype=int)
    counts = counts[(counts <= _MOST_SPLITS / 2) | (held[0] % counts == 0)]
    for count in counts[:: len(counts) // _MOST_SPLITS + 1].tolist():
        yield node_holding(held / count, needs, "which best explains the log's timeline", count)
