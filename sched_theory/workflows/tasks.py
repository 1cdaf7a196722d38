"""`WorkflowTasks`: the workload of a workflow."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._core.checks import Floats, Ints
from ..laws import Law
from ..model.machines import Machine
from ..model.overheads import Overheads
from ..model.workloads import Drawn, Draws, Workload
from ..pilots.observations import Mask
from ..timeline.engines import Engine

if TYPE_CHECKING:
    from ..dag import Workflow
    from ..dag.like_nodes import Packing


@dataclass(frozen=True, eq=False)
class StageTasks:
    """The tasks to come of one stage of a log. Each copies a task that was seen."""

    rows: Ints
    """In the workflow."""
    times: Floats
    """The run times that were seen, without the gaps between tasks."""
    is_new: Mask
    """Whether it is for an item that the log does not have."""
    is_killed: Mask
    """Whether it is one of the log's own, which was killed before it showed its run time."""
    law: Law | None
    """What new and killed tasks draw from. None: each takes as long as the one that it copies."""

    def draw(self, rng: np.random.Generator, runs: int) -> Floats:
        """A new task has the rank of the one it copies, so a slow item is slow in every stage."""
        times = np.tile(self.times, (runs, 1))
        if self.law is None:
            return times
        spacings = rng.standard_exponential((runs, len(self._new_by_rank) + 1)).cumsum(axis=1)
        times[:, self._new_by_rank] = self.law.isf(1 - spacings[:, :-1] / spacings[:, -1:])
        ran = self.times[self.is_killed]
        longer = self.law.isf(self.law.sf(ran) * rng.random((runs, len(ran))))
        times[:, self.is_killed] = np.maximum(longer, ran)
        return times

    @cached_property
    def _new_by_rank(self) -> Ints:
        (new,) = np.nonzero(self.is_new)
        return new[np.argsort(self.times[new], kind="stable")]


@dataclass(frozen=True, eq=False, kw_only=True)
class WorkflowTasks(Workload):
    """A graph of tasks, each with its needs. A worker is a node's room for one of the heaviest."""

    workflow: "Workflow"
    logged_stages: tuple[StageTasks, ...] = ()
    """Empty for a workflow that states its own run times."""
    links: tuple[tuple[int, int], ...] = ()
    """The pairs of those stages of which the later waits for the earlier, by rising later one."""
    engine: Engine = field(default_factory=Engine)
    stalls: Floats | None = None
    """For which the launcher stands still before each task."""
    infers_cores: bool = False
    """Whether the cores are a guess, which then gives way to the size of a node."""
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """What every node count shares, so that it is worked out once."""

    is_independent: ClassVar[bool] = False

    @property
    def is_fixed(self) -> bool:
        return all(stage.law is None for stage in self.logged_stages)

    @property
    def has_order(self) -> bool:
        """Whether an earlier row goes first, as in a log. Else tasks go as they get ready."""
        return bool(self.logged_stages)

    @property
    def is_one_law(self) -> bool:
        return False

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        """The time for which each row of the workflow holds its node, in the workflow's order."""
        cost = np.tile(self.usual_cost, (runs, 1))
        for stage in (stage for stage in self.logged_stages if stage.law):
            drawn = np.minimum(stage.draw(rng, runs), self.limit)
            cost[:, stage.rows] += drawn - np.minimum(stage.times, self.limit)
        return Drawn(cost[None], cost[None])

    def resized(self, tasks: int) -> Workload:
        assert tasks == self.tasks, "a workflow is never split into jobs"
        return self

    def with_overheads(self, overheads: Overheads) -> Workload:
        return Draws(overheads.applied_to(self.law), self.tasks)

    def workers_per_node(self, cluster: Machine) -> int:
        return self.packing(cluster).workers_per_node

    def useful_nodes(self, cluster: Machine) -> int:
        packing, engine = self.packing(cluster), self.engine_on(cluster)
        if (packing, engine) not in self.memo:
            self.memo[packing, engine] = packing.useful_nodes(engine)
        return self.memo[packing, engine]

    def wave_amplitude(self, cluster: Machine, nodes: Ints, completions: int) -> Floats:
        """The largest that the waves of any one stage cause."""
        packing = self.packing(cluster)
        stage, cost = packing.stage[packing.is_task], self.usual_cost[packing.is_task]
        tasks, filled = np.bincount(stage).clip(1), np.bincount(packing.stage, packing.share)
        means = np.bincount(stage, cost) / tasks
        variances = np.bincount(stage, (cost - means[stage]) ** 2) / tasks
        amplitude = np.zeros(len(nodes))
        for number in np.argsort(-means)[: len(self.logged_stages) or 100]:
            waves, mean = filled[number] / nodes, max(means[number], 1e-100)
            damping = np.exp(-2 * np.pi**2 * waves * variances[number] / mean**2)
            amplitude = np.maximum(amplitude, mean * damping * (waves > 0.5))
        return np.where(amplitude > 1e-3 * packing.work.sum() / nodes, amplitude, 0)

    @cached_property
    def usual_cost(self) -> Floats:
        """Of each row. A limit stops the task itself, and not the log's gap before it."""
        cost = self.workflow.compute_cost.flatten()
        for stage in self.logged_stages:
            cost[stage.rows] -= np.maximum(stage.times - self.limit, 0)
        return cost if self.logged_stages else np.minimum(cost, self.limit)

    def engine_on(self, cluster: Machine, engine: Engine | None = None) -> Engine:
        """Its own or another, with the cluster's launcher if that is the slower."""
        engine = engine or self.engine
        return replace(engine, gap=max(engine.gap, cluster.overheads.gap))

    def packing(self, cluster: Machine, variant: "Workflow | None" = None) -> "Packing":
        """On such nodes. A `variant` has the same tasks, with other links or needs."""
        node, workflow = replace(cluster, nodes=1, overheads=Overheads()), variant or self.workflow
        if (node, workflow) not in self.memo:
            from ..dag.like_nodes import Packing  # these load numba
            from ..dag.task_table import TaskTable

            table, needs = TaskTable([workflow]), workflow.resource_rows
            if self.infers_cores and node.cores_per_node:
                needs = np.minimum(needs, [node.cores_per_node, np.inf, np.inf])
            priority = np.arange(table.size) * self.has_order
            cost = self.usual_cost[: table.size]
            cost = np.pad(cost, (0, table.size - len(cost)))
            self.memo[node, workflow] = Packing(table, needs, priority, cost, node, self.stalls)
        return self.memo[node, workflow]
