"""Jobs that have a closed form, whatever the policy."""

import numpy as np

from .._core.checks import Floats
from ..laws import from_knots
from .ranked import Completion, RankedTheory


class EqualTimes(RankedTheory):
    """Equal run times finish in waves: T_k = ceil(k / N) mu."""

    def completion(self, rank: int) -> Completion:
        job, mu = self.job, self.job.law.mean()
        waves = -(-rank // job.workers)
        idle = max(waves * job.workers - job.tasks, 0) * mu
        return Completion(from_knots([waves * mu], [0]), waves * mu, idle)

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
        return Completion(time, time.mean(), job.workers * time.mean() - work)

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        running = self.job.tasks * self.job.law.sf(t)
        return self.job.tasks - running, running
