"""Eqs. 5 to 10 as printed, for M >> N.

Wester, Tummalapalli and Simpson, "Real-Time Optimization of Simulation and Data Processing
Pipelines for Experiments on Exascale Computing Platforms". With M < N, only M workers work.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from ..laws import Law
from ..model.job import Job
from ..model.policies import Order
from ..model.solution import Solution
from .residuals import Residual


@dataclass(frozen=True)
class Equations(Solution):
    """What the paper's two policies share."""

    job: Job
    method, words = "asymptotic", "the paper's equations"
    caveat = (
        "The paper counts work in progress as idle. Before the drain its longest-first\n"
        "equations are undefined, and an extension is used."
    )

    def drained(self, p: ArrayLike) -> Floats:
        """k = pM - (M - N), the completions needed after the queue empties."""
        return checks.fractions(p) * self.job.tasks - self.job.bulk

    def distributions(self, p: Floats, near: float) -> list[Law]:
        raise ValueError(
            f"method 'asymptotic' has no spread, so no confidence of {near:g}: "
            "use 'auto', 'finite' or 'monte-carlo'"
        )


class UnorderedEquations(Equations):
    """Run times are not known in advance."""

    @property
    def drain_start(self) -> float:
        """(M - N) mu / N."""
        return self.job.bulk * self.job.law.mean() / self.job.active

    def makespan(self, p: Floats) -> Floats:
        """Eq. 5."""
        job, k = self.job, self.drained(p)
        in_bulk = p * job.tasks * job.law.mean() / job.active
        in_drain = self.drain_start + Residual(job.law).ppf(np.clip(k / job.active, 0, 1))
        return np.where(k <= 0, in_bulk, in_drain)

    def idle(self, p: Floats) -> Floats:
        """Eq. 6, which books the work in progress as idle."""
        job = self.job
        idle = job.workers * self.makespan(p) - p * job.tasks * job.law.mean()
        return np.where(self.drained(p) <= 0, 0, np.maximum(idle, 0))

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        """Eq. 4 in the drain, and a steady N / mu before it."""
        job = self.job
        drained = job.active * Residual(job.law).cdf(t - self.drain_start)
        in_bulk = np.minimum(t, self.drain_start) * job.active / job.law.mean()
        return in_bulk + drained, job.active - drained


class LongestFirstEquations(Equations):
    """Run times are known, and the longest go first."""

    @property
    def bulk_work(self) -> float:
        """Eq. 9: W_bulk, the work of the longest M - N tasks."""
        return float(self.job.tasks * self.job.law.top_work(self.job.bulk / self.job.tasks))

    def drain_work(self, p: ArrayLike = 1.0) -> Floats:
        """Eq. 10: W_drain, the work of the shortest k tasks."""
        job = self.job
        share = np.maximum(self.drained(p), 0) / job.tasks
        return job.tasks * (job.law.top_work(1.0) - job.law.top_work(1 - share))

    @property
    def drain_start(self) -> float:
        """W_bulk / N."""
        return self.bulk_work / self.job.active

    @property
    def makespan_estimate(self) -> float:
        """Eq. 7: (sum of t_i for i < M) / N + t_M. It bounds only the last task's finish."""
        job = self.job
        return (job.tasks * job.law.mean() - self._shortest) / job.active + self._shortest

    @property
    def idle_estimate(self) -> float:
        """Eq. 8: N t_M. True idle time often exceeds it."""
        return self.job.workers * self._shortest

    def makespan(self, p: Floats) -> Floats:
        """T_p = W_bulk / N + Q^-1(k / M), extended to k <= 0 as the longest pM tasks' work / N."""
        job, k = self.job, self.drained(p)
        in_drain = self.drain_start + job.law.ppf(np.clip(k / job.tasks, 0, 1))
        return np.where(
            k > 1e-15 * job.tasks, in_drain, job.tasks * job.law.top_work(p) / job.active
        )

    def idle(self, p: Floats) -> Floats:
        """I_p = N T_p - W_bulk - W_drain, and none in the extension."""
        idle = self.job.workers * self.makespan(p) - self.bulk_work - self.drain_work(p)
        return np.where(self.drained(p) > 1e-15 * self.job.tasks, np.maximum(idle, 0), 0)

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        """The inverse of T_p."""
        job = self.job
        shares = np.unique(np.r_[job.law.survival, np.linspace(0, 1, 1025)])
        started = np.interp(t * job.active / job.tasks, job.law.top_work(shares), shares)
        drained = np.minimum(job.tasks * job.law.cdf(t - self.drain_start), job.active)
        return np.minimum(job.tasks * started, job.bulk) + drained, job.active - drained

    @property
    def _shortest(self) -> float:
        """t_M: the shortest of the given tasks, or the quantile that the shortest of M hugs."""
        return float(self.job.law.ppf(0.5 / self.job.tasks))


def equations(job: Job) -> UnorderedEquations | LongestFirstEquations:
    """The paper's equations for the job's policy."""
    if job.overheads.gap or (job.policy.needs_predictions and job.workload.predictability < 1):
        raise ValueError("the paper has no launcher and no correlation: use method 'auto'")
    kinds: dict[Order, type[UnorderedEquations | LongestFirstEquations]] = {
        Order.RANDOM: UnorderedEquations,
        Order.LONGEST_FIRST: LongestFirstEquations,
    }
    if job.order not in kinds:
        raise ValueError(f"the paper has no equations for {job.policy.name}: use method 'auto'")
    return kinds[job.order](job.ideal)
