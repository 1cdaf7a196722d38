"""A logged workflow on any number of like nodes: its simulated runs, and what they leave open.

A few packed runs give the expected time. Thousands more would be needed for a confidence, so a
fluid model of the stages says how much longer each run that the log leaves possible would take.
The model's own error is in both terms of that ratio, and cancels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from ..dag.logged import LoggedWorkflow
from ..dag.packed import cargo_of, require_room, whole_needs, whole_room
from ..dag.task_table import TaskTable
from ..kernels.packing import CORES, GPUS, MEMORY, SLOTS, Cargo, like_bins, pack
from ..laws import Law, from_knots
from ..model.job import Job
from ..model.overheads import Overheads
from ..model.solution import Solution
from ..model.workloads import Draws
from ..pilots import Evidence, KnownLaw, evidence_of
from ..pilots.reruns import Reruns, StageSample, reruns_of
from ..timeline.occupancy import most_at_once
from .workflow_nodes import NodeSize

MOST_CONFIDENCE = 0.999
_RESOURCES = {"cores": CORES, "memory": MEMORY, "gpus": GPUS, "workers": SLOTS}
_MINOR_STAGE = 0.005
"""A stage is minor below this share of both the work and the longest task."""


class PackedRun(NamedTuple):
    cost: Floats
    start: Floats
    end: Floats


@dataclass(frozen=True, eq=False)
class WorkflowModel:
    """Every node count meets the same `runs` sets of run times."""

    workflow: LoggedWorkflow
    size: NodeSize
    overheads: Overheads
    runs: int
    seed: int

    @cached_property
    def room(self) -> Ints:
        size = self.size
        slots = min(size.tasks, size.cores, self.workflow.tasks)
        return whole_room(slots, size.cores, size.memory, size.gpus)

    @cached_property
    def cargo(self) -> Cargo:
        """Of the tasks that are ready, those go first that went first in the log."""
        table, needs = TaskTable([self.workflow]), whole_needs(self.workflow.resource_rows)
        cargo = cargo_of(table, needs, np.ones((table.size, 1), bool), np.arange(table.size))
        require_room(table, cargo, like_bins(1, self.room))
        return cargo

    @cached_property
    def fitting(self) -> Floats:
        """For each need and each resource, the tasks that a node has room for."""
        needs = self.cargo.needs
        return np.where(needs > 0, self.room // np.maximum(needs, 1), np.inf)

    @cached_property
    def share(self) -> Floats:
        """The part of a node that each task takes, among tasks like it."""
        return 1 / self.fitting.min(axis=1)[self.cargo.need[: self.workflow.tasks]]

    @cached_property
    def work(self) -> Floats:
        """Each task's node-seconds, as logged."""
        return self.share * self._logged[: self.workflow.tasks]

    @cached_property
    def scarcest(self) -> tuple[str, ...]:
        """What fills the nodes for most of the work, with any resource that does so as well."""
        fitting = self.fitting[self.cargo.need[: self.workflow.tasks]]
        fills = fitting == fitting.min(axis=1, keepdims=True)
        fills[:, SLOTS] &= fills.sum(axis=1) == 1
        work = self.work @ fills
        return tuple(name for name, each in _RESOURCES.items() if work[each] > 0.9 * work.max())

    @cached_property
    def workers_per_node(self) -> int:
        """The tasks that a node runs at once, of the stage that takes most node-hours."""
        heaviest = self.stages[np.bincount(self.workflow.stage, self.work).argmax()]
        return round(1 / float(np.median(self.share[heaviest])))

    @cached_property
    def stages(self) -> list[Ints]:
        stage = self.workflow.stage
        return np.split(np.argsort(stage, kind="stable"), np.bincount(stage).cumsum()[:-1])

    @cached_property
    def unlimited(self) -> PackedRun:
        """The first run, with room for every task as soon as it is ready."""
        room = whole_room(self.workflow.tasks, np.inf, np.inf, np.inf)
        return self._packed(self._draw(0), 1, room)

    @cached_property
    def most_nodes(self) -> int:
        """No more could be kept busy."""
        return int(np.ceil(most_at_once(*self.unlimited[1:], self.share) - 1e-6))

    @cached_property
    def evidence(self) -> Evidence:
        """The run times of all stages together, which only describe the job."""
        return KnownLaw(evidence_of(self.workflow.stage_graph.log.holding).exact().law)

    def job(self, nodes: int) -> Job:
        workload = Draws(self.evidence.law, self.workflow.tasks)
        return Job(workload, nodes * self.workers_per_node, overheads=self.overheads)

    def run(self, nodes: int, number: int = 0) -> PackedRun:
        cost = self._kept[number] if number < len(self._kept) else self._draw(number)
        return self.with_times(cost, nodes)

    def with_times(self, cost: Floats, nodes: int) -> PackedRun:
        return self._packed(cost, min(nodes, self.workflow.tasks), self.room)

    def fluid(self, mean: Floats, longest: Floats, place: Floats, nodes: int) -> Floats:
        """The work on all nodes, and the longest path of what stages' last tasks add to that."""
        span = mean * self._shares[:, None] / nodes
        path = np.maximum(longest - (1 - place) * span, 0)
        ended = path.copy()
        for link in sorted(self.workflow.stage_graph.direct_links, key=lambda link: link.later):
            if link.earlier != link.later:
                ended[link.later] = np.maximum(
                    ended[link.later], ended[link.earlier] + path[link.later]
                )
        return span.sum(axis=0) + ended.max(axis=0)

    def widening(self, makespan: float) -> float:
        """The cores that such a run keeps busy, over those of the log's; 1 if that is unknown."""
        log = self.workflow.stage_graph.log
        if log.start is None or not makespan:
            return 1.0
        span = np.fmax.reduce(log.start + log.holding) - np.fmin.reduce(log.start)
        held = (log.holding + self.workflow.handover) * (1 if log.cores is None else log.cores)
        work = self.workflow.compute_cost[0] @ self.workflow.resource_rows[:, 0]
        return float(work / makespan * span / held[np.isfinite(log.start)].sum())

    @cached_property
    def reruns(self) -> Reruns:
        found = reruns_of(self._samples)
        log, row = self.workflow.stage_graph.log, self.workflow.row
        added = np.array([[np.mean(self._logged[t] - log.holding[row[t]])] for t in self.stages])
        return found._replace(mean=found.mean + added, longest=found.longest + added)

    @cached_property
    def _shares(self) -> Floats:
        """Each stage's node-seconds for a second of its mean run time."""
        times = [self._logged[tasks].mean() or 1.0 for tasks in self.stages]
        return np.bincount(self.workflow.stage, self.work) / times

    @cached_property
    def _logged(self) -> Floats:
        return self.workflow.compute_cost[0] + self.overheads.overhead

    @cached_property
    def _samples(self) -> list[StageSample]:
        workflow, graph = self.workflow, self.workflow.stage_graph
        times, stage = graph.log.holding[graph.order], graph.stage[graph.order]
        samples = []
        for number, tasks in enumerate(self.stages):
            seen, is_new = times[stage == number], workflow.is_new[tasks]
            weight = max(self.work[tasks].sum() / self.work.sum(), seen.max() / times.max())
            kept = graph.log.holding[workflow.row[tasks[~is_new]]]
            samples.append(StageSample(seen, kept, int(is_new.sum()), weight > _MINOR_STAGE))
        return samples

    @cached_property
    def _new_by_rank(self) -> list[Ints]:
        new = (tasks[self.workflow.is_new[tasks]] for tasks in self.stages)
        return [tasks[np.argsort(self._logged[tasks], kind="stable")] for tasks in new]

    @cached_property
    def _kept(self) -> list[Floats]:
        """As many sets of run times as are cheap to keep."""
        return list(map(self._draw, range(min(self.runs, 2**20 // self.workflow.tasks + 1))))

    def _draw(self, number: int) -> Floats:
        """A new task has the rank of the one it copies, so a slow item is slow in every stage."""
        cost, rng = self._logged.copy(), np.random.default_rng([self.seed, number])
        for sample, tasks in zip(self._samples, self._new_by_rank, strict=True):
            if (times := sample.sorted_draws(rng)) is not None:
                cost[tasks] = times + self.workflow.handover + self.overheads.overhead
        return cost

    def _packed(self, cost: Floats, nodes: int, room: Ints) -> PackedRun:
        cost = np.pad(cost, (0, len(self.cargo.role) - len(cost)))  # for the junctions
        start, end, _ = pack(self.cargo, cost, like_bins(nodes, room, self.overheads.gap))
        return PackedRun(*(each[: self.workflow.tasks] for each in (cost, start, end)))


class WorkflowSolution(Solution):
    """A worker is a node's room for one task of the heaviest stage."""

    method, words = "monte-carlo", "simulation of the workflow"

    def __init__(self, model: WorkflowModel, nodes: int) -> None:
        self.job, self.model, self.nodes = model.job(nodes), model, nodes
        measured = [self._measure(run) for run in self._each_run()]
        self._ends, self._work, *stages = (np.array(each).T for each in zip(*measured, strict=True))
        self._fluid = model.fluid(stages[0], stages[1], stages[2], nodes)

    def samples(self, p: Floats) -> Floats:
        """T_p in every run: one row for each p."""
        if (p == 1).all():
            return np.tile(self._ends, (len(p), 1))
        return np.array([np.sort(run.end)[self.job.ranks(p) - 1] for run in self._each_run()]).T

    def makespan(self, p: Floats) -> Floats:
        return self.samples(p).mean(axis=1)

    def distributions(self, p: Floats, near: float) -> list[Law]:
        if near > MOST_CONFIDENCE:
            raise ValueError(
                f"confidence is {near:g}: for a workflow, give at most {MOST_CONFIDENCE}"
            )
        reruns, mean = self.model.reruns, float(self._ends.mean())
        fluid = self.model.fluid(reruns.mean, reruns.longest, reruns.place, self.nodes)
        factor = np.sort(fluid / self._fluid.mean() * reruns.slowdown(self.model.widening(mean)))
        survival = np.arange(len(factor), 0, -1) / (len(factor) + 1)
        return [from_knots(time * factor, survival) for time in self.makespan(p)]

    def idle(self, p: Floats) -> Floats:
        times, work = self.samples(p), np.tile(self._work, (len(p), 1))
        for number, run in enumerate(self._each_run() if (p < 1).any() else ()):
            ran = (np.clip(time - run.start, 0, run.cost) for time in times[:, number])
            work[:, number] = [each @ self.model.share for each in ran]
        return self.job.workers * np.maximum(times - work / self.nodes, 0).mean(axis=1)

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        counts = [
            [np.sort(run.end).searchsorted(t, "right"), self.busy_nodes(run, t)]
            for run in self._each_run()
        ]
        done, busy = np.mean(counts, axis=0)
        return done, busy * self.model.workers_per_node

    def busy_nodes(self, run: PackedRun, t: Floats) -> Floats:
        times, share = np.r_[run.start, run.end], self.model.share
        order = np.argsort(times, kind="stable")
        held = np.r_[0, np.r_[share, -share][order].cumsum()]
        return held[times[order].searchsorted(t, "right")].clip(0, self.nodes)

    @property
    def drain_start(self) -> float:
        return float(np.mean([run.start.max() for run in self._each_run()]))

    def _each_run(self) -> Iterator[PackedRun]:
        return (self.model.run(self.nodes, number) for number in range(self.model.runs))

    def _measure(self, run: PackedRun) -> tuple[object, ...]:
        """Its end, its node-seconds, and what the fluid model takes of each stage."""
        stages = []
        for tasks in self.model.stages:
            cost = run.cost[tasks]
            stages.append((cost.mean(), cost.max(), (cost.argmax() + 0.5) / len(cost)))
        return run.end.max(), np.sum(run.cost * self.model.share), *zip(*stages, strict=True)
