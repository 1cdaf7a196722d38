"""What a stage's tasks leave open about more of them.

A stage often has a handful of tasks, or times of 0 or 1 s, and a workflow has dozens of stages.
A pilot's posterior would let one or another of them be vast. So a stage is taken to be about
lognormal, with a spread that is drawn towards those of real pipelines.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri

from .._core.checks import Floats
from ..pilots.posterior import even_levels

_MOST_SD = 1.5
_LEVELS = ndtr(np.linspace(-3.6, 3.6, 49))


class Prior(NamedTuple):
    sd: float
    tasks: float
    """The usual sd of the log of a stage's times, and the number of tasks that this is worth."""


PRIOR = Prior(0.7, 4)
"""benchmarks/workflow_constants.py fits it on real stages."""


class Luck(NamedTuple):
    """For each draw, how the items so far differ by chance from those to come."""

    lightness: Floats
    """A normal score, which is high if they were light."""
    spread: Floats
    """A level from 0 to 1, which is low if they were alike."""
    top_seen: Floats
    top_new: Floats
    """Levels of the slowest item so far, and of the slowest to come."""

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Luck":
        return cls(ndtri(even_levels(rng)), *(even_levels(rng) for _ in range(3)))


def log_variance(times: Floats) -> float:
    """That of the lognormal law with their mean and variance, which instant tasks do not upset."""
    return float(np.log1p(times.var(ddof=1) / times.mean() ** 2)) if len(times) > 1 else 0.0


def work_and_longest(
    seen: Floats, new: int, luck: Luck, prior: Prior = PRIOR
) -> tuple[Floats, Floats]:
    """Of `new` more tasks like those `seen`, for each draw.

    All stages share their `luck`, as they share their items.
    """
    count, freedom = len(seen), prior.tasks + len(seen) - 1
    variance = log_variance(seen)
    squares = prior.tasks * prior.sd**2 + (count - 1) * variance
    chi_square = 2 * np.interp(luck.spread, _LEVELS, gammaincinv(freedom / 2, _LEVELS))
    most = max(_MOST_SD, np.sqrt(variance))
    sd = np.minimum(np.sqrt(squares / chi_square), most)
    error = np.sqrt(np.log1p(np.expm1(sd**2) * (1 / count + 1 / new)))
    top_seen, top_new = ndtri(luck.top_seen ** (1 / count)), ndtri(luck.top_new ** (1 / new))
    longest = seen.max() * np.exp(sd * (top_new - top_seen))
    # A sample's mean is more often below its law's than above.
    return new * seen.mean() * np.exp(
        error * luck.lightness + error**2 / 2 * (new > count)
    ), longest
