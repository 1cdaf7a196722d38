"""Estimates, with standard errors, from a set of runs."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._core.checks import Floats
from ..laws.law import Law, from_runs
from ..model.policies import Order
from ..model.solution import Solution, is_vague
from .blocks import heavy_longest
from .replications import Replications

# Measured with the first question, so that the usual follow-ups need no replay.
_USUAL_FRACTIONS = np.array([0.5, 0.75, 0.9, 0.95, 0.99, 0.999, 0.9999, 1.0])
_MOST_VALUES = 2**24


class MonteCarlo(Solution):
    """Brute force."""

    method, words = "monte-carlo", "Monte Carlo"

    def __init__(self, replications: Replications, p: ArrayLike = (), most_runs: int = 0) -> None:
        """A quantile that the runs leave vague, as at a jump, takes more: up to `most_runs`."""
        self.replications, self.job, self._most_runs = replications, replications.job, most_runs
        self._ranks = np.unique(self.job.ranks(np.r_[_USUAL_FRACTIONS, p]))
        self._usual = replications.outcomes(self._ranks)
        self._latest = self._ranks, self._usual

    @property
    def most_confidence(self) -> float:
        runs = max(self.replications.runs, self._most_runs)
        return 1.0 if self.job.never_varies else runs / (runs + 1)

    def makespan(self, p: Floats) -> Floats:
        return self._estimate(p)[0]

    def makespan_error(self, p: Floats) -> Floats:
        return self._estimate(p)[1]

    def idle(self, p: Floats) -> Floats:
        return self._estimate(p)[2]

    def idle_error(self, p: Floats) -> Floats:
        return self._estimate(p)[3]

    def distributions(self, p: Floats, near: float) -> list[Law]:
        runs, needed = self.replications.runs, runs_for_quantile(near)
        certain = self.job.never_varies
        if max(runs, self._most_runs) < needed and not certain:
            raise ValueError(
                f"{runs:,} runs cannot show a confidence of {near:g}: "
                f"give at least {needed:,} runs, or use method 'finite'"
            )
        laws = [from_runs(times) for part in self._parts(p) for times in self.samples(part)[0].T]
        vague = np.flatnonzero([runs < 10 * needed or is_vague(law, near, runs) for law in laws])
        if vague.size and runs < self._most_runs and not certain:
            for index, law in zip(vague, self._longer.distributions(p[vague], near), strict=True):
                laws[index] = law
        return laws

    @cached_property
    def _longer(self) -> "MonteCarlo":
        runs = min(8 * self.replications.runs, self._most_runs)
        return MonteCarlo(replace(self.replications, runs=runs), (), self._most_runs)

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        return self.replications.progress(t)

    def samples(self, p: Floats) -> tuple[Floats, Floats]:
        """T_p and the idle time of every run, one column for each p."""
        wanted = self.job.ranks(p)
        for ranks, outcomes in ((self._ranks, self._usual), self._latest):  # noqa: B007
            if np.isin(wanted, ranks).all():
                break
        else:
            ranks = np.unique(wanted)
            outcomes = self.replications.outcomes(ranks)
            self._latest = ranks, outcomes
        columns = np.searchsorted(ranks, wanted)
        return outcomes.makespan[:, columns], outcomes.idle[:, columns]

    @cached_property
    def relative_error(self) -> float:
        """The largest relative standard error of T_p among the usual fractions."""
        mean, error, _, _ = self._estimate(_USUAL_FRACTIONS)
        return float(np.max(error / np.maximum(mean, 1e-300)))

    def _parts(self, p: Floats) -> list[Floats]:
        return np.array_split(p, math.ceil(len(p) * self.replications.runs / _MOST_VALUES))

    def _estimate(self, p: Floats) -> Floats:
        estimates = []
        for part in self._parts(p):
            makespan, idle = self.samples(part)
            self._add_far_tail(part, makespan, idle)
            estimates.append([*self._mean_and_error(makespan), *self._mean_and_error(idle)])
        return np.concatenate(estimates, axis=1)

    def _mean_and_error(self, values: Floats) -> tuple[Floats, Floats]:
        runs = len(values)
        if runs == 1 or self.job.never_varies:
            return values[0], np.full(values.shape[1], 0 if self.job.never_varies else np.inf)
        rows = np.ascontiguousarray(values.T)
        return rows.mean(axis=1), rows.std(axis=1, ddof=1) / math.sqrt(runs)

    def _add_far_tail(self, p: Floats, makespan: Floats, idle: Floats) -> None:
        """Swap what the longest task adds to each run for its exact expectation.

        With a heavy tail, much of E[T] comes from runs too rare to be drawn. Past a threshold T
        grows one for one with the longest task, so the swap has no bias and a finite variance.
        """
        job, usual = self.job, self._usual
        if self.replications.runs == 1 or (longest := heavy_longest(job)) is None:
            return
        threshold = np.median(usual.longest)
        seen = np.maximum(usual.longest - threshold, 0)
        expected = float(longest.excess(threshold))
        in_known_place = job.order in (Order.RANDOM, Order.LONGEST_FIRST)
        for column, rank in enumerate(job.ranks(p)):
            if rank == job.tasks:
                makespan[:, column] += expected - seen
                idle[:, column] += (job.workers - 1) * (expected - seen)
            elif job.workers == 1 and in_known_place:
                # A lone worker waits for the longest task wherever it stands in the queue.
                chance = rank / job.tasks if job.order is Order.RANDOM else 1
                makespan[:, column] += chance * expected - seen * (usual.longest_rank <= rank)


def runs_for_quantile(confidence: float) -> int:
    """The fewest runs whose extreme reaches this level."""
    return math.ceil(1 / min(confidence, 1 - confidence) - 1 - 1e-9)
