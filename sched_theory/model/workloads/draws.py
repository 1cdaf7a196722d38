"""M independent draws from a law."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ..._core.checks import Floats
from ...laws import copula
from ..overheads import Overheads
from .base import Drawn, Workload


@dataclass(frozen=True, eq=False)
class Draws(Workload):
    @property
    def dimensions(self) -> int:
        return 1 + (self.predictability < 1)

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        return self.at_scores(rng.standard_normal((self.dimensions, runs, self.tasks)))

    def at_scores(self, scores: Floats) -> Drawn:
        times = self.law.isf_in_place(copula.survival(scores[:1]))
        return self._with_predictions(Drawn(times, times), scores)

    def shuffled(self, rng: np.random.Generator, runs: int) -> Floats:
        return self.law.draw(rng, (runs, self.tasks))

    def ranked(self, rng: np.random.Generator, runs: int) -> Floats:
        if not self.has_normal_errors:
            return super().ranked(rng, runs)
        from ...kernels import draws  # loads numba

        levels = np.empty((runs, self.tasks))
        draws.rising_levels(draws.generators(rng), levels)  # rising survival is falling time
        if self.predictability < 1:
            noise = rng.standard_normal(levels.shape)
            levels = copula.survival(self._predicted(-ndtri(np.maximum(levels, 1e-300)), noise))
        return self.law.isf_in_place(levels)

    def resized(self, tasks: int) -> Workload:
        return self if tasks == self.tasks else replace(self, tasks=tasks)

    def with_overheads(self, overheads: Overheads) -> Workload:
        return Draws(overheads.applied_to(self.law), self.tasks, self.correlation)

    def capped(self, limit: float) -> Workload:
        return Draws(self.law.capped(limit), self.tasks, self.correlation)

    def _with_predictions(self, drawn: Drawn, scores: Floats) -> Drawn:
        """The last row of `scores` is their error."""
        if self.predictability == 1:
            return drawn
        levels = np.clip(self.law.sf(drawn.times.sum(axis=0)), 1e-300, 1 - 1e-16)
        return drawn._replace(predictions=self._predicted(-ndtri(levels), scores[-1]))
