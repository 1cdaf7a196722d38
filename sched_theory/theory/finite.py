"""Which finite-size theory a job gets, and the jobs that have a closed form under any policy."""

import numpy as np

from .._core.checks import Floats
from ..laws import from_knots
from ..model.job import Job
from ..model.policies import Order
from .launching import Launched
from .meanfield import MeanField
from .ordered import SortedTheory
from .ranked import Completion, RankedTheory
from .unordered import RenewalTheory


def finite_theory(job: Job, most_scenarios: int) -> RankedTheory:
    """The theory for the job's policy and overheads, or a closed form where there is one."""
    if job.policy.order(job.workload) is Order.OTHER and not job.policy.needs_predictions:
        raise ValueError(f"{job.policy.name} is answered only by simulation: use method 'auto'")
    if needs_mean_field(job):
        return MeanField(job)
    perfect = _perfect_queue(job.ideal, most_scenarios)
    return Launched(job, perfect) if job.overheads.gap else perfect


def needs_mean_field(job: Job) -> bool:
    """Whether the queue is sorted, but not by the time for which each task holds its worker."""
    strength = abs(job.sortedness)
    return strength > 0 and (strength < 1 or job.overheads.failure > 0) and job.bulk > 0


def _perfect_queue(job: Job, most_scenarios: int) -> RankedTheory:
    if job.law.is_constant:
        return EqualTimes(job)
    if job.bulk == 0:
        return AllAtOnce(job)
    if not job.sortedness:
        return RenewalTheory(job)
    return SortedTheory(job, most_scenarios)


class EqualTimes(RankedTheory):
    """Equal run times finish in waves: T_k = ceil(k / N) mu."""

    def completion(self, rank: int) -> Completion:
        job, mu = self.job, self.job.law.mean()
        waves = -(-rank // job.workers)
        idle = max(waves * job.workers - job.tasks, 0) * mu
        return Completion.of(from_knots([waves * mu], [0]), waves * mu, idle)

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        job = self.job
        done = np.minimum(np.floor(t / job.law.mean() * (1 + 1e-15)) * job.workers, job.tasks)
        return done, np.minimum(job.tasks - done, job.workers)


class AllAtOnce(RankedTheory):
    """With M <= N every task starts at 0, so T_k is the k-th shortest run time."""

    def completion(self, rank: int) -> Completion:
        job = self.job
        time = job.workload.order_statistic(rank)
        work = job.workload.shortest_work(rank) + (job.tasks - rank) * time.mean()
        return Completion.of(time, time.mean(), job.workers * time.mean() - work)

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        running = self.job.tasks * self.job.law.sf(t)
        return self.job.tasks - running, running
