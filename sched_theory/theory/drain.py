"""The drain of an unordered job: what is still running after the queue empties at time D."""

from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import betainc, logit, ndtr

from .._core.checks import Floats, Ints
from ..laws import Law, from_knots
from ..model.job import Job
from .renewal import Renewals, quickest

_NEGLIGIBLE = 1e-7
_AGES = np.cumsum(np.maximum(0.05 * 1.035 ** np.arange(400), 1)).round()
"""In cells of the lattice: the edges of groups of starts, back from D."""
_FEW_NODES = hermegauss(5)


class Drain:
    """The number of tasks still running, on a grid of times (columns) for some values of D (rows).

    Given D, one worker has a fresh task. The other N - 1 are part-way through theirs, and their
    counts add up to the rest of M - N. Regressing on that sum gives three cumulants of the number
    still running, and a sure number plus a binomial one with those cumulants stands for it.
    """

    def __init__(self, job: Job, renewals: Renewals, bulk: int, spread: float) -> None:
        """`bulk` completions empty the queue, and `spread` scales their variance."""
        self._job, self._renewals, self._bulk, self._spread = job, renewals, bulk, spread
        self._longest = float(job.law.isf(_NEGLIGIBLE / job.tasks))
        self._positions, self.weights = self._nodes(renewals.passage(bulk, job.workers, spread))
        self.starts = renewals.time(self._positions)
        self._group_starts()
        self.times, sums = self._refined_grid()
        self._counts = self._conditioned(sums)
        self.running = np.minimum(self._counts[0] + self._counts[3], job.workers)

    def completion(self, left: int, not_before: float = 0.0) -> tuple[Law, float]:
        """The law of the time when only `left` tasks remain, and the expected idle up to it."""
        workers = self._job.workers
        first, index = self._window(left)
        t = _columns(self.times, index)
        others, variance, chance, fresh = _columns(self._counts, index)
        unsure = np.minimum(variance / (1 - chance), others)
        size, allowed = unsure / chance, left - (others - unsure)
        more, as_many = (_binomial_above(j, size, chance) for j in (allowed, allowed - 1))
        exactly = as_many - more
        unfinished = more + fresh * exactly
        busy = others * more + chance * np.maximum(size - allowed, 0) * exactly
        busy += fresh * (as_many + left * exactly)
        draining = t >= self.starts[:, None]
        survival = self.weights @ np.where(draining & (t >= not_before), unfinished, 1)
        # Until a task started after D could have ended, an endless queue gives the same count.
        early = t < self.starts[0] + quickest(self._job.law, workers)
        rank, position = self._bulk + workers - left, self._renewals.position(t[early])
        survival[early] = 1 - self._renewals.reached(rank, workers, position, self._spread)
        # A dip as the last wave ends must not hide the stragglers that outlast it.
        late = survival * (t > self.starts[-1] + self._job.law.isf(0.01))
        survival = np.maximum(survival, np.maximum.accumulate(late[::-1])[::-1])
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
        by_stretch = [
            np.where(t < d, self._job.workers, np.interp(t, self.times, row)) for d, row in rows
        ]
        return np.tensordot(self.weights, by_stretch, 1)

    def _nodes(self, start: Law) -> tuple[Floats, Floats]:
        """Positions and weights of a quadrature over D: few where D hardly varies."""
        if start.std() < 0.002 * start.mean():
            z, weights = _FEW_NODES
            return start.isf(ndtr(-z)), weights / weights.sum()
        edges = ndtr(-np.r_[-np.inf, np.linspace(-3.45, 3.45, 24), np.inf])
        weights = -np.diff(edges)
        return np.maximum.accumulate(-np.diff(start.top_work(edges)) / weights), weights

    def _group_starts(self) -> None:
        """Pool the lattice's starts into groups: small ones near D, wider ones long before it."""
        renewals, nodes = self._renewals, self._positions
        count = renewals.rising_moments[0]
        recent = renewals.at(count, nodes[0]) - np.linspace(0, 1.5, 48)
        by_count = np.searchsorted(count[: int(nodes[0])], recent)
        between = np.linspace(nodes[0], nodes[-1], 2 * len(nodes))
        # Tasks that started longer ago are over, and make one group.
        oldest = self._longest / renewals.step + 1
        ages = _AGES[: _AGES.searchsorted(oldest) + 1]
        edges = np.concatenate([[0], np.floor(nodes[0]) - ages, by_count, between, nodes])
        edges = np.unique(edges.clip(0, nodes[-1]))
        # The first group is every worker's first task, at time 0.
        mass, self._numbered, moment = np.diff(renewals.at(renewals.starts, edges), prepend=0)
        centre = np.clip(moment / np.maximum(mass, 1e-300), np.r_[0, edges[:-1]] - 1, edges)
        self._mass, self._started = mass, renewals.step * np.maximum(centre, 0)
        self._last_group = np.searchsorted(edges, nodes)

    @cached_property
    def _group_weights(self) -> Floats:
        included = np.arange(len(self._mass)) <= self._last_group[:, None]
        mass = included * self._mass
        weights = [mass, included * self._numbered]
        if self._job.workload.is_fixed:
            later, total = np.cumsum(mass[:, ::-1], axis=1)[:, ::-1], mass.sum(axis=1)[:, None]
            weights += [(later**n - (later - mass) ** n) / total ** (n - 1) for n in (2, 3)]
        return np.array(weights)

    def _sums(self, t: Floats) -> Floats:
        """For one worker: P(its task at D outlasts t), and E[K if it does].

        For given tasks, also the sums of the squares and cubes of their chances to be running.
        """
        return self._group_weights @ self._job.law.sf(t[:, None] - self._started).T

    def _refined_grid(self) -> tuple[Floats, Floats]:
        """Times that follow the log-odds of a worker being busy, and `_sums` at them."""
        job, step = self._job, self._renewals.step
        reach = self.starts[-1] - self.starts[0] + self._longest + step
        shortest = max(step, 1e-4 * float(job.law.isf(0.5)), 1e-30 * reach)
        points = 2 + int(np.log(max(reach / shortest, 1)) / np.log(1.1))
        t = np.unique(np.r_[self.starts, self.starts[0] + np.geomspace(shortest, reach, points)])
        sums = self._sums(t)
        for _ in range(9):
            coarse = self._coarse(t, self.weights @ sums[0])
            if not coarse.size:
                break
            middle = (t[coarse] + t[coarse + 1]) / 2
            t, sums = np.concatenate([t, middle]), np.concatenate([sums, self._sums(middle)], 2)
            rising = t.argsort()
            t, sums = t[rising], sums[..., rising]
        return t, sums

    def _coarse(self, t: Floats, share: Floats) -> Ints:
        """The intervals over which the share of busy workers falls too far, or bends too much."""
        workers, width = self._job.workers, np.diff(t)
        odds = logit(np.clip(share, 2e-3 / workers, 1 - 0.05 / workers))
        steep = np.abs(np.diff(odds)) > (0.02 if self._job.workload.is_fixed else 0.2)
        fall = np.abs(np.diff(share))
        slope = (fall / width).take(np.arange(-1, len(t)), mode="clip")
        # A bend is the edge of a wave, where a single task can move T_k by a whole gap.
        bent = (slope[1:-1] > 3 * np.minimum(slope[:-2], slope[2:])) & (fall * workers > 0.01)
        wide = width > np.maximum(self._renewals.step / 2, 5e-5 * (t[1:] - t[0]))
        return np.flatnonzero(wide & (steep | (bent & (width > 1e-3 * t[1:]))))

    def _conditioned(self, sums: Floats) -> Floats:
        """The N - 1 workers' mean, variance and binomial chance, and the fresh task's survival."""
        job, others = self._job, self._job.workers - 1
        mean, variance, third = (c[:, None] for c in self._renewals.cumulants(self._positions))
        variance = np.maximum(variance, 1e-12)
        free = np.clip(sums[0], 1e-100, 1 - 1e-15)
        bound = np.sqrt(free * (1 - free) / variance)
        slope = (sums[1] - (mean + 1) * sums[0]) / variance
        surplus = (self._bulk - self._fresh_count()[:, None]) / max(others, 1) - mean
        share = np.clip(sums[0] + slope * surplus, 0, 1)
        share = np.maximum.accumulate(share[:, ::-1], axis=1)[:, ::-1]
        # A worker's chance to be running is taken as linear in its count.
        slope = np.clip(slope, -bound, bound)
        unexplained = 1 - (slope / bound) ** 2
        square = free**2 + slope**2 * variance
        cube = free**3 + 3 * free * slope**2 * variance + slope**3 * third
        chance = _binomial_chance(free, square, cube) + (share - free) * unexplained
        running, spread = others * share, others * share * (1 - share) * unexplained
        fresh = job.law.sf(self.times - self.starts[:, None])
        # Among equal tasks the counts would give away a rare straggler, but D is too coarse to.
        straggling = (1 - unexplained > 25 * free) & (free < 0.003) & (fresh < 0.01)
        alone = others * free, others * free * (1 - free), free
        running, spread, chance = np.where(straggling, alone, (running, spread, chance))
        if job.workload.is_fixed:
            # Each given task is there exactly once, so a few long ones vary less than draws do.
            running, spread, fresh = running + fresh, spread + fresh * (1 - fresh), 0 * fresh
            own_spread = running * np.clip(1 - sums[2] / free, 0, 1)
            few = own_spread < spread
            chance = np.where(few, _binomial_chance(free, *sums[2:]), chance)
            running = np.where(few, (self._bulk + job.workers) * sums[0] / (mean + 1), running)
            spread = np.minimum(spread, own_spread)
        return np.array([running, spread, np.clip(chance, 1e-9, 1 - 1e-9), fresh])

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


def _binomial_chance(mean: Floats, square: Floats, cube: Floats) -> Floats:
    """The chance of the binomial as skewed as independent events whose chances have these sums."""
    return np.clip((square - cube) / np.maximum(mean - square, 1e-100), 0, 1)


def _binomial_above(count: Floats, size: Floats, chance: Floats) -> Floats:
    """P(Binomial > count), for a count and a size that need not be whole."""
    above = (count <= -1).astype(float)
    open_ = (count > -1) & (size > count)
    above[open_] = betainc(count[open_] + 1, (size - count)[open_], chance[open_])
    return above
