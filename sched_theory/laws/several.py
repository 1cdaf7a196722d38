"""The laws of several independent times together: their sum, and the k-th shortest."""

from functools import lru_cache

import numpy as np
from scipy.special import betainc, expit, ndtri

from .._core.checks import Floats
from .law import Law, from_knots

NORMAL_POINTS = ndtri((np.arange(100) + 0.5) / 100)
_CELLS, _LATTICE_END = 2**13, 1e-9


def convolved(law: Law, shift: float, sd: Floats | float) -> Law:
    """The law of a time plus an independent normal one."""
    t = np.unique(
        np.r_[
            law.times[:: 1 + len(law.times) // 200],
            law.times[-1],
            law.isf(0.5) + (sd + law.std()) * np.linspace(-5, 5, 201),
        ]
    )
    return from_knots(
        np.maximum(t + shift, 0), law.sf(t - sd * NORMAL_POINTS[:, None]).mean(axis=0)
    )


def summed(law: Law, count: int) -> Law:
    """The law of the sum of this many draws, by FFT on a lattice that keeps the mean."""
    if count == 1 or law.is_constant:
        return Law(count * law.times, law.survival, law.description, law.tail_shape)
    if count % 2:
        return _added(summed(law, count - 1), law)
    half = summed(law, count // 2)
    return _added(half, half)


def _added(one: Law, other: Law) -> Law:
    """Past the lattice, a sum is long because one of its terms is."""
    lows, highs = np.transpose([law.isf([1 - 1e-12, _LATTICE_END]) for law in (one, other)])
    step = min(np.sum(highs - lows), _CELLS * (one.mean() + other.mean()) / 50) / _CELLS or 1.0
    masses = [
        -np.diff(np.diff(law.capped_mean(low + step * np.arange(_CELLS + 1))) / step, prepend=1)
        for law, low in zip((one, other), lows, strict=True)
    ]
    mass = np.fft.irfft(np.prod(np.fft.rfft(masses, 2 * _CELLS), axis=0))[:_CELLS]
    t, survival = lows.sum() + step * (np.arange(_CELLS) + 0.5), 1 - mass.cumsum()
    kept = survival > _LATTICE_END
    kept[0] = True
    end, far = t[kept][-1], max(one.times[-1] + other.mean(), other.times[-1] + one.mean())
    beyond = np.geomspace(end + step, max(far, end + step), 400)
    jumps = one.sf(beyond - other.mean()) + other.sf(beyond - one.mean())
    times, levels = np.r_[lows.sum(), t[kept], beyond], np.r_[1, survival[kept], jumps]
    return from_knots(times, levels, one.description, one.tail_shape)


@lru_cache(maxsize=32)
def order_statistic(law: Law, rank: int, tasks: int) -> Law:
    """X_(k) exceeds t when more than M - k of the tasks do, which is a binomial tail."""
    longer = tasks - rank + 1
    # The survival at X_(k) is Beta(M - k + 1, k): cover its range in log-odds.
    spread = np.sqrt(1 / longer + 1 / rank)
    steps = np.sinh(np.linspace(3.8, -3.8, 801))
    extra = expit(np.log(longer / rank) + spread * steps)
    is_kept = law.survival <= extra[0]
    if longer > 2:  # only the very longest tasks owe part of their mean to the far tail
        is_kept &= law.survival >= extra[-1]
    survival = np.r_[law.survival[is_kept], extra]
    times = np.r_[law.times[is_kept], law.isf(extra)]
    order = np.lexsort((times, -survival))
    shape = None if law.tail_shape is None else law.tail_shape / longer
    return from_knots(times[order], betainc(longer, rank, survival[order]), tail_shape=shape)


def shortest_work(law: Law, rank: int, tasks: int) -> float:
    """The expected sum of the k shortest of M run times."""
    if rank in (0, tasks):
        return rank * law.mean()
    # Up to X_(k), a task is still running at t if at least M - k of the others are too.
    last = order_statistic(law, rank, tasks)
    others = betainc(tasks - rank, rank, law.sf((last.times[1:] + last.times[:-1]) / 2))
    capped = law.capped_mean(last.times)
    work = tasks * (capped[0] + np.diff(capped) @ others) - (tasks - rank) * last.mean()
    # For a few of very many tasks the two terms nearly cancel, but the sum lies within these.
    return float(np.clip(work, last.mean(), rank * last.mean()))
