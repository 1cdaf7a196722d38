"""The drain of an unordered job: what is still running after the queue empties at time D."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import betainc, logit, ndtr

from ..checks import Floats
from ..jobs import Job
from ..laws import Law, from_knots
from .renewal import Renewals

_NEGLIGIBLE = 1e-7
_AGE_RATIO = 1.035


class Drain:
    """The number of tasks still running, on a grid of times (columns) for some values of D (rows).

    Given D, one worker has a fresh task. The other N - 1 are part-way through theirs, and their
    counts add up to the rest of M - N. Regressing on that sum gives the mean and the variance of
    the number still running, and a binomial law with those two stands for it.
    """

    def __init__(self, job: Job, renewals: Renewals, bulk: int, start: Law) -> None:
        """`start` is the law of D's position, when `bulk` completions empty the queue."""
        self._job, self._renewals, self._bulk = job, renewals, bulk
        self._positions, self.weights = self._nodes(start)
        self.starts = renewals.time(self._positions)
        self._group_starts()
        self.times, sums = self._refined_grid()
        self._others, self._chance, self._fresh = self._conditioned(sums)
        self.running = np.minimum(self._others + self._fresh, job.workers)

    def completion(self, left: int, not_before: float = 0.0) -> tuple[Law, float]:
        """The law of the time when only `left` tasks remain, and the expected idle up to it."""
        workers = self._job.workers
        first, index = self._window(left)
        t, others, chance, fresh = (
            _columns(table, index)
            for table in (self.times, self._others, self._chance, self._fresh)
        )
        size = others / chance
        more, as_many = (_binomial_above(j, size, chance) for j in (left, left - 1))
        exactly = as_many - more
        unfinished = more + fresh * exactly
        busy = others * more + chance * (size - left) * exactly + fresh * (as_many + left * exactly)
        draining = t >= self.starts[:, None]
        survival = self.weights @ np.where(draining & (t >= not_before), unfinished, 1)
        waiting = self.weights @ (np.clip(workers * unfinished - busy, 0, None) * draining)
        before = self.times[: first + 1]
        idle = np.trapezoid(workers - self.busy(before), before) + np.trapezoid(waiting, t)
        if left == 0:  # keep the mean of the tail beyond the grid
            law, age = self._job.law, t[-1] - self.starts[-1]
            beyond = law.excess(age) / max(float(law.sf(age)), 1e-300)
            t, survival = np.r_[t, t[-1] + beyond], np.r_[survival, survival[-1]]
        return from_knots(t, survival), float(idle)

    def busy(self, t: Floats) -> Floats:
        """The expected number of busy workers."""
        rows = zip(self.starts, self.running, strict=True)
        each = [
            np.where(t < d, self._job.workers, np.interp(t, self.times, row)) for d, row in rows
        ]
        return np.tensordot(self.weights, each, 1)

    def _nodes(self, start: Law) -> tuple[Floats, Floats]:
        """Positions and weights of a quadrature over D: few where D hardly varies."""
        if start.std() < 0.002 * start.mean():
            z, weights = hermegauss(5)
            return start.isf(ndtr(-z)), weights / weights.sum()
        edges = ndtr(-np.r_[-np.inf, np.linspace(-3.45, 3.45, 24), np.inf])
        weights = -np.diff(edges)
        return np.maximum.accumulate(-np.diff(start.top_work(edges)) / weights), weights

    def _group_starts(self) -> None:
        """Pool the lattice's starts into groups: small ones near D, wider ones long before it."""
        renewals, nodes = self._renewals, self._positions
        count, numbered = renewals.rising_moments[:2]
        whole = np.arange(renewals.cells + 1)
        ages = np.cumsum(np.maximum(_AGE_RATIO ** np.arange(400) * 0.05, 1))
        recent = renewals.at(count, nodes[0]) - np.linspace(0, 1.5, 48)
        by_count = np.searchsorted(count[: int(nodes[0])], recent)
        between = np.linspace(nodes[0], nodes[-1], 2 * len(nodes))
        edges = np.r_[0, np.floor(nodes[0]) - ages.round(), by_count, between, nodes]
        edges = np.unique(np.clip(edges, 0, nodes[-1]))
        elapsed = np.r_[0, np.cumsum(np.diff(count) * whole[:-1])]
        # The first group is every worker's first task, at time 0.
        mass, moment, self._numbered = (
            np.diff(renewals.at(sums, edges), prepend=0) for sums in (count, elapsed, numbered)
        )
        centre = np.clip(moment / np.maximum(mass, 1e-300), np.r_[0, edges[:-1]] - 1, edges)
        self._mass, self._started = mass, renewals.step * np.maximum(centre, 0)
        self._last_group = np.searchsorted(edges, nodes)

    def _sums(self, t: Floats) -> Floats:
        """For one worker: P(its task at D outlasts t), E[K if it does], and a sum of squares."""
        included = np.arange(len(self._mass)) <= self._last_group[:, None]
        mass = included * self._mass
        later = np.cumsum(mass[:, ::-1], axis=1)[:, ::-1]
        weights = np.array([mass, included * self._numbered, mass * (2 * later - mass)])
        return weights @ self._job.law.sf(t - self._started[:, None])

    def _refined_grid(self) -> tuple[Floats, Floats]:
        """Times that follow the log-odds of a worker being busy, and `_sums` at them."""
        job, step = self._job, self._renewals.step
        longest = float(job.law.isf(_NEGLIGIBLE / job.tasks))
        reach = self.starts[-1] - self.starts[0] + longest + step
        shortest = max(step, 1e-4 * float(job.law.isf(0.5)), 1e-30 * reach)
        points = 2 + int(np.log(max(reach / shortest, 1)) / np.log(1.1))
        t = np.unique(np.r_[self.starts, self.starts[0] + np.geomspace(shortest, reach, points)])
        sums = self._sums(t)
        for _ in range(9):
            share = np.clip(self.weights @ sums[0], 2e-3 / job.workers, 1 - 0.05 / job.workers)
            wide = np.diff(t) > np.maximum(step / 2, 5e-5 * (t[1:] - t[0]))
            coarse = np.flatnonzero(wide & (np.abs(np.diff(logit(share))) > 0.15))
            if not coarse.size:
                break
            middle = (t[coarse] + t[coarse + 1]) / 2
            t = np.insert(t, coarse + 1, middle)
            sums = np.insert(sums, coarse + 1, self._sums(middle), axis=2)
        return t, sums

    def _conditioned(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """The binomial's mean and chance for the N - 1 workers, and the fresh task's survival."""
        job, renewals, others = self._job, self._renewals, self._job.workers - 1
        mean, variance, _ = (c[:, None] for c in renewals.cumulants(self._positions))
        variance = np.maximum(variance, 1e-12)
        share = np.clip(sums[0], 1e-300, 1)
        covariance = sums[1] - (mean + 1) * sums[0]
        bound = np.sqrt(variance * share * (1 - share))
        explained = np.clip(covariance / np.maximum(bound, 1e-150), -1, 1) ** 2
        surplus = (self._bulk - self._fresh_count()[:, None]) / max(others, 1) - mean
        share = np.clip(sums[0] + covariance / variance * surplus, 0, 1)
        share = np.maximum.accumulate(share[:, ::-1], axis=1)[:, ::-1]
        chance = share + (1 - share) * explained
        fresh = job.law.sf(self.times - self.starts[:, None])
        running = others * share
        if job.durations is not None:
            # Each given task is there exactly once, so few long ones are far from Poisson.
            own = sums[2] / np.maximum(sums[0] * (mean + 1), 1e-300)
            running, fresh = running + fresh, np.zeros_like(fresh)
            chance = np.maximum(np.maximum(chance, own), running / job.workers)
        return running, np.clip(chance, 1e-30, 1 - 1e-13), fresh

    def _fresh_count(self) -> Floats:
        """The expected completions of the worker that takes the last task, at each D."""
        renewals = self._renewals
        around = np.array([self._positions - 1, self._positions + 1])
        count, numbered = np.diff(renewals.at(renewals.rising_moments[:2], around), axis=1)[:, 0]
        mean = renewals.cumulants(self._positions)[0]
        estimate = np.where(count > 1e-9, numbered / np.maximum(count, 1e-9) - 1, mean.round())
        return np.clip(estimate, 1, self._bulk)

    def _window(self, left: int) -> tuple[int, Floats]:
        """The first column, and fractional columns, over which the count may pass `left`."""
        reach = 5.5 * np.sqrt(left + 1)
        few = max(left + 1 - reach, 0.3 * _NEGLIGIBLE ** (1 / (left + 1)))
        columns = len(self.times)
        running = np.where(self.times < self.starts[:, None], np.inf, self.running)
        first = max(int(np.sum(running.min(axis=0) > left + reach + 9)) - 1, 0)
        last = min(int(np.sum(running.max(axis=0) > few)), columns - 1)
        first = min(first, last - 1) if last else 0
        divisions = -(-96 // max(last - first, 1))
        return first, np.linspace(first, last, (last - first) * divisions + 1)


def _columns(table: Floats, index: Floats) -> Floats:
    column = np.minimum(index.astype(np.int64), table.shape[-1] - 2)
    return (column + 1 - index) * table[..., column] + (index - column) * table[..., column + 1]


def _binomial_above(count: int, size: Floats, chance: Floats) -> Floats:
    """P(Binomial > count), for a size that need not be whole."""
    if count < 0:
        return np.ones_like(size)
    spare = size - count
    possible = spare > (1e-3 if count else 0)
    if count == 0:
        return -np.expm1(size * np.log1p(-chance))
    return np.where(possible, betainc(count + 1, np.where(possible, spare, 1), chance), 0)
