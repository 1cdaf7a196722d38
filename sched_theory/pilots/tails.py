"""The tail beyond a pilot's longest task.

It is generalised Pareto: P(excess > y) = (1 + shape y / scale) ** (-1 / shape).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._core.checks import Floats
from . import fitted

_DECAYS = np.arange(-1.01, 4, 0.04)[:, None]
_SCALES = np.exp(np.linspace(-5, 2, 141))
_SHAPES = np.arange(-1.0125, 0.6, 0.025)  # never 0, where the formulas change form
# The Pareto tail is matched to the fit this far out: 1 in about 1,000 of the unseen tasks.
_MATCHED_DEPTH = 7.0
_MOST_SPACINGS = 500


def tasks_at_risk(ended: Floats, killed: Floats) -> Floats:
    """The tasks that run at least as long as each time, along the last axis."""
    return np.cumsum((ended + killed)[..., ::-1], axis=-1)[..., ::-1]


def excess_quantile(survival: Floats, shape: float) -> Floats:
    """The inverse survival function at scale 1."""
    return np.expm1(-shape * np.log(survival)) / shape


@dataclass(frozen=True, eq=False)
class TailFit:
    """A posterior for the tail, on a grid of decays (rows) and scales (columns).

    At depth d = -log(survival), log run time grows at the rate scale * d ** -decay. The decay is
    0 for a Pareto law, about 0.6 for a lognormal and 1 for any Weibull, so it needs far less data
    than a Pareto shape does. The spacings between the top log times, each times the number of
    tasks that it holds, are independent exponentials with that rate as their mean.
    """

    log_density: Floats
    """Under each of `_decay_priors`."""
    shapes: Floats
    scales: Floats
    """Of the Pareto tail that stands for each point of the grid."""
    straggler_scale: float = 0.0
    """Of an exponential tail as wide as the top eighth of the sample, within a limit."""

    @classmethod
    def of(cls, times: Floats, ended: Floats, killed: Floats, survival: Floats) -> Self:
        """Fit distinct rising times, the tasks ended and killed at each, and the survival after."""
        *half, top = _top_spacings(times, ended, killed, survival)
        spacings, events, depths = (values[top] for values in half)
        if not spacings.any():  # the top values tie: the law is capped there
            return cls(np.zeros((2, 1, 1)), np.full((1, 1), -1.0), np.zeros((1, 1)))
        centre = np.median(depths)
        scales = _SCALES * spacings.sum() / max(events.sum(), 1)
        log_density = _decay_priors(*half) + 0 * scales
        for spacing, count, depth in zip(spacings, events, depths, strict=True):
            # A spacing's mean is scale / slowing, and `wide` measures it by a gap's mean.
            slowing, tasks = (depth / centre) ** _DECAYS, max(count, 1)
            wide = slowing * (spacing / tasks / fitted.GAP_WIDTH / scales)
            usual = np.exp(np.maximum((1 - fitted.GAP_WIDTH) * wide, -50))
            either = np.log(usual + fitted.GAP_CHANCE / fitted.GAP_WIDTH ** min(count, 1)) - wide
            log_density += tasks * either + (count * np.log(slowing) - count * np.log(scales))
        last = -np.log(survival[-1])
        rate = scales * (last / centre) ** -_DECAYS
        reach = rate * last * ((1 + _MATCHED_DEPTH / last) ** (1 - _DECAYS) - 1) / (1 - _DECAYS)
        stretches = np.expm1(_SHAPES * _MATCHED_DEPTH) / _SHAPES
        matched = np.searchsorted(stretches, np.expm1(np.minimum(reach, 50)) / rate)
        shapes = _SHAPES[np.minimum(matched, len(_SHAPES) - 1)]
        eighth = times[min(int(np.sum(survival > 0.125)), len(times) - 1)]
        spread = (
            np.average(times[times >= eighth], weights=(ended + killed)[times >= eighth]) - eighth
        )
        straggler_scale = min(float(spread), fitted.STRAGGLER_SCALE * times[-1])
        return cls(log_density, shapes, times[-1] * rate, straggler_scale)

    def typical(self, largest_shape: float, largest_scale: float) -> tuple[Floats, Floats]:
        """The median shape and the median scale, each capped."""
        drawn = self._at(np.linspace(0.001, 0.999, 501), self.log_density[1])
        shape, scale = np.sort(drawn)[:, 250:251]
        return np.minimum(shape, largest_shape), np.minimum(scale, largest_scale)

    def draw(self, rng: np.random.Generator, draws: int, growth: float) -> Floats:
        """Shapes and scales, from `growth` times the evidence.

        A real log's tail often owes nothing to its body, so the wider sample is only half trusted.
        """
        levels = (rng.permutation(draws) + 0.5) / draws
        drawn = self._at(levels, growth * np.logaddexp(*self.log_density))
        straggling = rng.permutation(draws) < draws * fitted.STRAGGLER_CHANCE / growth
        return np.where(straggling, np.maximum(drawn, [[-0.0125], [self.straggler_scale]]), drawn)

    def _at(self, levels: Floats, log_density: Floats) -> Floats:
        cumulative = np.cumsum(np.exp(log_density - log_density.max()))
        cells = np.searchsorted(cumulative, levels * cumulative[-1])
        return np.array([self.shapes.ravel()[cells], self.scales.ravel()[cells]])


def _decay_priors(spacings: Floats, events: Floats, depths: Floats) -> Floats:
    """Two log densities for the decay: the usual one, and one that trusts the wider sample."""
    usual = -(((_DECAYS - fitted.USUAL_DECAY) / fitted.USUAL_DECAY_SD) ** 2) / 2
    log_depths, count = np.log(depths), events.sum()
    if count < 20:
        return np.array([usual, usual])
    likelihood = _DECAYS[:, 0] * (events @ log_depths) - count * np.log(depths**_DECAYS @ spacings)
    information = events @ (log_depths - events @ log_depths / count) ** 2
    # Overlapping modes can give any value, so keep to the range from Pareto to Weibull.
    wide = np.clip(_DECAYS[np.argmax(likelihood)], 0, 1.1)
    trusting = usual - (_DECAYS - wide) ** 2 / (
        2 / max(information, 1e-9) + 2 * fitted.DECAY_DRIFT**2
    )
    return np.array([prior - np.logaddexp.reduce(prior) for prior in (usual, trusting)])


def _top_spacings(
    times: Floats, ended: Floats, killed: Floats, survival: Floats
) -> tuple[Floats, Floats, Floats, NDArray[np.bool_]]:
    """The completions in the top half of the top mode.

    For each: the log time at risk since the one before, how many there are, their depth, and
    whether they are near enough to the top to set the tail's scale.
    """
    at_risk = tasks_at_risk(ended, killed)
    size, unfinished = at_risk[0], survival[-1] * at_risk[0]
    # With the top hidden by killed tasks, the fit must start lower to reach as far.
    near = np.clip(2 * np.sqrt(size), 20, 60) + 2 * min(unfinished, 50)
    wide = min(ended.sum() / 2, _MOST_SPACINGS)
    above = np.cumsum(ended[::-1])[::-1] - ended
    top = np.flatnonzero(above < max(wide, 2 * near))
    top = top[(top > 0) & (times[top - 1] > 0)]
    exposure = np.cumsum(at_risk[top] * np.log(times[top] / times[top - 1]))
    closes = (ended[top] > 0) | (top == len(times) - 1)
    top, spacings = top[closes], np.diff(exposure[closes], prepend=0)
    # Below a clear gap lies another mode, which says nothing of this one's tail.
    higher = np.cumsum(spacings[::-1])[::-1] - spacings
    gaps = (above[top] >= 4) & (spacings * above[top] > 15 * higher * ended[top]) & (higher > 0)
    if gaps.any():
        mode = above[top[gaps][-1]]
        wide = min(wide, max(mode / 2, min(mode, 8)))
    used = above[top] < wide
    top, spacings = top[used], spacings[used]
    depths = -np.log(np.minimum((survival[top - 1] + survival[top]) / 2, 0.6))
    return spacings, ended[top], depths, above[top] < near


@dataclass(frozen=True, eq=False)
class TailedLaws:
    """Many laws at once, one a row: atoms at shared times, and a tail past the last."""

    times: Floats
    survival: Floats
    """Just after each time."""
    scale: Floats
    shape: Floats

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
        rate, power, mean = self._tail
        base = np.maximum(1 + rate * np.maximum(t - longest, 0), 1e-300)  # a bounded tail ends at 0
        survival = level * np.exp(power * np.log(base))
        return survival, area + mean * (level - survival * base)

    @cached_property
    def _tail(self) -> tuple[Floats, Floats, Floats]:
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
