"""One law for each task."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._core.checks import Floats, Ints
from ...laws import Law, copula, from_knots
from ..overheads import Overheads
from .base import Drawn, Workload
from .draws import as_held

_FEWEST_SCALED = 20_000
_STEPS_AN_E_FOLD = 16


class SpreadGrid(NamedTuple):
    """A few spreads, between which what is costly to work out for each task is interpolated."""

    laws: list[Law]
    """Of a task of scale 1, for each spread."""
    lower: Ints
    """For each task, the spread just below its own."""
    along: Floats
    """How far its own lies towards the next, from 0 to 1."""

    def interpolated(self, values: Floats) -> Floats:
        """From a row for each spread, to a row for each task."""
        along = self.along.reshape(-1, *[1] * (values.ndim - 1))
        return values[self.lower] + along * np.diff(values, axis=0)[self.lower]


@dataclass(frozen=True, eq=False)
class TaskLaws:
    """Task i takes scale[i] * R ** spread[i], where R has one law for all of them."""

    scale: Floats
    spread: Floats
    ratio: Law
    longest_ratio: float
    """Past this, which is the longest seen, R counts in proportion. A power could have no mean."""
    ceiling: float = np.inf
    """The largest ratios come from short tasks, so they lengthen no task past this time."""

    def __getitem__(self, tasks: Any) -> "TaskLaws":
        return replace(self, scale=self.scale[tasks], spread=self.spread[tasks])

    def stretched(self, ratios: Floats, spread: Floats) -> Floats:
        within = np.minimum(ratios, self.longest_ratio)
        return within**spread * np.maximum(ratios / self.longest_ratio, 1)

    def at(self, ratios: Floats) -> Floats:
        """The run times at these values of R. The last axis is the task."""
        return self.scale * self.stretched(ratios, self.spread)

    def drawn(self, ratios: Floats) -> Floats:
        """`at`, within each task's ceiling."""
        return np.minimum(self.at(ratios), self.ceilings)

    @cached_property
    def ceilings(self) -> Floats:
        """But any task can reach twice its scale, or its 95% ratio at the typical spread."""
        long_ratios = self.stretched(self.ratio.isf(0.05), np.minimum(self.spread, 1))
        return np.maximum(self.scale * np.maximum(long_ratios, 2), self.ceiling)

    @cached_property
    def spread_grid(self) -> SpreadGrid:
        place = np.log(self.spread) * _STEPS_AN_E_FOLD
        lowest = np.floor(place.min())
        lower = (place - lowest).astype(np.int64)
        spreads = np.exp((lowest + np.arange(lower.max() + 2)) / _STEPS_AN_E_FOLD)
        return SpreadGrid(list(map(self.of_spread, spreads)), lower, place - lowest - lower)

    @cached_property
    def means(self) -> Floats:
        """Each task's expected run time."""
        grid, ceilings = self.spread_grid, self.ceilings / self.scale
        ratios = np.zeros(len(self.scale))
        for step, laws in enumerate(pairwise(grid.laws)):
            rows = grid.lower == step
            narrower, wider = (law.capped_mean(ceilings[rows]) for law in laws)
            ratios[rows] = narrower + grid.along[rows] * (wider - narrower)
        return self.scale * ratios

    def of_spread(self, spread: float) -> Law:
        """The law of a task of scale 1."""
        return replace(self.ratio, times=self.stretched(self.ratio.times, np.array(spread)))

    def groups(self, shares: Floats) -> list[tuple[float, "TaskLaws"]]:
        """Each group's share and a task like its own, cut at these shares from the longest."""
        order = np.argsort(-self.at(self.ratio.isf(0.01)))
        groups = []
        for rows in filter(len, np.split(order, np.ceil(shares * len(order)).astype(np.int64))):
            spread = np.average(self.spread[rows], weights=self.scale[rows], keepdims=True)
            task = replace(self, scale=self.scale[rows].mean(keepdims=True), spread=spread)
            groups.append((len(rows) / len(order), task))
        return groups

    @cached_property
    def mixed(self) -> Law:
        """The law of a task picked at random."""
        groups = self.groups(np.r_[np.geomspace(1e-6, 0.1, 40), np.linspace(0.13, 0.97, 29)])
        laws = [
            (share, from_knots(task.drawn(self.ratio.times), self.ratio.survival))
            for share, task in groups
        ]
        low = max(min(law.isf(0.999) for _, law in laws), 1e-6 * self.means.mean())
        t = np.r_[0, np.geomspace(low, max(law.times[-1] for _, law in laws), 2000)]
        survival = sum(share * law.sf(t) for share, law in laws)
        law = from_knots(t, survival, f"{len(self.scale):,} estimates")
        return replace(law, times=law.times * (self.means.mean() / law.mean()))


@dataclass(frozen=True, eq=False, kw_only=True)
class IndividualTasks(Workload):
    """Exactly these tasks, each with a law of its own. `correlation` is the one they showed."""

    laws: TaskLaws
    """From the longest expected time to the shortest."""

    @property
    def is_one_law(self) -> bool:
        return False

    @property
    def dimensions(self) -> int:
        """So many tasks are much like draws from all of their laws."""
        return 2 * (self.tasks > _FEWEST_SCALED)

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        rows = rng.permuted(np.tile(np.arange(self.tasks), (runs, 1)), axis=1)
        times = np.take_along_axis(self.ranked(rng, runs), rows, axis=1)[None]
        return Drawn(times, times, -1.0 * rows)

    def at_scores(self, scores: Floats) -> Drawn:
        places, levels = copula.survival(scores)
        rows = (places * self.tasks).astype(np.int64)
        times = np.minimum(self.laws[rows].drawn(self.laws.ratio.isf(levels)), self.limit)[None]
        return Drawn(times, times, -1.0 * rows)

    def shuffled(self, rng: np.random.Generator, runs: int) -> Floats:
        times = self.ranked(rng, runs)
        return rng.permuted(times, axis=1, out=times)

    def ranked(self, rng: np.random.Generator, runs: int) -> Floats:
        ratios = self.laws.ratio.draw(rng, (runs, self.tasks))
        return np.minimum(self.laws.drawn(ratios), self.limit)

    def resized(self, tasks: int) -> Workload:
        """Evenly from the longest down, which is the worst that a fair split gives."""
        if tasks == self.tasks:
            return self
        laws = self.laws[np.arange(tasks) * self.tasks // tasks]
        return replace(self, tasks=tasks, laws=laws)

    def with_overheads(self, overheads: Overheads) -> Workload:
        return as_held(self, overheads)
