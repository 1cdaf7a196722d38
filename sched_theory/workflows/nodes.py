"""The nodes on which a workflow is to run: a machine's, or those which its log shows."""

import math
from dataclasses import replace

import numpy as np

from .._core import checks
from ..model.machines import Machine
from ..model.needs import Needs, format_memory
from .evidence import WorkflowEvidence

_LEAST_MEMORY_A_CORE = 2 * 2**30
"""A node whose memory is not stated is trusted to have this much."""


def node_for(evidence: WorkflowEvidence, machine: Machine, per_node: int | None) -> Machine:
    """As for independent tasks, the user's own count may crowd the cores, but nothing else."""
    if per_node is not None:
        count = checks.count(per_node, "workers_per_node")
        machine = replace(machine, workers_per_node=count, crowds_cores=True)
    elif machine.name and not machine.cores_per_node and not evidence.infers_cores:
        machine.fit(Needs(float(evidence.workflow.resource_rows[:, 0].max())))  # may refuse
    if machine.name and not machine.memory_per_node:
        _require_memory_figure(evidence, machine)
    if machine.has_hardware or per_node:
        return machine
    from ..dag.logged_nodes import asked_for, node_holding  # loads numba

    needs = evidence.workflow.resource_rows
    if logged := evidence.logged:
        log, node = logged.stage_graph.log, logged.match.best.node
        if node and (node.nodes > 1 or log.host is not None or log.host_cores):
            return _with_hardware(machine, replace(node, nodes=1))
        needs = asked_for(log, needs)
    return _with_hardware(machine, node_holding(0, needs, "just enough for the largest task"))


def as_in_the_log(evidence: WorkflowEvidence, machine: Machine) -> Machine:
    """The nodes of the log's replay, or the fewest of a machine's that hold its run."""
    if not (evidence.logged and (shown := evidence.logged.match.best.node)):
        subject = evidence.logged.stage_graph.log.source if evidence.logged else "the workflow"
        raise ValueError(
            f"{subject} does not show where it ran: give nodes= and machine= (--nodes, "
            "--machine), or workers= (--workers)"
        )
    if not machine.has_hardware:
        return _with_hardware(machine, shown)
    from ..dag.logged_nodes import nodes_to_hold  # loads numba

    log, node = evidence.logged.stage_graph.log, node_for(evidence, machine, None)
    if log.host is not None or log.start is None:
        return replace(node, nodes=shown.nodes)
    return replace(
        node, nodes=math.ceil(nodes_to_hold(log, evidence.logged.match.best.needs, node))
    )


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


def _with_hardware(rules: Machine, node: Machine) -> Machine:
    names = "workers_per_node", "cores_per_node", "memory_per_node", "gpus_per_node", "source"
    return replace(rules, nodes=node.nodes, **{name: getattr(node, name) for name in names})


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
