"""The job that is asked about."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._core.checks import Floats, Ints
from ..laws import Law
from .overheads import Overheads
from .policies import POLICIES, Policy
from .workloads import Workload


@dataclass(frozen=True, eq=False)
class Job:
    """M tasks on N workers that share one queue."""

    workload: Workload
    workers: int
    policy: Policy = POLICIES["unordered"]
    overheads: Overheads = field(default_factory=Overheads)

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
        """For each task."""
        return self.workload.stages if self.policy.needs_stages else 1

    @property
    def sortedness(self) -> float:
        """From 1 for longest-first, through 0 for a random order, to -1 for shortest-first."""
        return self.policy.sortedness(self.workload)

    @property
    def has_theory(self) -> bool:
        return self.workload.is_one_law and self.policy.has_theory(self.workload)

    @property
    def is_launcher_bound(self) -> bool:
        """Whether the launcher is too slow to keep every worker busy."""
        return self.active * self.launches * self.overheads.gap > self.ideal.law.mean()

    @property
    def never_varies(self) -> bool:
        """Whether every run finishes its tasks at the same times."""
        order_is_moot = abs(self.sortedness) == 1 or not (self.bulk or self.overheads.gap)
        same_times = self.law.is_constant and self.launches == 1
        return (
            same_times or (self.workload.is_fixed and order_is_moot)
        ) and not self.overheads.failure

    @cached_property
    def ideal(self) -> "Job":
        """The job on a perfect queue, with the overheads of each task in its run time."""
        each = replace(self.overheads, overhead=self.launches * self.overheads.overhead)
        workload = self.workload
        if each.overhead or each.failure:
            workload = workload.with_overheads(each)
        return Job(workload, self.workers, self.policy)

    @cached_property
    def median_time(self) -> float:
        """For which a task holds its worker."""
        return float(self.ideal.law.isf(0.5))

    def ranks(self, p: Floats) -> Ints:
        """The completions that make up these fractions of the job."""
        return rank_of(p, self.tasks)

    def describe_order(self) -> str:
        return self.policy.describe(self.workload)


def rank_of(p: Floats | float, tasks: int) -> Ints:
    """k = ceil(pM), without letting the rounding of 0.07 x 100 make it 8."""
    return np.maximum(np.ceil(p * tasks * (1 - 1e-15)), 1).astype(np.int64)
