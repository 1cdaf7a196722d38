"""Tabulate a continuous law once, from its inverse survival function."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from .._core.checks import Floats
from .law import Law, from_knots

Curve = Callable[[Floats], Floats]

# Knots are placed in z = log(Q / (1 - Q)), which spaces both tails geometrically.
_FIRST_GRID = np.arange(-24.0, 70.0, 0.5)
_TOLERANCE = 8e-6
_TAIL_TOLERANCE = 1e-3
_MOST_BISECTIONS = 16
_MOST_KNOTS = 50_000


def tabulate(
    isf: Curve,
    support: tuple[float, float],
    description: str,
    *,
    mean: float | None = None,
    sf: Curve | None = None,
) -> Law:
    """Follow `isf` to a few parts in a million, and keep the mean of the tail past the last knot.

    `mean`, if known, is matched exactly. `sf`, if given, finds where `isf` loses its precision.
    """
    low, high = support
    with np.errstate(all="ignore"):
        z, t = _trusted_range(isf, sf, description)
        shape = None if np.isfinite(high) else _tail_shape(z, t, description)
        z, t = _refine(isf, z, t)
    survival = expit(-z)
    if shape is None:
        times, survival = np.r_[low, t, high], np.r_[1.0, survival, 0.0]
    else:
        # Past the last knot the law is a power tail, which one atom at its mean stands for.
        times, survival = np.r_[low, t, t[-1] / (1 - shape)], np.r_[1.0, survival, survival[-1]]
    law = from_knots(np.clip(times, low, high), survival, description, shape)
    if mean is not None and shape is not None and abs(law.mean() - mean) < 1e-3 * mean:
        law = replace(law, times=law.times * (mean / law.mean()))
    return law


def _trusted_range(isf: Curve, sf: Curve | None, description: str) -> tuple[Floats, Floats]:
    z = _FIRST_GRID
    survival = expit(-z)
    t = np.asarray(isf(survival), dtype=float)
    usable = np.isfinite(t) & (t < 1e200)
    if sf is not None:
        usable &= (z < 12) | (np.abs(sf(t) / survival - 1) < 1e-4)
    if not usable[np.abs(z) < 12].all():
        raise ValueError(f"{description} has no finite quantiles: check its parameters")
    work = np.where(usable, survival * t, 0)
    usable &= (z < 42) | (work > 1e-12 * work.max())
    usable &= z < z[~usable & (z > 0)].min(initial=np.inf)
    return z[usable], t[usable]


def _tail_shape(z: Floats, t: Floats, description: str) -> float:
    shape = float(np.log(t[-1] / t[-5]) / (z[-1] - z[-5])) if t[-5] > 0 else 0.0
    if shape > 0.9995:
        raise ValueError(
            f"{description} has an infinite mean (tail index {1 / shape:.3g}): "
            "use an index above 1, or cap the run times"
        )
    return shape


def _refine(isf: Curve, z: Floats, t: Floats) -> tuple[Floats, Floats]:
    """Bisect each cell whose middle is off the straight line."""
    lower, median, upper = np.interp([-1, 0, 1], z, t)
    open_cells = np.arange(len(z) - 1)
    for _ in range(_MOST_BISECTIONS):
        left, right = open_cells, open_cells + 1
        middle = (z[left] + z[right]) / 2
        s_left, s_middle, s_right = expit(-z[left]), expit(-middle), expit(-z[right])
        value = np.asarray(isf(s_middle), dtype=float)
        line = t[left] + (t[right] - t[left]) * (s_left - s_middle) / (s_left - s_right)
        value = np.where(np.isfinite(value), value, line)
        size = np.minimum(value + 0.01 * median, np.abs(value - median) + upper - lower)
        tolerance = np.minimum(_TOLERANCE * np.exp(np.abs(middle) / 3), _TAIL_TOLERANCE)
        rough = np.abs(value - line) > tolerance * size + 1e-13 * value
        z, t = np.insert(z, right, middle), np.insert(t, right, value)
        first_halves = (left + np.arange(len(left)))[rough]
        open_cells = np.sort(np.r_[first_halves, first_halves + 1])
        if not open_cells.size or len(z) > _MOST_KNOTS:
            break
    return z, t
