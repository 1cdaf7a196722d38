"""What is left of a running job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._core.checks import Floats, Ints
from ...laws import Law
from ..overheads import Overheads
from .base import Drawn, Workload

_SINGLE_WAVES = 4
"""The last waves are drawn task by task. Before them, a bundle is a share of what is behind it."""
_DEPTHS = np.linspace(0, 30, 301)
"""Minus the log of the survival."""
_OVERRUN = 0.25
"""A task that is older than a law allows goes on for this share of its age, on average."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Remainder(Workload):
    """The running tasks, and then the waiting ones. A run time is a scale times a draw."""

    best_law: Law
    """The best guess at the law of the draws, for expected times."""
    laws: tuple[Law, ...]
    """The laws that the log leaves open. Each run draws from one of them."""
    ages: Floats
    running_scales: Floats
    waiting: int
    scales: Callable[[Ints], tuple[Floats, Floats]]
    """From edges in the queue, to the mean scale between them and that of the longest task."""
    paces: Sequence[float] = (1.0,)
    """For each law, a factor on its times. Ages rule out that the running tasks are faster."""
    delay: float = 0.0
    """The seconds for which a worker stands idle before each of them."""
    bundle_edges: Ints | None = None
    """See `bundled`."""

    @property
    def is_one_law(self) -> bool:
        return False

    def bundled(self, workers: int) -> "Remainder":
        """A stand-in that ends when this does, and whose size grows as the log of the queue's.

        Far from the end, only the sum of a stretch of tasks and the longest of them matter. So
        such a bundle becomes two tasks: its longest, and all the others in one.
        """
        single = _SINGLE_WAVES * max(workers, 16)
        halvings = np.log2(max(self.waiting / single, 1))
        if halvings < 1:
            return self
        behind = np.geomspace(self.waiting, single, int(halvings * single / 4) + 1)
        edges = np.unique(self.waiting - behind.round().astype(np.int64))
        return replace(
            self, tasks=len(self.ages) + 2 * (len(edges) - 1) + single, bundle_edges=edges
        )

    @property
    def singles(self) -> int:
        """The tasks at the end of the queue that are in no bundle."""
        return self.waiting - int(self._edges[-1])

    def draw(self, rng: np.random.Generator, runs: int) -> Drawn:
        times = rng.random((1, runs, self.tasks))
        running, single = len(self.ages), self.tasks - self.singles
        for row in times[0]:
            drawn = int(rng.integers(len(self.laws)))
            law, pace = self.laws[drawn], self.paces[drawn]
            row[:running] = self._residuals(law, max(pace, 1), row[:running])
            if single > running:
                row[running:single] = self._bundles(law, pace, rng)
            run_times = law.isf_in_place(row[single:]) * (pace * self._single_scales)
            row[single:] = np.minimum(run_times, self.limit) + self.delay
        return Drawn(times, times)

    def resized(self, tasks: int) -> Workload:
        raise NotImplementedError("a running job has the tasks that it has")

    def with_overheads(self, overheads: Overheads) -> Workload:
        raise NotImplementedError("a running job's overheads are in its times and its delay")

    def _residuals(self, law: Law, pace: float, levels: Floats) -> Floats:
        """P(more than x to go) = S(age + x) / S(age)."""
        scales = pace * self.running_scales
        lasting = law.sf(self.ages / scales)
        total = np.where(
            lasting > 1e-9,
            law.isf_in_place(levels * lasting) * scales,
            self.ages * (1 - _OVERRUN * np.log1p(-levels)),
        )
        return np.maximum(np.minimum(total, self.limit) - self.ages, 0)

    def _bundles(self, law: Law, pace: float, rng: np.random.Generator) -> Floats:
        sizes, (usual, top) = np.diff(self._edges), self._bundle_scales
        level = -np.expm1(-rng.standard_exponential(len(sizes)) / sizes)
        longest = law.isf_in_place(level.copy())
        # The others are draws below the longest, and their sum is nearly normal.
        depth = (-np.log(level + 1e-300) / _DEPTHS[1]).clip(max=len(_DEPTHS) - 1.001)
        cell, moments = depth.astype(np.int64), _moments_below(law)
        mean, sd = moments[:, cell] + (depth - cell) * np.diff(moments)[:, cell]
        spread = np.sqrt(sizes - 1) * sd * rng.standard_normal(len(sizes))
        others = pace * ((usual - top) * longest + usual * ((sizes - 1) * mean + spread))
        first = np.minimum(pace * top * longest, self.limit) + self.delay
        return np.column_stack([first, others.clip(0) + (sizes - 1) * self.delay]).ravel()

    @property
    def _edges(self) -> Ints:
        return np.zeros(1, np.int64) if self.bundle_edges is None else self.bundle_edges

    @cached_property
    def _bundle_scales(self) -> tuple[Floats, Floats]:
        return self.scales(self._edges)

    @cached_property
    def _single_scales(self) -> Floats:
        return self.scales(np.arange(self._edges[-1], self.waiting + 1))[0]


def _moments_below(law: Law) -> Floats:
    """The mean and the sd of the run times below each of `_DEPTHS`."""
    levels = np.exp(-_DEPTHS.clip(1e-3))
    middles, mass = (law.times[1:] + law.times[:-1]) / 2, -np.diff(law.survival)
    squares = np.cumulative_sum(mass * middles**2, include_initial=True)
    mean = (law.mean() - law.top_work(levels)) / (1 - levels)
    variance = np.interp(-levels, -law.survival, squares) / (1 - levels) - mean**2
    return np.array([mean, np.sqrt(variance.clip(0))])
