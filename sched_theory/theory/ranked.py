"""What the finite-size theories share: each gives the law of the k-th completion."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._core.checks import Floats
from ..laws import Law
from ..model.job import Job
from ..model.policies import Order
from ..model.solution import Solution


@dataclass(frozen=True)
class Completion:
    """The k-th completion."""

    mean: float
    idle: float
    """Expected worker-seconds with no task up to it."""
    time: Callable[[float], Law]
    """Its law, sharp at the level given. That can cost far more than the mean, so it waits."""

    @classmethod
    def of(cls, time: Law, mean: float, idle: float) -> "Completion":
        """Where the law is at hand."""
        return cls(mean, idle, partial(_whatever_the_level, time))


def _whatever_the_level(time: Law, _: float) -> Law:
    return time


class RankedTheory(Solution):
    """Answers for fractions, from one `Completion` for each rank."""

    method, words = "finite", "finite-size theory"

    def __init__(self, job: Job) -> None:
        self.job = job
        self._known: dict[int, Completion] = {}

    @abstractmethod
    def completion(self, rank: int) -> Completion:
        """The law of T_k."""

    def makespan(self, p: Floats) -> Floats:
        job = self.job
        in_known_order = job.order is Order.RANDOM or job.order.is_sorted
        if job.workers == 1 and in_known_order and not job.overheads.gap:
            return np.array([_lone_worker(job.ideal, rank) for rank in job.ranks(p).tolist()])
        return np.array([done.mean for done in self._completions(p)])

    def distributions(self, p: Floats, near: float) -> list[Law]:
        return [done.time(near) for done in self._completions(p)]

    def idle(self, p: Floats) -> Floats:
        job = self.job
        idle = np.array([done.idle for done in self._completions(p)])
        # Once every task is done, all the time that was not work was idle.
        total = job.workers * self.makespan(p)
        conserved = total - job.tasks * job.ideal.law.mean()
        idle = np.where(job.ranks(p) == job.tasks, conserved, idle)
        return np.clip(idle, 0, total) * (job.workers > 1 or job.overheads.gap > 0)

    def at_rank(self, rank: int) -> Completion:
        """`completion`, worked out once."""
        if rank not in self._known:
            self._known[rank] = self.completion(rank)
        return self._known[rank]

    def _work_bound(self, rank: int) -> float:
        """The last task is not expected before an even share of the work is done."""
        job = self.job
        return (rank == job.tasks) * job.tasks * job.ideal.law.mean() / job.workers

    def _completions(self, p: Floats) -> list[Completion]:
        return [self.at_rank(rank) for rank in self.job.ranks(p).tolist()]


def _lone_worker(job: Job, rank: int) -> float:
    """With N = 1, T_k is the sum of the first k run times, and its mean is exact."""
    if job.order is Order.RANDOM:
        return rank * job.law.mean()
    if job.order is Order.SHORTEST_FIRST:
        return job.workload.shortest_work(rank)
    return job.tasks * job.law.mean() - job.workload.shortest_work(job.tasks - rank)
