"""Counts of run times: a weighted sample, or a histogram."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from ..laws.empirical import from_histogram, from_weighted
from .evidence import Evidence, KnownLaw
from .pilot import Pilot
from .posterior import Posterior, of_law

_FEWEST, _MOST = 20, 100_000


@dataclass(frozen=True, eq=False)
class Counted(KnownLaw):
    """Expected values take the counts as they are, and a confidence takes them as a pilot."""

    size: float
    """0 if the weights are shares, which do not tell."""
    growth: float = 1.0

    @cached_property
    def posterior(self) -> Posterior:
        return replace(self._pilot.posterior, best=partial(of_law, self.law))

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        if not self.size:
            raise ValueError(
                f"the {self.law.description} has shares, which do not say how many tasks were "
                "seen: give whole counts, or take it as the exact law with tail=None"
            )
        self._pilot.require(confidence, spared, limit)

    def share_beyond_longest(self, confidence: float) -> float:
        return self._pilot.share_beyond_longest(confidence)

    def exact(self) -> Evidence:
        return KnownLaw(self.law, usage=self.usage)

    def grown(self, factor: float) -> Evidence:
        return replace(self, growth=factor)

    @cached_property
    def _pilot(self) -> Pilot:
        tasks = int(np.clip(round(self.size), 1, _MOST))
        times = self.law.isf((np.arange(tasks) + 0.5) / tasks)
        return Pilot(times[:, None], growth=self.growth * max(self.size / _MOST, 1))


def weighted(values: ArrayLike, weights: ArrayLike) -> Evidence:
    """Whole weights count tasks. Others weigh a sample, unless a few values state a law."""
    law, times = from_weighted(values, weights), checks.durations(values)
    counts = checks.numbers(weights, "weights").ravel()
    if not _are_counts(counts):
        shares = counts / counts.max()
        # Kish's effective size
        return (
            KnownLaw(law)
            if len(times) < _FEWEST
            else Counted(law, shares.sum() ** 2 / (shares @ shares))
        )
    if _FEWEST <= counts.sum() <= _MOST and counts.mean() < 2:
        return Pilot(np.repeat(times, counts.astype(np.int64))[:, None])
    return Counted(law, float(counts.sum()))


def histogram(counts: ArrayLike, edges: ArrayLike) -> Evidence:
    law, tasks = from_histogram(counts, edges), checks.numbers(counts, "weights")
    return Counted(law, float(tasks.sum()) if _are_counts(tasks) else 0.0)


def _are_counts(weights: Floats) -> bool:
    return bool(weights.max() <= checks.MAX_COUNT and not (weights % 1).any())
