"""Run times that are drawn together with what predicts them: an earlier stage, or a prediction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._core.checks import Floats, Ints
from ...laws import Law, copula
from .base import Drawn, Workload
from .draws import Draws


@dataclass(frozen=True, eq=False, kw_only=True)
class CoupledStages(Draws):
    """Stages with a law each, and one rank correlation from each to the next."""

    laws: tuple[Law, ...]
    coupling: float

    @property
    def stages(self) -> int:
        return len(self.laws)

    @property
    def stage_correlation(self) -> float:
        return self.coupling

    @property
    def dimensions(self) -> int:
        return self.stages + (self.predictability < 1)

    def at_scores(self, scores: Floats) -> Drawn:
        times = copula.survival(copula.chained(scores[: self.stages].copy(), self.coupling))
        for law, levels in zip(self.laws, times, strict=True):
            law.isf_in_place(levels)
        return self._with_predictions(Drawn(times, times), scores)


@dataclass(frozen=True, eq=False, kw_only=True)
class ObservedTasks(Workload):
    """What the workloads that come from a table of real tasks share."""

    table: Floats
    """One row a task, and one column a stage."""
    predictions: Floats | None = None
    """One for each row. `correlation` is then the one that they show."""

    @property
    def stages(self) -> int:
        return self.table.shape[1]

    @cached_property
    def stage_correlation(self) -> float:
        return min(copula.rank_correlations(self.table), default=1.0)

    @property
    def has_normal_errors(self) -> bool:
        return self.predictions is None or self.predictability == 1

    @property
    def observed(self) -> Drawn:
        return self._rows(np.arange(len(self.table)))

    def _rows(self, ranks: Ints) -> Drawn:
        """The tasks at these places, from the longest down."""
        stages, predictions = self._falling
        times = stages.take(ranks, axis=1)
        return Drawn(times, times, None if predictions is None else predictions.take(ranks))

    @cached_property
    def _totals(self) -> Floats:
        """From the longest down."""
        return np.sort(self.table.sum(axis=1))[::-1].copy()

    @cached_property
    def _falling(self) -> tuple[Floats, Floats | None]:
        # Equal totals are shuffled, so that the order of the rows cannot matter to the tail.
        shuffled = np.random.default_rng(0).permutation(len(self.table))
        order = shuffled[np.argsort(-self.table.sum(axis=1)[shuffled], kind="stable")]
        predictions = None if self.predictions is None else self.predictions[order]
        return self.table[order].T.copy(), predictions


@dataclass(frozen=True, eq=False, kw_only=True)
class ResampledTasks(ObservedTasks, Draws):
    """A total comes from the law, tail and all, and splits as the observed one of its rank did."""

    donors: int = 1
    """The longest rows that stand in turn for the very longest, and for any beyond it."""

    @property
    def dimensions(self) -> int:
        return 1 + (self.predictions is None and self.predictability < 1)

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        if self.dimensions > 1:
            return super().draw(rng, runs)
        return self._at_levels(rng.random((runs, self.tasks)))

    def at_scores(self, scores: Floats) -> Drawn:
        drawn = self._at_levels(copula.survival(scores[0]))
        return self._with_predictions(drawn, scores) if self.dimensions > 1 else drawn

    def _at_levels(self, levels: Floats) -> Drawn:
        places = levels * len(self.table)
        ranks = places.astype(np.int64)
        longest = ranks == 0
        ranks[longest] = (places[longest] * 2**30).astype(np.int64) % self.donors
        totals, seen = self.law.isf_in_place(levels), self._totals.take(ranks)
        drawn = self._rows(ranks)
        # A first stage that grew with its total would predict more than was ever observed.
        growth = np.divide(totals, seen, out=totals, where=seen > 0)
        return drawn._replace(times=drawn.times * growth)
