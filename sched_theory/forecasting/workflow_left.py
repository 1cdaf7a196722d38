"""`WorkflowLeft`: the forecast of a workflow in progress, from an earlier run of it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from .._core import checks
from .._core.display import Rows, Table, as_rows, counted
from .._core.units import format_duration
from ..dag import LoggedWorkflow
from ..dag.logged import scaled
from ..dag.stage_tables import few, stage_labels
from ..logs import TaskLog
from ..model.job import Job
from ..montecarlo.replications import Replications
from ..timeline.one_run import one_run
from ..timeline.snapshots import JobFinished, Snapshot, clock_note, moment_in
from ..workflows.evidence import WorkflowEvidence
from ..workflows.progress import Seen, scale_of
from ..workflows.remainders import RemainderPackings, WorkflowRemainder
from ..workflows.runs import PackedBlock
from ..workflows.standing import Standing
from .time_left import OverdueTask, TimeLeft

_TASKS_TO_PACK, _LEAST_RUNS, _MOST_RUNS = 10**6, 20, 200
_OVERDUE = 3.0
"""Times its expected run time."""
_MOST_STAGES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class WorkflowLeft(TimeLeft):
    """The `TimeLeft` of a workflow.

    Attributes
    ----------
    stages
        A row for each: its `tasks`, those `done` and `running`, its `pace` against the earlier
        run, and the seconds of work that it has `left`.
    scale
        This run's items, over the earlier run's.
    """

    evidence: WorkflowEvidence
    solution: RemainderPackings
    stages: Rows
    scale: float

    @property
    def overdue(self) -> tuple[OverdueTask, ...]:
        """Oldest first. Only a task that the log lists as running is named."""
        left, state = self.job.workload, self.state
        assert isinstance(left, WorkflowRemainder)
        is_late = left.is_listed & (state.ages > _OVERDUE * left.times[: len(state.ages)] + 60)
        late = np.flatnonzero(is_late)[np.argsort(-state.ages[is_late], kind="stable")]
        return tuple(OverdueTask(state.names[i], float(state.ages[i])) for i in late)

    def on(self, nodes: int) -> "WorkflowLeft":
        """The same run, with this many such nodes from now on."""
        job = self.job.on(checks.count(nodes, f"{self.job.cluster.node_noun}s"))
        return replace(self, job=job, solution=_packed(job, self._runs))

    @property
    def _runs(self) -> int:
        return self.solution.replications.runs

    def _details(self, confidence: float) -> dict[str, Any]:
        return {"nodes": self.nodes, "scale": self.scale, "stages": self.stages, "more_workers": []}

    def _table(self, figures: dict[str, Any], level: str) -> Table | str:
        labels = stage_labels([row["stage"] for row in self.stages])
        unfinished = [k for k, row in enumerate(self.stages) if row["done"] < row["tasks"]]
        shown = sorted(unfinished, key=lambda k: -self.stages[k]["left"])[:_MOST_STAGES_SHOWN]
        rows = [
            [
                labels[k],
                f"{row['done']:,} of {row['tasks']:,}",
                f"{row['running']:,}",
                f"{row['pace']:.2f}x" if row["done"] else "",
                format_duration(row["left"]),
            ]
            for k, row in enumerate(self.stages)
            if k in shown
        ]
        if hidden := len(unfinished) - len(shown):
            rows.append([f"({hidden} more)", "", "", "", ""])
        return Table(["stage", "done", "running", "time a task", "work left"], rows)


def workflow_left(
    log: TaskLog,
    earlier: LoggedWorkflow,
    scale: float | None,
    tasks: int | None,
    workers: int | None,
    now: datetime | float | str | None,
    walltime: float | None,
    runs: int | None,
) -> WorkflowLeft:
    """With no `scale` or `tasks`, the run's size is inferred."""
    graph = earlier.stage_graph
    if log.start is None:
        raise ValueError(f"{log.source} has no start times: give the engine's own trace or log")
    WorkflowEvidence.of(earlier).require(0.5)
    began, log = float(np.nanmin(log.start)), one_run(log) or log.whole or log
    log = log if log.inferred is None else log.subset(~log.inferred, "not listed")
    seen, start = Seen.of(log, graph), np.asarray(log.start)
    began = max(began, float(np.nanmin(start)))
    if tasks is None and log.waiting and log.format == "snakemake":
        tasks = len(seen.row) + log.waiting
    if tasks is not None and tasks < len(seen.row):
        raise ValueError(
            f"tasks is {tasks:,}, and {log.source} already has {len(seen.row):,}: give the number "
            "in the whole run, with those that are done"
        )
    is_guessed = scale is None and tasks is None
    scale = scale_of(seen, graph, tasks) if scale is None else scale
    workflow = replace(scaled(graph, scale, earlier.match), engine=earlier.engine)
    moment = moment_in(log, now, float(np.nanmax(start + log.holding)))
    standing = Standing(seen, workflow, float(np.nanmin(start)), moment, workers)
    if _has_finished(standing, tasks):
        raise JobFinished(f"The run has finished: {log.source} has all of its stages.")
    evidence, left = standing.remainder()
    notes = [clock_note(log, moment, now is None), *_notes(standing, left, is_guessed)]
    done, running = seen.row[seen.is_over], standing.left[: len(left.ages)]
    listed = dict(zip(standing.paired.tolist(), seen.row.tolist(), strict=True))
    state = Snapshot(
        times=np.r_[log.holding[done], left.ages],
        running=np.arange(len(done) + len(running)) >= len(done),
        place=np.arange(len(done) + len(running)),
        waiting=left.tasks - len(running),
        workers=standing.cluster.nodes * left.workers_per_node(standing.cluster),
        names=tuple(
            log.name[listed[task]]
            if task in listed and log.name is not None
            else str(workflow.names[task])
            for task in running.tolist()
        ),
        now=moment,
        elapsed=moment - began,
        ends=np.sort(seen.end[seen.is_over] - began).clip(0),
        zoneless=log.zoneless,
        notes=tuple(notes),
    )
    job = Job(left, standing.cluster)
    runs = runs or int(np.clip(_TASKS_TO_PACK // left.tasks, _LEAST_RUNS, _MOST_RUNS))
    stages = _stage_rows(standing, left)
    return WorkflowLeft(job, evidence, _packed(job, runs), state, walltime, stages, scale)


def _packed(job: Job, runs: int) -> RemainderPackings:
    return RemainderPackings(Replications(job, runs, 0, make_block=PackedBlock.of))


def _has_finished(standing: Standing, tasks: int | None) -> bool:
    """Some tasks of the earlier run may never come, so a last stage that gathers says so too."""
    seen, graph = standing.seen, standing.workflow.stage_graph
    if not len(standing.left):
        return True
    if seen.is_running.any() or seen.log.waiting:
        return False
    if tasks is not None:
        return bool(seen.is_over.sum() >= tasks)
    last = len(graph.names) - 1
    is_last = graph.stage[graph.order[-1]] == seen.stage[-1] == last
    return bool(is_last and last in graph.gathering and seen.is_over[-1])


def _stage_rows(standing: Standing, left: WorkflowRemainder) -> Rows:
    seen, names = standing.seen, standing.workflow.stage_graph.names
    stage, running = standing.workflow.stage[standing.left], len(left.ages)
    work = np.maximum(left.times - np.pad(left.ages, (0, left.tasks - running)), 0)
    done = np.bincount(seen.stage[seen.is_over], minlength=len(names))
    columns = {
        "stage": np.array(names),
        "tasks": done + np.bincount(stage, minlength=len(names)),
        "done": done,
        "running": np.bincount(stage[:running], minlength=len(names)),
        "pace": left.pace.factor,
        "left": np.bincount(stage, work, len(names)),
    }
    return as_rows(columns)


def _notes(standing: Standing, left: WorkflowRemainder, is_guessed: bool) -> list[str]:
    workflow, cluster = standing.workflow, standing.cluster
    size = "as many items" if workflow.scale == 1 else f"{workflow.scale:.3g} times the items"
    notes = [
        f"The stages and their times are those of {workflow.stage_graph.log.source}, with {size}"
        + ("; --scale or --tasks overrides that." if is_guessed else ".")
    ]
    if cluster.has_hardware:
        source = "as far as the two logs show; --workers gives plain slots"
        notes.append(replace(cluster, source=source).describe_node())
    if unlisted := int((~left.is_listed).sum()):
        notes.append(
            f"The log does not list the {counted(unlisted, 'running task')}: each is taken to "
            "have started when it was ready and had room."
        )
    if unknown := standing.seen.unknown:
        notes.append(f"The earlier run has no {few(stage_labels(unknown))}, so that is left out.")
    return notes
