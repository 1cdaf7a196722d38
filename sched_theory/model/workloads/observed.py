"""Real tasks, with their stages and predictions: exactly these, or draws that are like them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ..._core.checks import Floats, Ints
from ...laws import Law, copula, from_knots
from ..overheads import Overheads
from .base import Drawn, Workload
from .draws import Draws, as_held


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

    longest_rows: int = 1
    """How many of the longest rows take turns to show how a task longer than any of them splits."""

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
        ranks[longest] = (places[longest] * 2**30).astype(np.int64) % self.longest_rows
        totals, seen = self.law.isf_in_place(levels), self._totals.take(ranks)
        drawn = self._rows(ranks)
        # A first stage that grew with its total would predict more than was ever observed.
        growth = np.divide(totals, seen, out=totals, where=seen > 0)
        return drawn._replace(times=drawn.times * growth)


@dataclass(frozen=True, eq=False, kw_only=True)
class GivenTasks(ObservedTasks):
    """Exactly the tasks of the table."""

    @property
    def is_fixed(self) -> bool:
        return True

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        rows = rng.permuted(np.tile(np.arange(self.tasks), (runs, 1)), axis=1)
        return self.at_ranks(rows, rng)

    def at_ranks(self, ranks: Ints, rng: np.random.Generator) -> Drawn:
        drawn = self._rows(ranks)
        if self.predictions is not None or self.predictability == 1:
            return drawn
        noise = rng.standard_normal(ranks.shape)
        return drawn._replace(predictions=self._predicted(self._scores.take(ranks), noise))

    def at_scores(self, scores: Floats) -> Drawn:
        ranks = (copula.survival(scores[0]) * self.tasks).astype(np.int64)
        return self.at_ranks(np.minimum(ranks, self.tasks - 1), np.random.default_rng(0))

    def shuffled(self, rng: np.random.Generator, runs: int) -> Floats:
        times = np.tile(self._totals, (runs, 1))
        return rng.permuted(times, axis=1, out=times)

    def ranked(self, rng: np.random.Generator, runs: int) -> Floats:
        if self.predictability == 1:
            return np.tile(self._totals, (runs, 1))
        return super().ranked(rng, runs)

    def resized(self, tasks: int) -> Workload:
        if tasks == self.tasks:
            return self
        return ResampledTasks(
            self.law, tasks, self.correlation, table=self.table, predictions=self.predictions
        )

    def with_overheads(self, overheads: Overheads) -> Workload:
        if overheads.failure:
            return as_held(self, overheads)
        law = overheads.applied_to(self.law)
        table = self._totals[:, None] + overheads.overhead
        return GivenTasks(law, self.tasks, self.correlation, table=table)

    def capped(self, limit: float) -> Workload:
        """Each stage keeps its share of a task that is stopped."""
        totals = self.table.sum(axis=1, keepdims=True)
        table = np.where(totals > limit, self.table / np.maximum(totals, limit) * limit, self.table)
        return Workload.capped(replace(self, table=table), limit)

    def order_statistic(self, rank: int) -> Law:
        return from_knots([self._totals[-rank]], [0])

    def shortest_work(self, count: int) -> float:
        return float(self._totals[self.tasks - count :].sum())

    def variance_factor(self, count: int) -> float:
        return 1 - count / (self.tasks + 1)

    @cached_property
    def _scores(self) -> Floats:
        return -ndtri((np.arange(self.tasks) + 0.5) / self.tasks)
