"""Draw run times together with what predicts them: an earlier stage, or a given prediction."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..checks import Floats, Ints
from ..jobs import Job
from ..laws import Pipeline, coupling
from . import draws, kernel

_DONORS = 20


class Drawn(NamedTuple):
    """The first axis is the stage. A task with a given prediction is a pipeline of one stage."""

    times: Floats
    priority: Floats
    """Within a stage, the highest goes first."""


class Pairs(ABC):
    """The pipelines of a paired job, before overheads."""

    dimensions: int
    """The number of normal scores that decide one pipeline."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        """By stage, run and pipeline, with the pipelines in random order."""

    @abstractmethod
    def at(self, noise: Floats) -> Drawn:
        """The pipelines that independent normal scores, one row a dimension, stand for.

        The scores are overwritten.
        """

    def _staged(self, times: Floats, seen: Floats) -> Drawn:
        priority = np.zeros_like(times)
        priority[1:] = times[1:] if self.job.knows_run_times else seen[:-1]
        return Drawn(times, priority)


def pairs_of(job: Job) -> Pairs:
    law = job.law
    if not (job.is_staged and isinstance(law, Pipeline)):
        return _Observed(job, np.asarray(law.observed)[:, None])
    return _Coupled(job, law) if law.pairs is None else _Observed(job, law.pairs)


class _Coupled(Pairs):
    """Stages given as laws."""

    def __init__(self, job: Job, law: Pipeline) -> None:
        super().__init__(job)
        self.dimensions, self._correlation = len(law.stages), law.correlations[0]
        self._tables = [draws.quantile_table(stage) for stage in law.stages]

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        return self.at(rng.standard_normal((self.dimensions, runs, self.job.tasks)))

    def at(self, noise: Floats) -> Drawn:
        times = _levels(coupling.chained(noise, self._correlation))
        for stage, table in zip(times, self._tables, strict=True):
            kernel.invert_in_place(stage.reshape(-1), *table)
        return self._staged(times, times)


class _Observed(Pairs):
    """Totals come from the law, tail and all, and split as the observed total of that rank did."""

    dimensions = 1

    def __init__(self, job: Job, table: Floats) -> None:
        super().__init__(job)
        # Equal totals are shuffled, so that the order of the rows cannot matter to the tail.
        shuffled = np.random.default_rng(0).permutation(len(table))
        falling = shuffled[np.argsort(-table.sum(axis=1)[shuffled], kind="stable")]
        self._stages, self._totals = table[falling].T.copy(), table[falling].sum(axis=1)
        self._table = draws.quantile_table(job.law)
        sign = -1 if job.policy == "shortest-first" else 1
        self._predicted = None if job.predictions is None else sign * job.predictions[falling]

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        shape = runs, self.job.tasks
        if self.job.durations is None:
            return self._resampled(rng.random(shape))
        return self._rows(rng.permuted(np.tile(np.arange(shape[1]), (runs, 1)), axis=1), 1.0)

    def at(self, noise: Floats) -> Drawn:
        return self._resampled(_levels(noise[0]))

    def _resampled(self, levels: Floats) -> Drawn:
        ranks = levels * len(self._totals)
        rows = ranks.astype(np.int64)
        if self.job.pilot:
            # Whether the longest seen was well predicted is luck, so longer ones follow several.
            unseen, donors = rows == 0, max(min(len(self._totals) // 8, _DONORS), 1)
            rows[unseen] = (ranks[unseen] * 2**30).astype(np.int64) % donors
        kernel.invert_in_place(levels.reshape(-1), *self._table)
        seen = self._totals.take(rows)
        return self._rows(rows, np.divide(levels, seen, out=levels, where=seen > 0))

    def _rows(self, rows: Ints, growth: Floats | float) -> Drawn:
        seen = self._stages.take(rows, axis=1)
        if self._predicted is not None:
            return Drawn(seen * growth, self._predicted.take(rows)[None])
        # A first stage that grew with its total would predict more than was ever observed.
        return self._staged(seen * growth, seen)


def _levels(scores: Floats) -> Floats:
    """Survival levels, in place where the scores are contiguous. The sign of a score is moot."""
    levels = np.ascontiguousarray(scores)
    return np.minimum(ndtr(levels, out=levels), draws.BELOW_ONE, out=levels)
