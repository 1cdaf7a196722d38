"""What the methods may ask of any workload."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from ..._core.checks import Floats, Ints
from ...laws import Law, copula, curves
from ...laws.curves import Change
from ...laws.several import order_statistic, shortest_work
from ..machines import Machine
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
    limit: float = field(default=np.inf, kw_only=True)
    """The time at which a task is stopped. `law` allows for it."""
    changes: tuple[Change, ...] = field(default=(), kw_only=True)
    """How these tasks follow from those that the evidence is about, such as by a time limit.

    The evidence is never changed. A confidence makes these changes to each law that is left open.
    """

    is_independent: ClassVar[bool] = True
    """Whether no task waits for another, so that they can be reordered or split into jobs."""

    @property
    def is_fixed(self) -> bool:
        """Whether each run has the same run times, so that only their order varies."""
        return False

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

    def capped(self, limit: float) -> "Workload":
        """The same tasks, each stopped at a time limit."""
        return replace(
            self,
            law=self.law.capped(limit),
            limit=min(limit, self.limit),
            changes=(*self.changes, (curves.capped, (limit,))),
        )

    def workers_per_node(self, cluster: Machine) -> int:
        """The tasks that one node runs at once."""
        return cluster.workers_per_node

    def useful_nodes(self, cluster: Machine) -> int:
        """The most nodes that these tasks could keep busy."""
        return -(-self.tasks // cluster.workers_per_node)

    def at_scores(self, scores: Floats) -> Drawn:
        """The tasks that independent normal scores stand for: one row for each of `dimensions`."""
        raise NotImplementedError

    def at_ranks(self, ranks: Ints, rng: np.random.Generator) -> Drawn:
        """Of tasks that are the same in every run, those at these places from the longest down."""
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

    def wave_amplitude(self, cluster: Machine, nodes: Ints, completions: int) -> Floats:
        """How far waves of tasks may move the time of so many completions from a smooth curve."""
        mean, (periods, damping) = self.law.mean(), _wave_damping(self.law)
        waves = np.maximum(completions / nodes / cluster.workers_per_node, 1)
        amplitude = np.max(periods * damping**waves, axis=0)
        return np.where(amplitude > 1e-3 * mean * waves, amplitude, 0)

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


@lru_cache(maxsize=8)
def _wave_damping(law: Law) -> tuple[Floats, Floats]:
    """Columns of periods, and of what one wave of tasks leaves of a ripple with each.

    That is the law's characteristic function. A ripple lasts only if the waves come back in step.
    """
    periods = law.mean() * np.geomspace(2, 0.25, 43)[:, None]
    times = law.isf((np.arange(512) + 0.5) / 512)
    phasor = np.exp(2j * np.pi * times / periods).mean(axis=1, keepdims=True)
    return periods, np.abs(phasor) * (phasor.real > 0.7 * np.abs(phasor))
