"""Questions about a log of dependent stages. The simulator loads only if one is asked."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from ..logs import Outcome, TaskLog
from ..model.machines import load_machine
from ..model.overheads import OverheadOptions, Overheads
from ..model.policies import policy_named
from ..pilots import Times
from ..timeline.stages import workflow_in

if TYPE_CHECKING:
    from ..dag.logged import LoggedWorkflow
    from .workflow_nodes import NodeSize
    from .workflow_runs import WorkflowModel

_TASKS_TO_SIMULATE, _MOST_RUNS = 200_000, 32
_LONGEST_SWEEP = 10_000


def workflow_of(
    times: Times, scale: float | None = None, policy: str = "unordered", *asking: object
) -> "LoggedWorkflow | None":
    """The workflow in an opened log; None for independent tasks, or for a policy of pipelines.

    A `scale`, or any of the other arguments that are `asking` for a workflow, insists on one.
    """
    if hasattr(times, "stage_graph"):
        if scale is not None:
            raise ValueError("this workflow has its scale: give scale to from_log, and not again")
        return times
    if all(each is None for each in (scale, *asking)):
        is_open = isinstance(times, TaskLog) and not policy_named(policy).needs_stages
        if not (is_open and (graph := workflow_in(times))):
            return None
        from ..dag.logged import scaled

        return scaled(graph, 1)
    if not isinstance(times, TaskLog) or times.kind is None:
        raise ValueError(
            "scale, nodes and machine are for the log of a workflow, and these tasks have no "
            "stages: give tasks= (--tasks) for their number, and to a forecast workers= (--workers)"
        )
    from ..dag.logged import from_log

    return from_log(times, scale=1 if scale is None else scale)


def refuse_for_workflow(workflow: "LoggedWorkflow", **given: Any) -> None:
    """Refuse the arguments that are for independent tasks, unless they are at their defaults."""
    for name, value in given.items():
        if value is None or (isinstance(value, str) and value in ("unordered", "auto")):
            continue
        graph = workflow.stage_graph
        heaviest = graph.names[np.bincount(graph.stage, graph.log.holding).argmax()]
        remedy = "give scale= (--scale) for more items" if name == "tasks" else "leave it out"
        raise ValueError(
            f"{graph.log.source} is a workflow, whose stages depend on one another, and {name} "
            f"(--{name.replace('_', '-')}) is for independent tasks: {remedy}, or choose one stage "
            f"with name= (--name {heaviest!r:.100})"
        )


def model_of(
    workflow: "LoggedWorkflow",
    size: "NodeSize",
    overheads: Overheads,
    runs: int | None = None,
    seed: int = 0,
) -> "WorkflowModel":
    from .workflow_runs import WorkflowModel

    if not workflow.stage_graph.log.has(Outcome.COMPLETED).any() or not workflow.compute_cost.any():
        raise ValueError(
            f"{workflow.stage_graph.log.source} has no completed task that took time: give a log "
            "with at least one"
        )
    usual = min(_TASKS_TO_SIMULATE // workflow.tasks + 1, _MOST_RUNS)
    count = usual if runs is None else checks.count(runs, "runs", most=10**10 // workflow.tasks)
    return WorkflowModel(workflow, size, overheads, count if workflow.scale > 1 else 1, seed)


def overheads_for(
    workflow: "LoggedWorkflow", usual: Overheads, given: OverheadOptions
) -> Overheads:
    """Failures are not drawn, as the log's own failed attempts are among the tasks."""
    refuse_for_workflow(workflow, failure=given.get("failure"), retries=given.get("retries"))
    return usual.updated(given)


def forecast_workflow(
    workflow: "LoggedWorkflow",
    workers: Any,
    nodes: Any,
    machine: Any,
    given: OverheadOptions,
    runs: int | None,
    seed: int,
) -> Any:
    """On plain `workers`, or on `nodes` of a `machine`. What is left out is taken from the log."""
    from .workflow_forecasts import WorkflowSweep, forecast_on
    from .workflow_nodes import PLAIN_SLOT, logged_nodes, logged_pool, node_size

    log = workflow.stage_graph.log
    counts: Any = nodes if workers is None else workers
    if workers is not None and not (nodes is None and machine is None):
        raise ValueError(
            "workers are plain slots, which take no account of cores or memory: with a machine, "
            "give nodes= (--nodes) in their place"
        )
    if counts is None and log.start is None:
        raise ValueError(
            f"{log.source} does not show where it ran: give nodes= and machine= (--nodes, "
            "--machine), or workers= (--workers)"
        )
    if workers is not None:
        size = PLAIN_SLOT
    elif nodes is None and machine is None and log.host is None:
        size = logged_pool(workflow)
    else:
        size = node_size(workflow, load_machine(machine), None)
    model = model_of(workflow, size, overheads_for(workflow, Overheads(), given), runs, seed)
    counts, what = logged_nodes(workflow, size) if counts is None else counts, f"{size.noun}s"
    if not isinstance(counts, list | tuple | range) and not np.ndim(counts):
        return forecast_on(model, checks.count(counts, what))
    checks.count(len(counts), f"the number of {size.noun} counts", most=_LONGEST_SWEEP)
    return WorkflowSweep(tuple(forecast_on(model, checks.count(count, what)) for count in counts))
