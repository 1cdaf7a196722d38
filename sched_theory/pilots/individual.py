"""Evidence that tells the tasks to come apart, or that was meant to."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from .._core.checks import Floats, Ints
from .._core.units import format_duration
from ..laws import Law
from ..model.workloads import Draws, IndividualTasks, TaskLaws, Workload
from .evidence import Evidence, Mixture
from .pilot import Pilot
from .posterior import DRAWS, Curves, Posterior, concentrated, either, of_law

# For the allowance, tasks are grouped at these shares from the longest.
_GROUPS = np.array([0.005, 0.03, 0.12, 0.4])
_MOST_CLASSES = 4


@dataclass(frozen=True, eq=False)
class EachTask(Evidence):
    """A law for each task, all as uncertain as the pilot of their errors."""

    laws: TaskLaws
    ratios: Pilot
    correlation: float
    matched: Pilot
    """The history, rescaled rank by rank to what is predicted for the tasks to come."""
    share: float = 1.0
    """Of those tasks, if this is one class of them."""
    has_longest: bool = True
    memory: Floats | None = None
    """For each task, the bytes to ask for."""

    @property
    def law(self) -> Law:
        return self.laws.mixed

    @cached_property
    def posterior(self) -> Posterior:
        """The longest tasks follow the matched history: a rare long kind shows in no ratio.

        That is far too cautious for a class of short tasks, which takes the ratios if lighter.
        """
        matched = partial(concentrated, self.matched.posterior.draws, self.share)
        draws: Curves = matched
        if not self.has_longest:
            assert self._grouped.posterior
            own, far = self._grouped.posterior.draws, np.full(DRAWS, 3 * self.laws.ceilings.max())
            draws = partial(either, own, matched, own(far)[0] <= matched(far)[0])
        return Posterior(partial(of_law, self.law), draws, self.ratios.posterior.size)

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        self.ratios.require(confidence, spared, limit)

    def share_beyond_longest(self, confidence: float) -> float:
        return self.ratios.share_beyond_longest(confidence)

    @property
    def longest_seen(self) -> float:
        return float(self.law.isf(1 / self.ratios.size))

    def grown(self, factor: float) -> Evidence:
        ratios, matched = (
            replace(each, growth=factor * each.growth) for each in (self.ratios, self.matched)
        )
        return self if factor == 1 else replace(self, ratios=ratios, matched=matched)

    def own_tasks(self) -> tuple[Evidence, Workload]:
        laws = self.laws[np.argsort(-self.laws.means, kind="stable")]
        return self, IndividualTasks(self.law, len(laws.scale), self.correlation, laws=laws)

    def workload(self, tasks: int) -> Workload:
        if tasks != len(self.laws.scale):
            raise ValueError(
                f"the estimates are for {len(self.laws.scale):,} tasks, and tasks is {tasks:,}: "
                "leave it out"
            )
        return self.own_tasks()[1]

    @property
    def expected(self) -> Floats:
        return self.laws.means

    def classes(self) -> list[tuple[Ints, Evidence]]:
        """Cut where that most lowers the sum of the limits, which are each class's longest."""
        reach = self.laws.at(self.laws.ratio.isf(0.01))
        order = np.argsort(reach, kind="stable")
        tops = np.unique(np.ceil(len(order) * (1 - np.r_[0, np.geomspace(0.003, 0.9, 20)]))).astype(
            np.int64
        )

        def reserved(ends: tuple[int, ...]) -> float:
            """A further class must save 5%."""
            hours = np.diff(ends, prepend=0) @ reach[order[np.array(ends) - 1]]
            return float(hours * 1.05 ** len(ends))

        cuts = (itertools.combinations(tops[:-1].tolist(), n) for n in range(_MOST_CLASSES))
        best = min(((*each, len(order)) for each in itertools.chain(*cuts)), key=reserved)
        found: list[tuple[Ints, Evidence]] = []
        for rows, end in zip(np.split(order, best[:-1]), best, strict=True):
            own = replace(self, laws=self.laws[rows], share=len(rows) / len(order))
            if self.memory is not None:
                usage = self.usage._replace(memory=float(self.memory[rows].max()))
                own = replace(own, usage=usage, memory=self.memory[rows])
            found.append((np.sort(rows), replace(own, has_longest=end == len(order))))
        return found

    def describe(self) -> str:
        return (
            f"{self.law.description} (mean {format_duration(self.law.mean())}), learnt from "
            f"{self.ratios.size:,} tasks{self.ratios.source}"
        )

    @cached_property
    def _grouped(self) -> Evidence:
        shares, parts, ratios = [], [], self.ratios
        for share, task in self.laws.groups(_GROUPS):
            table, censored, overlong = (
                task.at(each) for each in (ratios.table, ratios.censored, ratios.overlong)
            )
            parts.append(replace(ratios, table=table, censored=censored, overlong=overlong))
            shares.append(share)
        return Mixture(tuple(parts), np.array(shares))


@dataclass(frozen=True, eq=False)
class AlikeTasks(Pilot):
    """A plain pilot, for a known number of tasks whose features say nothing."""

    count: int = 1

    def own_tasks(self) -> tuple[Evidence, Workload]:
        return self, self.workload(self.count)

    def workload(self, tasks: int) -> Workload:
        return Draws(self.law, tasks, correlation=0.0)
