"""The laws that some evidence leaves open, in a form that can be solved for all at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtri

from .._core.checks import Floats
from ..laws.curves import Curves
from .observations import Sampling

DRAWS = 2000


@dataclass(frozen=True, eq=False)
class Posterior:
    """`DRAWS` laws that could each be the true one, and what the sample behind them reached."""

    draws: Curves
    size: float
    """The tasks that were seen."""
    longest: float
    """The longest run time that was seen to its end."""
    unfinished: float = 0.0
    """The estimated share of the tasks that outlast it, from those that were killed."""
    has_hangs: bool = False
    """Whether the longest times are failures, which no prediction foresees."""
    drawn: Sampling = Sampling.AT_RANDOM
    """How the sample was drawn, as stated or inferred."""

    def describe_draw(self) -> str:
        """What a confidence assumes of how the pilot was drawn, and how to correct or cure that."""
        if self.drawn is Sampling.AT_RANDOM:
            return "The pilot was drawn at random."
        if self.drawn is Sampling.IN_A_ROW:
            return (
                "The pilot is taken as a stretch of a longer list, which says little of the other "
                "tasks, so the wall time is wider. `sched-theory run COMMANDS --pilot "
                f"{min(round(self.size), 300)}` draws one at random. If yours was drawn at random, "
                "give --drawn random."
            )
        is_sorted = self.drawn is Sampling.SORTED
        why = "It is sorted by run time, so its order cannot tell. " * is_sorted
        return (
            f"The pilot is taken as drawn at random. {why}If it is a stretch of a list, or an "
            "earlier campaign, give --drawn in-a-row."
        )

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


def tail_shape(reach: Floats) -> Floats:
    """A short tail is nearly exponential, and a long one is a power law with a finite variance."""
    return reach / (2 + 2 * reach)


@dataclass(frozen=True, eq=False)
class TailedLaws:
    """Many laws at once, one a row: atoms at shared times, and a tail past the last.

    The tail is generalised Pareto: P(excess > y) = (1 + shape y / scale) ** (-1 / shape).
    """

    times: Floats
    survival: Floats
    """Just after each time."""
    reach: Floats
    """The tail's scale, over the last time."""

    def __call__(self, t: Floats) -> tuple[Floats, Floats]:
        """P(run time > t) and E[min(run time, t)], at one t for each law."""
        starts, levels, areas = self._steps
        longest = self.times[-1]
        if t.min() >= longest:
            level, area = self._at_longest
        else:
            cell = np.searchsorted(self.times, t, "right")
            index = cell + np.arange(len(levels)) * len(starts)
            level = levels.take(index)
            area = areas.take(index) + level * (np.minimum(t, longest) - starts.take(cell))
        rate, power, mean_excess = self._tail
        base = 1 + rate * np.maximum(t - longest, 0)
        lasting = np.exp(power * np.log(base))
        return level * lasting, area + level * mean_excess * (1 - lasting * base)

    @cached_property
    def _tail(self) -> tuple[Floats, Floats, Floats]:
        shape, scale = tail_shape(self.reach), self.reach * self.times[-1]
        return shape / scale, -1 / shape, scale / (1 - shape)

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
