"""M independent draws from a law, or from a law for each stage."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ..._core.checks import Floats
from ..._core.units import format_duration
from ...laws import Law, copula, curves
from ...laws.empirical import mixture
from ...laws.law import from_knots
from ...laws.several import summed
from ..overheads import Overheads
from .base import Drawn, Workload

_AGE_GROUPS = 8


@dataclass(frozen=True, eq=False)
class Draws(Workload):
    @property
    def dimensions(self) -> int:
        return 1 + (self.predictability < 1)

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        from ...kernels import draws  # loads numba

        return self.at_scores(draws.normal_scores(rng, (self.dimensions, runs, self.tasks)))

    def at_scores(self, scores: Floats) -> Drawn:
        from ...kernels import draws  # loads numba

        times = self.law.isf_in_place(draws.normal_survival(scores[:1]))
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
            noise = draws.normal_scores(rng, levels.shape)
            levels = draws.normal_survival(
                self._predicted(-ndtri(np.maximum(levels, 1e-300)), noise)
            )
        return self.law.isf_in_place(levels)

    def resized(self, tasks: int) -> Workload:
        return self if tasks == self.tasks else replace(self, tasks=tasks)

    def with_overheads(self, overheads: Overheads) -> Workload:
        return as_held(self, overheads)

    def _with_predictions(self, drawn: Drawn, scores: Floats) -> Drawn:
        """The last row of `scores` is their error."""
        if self.predictability == 1:
            return drawn
        levels = np.clip(self.law.sf(drawn.times.sum(axis=0)), 1e-300, 1 - 1e-16)
        return drawn._replace(predictions=self._predicted(-ndtri(levels), scores[-1]))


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
        from ...kernels import draws  # loads numba

        times = draws.normal_survival(copula.chained(scores[: self.stages].copy(), self.coupling))
        for law, levels in zip(self.laws, times, strict=True):
            law.isf_in_place(levels)
        return self._with_predictions(Drawn(times, times), scores)

    def capped(self, limit: float) -> Workload:
        """The limit is on a whole pipeline, which is then one piece."""
        return Draws(self.law, self.tasks, self.correlation).capped(limit)


def in_bundles(workload: Workload, size: int) -> Workload:
    """Larger tasks, which each run this many of the workload's in turn."""
    if size == 1:
        return workload
    changes = (*workload.changes, (curves.bundled, (size,)))
    bundles = -(-workload.tasks // size)
    return Draws(summed(workload.law, size), bundles, limit=workload.limit, changes=changes)


def as_held(workload: Workload, overheads: Overheads) -> Workload:
    """Tasks whose run times are the times that these hold their workers, over all attempts."""
    changes = (*workload.changes, (overheads.applied_to_curves, ()))
    law = overheads.applied_to(workload.law)
    return Draws(law, workload.tasks, workload.correlation, changes=changes)


def outlasting(workload: Workload, ages: Floats) -> Workload:
    """Some of the tasks are known to take longer than these ages. Like ones count as the oldest."""
    law, ages = workload.law, np.sort(np.minimum(ages, 0.999 * workload.limit))[::-1]
    if not law.sf(ages[0]) > 1e-9:
        raise ValueError(
            f"a task was stopped after {format_duration(ages[0])}, which is longer than any in "
            f"{law.description}: give its task log as the run times"
        )
    ends = np.unique(np.geomspace(1, len(ages), _AGE_GROUPS).round().astype(int))
    oldest, shares = ages[np.r_[0, ends[:-1]]], np.diff(ends, prepend=0) / workload.tasks
    parts = [law, *(_beyond(law, age) for age in oldest)]
    change = curves.outlasting, (tuple(oldest.tolist()), tuple(shares.tolist()))
    return Draws(
        replace(mixture(parts, [max(1 - shares.sum(), 0), *shares]), description=law.description),
        workload.tasks,
        workload.correlation,
        limit=workload.limit,
        changes=(*workload.changes, change),
    )


def _beyond(law: Law, age: float) -> Law:
    later = law.times > age
    survival = np.r_[1.0, law.survival[later] / law.sf(age)]
    return from_knots(np.r_[age, law.times[later]], survival, tail_shape=law.tail_shape)


def left_over(workload: Workload, law: Law, tasks: int) -> Workload:
    """The tasks that a stop leaves of a workload, whose best guess is `law`.

    They are taken as some of the longest and a fair sample, in the proportion that has that law's
    mean. So the longest task of all is as uncertain as before.
    """
    whole, share = workload.law, tasks / workload.tasks
    proportions = np.geomspace(1e-6, 1, 200)
    means = (1 - proportions) * whole.mean() + whole.top_work(proportions * share) / share
    long_share = float(np.interp(law.mean(), means, proportions))
    threshold = float(whole.isf(long_share * share))
    outlasting = max(float(whole.sf(threshold)), long_share * share)
    change = curves.enriched, (threshold, 1 - long_share, long_share / outlasting)
    return Draws(law, tasks, limit=workload.limit, changes=(*workload.changes, change))
