"""What limits a workflow on some nodes, and what would help."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from .._core.checks import Floats
from .._core.display import counted, listed
from .._core.units import format_duration
from ..dag.like_nodes import PackedRun, Packing
from ..dag.stage_tables import few, stage_labels
from ..model.job import Job
from ..model.needs import format_memory
from ..pilots.usage import MEMORY_MARGIN
from ..timeline.engines import Engine
from ..timeline.occupancy import Occupancy
from ..timeline.stages import MOST_STAGES
from .evidence import WorkflowEvidence
from .runs import WorkflowRuns

_NEAR_THE_PATH, _MUCH_IDLE, _NEAR_THE_BEST = 0.8, 0.2, 1.1
_FAR_MORE, _WORTH_SAYING = 2.0, 0.02


@dataclass(frozen=True)
class Bottleneck:
    """What limits a workflow. Times are seconds.

    Attributes
    ----------
    name
        'critical path', 'barrier', 'launcher', 'engine' for its cap on tasks in flight, or what
        fills the nodes: 'cores', 'memory', 'gpus' or 'workers'.
    stages
        Those that are most to blame.
    critical_path
        The expected time on any number of nodes is at least this.
    useful_nodes
        The fewest nodes that come within 10% of that; past 200 nodes, to 3%.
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


def bottleneck_of(solution: WorkflowRuns, evidence: WorkflowEvidence) -> Bottleneck:
    """From the first run, which stands for them all."""
    cluster, tasks = solution.job.cluster, solution.first_block.tasks
    engine = tasks.engine_on(cluster)
    packing, (run,) = solution.first_block.packing, solution.first_block.runs()
    unlimited, names = packing.unlimited_run(run.cost, engine), packing.table.kinds.values
    name, stages, cause = _cause(solution.job, engine, packing, run, unlimited)
    path = float(unlimited.end.max())

    def is_near_the_best(nodes: int) -> bool:
        return bool(packing.run(run.cost, nodes, engine).end.max() <= _NEAR_THE_BEST * path)

    most = max(tasks.useful_nodes(cluster), 1)
    counts = np.r_[np.arange(1, 200), np.round(200 * 1.03 ** np.arange(600))].astype(int)
    # Each try packs the whole workflow, so counts that lack room for its work are left out.
    # Half of it, since unlike tasks can pack more tightly than their shares say.
    has_room = counts * _NEAR_THE_BEST * path >= 0.5 * run.cost @ packing.share
    tries = [*counts[has_room & (counts < most)].tolist(), most]
    useful = tries[bisect_left(tries[:-1], True, key=is_near_the_best)]
    path *= float(solution.makespan(np.ones(1))[0] / run.end.max())
    is_held_back = (engine.gap or engine.in_flight) and (
        packing.unlimited_run(run.cost, Engine(lag=engine.lag)).end.max()
        < 0.95 * unlimited.end.max()
    )
    least = "With this engine, the least time" if is_held_back else "The critical path"
    words = [
        cause,
        f"{least} is {format_duration(path)}, so more than "
        f"{counted(useful, cluster.node_noun)} would save under 10%.",
    ]
    lean, saving = _lean_memory(evidence) if cluster.memory_per_node else {}, 0.0
    if lean:
        resources, labels = packing.resources.copy(), stage_labels(names)
        for stage, size in lean.items():
            resources[packing.is_task & (packing.stage == stage), 1] = size
        leaner = replace(packing, resources=resources).run(run.cost, cluster.nodes, engine)
        saving = max(float(1 - leaner.end.max() / run.end.max()), 0.0)
        asks = few([f"{format_memory(size)} for {labels[stage]}" for stage, size in lean.items()])
        saved = f"{saving:.0%} of the time" if saving >= _WORTH_SAYING else "next to nothing here"
        words.append(
            f"In {counted(len(lean), 'stage')}, tasks ask for over twice the memory that they use. "
            f"Asking for less ({asks}) would save {saved}."
        )
    return Bottleneck(
        name,
        tuple(names[stage] for stage in stages),
        path + cluster.overheads.startup,
        useful,
        {names[stage]: size for stage, size in lean.items()},
        saving,
        "\n".join(words),
    )


def _cause(
    job: Job, engine: Engine, packing: Packing, run: PackedRun, unlimited: PackedRun
) -> tuple[str, list[int], str]:
    """The limit's name, the stages that are to blame, and a sentence."""
    makespan, nodes, names = run.end.max(), job.cluster.nodes, packing.table.kinds.values

    def labelled(stages: list[int]) -> str:
        labels = stage_labels(names) if len(names) <= MOST_STAGES else names
        return few([labels[stage] for stage in stages])

    if job.tasks * engine.gap > _NEAR_THE_PATH * makespan:
        return "launcher", [], "The limit is the launcher, which cannot start the tasks faster."
    if run.cost.sum() > _NEAR_THE_PATH * makespan * (engine.in_flight or np.inf):
        words = (
            f"The limit is the engine's cap of {engine.in_flight:,} tasks in flight. Raise "
            "Nextflow's queueSize or Snakemake's --jobs, and give the new cap with --in-flight."
        )
        return "engine", [], words
    idle = 1 - run.cost @ packing.share / nodes / makespan
    is_near = unlimited.end.max() > _NEAR_THE_PATH * makespan
    waits = _idle_at_barriers(packing, run, nodes) / makespan
    if not is_near and idle > _MUCH_IDLE and waits.sum() > idle / 2:
        stages = [int(waits.argmax())]
        words = (
            f"The limit is the barrier after {labelled(stages)}: {waits.max():.0%} of the "
            f"{job.cluster.node_noun}s' time is idle while its last tasks end."
        )
        return "barrier", stages, words
    if is_near or idle > 2 * _MUCH_IDLE:
        stages = _most_of(_on_the_path(packing, unlimited))
        words = f"The limit is the critical path, which is mostly {labelled(stages)}."
        return "critical path", stages, words
    stages = _most_of(np.bincount(packing.stage, packing.work).astype(float))
    filled = listed(packing.scarcest).replace("gpus", "GPUs")
    words = f"The limit is the {filled}, taken mostly by {labelled(stages)}."
    return packing.scarcest[0], stages, words


def _most_of(amounts: Floats) -> list[int]:
    """The largest, up to two thirds of the sum."""
    order = np.argsort(-amounts, kind="stable")
    return order[: 1 + amounts[order].cumsum().searchsorted(amounts.sum() * 2 / 3)].tolist()


def _idle_at_barriers(packing: Packing, run: PackedRun, nodes: int) -> Floats:
    """For each awaited stage of several tasks, a node's mean idle time after its last start."""
    times = np.linspace(0, run.end.max(), 2001)
    middles = (times[1:] + times[:-1]) / 2
    busy = Occupancy(run.start, run.end, packing.share).at(middles).clip(0, nodes)
    idle, waits = (1 - busy / nodes) * times[1], np.zeros(len(packing.table.kinds.values))
    awaited = {stage: packing.tasks_of(stage) for stage in packing.awaited_stages}
    for stage, rows in sorted(awaited.items(), key=lambda item: -run.end[item[1]].max()):
        if len(rows) > 1:
            draining = (run.start[rows].max() <= middles) & (middles < run.end[rows].max())
            waits[stage], idle[draining] = idle[draining].sum(), 0
    return waits


def _on_the_path(packing: Packing, unlimited: PackedRun) -> Floats:
    """The time that each stage has on the critical path."""
    table = packing.table
    (first, step), times = table.parents, np.zeros(len(table.kinds.values))
    parents = np.array([unlimited.end.argmax()])
    while len(parents):
        row = parents[unlimited.end[parents].argmax()]
        times[packing.stage[row]] += unlimited.cost[row]
        parents = row + step[first[table.role[row]] : first[table.role[row] + 1]]
    return times


def _lean_memory(evidence: WorkflowEvidence) -> dict[int, float]:
    """The bytes that would do, from the stage that holds most memory in vain to the least."""
    rows = evidence.logged.rows() if evidence.logged else []
    lean = {
        stage: max(MEMORY_MARGIN * row["peak_memory"], 2**27)
        for stage, row in enumerate(rows)
        if row["peak_memory"] and row["memory"] > max(_FAR_MORE * row["peak_memory"], 2**28)
    }
    spare = {k: (rows[k]["memory"] - lean[k]) * rows[k]["mean"] * rows[k]["tasks"] for k in lean}
    return {stage: lean[stage] for stage in sorted(lean, key=lambda stage: -spare[stage])}
