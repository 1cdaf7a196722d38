"""The one way from a user's arguments to evidence and a job. It holds every refusal."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from ..laws.copula import rank_correlation
from ..logs import TaskLog
from ..model.job import Job
from ..model.machines import Machine, load_machine
from ..model.needs import Needs
from ..model.overheads import OverheadOptions, Overheads
from ..model.policies import Policy, policy_named
from ..model.workloads import GivenTasks, ObservedTasks, Workload
from ..pilots import Evidence, Times, evidence_of, pipeline
from ..pilots.sources import is_workflow, opened, refuse_workflows
from ..pilots.stages import sample_of, stages_of
from ..pilots.usage import needs_of
from ..timeline.stages import workflow_in
from ..workflows.evidence import WorkflowEvidence, require_independent
from ..workflows.nodes import as_in_the_log, node_for, whole_node
from ..workflows.tasks import WorkflowTasks

Counts = int | Sequence[int]
MachineLike = Machine | str | os.PathLike[str]
_LONGEST_SWEEP = 10_000


class Question(NamedTuple):
    evidence: Evidence
    job: Job
    """The first, of a sweep."""
    sweep: list[Job] | None
    """If a list of tasks, workers or nodes was given."""
    needs: Needs
    """Of one task or, for a workflow, of a whole node."""
    fills_node: str
    """What limits the tasks that a node runs at once."""


def describe_job(
    times: Times,
    overheads: OverheadOptions,
    *,
    tasks: Counts | None = None,
    scale: float | None = None,
    time_limit: float | str | None = None,
    policy: str = "unordered",
    correlation: float | None = None,
    predictions: ArrayLike | None = None,
    workers: Counts | None = None,
    nodes: Counts | None = None,
    machine: MachineLike | None = None,
    workers_per_node: int | None = None,
    cores: float | None = None,
    memory: float | str | None = None,
    gpus: float | None = None,
    for_advice: bool = False,
) -> Question:
    """Check the arguments of `forecast`, `simulate` or advice.

    Advice is for a real job, so it has cautious overheads, and chooses the nodes itself.
    """
    order = policy_named(policy)
    on_nodes = not for_advice and tasks is None and not (nodes is None and machine is None)
    evidence = evidence_for(times, scale, order, on_nodes)
    for_independent_tasks = {
        "policy": None if order.name == "unordered" else policy,
        "correlation": correlation,
        "predictions": predictions,
        "cores": cores,
        "memory": memory,
        "gpus": gpus,
        # A log's own failed attempts are among its workflow's tasks.
        "failure": overheads.get("failure"),
        "retries": overheads.get("retries"),
    }
    for name in (name for name, value in for_independent_tasks.items() if value is not None):
        require_independent(evidence, name)
    if "launcher" in overheads and isinstance(evidence, WorkflowEvidence):
        evidence = evidence.without_launch_gap()
    rules = _rules(machine, nodes)
    paid = _usual_overheads(evidence, rules, for_advice).updated(overheads)
    if evidence.usage.failed:
        is_retried = paid.retries > 0 and (for_advice or paid.failure > 0)
        attempts = 0 if overheads.get("failure") == 0 else 1 + is_retried
        evidence = evidence.revised(hang_attempts=attempts)
    if for_advice and _is_list(tasks):
        raise ValueError(f"tasks is {tasks}: give one number, as advice is for one campaign")
    sizes = [None] if tasks is None else _counts(tasks, "task")
    workloads = [_workload(evidence, n, order, correlation, predictions, time_limit) for n in sizes]
    workload = workloads[0]
    if not for_advice:  # which also says what a sorted queue would save, and assumes failures
        _refuse_unused(order, not (correlation is None and predictions is None), overheads)
    if isinstance(workload, GivenTasks):  # a list of all the tasks is no pilot
        evidence = evidence.exact

    counts, needs, fills_node = nodes, Needs(), "workers"
    if workers is not None:
        if not (nodes is None and machine is None):
            raise ValueError(
                "workers are plain slots, which take no account of cores or memory: with a "
                "machine, give nodes= (--nodes) in their place"
            )
        cluster, counts = rules, workers
    elif isinstance(evidence, WorkflowEvidence):
        if for_advice or nodes is not None or _is_system(machine):
            cluster = node_for(evidence, rules, workers_per_node)
        else:
            cluster = as_in_the_log(evidence, rules)
        needs = whole_node(evidence, cluster)
    elif for_advice or (machine is not None and (nodes is not None or _is_system(machine))):
        needs = needs_of(evidence.usage, rules, cores, memory, gpus)
        per_node, fills_node = rules.fit(needs, workers_per_node)
        cluster = replace(rules, workers_per_node=per_node)
    else:
        raise ValueError(
            "workers is missing: give the number of tasks that run at once (--workers), or both "
            "nodes= and machine= (--nodes, --machine)"
        )
    noun = "node" if workers is None else "worker"
    widths = _counts(cluster.nodes if counts is None else counts, noun)
    job = Job(workload, replace(cluster, nodes=widths[0], overheads=paid), order)
    sweep = _sweep(job, workloads, widths) if _is_list(tasks) or _is_list(counts) else None
    if isinstance(workload, WorkflowTasks):
        fills_node = workload.packing(job.cluster).scarcest[0]
    return Question(evidence, job, sweep, needs, fills_node)


def evidence_for(
    times: Times, scale: float | None = None, policy: Policy | None = None, on_nodes: bool = False
) -> Evidence:
    """What `times` say of a job. A log whose stages depend on one another is a workflow.

    A log of numbered pipelines is one too, given a `scale` or `on_nodes`. Otherwise, and under a
    policy for pipelines, each pipeline counts as a task.
    """
    times, by_stages = opened(times), bool(policy and policy.needs_stages)
    if isinstance(times, TaskLog) and times.kind is not None and scale is not None:
        from ..dag import from_log  # loads numba

        return WorkflowEvidence.of(from_log(times, scale=scale))
    if scale is not None:
        raise ValueError(
            "this workflow has its size: give scale to from_log, or use its copies()"
            if is_workflow(times) or isinstance(times, WorkflowEvidence)
            else "scale is for the log of a workflow, and these tasks have no stages: give tasks= "
            "(--tasks) for their number"
        )
    is_of_pipelines = by_stages and isinstance(times, TaskLog)
    if not is_of_pipelines and (workflow := workflow_evidence(times, on_nodes)):
        return workflow
    if isinstance(times, list | tuple):
        refuse_workflows(times)
    if isinstance(times, WorkflowEvidence):
        return times
    evidence = evidence_of(times.with_cached() if isinstance(times, TaskLog) else times)
    return pipeline(times).evidence if by_stages and len(stages_of(evidence)) == 1 else evidence


def workflow_evidence(times: Times | None, takes_chains: bool = False) -> WorkflowEvidence | None:
    """If `times` are a workflow, or the log of one."""
    if isinstance(times, TaskLog) and (graph := workflow_in(times, takes_chains)):
        from ..dag.logged import scaled  # loads numba

        times = scaled(graph, 1)
    return WorkflowEvidence.of(times) if is_workflow(times) else None


def _refuse_unused(policy: Policy, is_predicted: bool, overheads: OverheadOptions) -> None:
    if is_predicted and not policy.needs_predictions:
        raise ValueError(
            f"the policy {policy.name} uses no predictions or correlation: leave them out, or "
            "give policy='longest-first'"
        )
    if overheads.get("retries") and "failure" not in overheads:
        raise ValueError("retries has no effect where no attempt fails: give failure (--failure)")


def _workload(
    evidence: Evidence,
    tasks: int | None,
    policy: Policy,
    correlation: float | None,
    predictions: ArrayLike | None,
    time_limit: float | str | None,
) -> Workload:
    if policy.needs_stages and not (correlation is None and predictions is None):
        raise ValueError(
            f"{policy.name} predicts from the first stage: leave out predictions, and give a "
            "correlation only to pipeline(first, second), or with --then"
        )
    workload = evidence.workload(tasks)
    if correlation is not None and (predictions is not None or workload.correlation is not None):
        raise ValueError("predictions have a correlation of their own: leave correlation out")
    if predictions is not None:
        workload = _predicted(evidence, workload, predictions)
    elif correlation is not None:
        workload = replace(workload, correlation=checks.correlation(correlation))
    if time_limit is None:
        return workload
    if policy.needs_stages:
        raise ValueError("time_limit is not modelled where stages are launched apart: leave it out")
    return workload.capped(checks.walltime(time_limit, "time_limit"))


def _predicted(evidence: Evidence, workload: Workload, predictions: ArrayLike) -> Workload:
    """Given what was predicted for each task that was seen."""
    sample = sample_of(evidence)
    if not (sample and isinstance(workload, ObservedTasks)) or sample.seen.is_killed.any():
        raise ValueError(
            f"{evidence.law.description} is no list of completed tasks: give one run time for each "
            "prediction, or state their correlation instead"
        )
    values = checks.predictions(predictions, len(workload.table))
    correlation = rank_correlation(values, workload.table.sum(axis=1))
    return replace(workload, predictions=values, correlation=correlation)


def _is_system(machine: Any) -> bool:
    """Whether it is a `dag.System`, without loading that."""
    return hasattr(machine, "as_machine")


def _rules(machine: Any, nodes: Counts | None) -> Machine:
    if _is_system(machine) and nodes is not None:
        raise ValueError("a System has its own nodes: leave nodes out")
    return machine.as_machine() if _is_system(machine) else load_machine(machine)


def _usual_overheads(evidence: Evidence, machine: Machine, for_advice: bool) -> Overheads:
    """For advice: two minutes of start-up, and the launcher and the failures that a log shows."""
    if not for_advice:
        return machine.overheads
    usage = evidence.usage
    launcher = min(1 / usage.launch_gap, 150.0) if usage.launch_gap else 150.0
    return Overheads(startup=120.0, launcher=float(f"{launcher:.3g}"), failure=usage.failure)


def _is_list(counts: Any) -> bool:
    return isinstance(counts, list | tuple | range) or bool(np.ndim(counts))


def _counts(counts: Any, noun: str) -> list[int]:
    if not _is_list(counts):
        return [checks.count(counts, f"{noun}s")]
    checks.count(len(counts), f"the number of {noun} counts", most=_LONGEST_SWEEP)
    return [checks.count(count, f"{noun}s") for count in counts]


def _sweep(job: Job, tasks: Sequence[Workload], nodes: Sequence[int]) -> list[Job]:
    """Lists of tasks and of nodes go in pairs, and one of either goes with all of the other."""
    if len({len(tasks), len(nodes), 1}) > 2:
        raise ValueError(
            f"there are {len(tasks):,} task counts for {len(nodes):,} worker or node counts: give "
            "one each, or a single number for either"
        )
    return [
        replace(job, workload=tasks[n % len(tasks)]).on(nodes[n % len(nodes)])
        for n in range(max(len(tasks), len(nodes)))
    ]
