"""Evidence that tells the tasks to come apart, or that was meant to."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, Unpack

import numpy as np

from .._core.checks import Floats, Ints
from .._core.units import format_duration
from ..laws import Law, curves
from ..laws.copula import mid_ranks
from ..model.workloads import Draws, IndividualTasks, TaskLaws, Workload
from .evidence import Evidence, Mixture
from .observations import Observations, Reading
from .posterior import DRAWS, Posterior
from .samples import Sample

_GROUPS = np.array([0.005, 0.03, 0.12, 0.4])
"""For the allowance, tasks are grouped at these shares from the longest."""
_BY_CHANCE = (-0.6, 2.0)
"""How far chance alone moves the longest prediction between two sets of tasks, down and up, in log
time. It was set on ten Galaxy workloads."""
_MOST_CLASSES = 4
_COST_OF_A_CLASS = 1.05
"""A further class must save 5% of the reserved time."""


def matching(history: Sample, old: Floats, laws: TaskLaws) -> Floats:
    """For each task of the history: the new tasks' prediction of the same rank, over its `old`."""
    new = np.sort(laws.scale)
    edges = np.interp(
        np.linspace(0, len(new), len(old) + 1), np.arange(len(new) + 1), np.r_[0, new.cumsum()]
    )
    rank = np.argsort(mid_ranks(old), kind="stable").argsort()
    same_rank = np.maximum(np.diff(edges) * len(old) / len(new), new[0])[rank]
    # A shift that chance could give is left out, as it would only add noise to the longest times.
    shift, longer = np.log(same_rank / old), len(old) - rank
    by_chance = np.outer(_BY_CHANCE, longer**-0.5)
    rescaling: Floats = np.exp(shift - np.clip(shift, *by_chance))
    # Chance in the history's own mix of tasks must not make the work to come seem less.
    return rescaling * max(laws.means.mean() / Sample(history.seen.scaled(rescaling)).law.mean(), 1)


@dataclass(frozen=True, eq=False)
class EachTask(Evidence):
    """A law for each task to come, all as uncertain as the history that they were learnt from."""

    laws: TaskLaws
    history: Sample
    ratios: Sample
    """Each time of the history, over what was predicted for it."""
    predicted: Floats
    rescaling: Floats
    """For each row of the history: that prediction, and its `matching`."""
    correlation: float
    memory: Floats | None = None
    """For each task, the bytes to ask for."""
    share: float = 1.0
    has_longest: bool = True
    """If these are one class of the tasks: their share of all, and whether they are the longest."""

    @property
    def records(self) -> tuple[Observations, ...]:
        return self.history.records

    @property
    def law(self) -> Law:
        return self.laws.mixed

    @cached_property
    def posterior(self) -> Posterior | None:
        """The longest tasks follow the rescaled history: a rare long kind shows in no ratio.

        That is far too cautious for a class of short tasks, which takes the ratios if lighter.
        """
        seen = self.history.seen
        logged = seen.times[seen.is_completed]
        matched = Sample(seen.scaled(self.rescaling), order_from=self.ratios.seen, as_logged=logged)
        if not (posterior := matched.posterior):
            return None
        draws: curves.Curves = partial(curves.concentrated, posterior.draws, self.share)
        if not self.has_longest and (by_ratio := self._grouped().posterior):
            far = np.full(DRAWS, 3 * self.laws.ceilings.max())
            is_lighter = by_ratio.draws(far)[0] <= draws(far)[0]
            draws = partial(curves.either, by_ratio.draws, draws, is_lighter)
        return replace(
            posterior,
            draws=draws,
            longest=float(self.law.isf(1 / seen.size)),
        )

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        self.history.require(confidence, spared, limit)

    def revised(self, **reading: Unpack[Reading]) -> Self:
        history, ratios = self.history.revised(**reading), self.ratios.revised(**reading)
        is_same_law = np.array_equal(ratios.law.times, self.laws.ratio.times)
        laws = self.laws if is_same_law else replace(self.laws, ratio=ratios.law)
        return replace(self, laws=laws, history=history, ratios=ratios)

    def workload(self, tasks: int | None) -> Workload:
        if tasks not in (None, count := len(self.laws.scale)):
            raise ValueError(
                f"the estimates are for {count:,} tasks, and tasks is {tasks:,}: leave it out"
            )
        laws = self.laws[np.argsort(-self.laws.means, kind="stable")]
        return IndividualTasks(self.law, count, self.correlation, laws=laws)

    def describe(self) -> str:
        return (
            f"{self.law.description} (mean {format_duration(self.law.mean())}), learnt from "
            f"{len(self.history.seen.times):,} tasks{self.history.seen.source}"
        )

    def classes(self) -> list[tuple[Ints, "EachTask"]]:
        """The rows of the tasks that should share a limit, and what is known of each such class.

        The cuts are where they most lower the sum of the limits, which are each class's longest.
        """
        reach = self.laws.at(self.laws.ratio.isf(0.01))
        order = np.argsort(reach, kind="stable")
        shares_above = np.geomspace(0.003, 0.9, 20)
        places = set(np.ceil(len(order) * (1 - shares_above)).astype(np.int64).tolist())

        def reserved(ends: tuple[int, ...]) -> float:
            time = np.diff(ends, prepend=0) @ reach[order[np.array(ends) - 1]]
            return float(time * _COST_OF_A_CLASS ** len(ends))

        inner = sorted(places - {len(order)})
        choices = (itertools.combinations(inner, count) for count in range(_MOST_CLASSES))
        best = min(((*cuts, len(order)) for cuts in itertools.chain(*choices)), key=reserved)
        return [
            (np.sort(rows), self._class_of(rows, has_longest=end == len(order)))
            for rows, end in zip(np.split(order, best[:-1]), best, strict=True)
        ]

    def only(self, rows: Ints) -> "EachTask":
        """These tasks, as all that are to come."""
        part = self._class_of(rows, has_longest=True)
        return replace(part, rescaling=matching(self.history, self.predicted, part.laws), share=1.0)

    def _class_of(self, rows: Ints, has_longest: bool) -> "EachTask":
        share = len(rows) / len(self.laws.scale)
        part = replace(self, laws=self.laws[rows], share=share, has_longest=has_longest)
        if self.memory is None:
            return part
        memory = self.memory[rows]
        return replace(part, history=self.history.needing(float(memory.max())), memory=memory)

    def _grouped(self) -> Evidence:
        """The ratios as a pilot for each of a few groups of like tasks."""
        seen, (shares, tasks) = self.ratios.seen, zip(*self.laws.groups(_GROUPS), strict=True)
        records = (replace(seen, stage_times=task.at(seen.stage_times)) for task in tasks)
        return Mixture(tuple(map(Sample, records)), np.array(shares))


@dataclass(frozen=True, eq=False)
class AlikeTasks(Sample):
    """A plain pilot, for a known number of tasks whose features say nothing."""

    tasks: int

    def workload(self, tasks: int | None) -> Workload:
        return Draws(self.law, tasks or self.tasks, correlation=0.0)
