"""The forms that a tail may take, and how likely each is before its own spacings are seen.

At depth d = -log(survival), log run time grows at a rate scale * g(d). The spacings between the top
log times, each times the number of tasks that it holds, are independent exponentials with that
rate as their mean. Two families of g are weighed:

- d ** -decay. The decay is 0 for a Pareto law, about 0.6 for a lognormal and 1 for any Weibull.
- 1 / (1 - exp(-d / k)), which is Burr's law and at k = 1 the log-logistic: it ends as a power law.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax, ndtri

from .._core.checks import Floats
from . import fitted
from .counts import tasks_at_risk

DECAYS = np.arange(-0.425, 1.8, 0.15)[:, None]  # never 1, where the integral changes form
_BURRS = np.array([[0.3], [0.6], [1.0], [1.5]])
_MOST_SPACINGS, _MOST_BODY_WEIGHT, _VALLEY = 500, 200, 6


def rates_at(depth: Floats) -> Floats:
    """g: one row for each member of both families."""
    return np.r_[depth**-DECAYS, -1 / np.expm1(-depth / _BURRS)]


def rises_at(depth: Floats) -> Floats:
    """The integral of g."""
    return np.r_[
        depth ** (1 - DECAYS) / (1 - DECAYS), depth + _BURRS * np.log(-np.expm1(-depth / _BURRS))
    ]


class Spacings(NamedTuple):
    """The completions in the upper part of the slowest mode, from the lowest up."""

    times: Floats
    exposure: Floats
    """The log time at risk since the one before."""
    events: Floats
    depth: Floats
    """Within the mode, halfway to the one before."""
    above: Floats
    """The completions that are longer."""


def top_spacings(
    times: Floats, ended: Floats, killed: Floats, survival: Floats
) -> tuple[Spacings, float]:
    """The spacings, and the depth of the longest time within its mode."""
    at_risk, above = tasks_at_risk(ended, killed), np.cumsum(ended[::-1])[::-1] - ended
    top = np.flatnonzero(above < 2 * _MOST_SPACINGS)
    top = top[(top > 0) & (times[top - 1] > 0)]
    exposure = np.cumsum(at_risk[top] * np.log(times[top] / times[top - 1]))
    closes = (ended[top] > 0) | (top == len(times) - 1)
    top, exposure = top[closes], np.diff(exposure[closes], prepend=0)
    # Below a clear gap lies another mode, which says nothing of this one's tail. So do zeros.
    higher = np.cumsum(exposure[::-1])[::-1] - exposure
    gaps = (above[top] >= 4) & (exposure * above[top] > 15 * higher * ended[top]) & (higher > 0)
    if killed[-1] >= 3 and len(top) > _VALLEY:
        # Killed tasks hide the top of their mode, so a valley with a few tasks in it counts too.
        valley = np.convolve(exposure, np.ones(_VALLEY))[: len(top)] / _VALLEY
        depth = (
            valley
            * above[top]
            * (above[top] >= 4)
            * (survival[top] < 0.4)
            / np.maximum(higher, 1e-300)
        )
        needed = fitted.VALLEY_DEPTH * (1 + 10 / np.maximum(above[top], 1))  # a few vary by chance
        gaps |= (depth == depth.max()) & (depth > needed) & (higher > 0)
    first = top[gaps][-1] if gaps.any() else min(int(times[0] == 0), len(times) - 1)
    mode, share = above[first] + ended[first], survival[first - 1] if first else 1.0
    used = (top > first) & (above[top] < min(mode / 2, _MOST_SPACINGS))
    top, exposure = top[used], exposure[used]
    depth = -np.log(np.minimum((survival[top - 1] + survival[top]) / 2 / share, 0.6))
    last = float(-np.log(min(survival[-1] / share, 0.6)))
    return Spacings(times[top], exposure, ended[top], depth, above[top]), last


class Traits(NamedTuple):
    """What tells a textbook law from a real workload's mix of kinds."""

    rate: float
    """Among the top tasks."""
    depth: float
    """Of those tasks."""
    width: float
    """log(median / 10th percentile)."""
    misfit: float
    """The distance from both a lognormal and a Weibull law. Chance gives about 1."""
    hidden: float
    """The share of the tasks that outlast every completed one."""

    @classmethod
    def of(cls, near: Spacings, times: Floats, survival: Floats, size: float) -> Self:
        levels = np.linspace(0.9, min(max(survival[-1], 0.01), 0.5), 100)
        quantiles = times.take(np.searchsorted(-survival, -levels), mode="clip")
        width = misfit = np.inf
        if 0 < quantiles[0] < quantiles[-1]:
            logs = np.log(quantiles)
            fits = np.corrcoef([logs, ndtri(levels), np.log(-np.log(levels))])[0, 1:]
            width = float(np.interp(-0.5, -levels, logs) - logs[0])
            misfit = float(min(size, 400) * (1 - np.max(fits**2)))
        elif quantiles[0]:
            width = 0.0
        rate = float(near.exposure.sum() / max(near.events.sum(), 1))
        return cls(
            rate, float(np.median(near.depth)), width, misfit, float(survival[-1] - 1 / size)
        )


def log_prior(wide: Spacings, traits: Traits, rate: Floats) -> Floats:
    """For a grid of forms and scales, from the `rate` that each point gives the tail."""
    forms, powers = _form_prior(wide), np.r_[DECAYS < 0.25, _BURRS > 0]
    is_power = _ramp(np.exp(forms[powers]).sum() / np.exp(forms).sum(), fitted.POWER_LIKE)
    has_body, is_wide = (_ramp(traits.width, ends) for ends in (fitted.BODY, fitted.WIDE_BODY))
    # In a mix of kinds, the rate that the top shows says little of the tail's.
    is_mix = max(has_body * _ramp(traits.misfit, fitted.MISFIT), is_wide * is_power)
    is_mix *= _ramp(traits.rate * min(traits.depth / 2.8, 1) ** 1.3, fitted.STEEP_MIX)
    # Where killed tasks hide the top of a mix, its steep part is not yet over.
    is_cut = _ramp(traits.hidden, (0, 0.04)) * _ramp(traits.misfit, fitted.CUT_MISFIT) * has_body
    is_mix = max(is_mix, is_cut * _ramp(traits.rate, fitted.CUT_RATE))
    usual = max(fitted.MIX_RATE + is_cut * fitted.RATE_IF_KILLED, fitted.MIX_SHARE * traits.rate)
    excess = (rate - usual) / fitted.MIX_RATE_SD
    as_usual = np.log(fitted.MIX_ODDS**is_mix - 1 + 1e-300) - excess**2 / 2
    otherwise = -np.minimum(np.maximum(excess / 2, 0) ** 2 / 2, 8 * has_body)
    # A power law under a steep top would make a lognormal workload's wall time many times too long.
    discount = (
        fitted.POWER_DISCOUNT * _ramp(traits.rate, fitted.STEEP_TOP) * has_body * (1 - is_mix)
    )
    return forms - discount * powers + np.logaddexp(as_usual, otherwise)


def _form_prior(wide: Spacings) -> Floats:
    """The log chance of each form of g. A real tail often owes little to the body below it."""
    count = wide.events.sum()
    # A few tasks leave the scale so open that a heavy form too would be ten times too cautious.
    few = 1 - _ramp(count, (10, 25))
    centre = fitted.USUAL_DECAY + few * (fitted.DECAY_OF_FEW - fitted.USUAL_DECAY)
    decays = log_softmax(-(((DECAYS - centre) / fitted.USUAL_DECAY_SD) ** 2) / 2)
    usual = log_softmax(np.r_[decays, np.log(fitted.BURR_ODDS)[:, None] - 6 * few])
    if count < 20:
        return usual
    rates = rates_at(wide.depth)
    profile = -np.log(rates) @ wide.events - count * np.log((1 / rates) @ wide.exposure)
    # Overlapping modes can give any value, so the body never counts for more than some tasks.
    trusting = log_softmax(usual + min(_MOST_BODY_WEIGHT / count, 1) * profile[:, None])
    return np.logaddexp(trusting, usual + np.log(fitted.BODY_DOUBT))


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))
