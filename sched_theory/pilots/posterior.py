"""The laws that some evidence leaves open, in a form that can be solved for all at once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from .._core.checks import Floats
from ..laws.curves import Change, Curves

DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Posterior:
    """`DRAWS` laws that could each be the true one, and what the sample behind them reached."""

    best: Curves
    """The best guess, in the same form as the draws, so that the form's own error cancels."""
    draws: Curves
    size: float
    """The tasks that were seen."""
    longest: float
    """The longest run time that was seen to its end."""
    unfinished: float = 0.0
    """The estimated share of the tasks that outlast it, from those that were killed."""
    has_hangs: bool = False
    """Whether the longest times are failures, which no prediction foresees."""

    def changed(self, *changes: Change) -> "Posterior":
        """With these changes made to every law, in turn."""
        best, draws = self.best, self.draws
        for change, arguments in changes:
            best, draws = partial(change, best, *arguments), partial(change, draws, *arguments)
        return replace(self, best=best, draws=draws)

    def share_beyond_longest(self, confidence: float) -> float:
        return share_beyond_longest(self.size, self.unfinished, confidence)


def share_beyond_longest(size: float, unfinished: float, confidence: float) -> float:
    """With this confidence, at most this share of any law exceeds a sample's longest time.

    It is 3 / n at 95% when no task was killed.
    """
    return float(betaincinv(unfinished * size + 1, size - unfinished * size, confidence))


def even_levels(rng: np.random.Generator) -> Floats:
    """One level in (0, 1) for each draw: evenly spread, in random order."""
    return (rng.permutation(DRAWS) + 0.5) / DRAWS


def pace_factors(sd: float, rng: np.random.Generator) -> Floats:
    """For each draw, a factor on all run times, whose logarithm has this standard deviation."""
    return np.exp(sd * ndtri(even_levels(rng)))


@dataclass(frozen=True, eq=False)
class Lognormals:
    """Many lognormal laws at once."""

    mean: Floats
    sigma: Floats

    def __call__(self, t: Floats) -> tuple[Floats, Floats]:
        score = np.log(np.maximum(t, 1e-300) / self.mean) / self.sigma + self.sigma / 2
        return ndtr(-score), self.mean * ndtr(score - self.sigma) + t * ndtr(-score)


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
