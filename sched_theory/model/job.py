"""The job that is asked about."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.checks import Floats, Ints
from ..laws import Law
from .machines import Machine
from .overheads import Overheads
from .policies import POLICIES, Order, Policy
from .workloads import Workload


@dataclass(frozen=True, eq=False)
class Job:
    """M tasks, on a cluster whose N workers share one queue."""

    workload: Workload
    cluster: Machine
    policy: Policy = POLICIES["unordered"]

    def on(self, nodes: int) -> "Job":
        """The same job on another number of such nodes."""
        return replace(self, cluster=replace(self.cluster, nodes=nodes))

    def paying(self, **overheads: Any) -> "Job":
        """The same job with other values for these overheads."""
        paid = replace(self.overheads, **overheads)
        return replace(self, cluster=replace(self.cluster, overheads=paid))

    @cached_property
    def workers_per_node(self) -> int:
        return self.workload.workers_per_node(self.cluster)

    @cached_property
    def workers(self) -> int:
        return self.cluster.nodes * self.workers_per_node

    @property
    def overheads(self) -> Overheads:
        return self.cluster.overheads

    @property
    def law(self) -> Law:
        return self.workload.law

    @property
    def tasks(self) -> int:
        return self.workload.tasks

    @property
    def active(self) -> int:
        """The workers that ever get a task."""
        return min(self.tasks, self.workers)

    @property
    def bulk(self) -> int:
        """The completions it takes to empty the queue: M - N."""
        return self.tasks - self.active

    @property
    def launches(self) -> int:
        """How often each task is launched: once, or once for each of its stages."""
        return self.workload.stages if self.policy.needs_stages else 1

    @property
    def sortedness(self) -> float:
        """From 1 for longest-first, through 0 for a random order, to -1 for shortest-first."""
        return self.policy.sortedness(self.workload)

    @cached_property
    def order(self) -> Order:
        """The theories also take one law to say all there is to say about any task."""
        return self.policy.order(self.workload) if self.workload.is_one_law else Order.OTHER

    @property
    def launcher_load(self) -> float:
        """The launches that would keep every worker busy, over the most that the launcher makes."""
        gap = self.overheads.gap
        return gap and self.active * self.launches * gap / self.ideal.law.mean()

    @property
    def is_launcher_bound(self) -> bool:
        return self.launcher_load > 1

    @property
    def never_varies(self) -> bool:
        """Whether every run finishes its tasks at the same times."""
        if self.overheads.failure:
            return False
        if not self.workload.is_independent:  # a workflow has an order of its own
            return self.workload.is_fixed
        order_is_moot = abs(self.sortedness) == 1 or not (self.bulk or self.overheads.gap)
        same_times = self.law.is_constant and self.launches == 1
        return same_times or (self.workload.is_fixed and order_is_moot)

    @cached_property
    def ideal(self) -> "Job":
        """The job on a perfect queue, with the overheads of each task in its run time."""
        per_task = replace(
            self.overheads.per_task, overhead=self.launches * self.overheads.overhead
        )
        workload = self.workload
        if per_task.overhead or per_task.failure:
            workload = _with_overheads(workload, per_task)
        return Job(workload, Machine(nodes=self.workers), self.policy)

    @cached_property
    def median_time(self) -> float:
        """For which a task holds its worker."""
        return float(self.ideal.law.isf(0.5))

    def ranks(self, p: Floats) -> Ints:
        """The completions that make up these fractions of the job."""
        return rank_of(p, self.tasks)

    def describe_order(self) -> str:
        is_independent = self.workload.is_independent
        return self.policy.describe(self.workload) if is_independent else "In the workflow's order"


@lru_cache(maxsize=4)
def _with_overheads(workload: Workload, overheads: Overheads) -> Workload:
    """The same object on any number of nodes, so that all that follows from its law is shared."""
    return workload.with_overheads(overheads)


def worth_showing(p: Floats, tasks: int) -> NDArray[np.bool_]:
    """Of a table's fractions, all but those that repeat its row for 100%."""
    return (p == 1) | (rank_of(p, tasks) < tasks) | (1 not in p)


def rank_of(p: Floats | float, tasks: int) -> Ints:
    """k = ceil(pM), without letting the rounding of 0.07 x 100 make it 8."""
    return np.maximum(np.ceil(p * tasks * (1 - 1e-15)), 1).astype(np.int64)
