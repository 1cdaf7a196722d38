"""What a workflow in progress has left to do, as a workload."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from .._core.checks import Floats, Ints
from ..dag import LoggedWorkflow, Workflow
from ..dag.graphs import make_graph
from ..dag.workflows import CPU, Labels
from ..laws.law import Law, from_runs
from ..model.workloads import Drawn
from ..pilots.observations import Mask
from ..pilots.posterior import pace_factors
from ..timeline.occupancy import Occupancy
from .paces import Pace
from .runs import WorkflowRuns
from .tasks import WorkflowTasks

TIME_LEFT_SD = 0.125
"""Of the log of the time left, beyond what the draws show.

benchmarks/workflow_constants.py fits it."""
_STILL_QUEUED = 0.1
"""Where tasks queue, the chance that one which seems to have had room has not been started."""
_LOGISTIC = np.sqrt(3) / np.pi


@dataclass(frozen=True, eq=False, kw_only=True)
class WorkflowRemainder(WorkflowTasks):
    """The running tasks come first, then those that wait, and then the junctions."""

    times: Floats
    """That each is expected to run, from its start."""
    ages: Floats
    is_listed: Mask
    """For each running task: its age, and whether the log shows it or only leaves room for it."""
    has_backlog: bool
    """Whether some task is ready and has no room."""
    pace: Pace

    @property
    def is_fixed(self) -> bool:
        return False

    @property
    def has_order(self) -> bool:
        return True

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        """Run times are log-logistic, so that an overdue task has longer to go the older it is."""
        stage, running = self.workflow.kinds.index[: self.tasks], len(self.ages)
        by_stage = self.pace.stage_sd * rng.standard_normal((runs, len(self.pace.stage_sd)))
        task_sd = self.pace.task_sd[stage]
        median = np.log(self.times + 1e-9) + by_stage[:, stage] - task_sd**2 / 2
        width, outlasting = _LOGISTIC * task_sd, np.ones((runs, self.tasks))
        lasting = expit((median[:, :running] - np.log(self.ages + 1e-9)) / width[:running]).clip(
            1e-200
        )
        queued = _STILL_QUEUED * self.has_backlog * ~self.is_listed
        has_begun = rng.random((runs, 1)) * (queued + (1 - queued) * lasting) >= queued
        outlasting[:, :running] = np.where(has_begun, lasting, 1)
        times = np.exp(median - width * logit(outlasting * rng.uniform(1e-3, 1, median.shape)))
        cost = np.zeros((1, runs, len(self.usual_cost)))
        cost[0, :, : self.tasks] = times + self.engine.handover
        spent = (self.ages + self.engine.handover) * has_begun
        cost[0, :, :running] = np.maximum(cost[0, :, :running] - spent, 0)
        return Drawn(cost, cost)


class RemainderPackings(WorkflowRuns):
    def distributions(self, p: Floats, near: float) -> list[Law]:
        """The runs' own spread, widened by the error of such forecasts."""
        factors = pace_factors(TIME_LEFT_SD, np.random.default_rng(0))
        columns = (np.resize(times, len(factors)) for times in self.samples(p)[0].T)
        return [from_runs(times * factors) for times in columns]


def edges_of(workflow: Workflow) -> tuple[Ints, Ints]:
    """The parent and the child of each."""
    first, step = workflow.graph.parents
    child = np.repeat(np.arange(len(first) - 1), np.diff(first))
    return child + step, child


def released_times(workflow: LoggedWorkflow, ended: Floats, began: float) -> Floats:
    """When each task's parents had all ended, given each task's end. Both may be infinite."""
    (parent, child), size = edges_of(workflow), len(workflow.names)
    times = np.r_[ended, np.full(size - len(ended), began)]
    is_junction = child >= len(ended)
    np.maximum.at(times, child[is_junction], times[parent[is_junction]])
    released = np.full(size, began)
    np.maximum.at(released, child, times[parent])
    return released[: len(ended)]


def first_room(held: Occupancy, room: float, needs: Floats, began: float) -> Floats:
    """For tasks in turn that have not ended: since when there has been room for them without a
    break, beside what the others `held`. Infinite if there is none even now."""
    in_use = held.slots_in_use()
    spare = room - np.r_[in_use.max(initial=0), in_use]
    return np.r_[began, held.times, np.inf][spare.searchsorted(needs.cumsum() - 1e-6)]


def part_of(workflow: LoggedWorkflow, tasks: Ints, cost: Floats) -> Workflow:
    """These tasks in this order, with the junctions."""
    rows = np.r_[tasks, np.arange(workflow.tasks, len(workflow.names))]
    number = np.full(len(workflow.names), -1)
    number[rows] = np.arange(len(rows))
    parent, child = (number[side] for side in edges_of(workflow))
    is_kept = (parent >= 0) & (child >= 0)
    graph = make_graph(rows.tolist(), parent[is_kept], child[is_kept], np.zeros(is_kept.sum()))
    return Workflow(
        range(len(rows)),
        graph,
        np.pad(cost, (0, len(rows) - len(tasks)))[None],
        np.zeros((1, len(rows))),
        Labels((CPU,), np.zeros(len(rows), np.int64)),
        replace(workflow.kinds, index=workflow.kinds.index[rows]),
        workflow.resource_rows[rows],
    )
