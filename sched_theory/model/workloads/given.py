"""Exactly these tasks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ..._core.checks import Floats, Ints
from ...laws import Law, copula, from_knots
from ..overheads import Overheads
from .base import Drawn, Workload
from .draws import Draws
from .paired import ObservedTasks, ResampledTasks


@dataclass(frozen=True, eq=False, kw_only=True)
class GivenTasks(ObservedTasks):
    is_fixed = True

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
        law = overheads.applied_to(self.law)
        if overheads.failure:
            return Draws(law, self.tasks, self.correlation)
        return self._in_one_piece(law, self._totals + overheads.overhead)

    def capped(self, limit: float) -> Workload:
        return self._in_one_piece(self.law.capped(limit), np.minimum(self._totals, limit))

    def order_statistic(self, rank: int) -> Law:
        return from_knots([self._totals[-rank]], [0])

    def shortest_work(self, count: int) -> float:
        return float(self._totals[self.tasks - count :].sum())

    def variance_factor(self, count: int) -> float:
        return 1 - count / (self.tasks + 1)

    def _in_one_piece(self, law: Law, times: Floats) -> Workload:
        return GivenTasks(law, self.tasks, self.correlation, table=times[:, None])

    @cached_property
    def _scores(self) -> Floats:
        return -ndtri((np.arange(self.tasks) + 0.5) / self.tasks)
