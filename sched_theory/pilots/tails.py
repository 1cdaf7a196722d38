"""The tail beyond a pilot's longest task.

The forms of `tail_forms` are fitted to the top spacings. Each fit is then stood for by a
generalised Pareto tail: P(excess > y) = (1 + shape y / scale) ** (-1 / shape).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.checks import Floats
from . import fitted
from .tail_forms import DECAYS, Spacings, Traits, log_prior, rates_at, rises_at, top_spacings

_SCALES = np.exp(np.linspace(-4, 2, 101))
_SHAPES = np.arange(-1.0125, 0.9, 0.025)  # never 0, where the formulas change form
# The Pareto tail is matched to the fit this far out: 1 in about 1,000 of the unseen tasks.
_MATCHED_DEPTH = 7.0


def excess_quantile(survival: Floats | float, shape: Floats | float) -> Floats:
    """The inverse survival function at scale 1."""
    return np.expm1(-shape * np.log(survival)) / shape


def extended_down(tails: Floats, share: Floats) -> Floats:
    """The tails that start lower, and whose top `share` are these shapes, scales and onsets."""
    shape, scale, onset = tails
    lower = scale * share**shape
    return np.array([shape, lower, onset - (scale - lower) / shape])


def reach(tails: Floats) -> float:
    """A cautious time for the longest of a hundred tasks in these tails, to compare them by."""
    shape, scale, onset = tails
    return float(np.quantile(onset + scale * excess_quantile(0.01, shape), 0.9))


@dataclass(frozen=True, eq=False)
class TailFit:
    """A posterior for the tail, on a grid of forms of g (rows) and scales (columns)."""

    log_likelihood: Floats
    log_prior: Floats
    tails: Floats
    """The shape, the scale and the onset of the Pareto tail for each point of the grid."""
    straggler_scale: float = 0.0
    """Of an exponential tail as wide as the top eighth of the sample, within limits."""

    @classmethod
    def of(cls, times: Floats, ended: Floats, killed: Floats, survival: Floats) -> Self:
        """Fit distinct rising times, the tasks ended and killed at each, and the survival after."""
        wide, last = top_spacings(times, ended, killed, survival)
        size = (ended + killed).sum()
        # With the top hidden by killed tasks, the fit must start lower to reach as far.
        is_near = wide.above < np.clip(2 * np.sqrt(size), 20, 60) + 2 * min(survival[-1] * size, 50)
        near = Spacings(*(column[is_near] for column in wide))
        if not near.exposure.any():  # the top values tie: the law is capped there
            return cls(
                np.zeros((1, 1)), np.zeros((1, 1)), np.array([-1, 0, times[-1]])[:, None, None]
            )
        rates = rates_at(near.depth)
        traits = Traits.of(near, times, survival, size)
        scales = _SCALES * traits.rate / np.median(rates, axis=1, keepdims=True)
        rate = scales * rates_at(np.array([last]))
        rises = rises_at(np.array([last, last + _MATCHED_DEPTH]))
        stretch = np.expm1(np.minimum(scales * np.diff(rises), 50)) / rate
        matched = np.searchsorted(np.expm1(_SHAPES * _MATCHED_DEPTH) / _SHAPES, stretch)
        # The longest time is a noisy start for the tail, so the next few have their say.
        top = near.above < min(fitted.ONSET_TASKS, 0.3 * len(near.above) + 1)
        share = np.maximum(near.events[top], 1) / np.maximum(near.events[top], 1).sum()
        depths = near.depth[top] + np.diff(near.depth[top], append=last) / 2
        climb = scales * (rises[:, :1] - (rises_at(depths) @ share)[:, None])
        smoothed = np.log(near.times[top] / times[-1]) @ share + np.minimum(climb, 5)
        onset = times[-1] * np.exp(np.clip(smoothed, -3, 1))
        eighth = times.take(np.searchsorted(-survival, -0.125), mode="clip")
        tasks = (ended + killed)[times >= eighth]
        spread = float(np.average(times[times >= eighth], weights=tasks) - eighth)
        past_a_mix = float(np.interp(traits.width, fitted.WIDE_BODY, (0, fitted.WIDE_STRAGGLER)))
        return cls(
            _log_likelihood(near, rates, scales),
            log_prior(wide, traits, rate),
            np.array([_SHAPES[np.minimum(matched, len(_SHAPES) - 1)], onset * rate, onset]),
            max(min(spread, fitted.STRAGGLER_SCALE * times[-1]), past_a_mix * times[-1]),
        )

    def typical(self, largest_shape: float, largest_scale: float) -> tuple[Floats, Floats]:
        """A middling shape and a middling scale, each capped."""
        # The Burr forms are there for caution, which an expected value must not have.
        rows = self.log_likelihood[: len(DECAYS)] + self.log_prior[: len(DECAYS), :1]
        points = np.sort(self._at(np.linspace(0.001, 0.999, 501), rows))
        # The mean of the middle fifth, as a median would jump from one grid point to the next.
        shape, scale, _ = points[:, 200:301].mean(axis=1, keepdims=True)
        return np.minimum(shape, largest_shape), np.minimum(scale, largest_scale)

    def draw(self, rng: np.random.Generator, draws: int, worth: float) -> Floats:
        """Shapes, scales and onsets, from a sample that is worth this many times its size."""
        log_density = worth * (self.log_likelihood + self.log_prior)
        drawn = self._at((rng.permutation(draws) + 0.5) / draws, log_density)
        straggling = rng.permutation(draws) < draws * fitted.STRAGGLER_CHANCE / worth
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
