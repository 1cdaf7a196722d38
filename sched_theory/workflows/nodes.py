"""The nodes on which a workflow is to run: a machine's, or those which its log shows."""

import math
from dataclasses import replace

import numpy as np

from .._core import checks
from .._core.checks import Floats
from ..model.machines import Machine
from ..model.needs import Needs, format_memory
from ..timeline.occupancy import most_at_once
from .evidence import WorkflowEvidence

_LEAST_MEMORY_A_CORE = 2 * 2**30
"""A node whose memory is not stated is trusted to have this much."""


def node_for(evidence: WorkflowEvidence, machine: Machine, per_node: int | None) -> Machine:
    """As for independent tasks, the user's own count may crowd the cores, but nothing else."""
    if per_node is not None:
        count = checks.count(per_node, "workers_per_node")
        machine = replace(machine, workers_per_node=count, crowds_cores=True)
    elif machine.name and not machine.cores_per_node:  # this refuses tasks of several cores
        machine.fit(Needs(float(evidence.workflow.resource_rows[:, 0].max())))
    if machine.name and not machine.memory_per_node:
        _require_memory_figure(evidence, machine)
    if machine.has_hardware or per_node:
        return machine
    logged = evidence.logged
    if logged and (log := logged.stage_graph.log).host is not None and log.start is not None:
        hosts = (log.host[logged.row] == host for host in np.unique(log.host))
        most = np.max([_peaks(evidence, is_on_host) for is_on_host in hosts], axis=0)
        return _sized(evidence, machine, most, "the most that a host held in the log")
    return _sized(evidence, machine, 0, "just enough for the largest task")


def as_in_the_log(evidence: WorkflowEvidence, machine: Machine) -> Machine:
    """The log's hosts, or the fewest nodes that hold what it held at once: with no machine, one."""
    if not evidence.logged or (log := evidence.logged.stage_graph.log).start is None:
        subject = evidence.logged.stage_graph.log.source if evidence.logged else "the workflow"
        raise ValueError(
            f"{subject} does not show where it ran: give nodes= and machine= (--nodes, "
            "--machine), or workers= (--workers)"
        )
    if log.host is None and not machine.has_hardware:
        return _sized(evidence, machine, _peaks(evidence), "the most that the log's run held")
    node = node_for(evidence, machine, None)
    if log.host is not None:
        return replace(node, nodes=len(np.unique(log.host)))
    room = node.workers_per_node, node.cores_per_node, node.memory_per_node, node.gpus_per_node
    held = most_at_once(log.start, log.start + log.holding), *_peaks(evidence)
    fullest = max(amount / has for amount, has in zip(held, room, strict=True) if has)
    return replace(node, nodes=max(math.ceil(fullest - 1e-9), 1))


def whole_node(evidence: WorkflowEvidence, node: Machine) -> Needs:
    """What a script asks of each node. What the node does not state follows the largest tasks."""
    largest = evidence.workflow.resource_rows.max(axis=0)
    cores, memory, gpus = (max(node.workers_per_node, 1) * largest).tolist()
    return Needs(
        node.cores_per_node or cores,
        node.memory_per_node or memory,
        (node.gpus_per_node if node.has_hardware else gpus) * bool(gpus),
        int(bool(node.name)),
    )


def _sized(
    evidence: WorkflowEvidence, rules: Machine, held: Floats | float, origin: str
) -> Machine:
    """Memory that was used but not asked for held nothing back."""
    cores, memory, gpus = np.maximum(held, evidence.workflow.resource_rows.max(axis=0)).tolist()
    is_asked = not evidence.logged or evidence.logged.stage_graph.log.memory is not None
    return replace(
        rules,
        workers_per_node=0,
        cores_per_node=int(cores),
        memory_per_node=memory * is_asked,
        gpus_per_node=math.ceil(gpus),
        source=f"{origin}; --machine gives others",
    )


def _peaks(evidence: WorkflowEvidence, chosen: object = True) -> Floats:
    """The most cores, bytes and GPUs that these tasks of the log held at once."""
    workflow = evidence.logged
    assert workflow
    log, tasks = workflow.stage_graph.log, np.flatnonzero(~workflow.is_new & chosen)
    start = np.asarray(log.start)[workflow.row[tasks]]
    end = start + log.holding[workflow.row[tasks]]
    return np.array([most_at_once(start, end, held) for held in workflow.resource_rows[tasks].T])


def _require_memory_figure(evidence: WorkflowEvidence, node: Machine) -> None:
    workflow = evidence.workflow
    cores, memory, _ = workflow.resource_rows.T
    room = checks.MAX_COUNT if node.crowds_cores else node.cores_per_node or checks.MAX_COUNT
    full = memory * np.clip(room // cores.clip(1), 1, node.workers_per_node or None)
    is_over = full > _LEAST_MEMORY_A_CORE * (node.cores_per_node or node.workers_per_node)
    work, stage = workflow.compute_cost.sum(axis=0) * cores, workflow.kinds.index
    if work[is_over].sum() > 0.05 * work.sum():
        worst = int(np.bincount(stage, work * is_over).argmax())
        raise ValueError(
            f"a node full of {workflow.kinds.values[worst]!r} tasks needs "
            f"{format_memory(full[stage == worst].max())} of memory, and {node.name} states none: "
            'add memory_per_node = "256G", or whatever a node has, to its file'
        )
