"""What the log of a workflow leaves open about its next run, stage by stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._core.checks import Floats
from . import fitted
from .allowance import falling_root
from .pilot import Pilot
from .posterior import DRAWS

_LEAST_PILOT = 20
# A stage of fewer tasks is taken as lognormal. Its sigma starts from this guess, which weighs as
# much as this many tasks.
_USUAL_SIGMA, _WEIGHT_OF_GUESS = 0.3, 3


@dataclass(frozen=True, eq=False)
class StageSample:
    """The run times of one stage, and the tasks that are to come."""

    seen: Floats
    """In the order in which they ran."""
    kept: Floats
    """Those of them that are run again."""
    new: int
    """The tasks for items that the log does not have."""
    matters: bool
    """Whether it is long enough to repay the fit of a tail."""

    @cached_property
    def pilot(self) -> Pilot | None:
        is_fit = self.new and self.matters and len(self.seen) >= _LEAST_PILOT and np.ptp(self.seen)
        return Pilot(self.seen[:, None]) if is_fit else None

    def sorted_draws(self, rng: np.random.Generator) -> Floats | None:
        """Run times for the new tasks, from short to long. None: they repeat those seen."""
        if not self.pilot:
            return None
        spacings = rng.standard_exponential(self.new + 1).cumsum()
        return self.pilot.law.isf(1 - spacings[:-1] / spacings[-1])

    def possible(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The mean and the longest run time, in each of many runs that the log leaves possible."""
        noise = fitted.RERUN_TASK_SD * rng.standard_normal(DRAWS)
        work = self.kept.sum() * np.exp(noise / np.sqrt(len(self.kept)))
        longest = self.kept.max() * np.exp(noise)
        if self.new and self.seen.any():
            beyond = -np.expm1(np.log(_levels(rng)) / self.new)
            mean, most = self._fitted(beyond) if self.pilot else self._lognormal(beyond, rng)
            luck = self.seen.std() / self.seen.mean() / np.sqrt(self.new)
            work += self.new * mean * np.exp(luck * rng.standard_normal(DRAWS) - luck**2 / 2)
            longest = np.maximum(longest, most)
        return np.maximum(work, longest) / (len(self.kept) + self.new), longest

    def _fitted(self, beyond: Floats) -> tuple[Floats, Floats]:
        assert self.pilot
        laws, start = self.pilot.posterior.draws, np.zeros(DRAWS)
        longest = falling_root(lambda t: laws(t)[0] - beyond, start, float(self.seen.max()))
        return laws(longest)[1], longest

    def _lognormal(self, beyond: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        size, mean = len(self.seen), self.seen.mean()
        squares = size * np.log1p(self.seen.var() / mean**2) + _WEIGHT_OF_GUESS * _USUAL_SIGMA**2
        sigma = np.sqrt(squares / rng.chisquare(size - 1 + _WEIGHT_OF_GUESS, DRAWS)).clip(max=3)
        means = mean * np.exp(np.sqrt(np.expm1(sigma**2) / size).clip(max=2) * ndtri(_levels(rng)))
        return means, means * np.exp(-sigma * ndtri(beyond) - sigma**2 / 2)


class Reruns(NamedTuple):
    """Runs that a log leaves possible: one column each, and one row a stage."""

    mean: Floats
    longest: Floats
    place: Floats
    """How far through its stage the longest task starts, from 0 to 1."""
    pace: Floats
    crowding: Floats

    def slowdown(self, widening: float) -> Floats:
        """Of a whole run that keeps this many times as many cores busy as the log's did."""
        return self.pace * max(widening, 1.0) ** self.crowding


def reruns_of(stages: Sequence[StageSample]) -> Reruns:
    rng = np.random.default_rng(0)  # fixed, so that a log always gives the same answer
    mean, longest = np.stack([stage.possible(rng) for stage in stages], axis=1)
    pace = np.exp(fitted.RERUN_SD * ndtri(_levels(rng)))
    crowding = fitted.CROWDING_SD * ndtri(0.5 + _levels(rng) / 2)
    return Reruns(mean, longest, rng.random(mean.shape), pace, crowding)


def _levels(rng: np.random.Generator) -> Floats:
    return (rng.permutation(DRAWS) + 0.5) / DRAWS
