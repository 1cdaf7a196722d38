"""What the methods may ask of any workload."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..._core.checks import Floats, Ints
from ...laws import Law, copula
from ...laws.order_statistics import order_statistic, shortest_work
from ..overheads import Overheads


class Drawn(NamedTuple):
    """Tasks in random order. The last axis is the task, and the one before it any run."""

    times: Floats
    """By stage. A task in one piece has one."""
    seen: Floats
    """What a scheduler may learn from each stage, once it has run."""
    predictions: Floats | None = None
    """Higher for a task that is expected to take longer. None: the run times are known."""


@dataclass(frozen=True, eq=False)
class Workload(ABC):
    """M tasks. A task may be a pipeline of stages, and then its run time is their sum."""

    law: Law
    """Of a task picked at random."""
    tasks: int
    correlation: float | None = None
    """Spearman's, of predicted with true run times. None takes them as known."""

    is_fixed: ClassVar[bool] = False
    """Whether each run has the same run times, so that only their order varies."""

    @property
    def stages(self) -> int:
        return 1

    @property
    def stage_correlation(self) -> float:
        """The least rank correlation of a stage with the next."""
        return 1.0

    @property
    def predictability(self) -> float:
        """The correlation between the normal scores of predicted and true run times."""
        return 1.0 if self.correlation is None else copula.score_correlation(self.correlation)

    @property
    def is_one_law(self) -> bool:
        """Whether `law` says all there is to say about any task, as theory assumes."""
        return True

    @property
    def has_normal_errors(self) -> bool:
        """Whether `predictability` says all there is to say about the predictions."""
        return True

    @property
    def observed(self) -> Drawn | None:
        """The real tasks that the draws are copies of, if there are any."""
        return None

    @abstractmethod
    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        """The tasks of this many runs."""

    @abstractmethod
    def resized(self, tasks: int) -> "Workload":
        """Another number of such tasks."""

    @abstractmethod
    def with_overheads(self, overheads: Overheads) -> "Workload":
        """Tasks in one piece, whose run times are the times that these hold their workers."""

    @abstractmethod
    def capped(self, limit: float) -> "Workload":
        """Tasks in one piece, which are stopped at a time limit."""

    def at_scores(self, scores: Floats) -> Drawn:
        """The tasks that independent normal scores stand for: one row for each of `dimensions`."""
        raise NotImplementedError

    def at_ranks(self, ranks: Ints, rng: np.random.Generator) -> Drawn:
        """Of tasks that are `is_fixed`, those at these places from the longest down."""
        raise NotImplementedError

    @property
    def dimensions(self) -> int:
        """The normal scores that decide one task; 0 if tasks are not drawn independently."""
        return 0

    def shuffled(self, rng: np.random.Generator, runs: int) -> Floats:
        """Run times in random order, one row a run."""
        return self.draw(rng, runs).times.sum(axis=0)

    def ranked(self, rng: np.random.Generator, runs: int) -> Floats:
        """Run times from the highest prediction to the lowest, one row a run."""
        times, _, predictions = self.draw(rng, runs)
        totals = times.sum(axis=0)
        order = np.argsort(-(totals if predictions is None else predictions))
        return np.take_along_axis(totals, order, axis=1)

    def order_statistic(self, rank: int) -> Law:
        """The law of the k-th shortest run time."""
        return order_statistic(self.law, rank, self.tasks)

    def shortest_work(self, count: int) -> float:
        """The expected sum of this many of the shortest run times."""
        return shortest_work(self.law, count, self.tasks)

    def variance_factor(self, count: int) -> float:
        """The variance of the work of this many tasks, over that of independent draws."""
        return 1.0

    def _predicted(self, scores: Floats, noise: Floats) -> Floats:
        """Scores with `correlation` to these ones."""
        return self.predictability * scores + np.sqrt(1 - self.predictability**2) * noise
