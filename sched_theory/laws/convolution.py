"""Sums of independent times."""

import numpy as np
from scipy.special import ndtri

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
