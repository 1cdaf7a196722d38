"""Before the queue empties, each worker is a renewal process that starts at 0."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import gammainc

from .._core.checks import Floats
from ..laws import Law, from_knots

CELLS = 2**14
_SEARCH_CELLS = 2**9
_SIGMAS = 6.5


@dataclass(frozen=True, eq=False)
class Renewals:
    """The moments of K(t), the number of tasks that one worker has started by time t.

    Run times are put on a lattice that keeps their mean. A *position* runs through the lattice's
    cells: at 0 only the first task has started, and by position i + 1 all starts at lattice
    point i have happened. A fractional position splits a cell, and with it any atom.
    """

    law: Law
    horizon: float
    cells: int = CELLS

    @property
    def step(self) -> float:
        return self.horizon / self.cells

    def time(self, position: Floats) -> Floats:
        """The time at a position. Lattice point i stands for the times within half a step."""
        return self.step * np.where(position < 1, position / 2, position - 0.5)

    def position(self, t: Floats) -> Floats:
        """The inverse of `time`."""
        steps = t / self.step
        return np.where(steps < 0.5, 2 * steps, steps + 0.5)

    def at(self, values: Floats, position: Floats) -> Floats:
        """Interpolate values that are given at every whole position."""
        position = np.clip(position, 0, self.cells)
        cell = np.minimum(position.astype(np.int64), self.cells - 1)
        return values[..., cell] + (position - cell) * (values[..., cell + 1] - values[..., cell])

    @cached_property
    def rising_moments(self) -> Floats:
        """E[K], E[K (K + 1) / 2] and E[K (K + 1) (K + 2) / 6] at every whole position.

        They are the running sums of the power series 1 / (1 - q(z)), its square and its cube.
        The FFT takes the series on a circle inside the unit one, which damps the wrap-around.
        """
        size = 4 * self.cells
        survival = np.diff(self.law.capped_mean(self.step * np.arange(self.cells + 1))) / self.step
        damping = np.exp(-32.0 / size * np.arange(self.cells))
        starts = 1 / np.fft.rfft(np.diff(survival, prepend=0) * damping, size)
        series = np.fft.irfft([starts, starts * starts, starts * starts * starts], size)
        sums = np.cumsum(series[:, : self.cells] / damping, axis=1)
        return np.c_[np.ones(3), sums]

    @cached_property
    def starts(self) -> Floats:
        """Up to every whole position: the sums over a worker's starts of 1, K and the cell."""
        count, numbered, _ = self.rising_moments
        return np.array(
            [count, numbered, np.r_[0, np.cumsum(np.diff(count) * np.arange(self.cells))]]
        )

    def cumulants(self, position: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """The mean, variance and third cumulant of one worker's completions, K - 1."""
        moments = self.rising_moments
        first, second, third = moments if position is None else self.at(moments, position)
        square = 2 * second - first
        cube = 6 * third - 3 * square - 2 * first
        variance = np.maximum(square - first * first, 0)
        return first - 1, variance, cube - first * (3 * square - 2 * first * first)

    def window(self, rank: float, workers: int) -> tuple[int, int]:
        """The positions between which the workers' completions may pass `rank`."""
        (mean, sd, most_sd), needed = self._mean_and_sd, (rank - 0.5) / workers
        furthest = _reach(most_sd, workers)
        low, high = mean.searchsorted([needed - furthest, needed + furthest])
        reach = _reach(sd[low:high], workers)
        highest = np.maximum.accumulate(mean[low:high] + reach)
        lowest = np.minimum.accumulate((mean[low:high] - reach)[::-1])[::-1]
        first = max(int(low + highest.searchsorted(needed)) - 1, 0)
        return first, max(int(low + lowest.searchsorted(needed)), first + 1)

    def passage(self, rank: int, workers: int, spread: float = 1.0) -> Law:
        """The law of the position of the k-th completion: P(T_k <= t) = P(sum of counts >= k)."""
        first, last = self.window(rank, workers)
        whole = np.arange(first, min(last, self.cells) + 1)
        count = np.maximum.accumulate(self.rising_moments[0, whole])
        # Points even in time, and even in count so that they resolve an atom.
        by_count = np.interp(np.linspace(count[0], count[-1], 193), count, whole)
        by_time = np.linspace(whole[0], whole[-1], 129)
        position = np.unique(np.r_[by_time, by_count, np.floor(by_count), np.ceil(by_count)])
        return from_knots(position, 1 - self.reached(rank, workers, position, spread))

    def reached(self, rank: int, workers: int, position: Floats, spread: float) -> Floats:
        """P(sum of the workers' counts >= k), with the counts' variance scaled by `spread`."""
        mean, variance, third = (workers * c for c in self.cumulants(position))
        return at_least(rank, mean, spread * variance, spread**2 * third)

    @cached_property
    def _mean_and_sd(self) -> tuple[Floats, Floats, float]:
        """Also the largest of the latter."""
        mean, variance, _ = self.cumulants()
        return np.maximum.accumulate(mean), np.sqrt(variance), math.sqrt(variance.max())


def _reach(sd: Floats | float, workers: int) -> Floats:
    """Of the workers' mean count. The second term covers the Poisson tail of a small sum."""
    error = sd / math.sqrt(workers)
    return _SIGMAS * error + np.minimum(1e3 * error, 4 / workers)


@lru_cache(maxsize=48)
def lattice(law: Law, doublings: int, cells: int = CELLS) -> Renewals:
    """Up to the mean run time, doubled so often. Jobs of all sizes then share a few of them."""
    return Renewals(law, law.mean() * 2.0**doublings, cells)


def doublings_until(law: Law, rank: int, workers: int) -> int:
    """Of a lattice that spans the time of the k-th completion, and the quickest task after it."""
    wanted = math.ceil(math.log2(rank / workers + 2))
    for _ in range(12):
        search = lattice(law, tried := wanted, _SEARCH_CELLS)
        last = search.window(rank, workers)[1] / _SEARCH_CELLS
        needed = search.horizon * (1.02 * last + 4 / _SEARCH_CELLS) + quickest(law, workers)
        wanted = tried + 1 if last > 1 else math.ceil(math.log2(needed / law.mean()))
        if last <= 1 and wanted >= tried - 1:
            break
    return wanted


def quickest(law: Law, workers: int) -> float:
    """A run time that hardly any wave of tasks undercuts."""
    return float(law.ppf(0.01 / workers))


def at_least(rank: int, mean: Floats, variance: Floats, third: Floats) -> Floats:
    """P(count >= rank), from the shifted and scaled Poisson law with these three cumulants.

    That is exact for exponential run times and at the edge of a wave, and tends to the normal.
    """
    variance = np.maximum(variance, 1e-12)
    sign = np.where(third < 0, -1.0, 1.0)
    jump = np.clip(np.abs(third) / variance, 0.01 * np.sqrt(variance), 1 + 2 * np.sqrt(variance))
    rate = variance / jump**2
    past_end = rate * jump + sign * (rank - 0.5 - mean)
    # The count has an atom at its end, which must not be smeared over a jump of several tasks.
    sharpen = np.clip(2 * past_end, -1, 1) * np.exp(-np.maximum(past_end - 0.5, 0) / jump)
    needed = past_end / jump + 0.5 + np.maximum(0.5 - 0.5 / jump, 0) * sharpen
    above = gammainc(np.maximum(needed, 1e-12), rate)
    return np.where(sign > 0, above, 1 - above)
