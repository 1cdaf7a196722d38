"""The tail beyond a pilot's longest task.

At depth d = -log(survival), log run time grows at a rate scale * g(d). The spacings between the top
log times, each times the number of tasks that it holds, are independent exponentials with that
rate as their mean. Two families of g are weighed:

- d ** -decay. The decay is 0 for a Pareto law, about 0.6 for a lognormal and 1 for any Weibull.
- 1 / (1 - exp(-d / k)), which is Burr's law and at k = 1 the log-logistic: it ends as a power law.

Each fit is then stood for by a generalised Pareto tail:
P(excess > y) = (1 + shape y / scale) ** (-1 / shape).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from .._core.checks import Floats
from . import fitted

_DECAYS = np.arange(-0.425, 1.8, 0.15)[:, None]  # never 1, where the integral changes form
_BURRS = np.array([[0.3], [0.6], [1.0], [1.5]])
_SCALES = np.exp(np.linspace(-4, 2, 101))
_SHAPES = np.arange(-1.0125, 0.9, 0.025)  # never 0, where the formulas change form
# The Pareto tail is matched to the fit this far out: 1 in about 1,000 of the unseen tasks.
_MATCHED_DEPTH = 7.0
_MOST_SPACINGS, _MOST_BODY_WEIGHT = 500, 200


def tasks_at_risk(ended: Floats, killed: Floats) -> Floats:
    """The tasks that run at least as long as each time, along the last axis."""
    return np.cumsum((ended + killed)[..., ::-1], axis=-1)[..., ::-1]


def excess_quantile(survival: Floats, shape: float) -> Floats:
    """The inverse survival function at scale 1."""
    return np.expm1(-shape * np.log(survival)) / shape


def _rates(depth: Floats) -> Floats:
    """g: one row for each member of both families."""
    return np.r_[depth**-_DECAYS, -1 / np.expm1(-depth / _BURRS)]


def _rises(depth: Floats) -> Floats:
    """The integral of g."""
    return np.r_[
        depth ** (1 - _DECAYS) / (1 - _DECAYS), depth + _BURRS * np.log(-np.expm1(-depth / _BURRS))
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


@dataclass(frozen=True, eq=False)
class TailFit:
    """A posterior for the tail, on a grid of forms of g (rows) and scales (columns)."""

    log_likelihood: Floats
    log_prior: Floats
    tails: Floats
    """The shape, the scale and the onset of the Pareto tail for each point of the grid."""
    straggler_scale: float = 0.0
    """Of an exponential tail as wide as the top eighth of the sample, within a limit."""

    @classmethod
    def of(cls, times: Floats, ended: Floats, killed: Floats, survival: Floats) -> Self:
        """Fit distinct rising times, the tasks ended and killed at each, and the survival after."""
        wide, last = _top_spacings(times, ended, killed, survival)
        size = (ended + killed).sum()
        # With the top hidden by killed tasks, the fit must start lower to reach as far.
        is_near = wide.above < np.clip(2 * np.sqrt(size), 20, 60) + 2 * min(survival[-1] * size, 50)
        near = Spacings(*(column[is_near] for column in wide))
        if not near.exposure.any():  # the top values tie: the law is capped there
            return cls(
                np.zeros((1, 1)), np.zeros((1, 1)), np.array([-1, 0, times[-1]])[:, None, None]
            )
        rates = _rates(near.depth)
        mean = near.exposure.sum() / max(near.events.sum(), 1)
        scales = _SCALES * mean / np.median(rates, axis=1, keepdims=True)
        rate = scales * _rates(np.array([last]))
        rises = _rises(np.array([last, last + _MATCHED_DEPTH]))
        stretch = np.expm1(np.minimum(scales * np.diff(rises), 50)) / rate
        matched = np.searchsorted(np.expm1(_SHAPES * _MATCHED_DEPTH) / _SHAPES, stretch)
        # The longest time is a noisy start for the tail, so the next few have their say.
        top = near.above < min(fitted.ONSET_TASKS, 0.3 * len(near.above) + 1)
        share = np.maximum(near.events[top], 1) / np.maximum(near.events[top], 1).sum()
        depths = near.depth[top] + np.diff(near.depth[top], append=last) / 2
        climb = scales * (rises[:, :1] - (_rises(depths) @ share)[:, None])
        smoothed = np.log(near.times[top] / times[-1]) @ share + np.minimum(climb, 5)
        onset = times[-1] * np.exp(np.clip(smoothed, -3, 1))
        tenth, median, eighth = times.take(
            np.searchsorted(-survival, [-0.9, -0.5, -0.125]), mode="clip"
        )
        width = np.log(median / tenth) if tenth else np.inf
        tasks = (ended + killed)[times >= eighth]
        spread = float(np.average(times[times >= eighth], weights=tasks) - eighth)
        return cls(
            _log_likelihood(near, rates, scales),
            _log_prior(_form_prior(wide), rate, mean, float(np.median(near.depth)), width),
            np.array([_SHAPES[np.minimum(matched, len(_SHAPES) - 1)], onset * rate, onset]),
            min(spread, fitted.STRAGGLER_SCALE * times[-1]),
        )

    def typical(self, largest_shape: float, largest_scale: float) -> tuple[Floats, Floats]:
        """The median shape and the median scale, each capped."""
        # The Burr forms are there for caution, which an expected value must not have.
        rows = self.log_likelihood[: len(_DECAYS)] + self.log_prior[: len(_DECAYS), :1]
        shape, scale, _ = np.sort(self._at(np.linspace(0.001, 0.999, 501), rows))[:, 250:251]
        return np.minimum(shape, largest_shape), np.minimum(scale, largest_scale)

    def draw(self, rng: np.random.Generator, draws: int, growth: float) -> Floats:
        """Shapes, scales and onsets, from `growth` times the evidence."""
        log_density = growth * (self.log_likelihood + self.log_prior)
        drawn = self._at((rng.permutation(draws) + 0.5) / draws, log_density)
        straggling = rng.permutation(draws) < draws * fitted.STRAGGLER_CHANCE / growth
        least = np.array([[-0.0125], [self.straggler_scale], [0]])
        return np.where(straggling, np.maximum(drawn, least), drawn)

    def _at(self, levels: Floats, log_density: Floats) -> Floats:
        cumulative = np.cumsum(np.exp(log_density - log_density.max()))
        return self.tails.reshape(3, -1)[:, np.searchsorted(cumulative, levels * cumulative[-1])]


def _log_likelihood(spacings: Spacings, rates: Floats, scales: Floats) -> Floats:
    """A spacing may instead be a much wider gap, below a mode of a few tasks."""
    total = -spacings.events.sum() * np.log(scales) - (np.log(rates) @ spacings.events)[:, None]
    for exposure, events, rate in zip(spacings.exposure, spacings.events, rates.T, strict=True):
        tasks = max(events, 1)
        as_gap = (exposure / tasks / fitted.GAP_WIDTH / rate)[:, None] / scales
        usual = np.exp(np.maximum((1 - fitted.GAP_WIDTH) * as_gap, -50))
        either = usual + fitted.GAP_CHANCE / fitted.GAP_WIDTH ** min(events, 1)
        total += tasks * (np.log(either) - as_gap)
    return total


def _log_prior(forms: Floats, rate: Floats, seen: float, depth: float, width: float) -> Floats:
    """For the whole grid, from the `rate` that each point gives the tail.

    `seen` is the rate among the top tasks, which lie at about `depth`. And `width` is log(median / 10th percentile).
    """
    has_body, is_wide = _ramp(width, fitted.BODY), _ramp(width, fitted.WIDE_BODY)
    # Where the top is steep, to allow for a power law costs a lognormal workload too much.
    powers = np.r_[_DECAYS < 0.25, _BURRS > 0]
    is_power = np.exp(forms[powers]).sum() / np.exp(forms).sum()
    discount = fitted.BURR_DISCOUNT * _ramp(seen, fitted.STEEP_TOP) * has_body * (1 - is_wide)
    discount *= 1 - _ramp(seen / max(width, 0.1), fitted.TOO_STEEP_FOR_LOGNORMAL)
    # Where a real workload varies widely, the rate that it shows says little of its tail's.
    belief = (
        is_wide
        * _ramp(seen * (depth / 3) ** 0.7, fitted.WIDE_TOP)
        * _ramp(is_power, fitted.POWER_LIKE)
    )
    excess = (rate - max(fitted.WIDE_RATE, fitted.WIDE_SHARE * seen)) / fitted.WIDE_RATE_SD
    usual = np.log(fitted.WIDE_ODDS**belief - 1 + 1e-300) - excess**2 / 2
    otherwise = -np.minimum(np.maximum(excess / 2, 0) ** 2 / 2, 8 * has_body)
    return forms - discount * powers + np.logaddexp(usual, otherwise)


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))


def _form_prior(wide: Spacings) -> Floats:
    """The log chance of each form of g. A real tail often owes little to the body below it."""
    count = wide.events.sum()
    # A few tasks leave the scale so open that a heavy form too would be ten times too cautious.
    few = 1 - _ramp(count, (10, 25))
    centre = fitted.USUAL_DECAY + few * (fitted.DECAY_OF_FEW - fitted.USUAL_DECAY)
    decays = log_softmax(-(((_DECAYS - centre) / fitted.USUAL_DECAY_SD) ** 2) / 2)
    usual = log_softmax(np.r_[decays, np.log(fitted.BURR_ODDS)[:, None] - 6 * few])
    if count < 20:
        return usual
    rates = _rates(wide.depth)
    profile = -np.log(rates) @ wide.events - count * np.log((1 / rates) @ wide.exposure)
    # Overlapping modes can give any value, so the body never counts for more than some tasks.
    trusting = log_softmax(usual + min(_MOST_BODY_WEIGHT / count, 1) * profile[:, None])
    return np.logaddexp(trusting, usual + np.log(fitted.BODY_DOUBT))


def _top_spacings(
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
    first = top[gaps][-1] if gaps.any() else min(int(times[0] == 0), len(times) - 1)
    mode, share = above[first] + ended[first], survival[first - 1] if first else 1.0
    used = (top > first) & (above[top] < min(mode / 2, _MOST_SPACINGS))
    top, exposure = top[used], exposure[used]
    depth = -np.log(np.minimum((survival[top - 1] + survival[top]) / 2 / share, 0.6))
    last = float(-np.log(min(survival[-1] / share, 0.6)))
    return Spacings(times[top], exposure, ended[top], depth, above[top]), last


@dataclass(frozen=True, eq=False)
class TailedLaws:
    """Many laws at once, one a row: atoms at shared times, and a tail past the last."""

    times: Floats
    survival: Floats
    """Just after each time."""
    shape: Floats
    scale: Floats
    onset: Floats
    """Where the tail starts. Whatever it has below the last time counts as ending there."""

    def __call__(self, t: Floats) -> tuple[Floats, Floats]:
        """P(run time > t) and E[min(run time, t)], at one t for each law.

        The second is finite even for a law with no mean.
        """
        starts, levels, areas = self._steps
        longest = self.times[-1]
        if t.min() >= longest:
            level, area = self._at_longest
        else:
            cell = np.searchsorted(self.times, t, "right")
            index = cell + np.arange(len(levels)) * len(starts)
            level = levels.take(index)
            area = areas.take(index) + level * (np.minimum(t, longest) - starts.take(cell))
        lasting, tail_area = self._tail(np.maximum(t, longest))
        return level * np.where(t < longest, 1, lasting), area + level * (tail_area - self._below)

    def _tail(self, t: Floats) -> tuple[Floats, Floats]:
        """The tail's own survival, and its integral up to t."""
        rate, power, mean = self._constants
        base = np.maximum(1 + rate * np.maximum(t - self.onset, 0), 1e-300)  # if bounded, it ends
        lasting = np.exp(power * np.log(base))
        return lasting, np.minimum(t, self.onset) + mean * (1 - lasting * base)

    @cached_property
    def _below(self) -> Floats:
        return self._tail(self.times[-1:])[1]

    @cached_property
    def _constants(self) -> tuple[Floats, Floats, Floats]:
        """P(excess > y) = (1 + rate y) ** power; and the mean excess, for a shape below 1."""
        scale = np.maximum(self.scale, 1e-30 * self.times[-1])
        return self.shape / scale, -1 / self.shape, scale / (1 - self.shape)

    @cached_property
    def _at_longest(self) -> tuple[Floats, Floats]:
        _, levels, areas = self._steps
        return levels[:, -1].copy(), areas[:, -1].copy()

    @cached_property
    def _steps(self) -> tuple[Floats, Floats, Floats]:
        starts = np.r_[0.0, self.times]
        levels = np.c_[np.ones(len(self.survival)), self.survival]
        areas = np.c_[np.zeros(len(levels)), np.cumsum(levels[:, :-1] * np.diff(starts), axis=1)]
        return starts, levels, areas
