"""The node on which a workflow is to run: a machine's, plain slots, or that which its log shows."""

import math
from dataclasses import dataclass

import numpy as np

from .._core import checks
from .._core.checks import Floats
from .._core.display import counted, listed
from ..dag.logged import LoggedWorkflow
from ..model.machines import Machine
from ..model.needs import Needs, format_memory
from ..timeline.occupancy import most_at_once

_LEAST_MEMORY_A_CORE = 2 * 2**30
"""A node whose memory is not stated is trusted to have this much."""


@dataclass(frozen=True)
class NodeSize:
    """What is infinite is no limit."""

    tasks: float = math.inf
    cores: float = math.inf
    memory: float = math.inf
    gpus: float = math.inf
    origin: str = ""
    """Where the figures come from, as the end of a sentence."""
    noun: str = "node"

    def describe(self) -> str:
        parts = [
            *([counted(int(self.cores), "core")] if self.cores < math.inf else []),
            *[format_memory(self.memory)] * (self.memory < math.inf),
            *([counted(int(self.gpus), "GPU")] if 0 < self.gpus < math.inf else []),
            *([f"room for {counted(int(self.tasks), 'task')}"] if self.tasks < math.inf else []),
        ]
        return f"A {self.noun} has {listed(parts)}{self.origin}."


PLAIN_SLOT = NodeSize(1, origin=", whatever that needs", noun="worker")


def node_size(workflow: LoggedWorkflow, machine: Machine, per_node: int | None) -> NodeSize:
    """As for independent tasks, the user's own count may crowd the cores, but nothing else."""
    tasks = math.inf if per_node is None else checks.count(per_node, "workers_per_node")
    resources = workflow.resource_rows
    if machine.name or machine.cores_per_node:
        if not (per_node or machine.cores_per_node):
            machine.fit(Needs(float(resources[:, 0].max())))  # refuses tasks of several cores
        size = NodeSize(
            per_node or machine.workers_per_node or math.inf,
            math.inf if per_node else machine.cores_per_node or math.inf,
            machine.memory_per_node or math.inf,
            machine.gpus_per_node,
            "" if machine.memory_per_node else "; its memory is not stated, and taken as enough",
        )
        _require_memory_figure(workflow, machine, size)
        return size
    if per_node:
        return NodeSize(tasks, origin=", whatever they need")
    log = workflow.stage_graph.log
    if log.host is not None and log.start is not None:
        hosts = (log.host[workflow.row] == host for host in np.unique(log.host))
        most = np.max([_peaks(workflow, on_host) for on_host in hosts], axis=0)
        return _sized(
            workflow, most, ", the most that a host held in the log; --machine gives others"
        )
    return _sized(workflow, 0, ", just enough for the largest task; --machine gives others")


def logged_pool(workflow: LoggedWorkflow) -> NodeSize:
    """All that the log's run held at once, as one node."""
    origin = ", the most that the log's run held; --machine and --nodes give others"
    return _sized(workflow, _peaks(workflow), origin)


def logged_nodes(workflow: LoggedWorkflow, size: NodeSize) -> int:
    """The log's hosts, or else the fewest nodes of this size that hold what it held at once."""
    log = workflow.stage_graph.log
    if log.host is not None:
        return len(np.unique(log.host))
    room = np.array([size.tasks, size.cores, size.memory, size.gpus or math.inf])
    start = np.asarray(log.start)
    most = np.r_[most_at_once(start, start + log.holding), _peaks(workflow)]
    return max(math.ceil((most / room).max() - 1e-9), 1)


def _sized(workflow: LoggedWorkflow, held: Floats | float, origin: str) -> NodeSize:
    """Memory that was used but not asked for held nothing back."""
    cores, memory, gpus = np.maximum(held, workflow.resource_rows.max(axis=0)).tolist()
    is_asked = memory and workflow.stage_graph.log.memory is not None
    return NodeSize(math.inf, cores, memory if is_asked else math.inf, math.ceil(gpus), origin)


def _peaks(workflow: LoggedWorkflow, chosen: object = True) -> Floats:
    log, tasks = workflow.stage_graph.log, np.flatnonzero(~workflow.is_new & chosen)
    start = np.asarray(log.start)[workflow.row[tasks]]
    end = start + log.holding[workflow.row[tasks]]
    return np.array([most_at_once(start, end, each) for each in workflow.resource_rows[tasks].T])


def _require_memory_figure(workflow: LoggedWorkflow, machine: Machine, size: NodeSize) -> None:
    if machine.memory_per_node:
        return
    cores, memory, _ = workflow.resource_rows[: workflow.tasks].T
    full = memory * np.clip(np.floor(min(size.cores, checks.MAX_COUNT) / cores), 1, size.tasks)
    is_over = full > _LEAST_MEMORY_A_CORE * (machine.cores_per_node or size.tasks)
    work = np.bincount(workflow.stage, workflow.compute_cost[0, : workflow.tasks] * cores * is_over)
    if work.sum() > 0.05 * (workflow.compute_cost[0] @ workflow.resource_rows[:, 0]):
        stage = int(work.argmax())
        raise ValueError(
            f"a node full of {workflow.stage_graph.names[stage]!r} tasks needs "
            f"{format_memory(full[workflow.stage == stage].max())} of memory, and "
            f'{machine.name or "the machine"} states none: add memory_per_node = "256G", or '
            "whatever a node has, to its file"
        )
