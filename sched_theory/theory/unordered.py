"""Finite-size theory for tasks in random order, with M > N."""

import math
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr

from .._core.checks import Floats
from ..laws import Law, from_knots
from ..laws.several import NORMAL_POINTS, convolved
from ..model.job import Job
from .drain import Drain
from .ranked import Completion, RankedTheory
from .renewal import doublings_until, lattice

_SETTLED_WAVES = 200


class RenewalTheory(RankedTheory):
    """Renewal counts up to the drain, and order statistics of what is running after it.

    Once the renewals have settled, each further wave of N tasks adds mu to the time and
    sigma^2 / N to its variance. Such waves are skipped, so the cost does not grow with M / N.
    """

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        mu = job.law.mean()
        memory = float(job.law.excess_inverse(1e-4 * mu / job.workers))
        self._skipped = max(
            job.bulk // job.workers - max(_SETTLED_WAVES, math.ceil(memory / mu)), 0
        )
        self._bulk = job.bulk - self._skipped * job.workers

    def completion(self, rank: int) -> Completion:
        job = self.job
        if rank <= job.bulk:
            skipped = max(-((self._bulk - rank) // job.workers), 0)
            time, idle = (
                self._in_bulk(
                    rank - skipped * job.workers, self.job.workload.variance_factor(rank)
                ),
                0.0,
            )
        else:
            skipped = self._skipped
            # No task ends sooner than its own run time.
            soonest = job.workload.order_statistic(rank).mean() if job.workload.is_fixed else 0
            time, idle = self._drain.completion(job.tasks - rank, 0 if skipped else soonest)
        mean = time.mean() + skipped * job.law.mean()
        if rank == job.tasks and not job.workload.is_fixed:
            # Graham's bound, which the lattice can overshoot where the tail holds most of the mean.
            longest = job.workload.order_statistic(rank).mean()
            mean = min(mean, longest + (rank * job.law.mean() - longest) / job.workers)
        return Completion(mean, idle, partial(self._after_waves, time, skipped, rank))

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        job, drain, mu = self.job, self._drain, self.job.law.mean()
        renewals = lattice(job.law, self._doublings)
        skipped = np.clip(np.ceil((t - drain.starts[0]) / mu), 0, self._skipped)
        mean, variance, _ = renewals.cumulants(renewals.position(t - skipped * mu))
        sd = np.sqrt(job.workers * variance * self.job.workload.variance_factor(job.bulk))
        sd = np.hypot(sd, self._skipped_sd(skipped, job.bulk) * job.workers / mu) + 1e-9
        drift = np.maximum(t - skipped * mu - renewals.horizon, 0) / mu
        z = np.clip((job.bulk - job.workers * (mean + skipped + drift)) / sd, -40, None)
        shortfall = sd * (
            z * ndtr(z) + np.exp(-(np.minimum(z, 40) ** 2) / 2) / math.sqrt(2 * math.pi)
        )
        shifts = self._skipped_sd(self._skipped, job.bulk) * NORMAL_POINTS if self._skipped else [0]
        busy = np.mean([drain.busy(t - self._skipped * mu - shift) for shift in shifts], axis=0)
        done = np.maximum(job.bulk - shortfall, 0) + job.workers - busy
        return np.where(t < job.law.times[0], 0, done), busy

    @cached_property
    def _doublings(self) -> int:
        return doublings_until(self.job.law, self._bulk, self.job.workers)

    @cached_property
    def _drain(self) -> Drain:
        job, renewals = self.job, lattice(self.job.law, self._doublings)
        return Drain(job, renewals, self._bulk, job.workload.variance_factor(job.bulk))

    def _in_bulk(self, rank: int, spread: float) -> Law:
        """An early completion gets a finer lattice."""
        workers = self.job.workers
        for finer in range(0, 18, 3):
            renewals = lattice(self.job.law, self._doublings - finer)
            if renewals.window(rank, workers)[1] > renewals.cells // 10:
                break
        position = renewals.passage(rank, workers, spread)
        return from_knots(renewals.time(position.times), position.survival)

    def _after_waves(self, time: Law, skipped: int, rank: int, _: float) -> Law:
        if not skipped:
            return time
        return convolved(time, skipped * self.job.law.mean(), self._skipped_sd(skipped, rank))

    def _skipped_sd(self, waves: Floats | int, rank: int) -> Floats:
        return np.sqrt(
            waves
            * _likely_variance(self.job)
            * self.job.workload.variance_factor(rank)
            / self.job.workers
        )


def _likely_variance(job: Job) -> float:
    """Of the work in the tasks that the job is likely to meet."""
    return job.law.capped(float(job.law.isf(0.1 / job.tasks))).var()
