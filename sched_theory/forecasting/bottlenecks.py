"""What limits a workflow on some nodes, and what would help."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from .._core.display import counted, listed
from .._core.units import format_duration
from ..dag.stage_tables import few, stage_labels
from ..model.needs import format_memory
from ..pilots.usage import MEMORY_MARGIN
from .workflow_runs import PackedRun, WorkflowModel, WorkflowSolution

_NEAR_THE_PATH, _MUCH_IDLE, _NEAR_THE_BEST = 0.8, 0.2, 1.1
_FAR_MORE, _WORTH_SAYING = 2.0, 0.02


@dataclass(frozen=True)
class Bottleneck:
    """What limits a workflow. Times are seconds.

    Attributes
    ----------
    name
        'critical path', 'barrier', 'launcher', or what fills the nodes: 'cores', 'memory', 'gpus'
        or 'workers'.
    stages
        Those that are most to blame.
    critical_path
        The expected time on any number of nodes is at least this.
    useful_nodes
        The fewest nodes that come within 10% of that.
    lean_memory, memory_saving
        The bytes that would do for each stage that asks for over twice what it uses, and the
        share of the time that asking for those would save on the same nodes.
    words
        All this, in sentences.
    """

    name: str
    stages: tuple[str, ...]
    critical_path: float
    useful_nodes: int
    lean_memory: dict[str, float]
    memory_saving: float
    words: str


def bottleneck_of(solution: WorkflowSolution) -> Bottleneck:
    model, nodes = solution.model, solution.nodes
    run, names = model.run(nodes), model.workflow.stage_graph.names
    name, stages, cause = _cause(solution, run)
    path = float(model.unlimited.end.max())
    useful = 1 + bisect_left(
        range(1, model.most_nodes),
        True,
        key=lambda count: bool(model.run(count).end.max() <= _NEAR_THE_BEST * path),
    )
    # Each run has its own critical path, so the first stands for them in proportion.
    path *= float(solution.makespan(np.ones(1))[0] / run.end.max())
    lean, saving = _leaner(model, nodes, run)
    words = [
        cause,
        f"The critical path is {format_duration(path)}, so more than "
        f"{counted(useful, model.size.noun)} would save under 10%.",
    ]
    if lean:
        labels = stage_labels(names)
        asks = few([f"{format_memory(size)} for {labels[stage]}" for stage, size in lean.items()])
        saved = f"{saving:.0%} of the time" if saving >= _WORTH_SAYING else "next to nothing here"
        words.append(
            f"In {counted(len(lean), 'stage')}, tasks ask for over twice the memory that they use. "
            f"Asking for less ({asks}) would save {saved}."
        )
    return Bottleneck(
        name,
        tuple(names[stage] for stage in stages),
        path + model.overheads.startup,
        useful,
        {names[stage]: size for stage, size in lean.items()},
        saving,
        "\n".join(words),
    )


def _cause(solution: WorkflowSolution, run: PackedRun) -> tuple[str, list[int], str]:
    model, makespan = solution.model, run.end.max()
    labels = stage_labels(model.workflow.stage_graph.names)
    if model.workflow.tasks * model.overheads.gap > _NEAR_THE_PATH * makespan:
        return "launcher", [], "The limit is the launcher, which cannot start the tasks faster."
    idle = 1 - run.cost @ model.share / solution.nodes / makespan
    is_near = model.unlimited.end.max() > _NEAR_THE_PATH * makespan
    waits = _idle_at_barriers(solution, run) / makespan
    if not is_near and idle > _MUCH_IDLE and waits.sum() > idle / 2:
        stage = int(waits.argmax())
        return (
            "barrier",
            [stage],
            (
                f"The limit is the barrier after {labels[stage]}: {waits[stage]:.0%} of the "
                f"{model.size.noun}s' time is idle while its last tasks end."
            ),
        )
    if is_near or idle > 2 * _MUCH_IDLE:
        stages = _most_of(_on_the_path(model))
        shown = few([labels[stage] for stage in stages])
        return "critical path", stages, f"The limit is the critical path, which is mostly {shown}."
    stages = _most_of(np.bincount(model.workflow.stage, model.work))
    filled = listed(model.scarcest).replace("gpus", "GPUs")
    words = f"The limit is the {filled}, taken mostly by {few([labels[k] for k in stages])}."
    return model.scarcest[0], stages, words


def _most_of(amounts: np.ndarray) -> list[int]:
    """The largest, up to two thirds of the sum."""
    order = np.argsort(-amounts, kind="stable")
    return order[: 1 + amounts[order].cumsum().searchsorted(amounts.sum() * 2 / 3)].tolist()


def _idle_at_barriers(solution: WorkflowSolution, run: PackedRun) -> np.ndarray:
    """For each awaited stage of several tasks, a node's mean idle time after its last start."""
    model = solution.model
    times = np.linspace(0, run.end.max(), 2001)
    middles = (times[1:] + times[:-1]) / 2
    idle = (1 - solution.busy_nodes(run, middles) / solution.nodes) * times[1]
    awaited = {link.earlier for link in model.workflow.stage_graph.barriers}
    waits = np.zeros(len(model.stages))
    for stage in sorted(awaited, key=lambda stage: -run.end[model.stages[stage]].max()):
        if len(tasks := model.stages[stage]) > 1:
            draining = (run.start[tasks].max() <= middles) & (middles < run.end[tasks].max())
            waits[stage], idle[draining] = idle[draining].sum(), 0
    return waits


def _on_the_path(model: WorkflowModel) -> np.ndarray:
    """The time that each stage has on the critical path."""
    workflow, run = model.workflow, model.unlimited
    (first, step), times = workflow.graph.parents, np.zeros(len(model.stages))
    end = np.r_[
        run.end, [run.end[model.stages[s]].max() for s in workflow.kinds.index[workflow.tasks :]]
    ]
    parents = np.array([run.end.argmax()])
    while len(parents):
        task = parents[end[parents].argmax()]
        if task < workflow.tasks:
            times[workflow.stage[task]] += run.cost[task]
        parents = task + step[first[task] : first[task + 1]]
    return times


def _leaner(model: WorkflowModel, nodes: int, run: PackedRun) -> tuple[dict[int, float], float]:
    """From the stage that holds most memory in vain to the least."""
    workflow, rows = model.workflow, model.workflow.rows()
    lean = {
        stage: max(MEMORY_MARGIN * row["peak_memory"], 2**27)
        for stage, row in enumerate(rows)
        if row["peak_memory"] and row["memory"] > max(_FAR_MORE * row["peak_memory"], 2**28)
    }
    if not lean or model.size.memory == np.inf:
        return {}, 0.0
    resources = workflow.resource_rows.copy()
    for stage, size in lean.items():
        resources[model.stages[stage], 1] = size
    lighter = replace(model, workflow=replace(workflow, resources=resources))
    time = lighter.with_times(run.cost, nodes).end.max()
    spare = {k: (rows[k]["memory"] - lean[k]) * rows[k]["mean"] * rows[k]["tasks"] for k in lean}
    ranked = sorted(lean, key=lambda stage: -spare[stage])
    return {stage: lean[stage] for stage in ranked}, max(float(1 - time / run.end.max()), 0.0)
