"""The law of a task's run time, by its place in the queue."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from .._core.checks import Floats, Ints
from ..laws import Law
from ..model.job import Job
from ..model.overheads import Overheads

_SCORES = np.linspace(-7, 7.5, 581)
_WITHIN = (np.arange(8) + 0.5) / 8


@dataclass(frozen=True, eq=False)
class Strata:
    """Stretches of the queue, with a law each. They share their knots, so all are read at once.

    Each method takes times of zero or more, and the stretches that go with them: by default, one
    row for each.
    """

    edges: Floats
    """The places in the queue at which the stretches meet."""
    times: Floats
    """From zero up."""
    survival: Floats
    """One row a stretch."""

    def __len__(self) -> int:
        return len(self.survival)

    def sf(self, t: Floats, stretch: Ints | None = None) -> Floats:
        at, _, past = self._locate(t, stretch)
        return self.survival[at] - self._density[at] * past

    def capped_mean(self, t: Floats, stretch: Ints | None = None) -> Floats:
        at, _, past = self._locate(t, stretch)
        return self._areas[at] + _area(self.survival[at], self._density[at], past)

    def capped_square(self, t: Floats, stretch: Ints) -> Floats:
        """E[min(run time, t) ** 2]."""
        at, knot, past = self._locate(t, stretch)
        return self._squares[at] + _square(self.survival[at], self._density[at], knot, past)

    def _locate(
        self, t: Floats, stretch: Ints | None
    ) -> tuple[tuple[Ints | slice, Ints], Floats, Floats]:
        t = np.minimum(t, self.times[-1])
        cell = self.times.searchsorted(t, "right") - 1
        knot = self.times[cell]
        return (slice(None) if stretch is None else stretch, cell), knot, t - knot

    @cached_property
    def _width(self) -> Floats:
        return np.diff(self.times, append=self.times[-1])

    @cached_property
    def _density(self) -> Floats:
        mass = -np.diff(self.survival, append=0.0)
        return mass / np.where(self._width > 1e-300, self._width, np.inf)

    @cached_property
    def _areas(self) -> Floats:
        return _before_each(_area(self.survival, self._density, self._width))

    @cached_property
    def _squares(self) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # only in a tail that no job meets
            return _before_each(_square(self.survival, self._density, self.times, self._width))


def _area(survival: Floats, density: Floats, width: Floats) -> Floats:
    return width * (survival - density * width / 2)


def _square(survival: Floats, density: Floats, start: Floats, width: Floats) -> Floats:
    """The integral of 2 t (1 - Q) over a straight piece."""
    fall = density * width
    return width * (start * (2 * survival - fall) + width * (survival - 2 * fall / 3))


def _before_each(pieces: Floats) -> Floats:
    return np.c_[np.zeros(len(pieces)), np.cumsum(pieces[:, :-1], axis=1)]


def _closed(edges: Floats, times: Floats, survival: Floats) -> Strata:
    """With all tasks outlasting any time before the first, and none the last."""
    ones, zeros = np.ones((len(survival), 2)), np.zeros(len(survival))
    return Strata(edges, np.r_[0, times[0], times, times[-1]], np.c_[ones, survival, zeros])


def strata(job: Job) -> Strata:
    """With each task's overheads."""
    if job.sortedness:
        return _ordered(job.law, job.tasks, job.sortedness, job.overheads.per_task)
    return _unordered(job.ideal.law, job.tasks)


@lru_cache(maxsize=4)
def _unordered(law: Law, tasks: int) -> Strata:
    return _closed(np.array([0.0, tasks]), law.times, law.survival[None])


@lru_cache(maxsize=4)
def _ordered(law: Law, tasks: int, sortedness: float, overheads: Overheads) -> Strata:
    shares, times, survival = _by_prediction(law, tasks, abs(sortedness))
    if sortedness < 0:
        shares, survival = 1 - shares[::-1], survival[::-1]
    once = _closed(tasks * shares, times + overheads.overhead, survival)
    if not overheads.failure:
        return once
    counts, chances = overheads.attempts
    # An atom needs a knot on either side, clear of rounding error.
    atoms = once.times[1:][np.diff(once.times) == 0]
    knots = np.unique(np.outer(counts, np.r_[once.times * (1 + 1e-12), atoms * (1 - 1e-12)]))
    mixed = sum(chance * once.sf(knots / n) for n, chance in zip(counts, chances, strict=True))
    return _closed(once.edges, knots, np.array(mixed))


def _by_prediction(law: Law, tasks: int, correlation: float) -> tuple[Floats, Floats, Floats]:
    """Longest prediction first. The normal scores of prediction and truth are jointly normal."""
    reach = -ndtri(0.5 / max(tasks, 2))
    # An exact order bunches completions, which only short stretches can show.
    even = np.linspace(0, 1, 129 if correlation > 0.99 else 33)
    edges = np.unique(np.r_[even, ndtr(np.linspace(-reach, reach, 32))])
    low, width = edges[:-1, None], np.diff(edges)[:, None]
    survival = np.unique(np.r_[ndtr(-_SCORES), edges[1:-1]])[::-1]
    if correlation > 0.9999:
        given = np.clip((survival - low) / width, 0, 1)
    else:
        predicted = correlation * ndtri(low + width * _WITHIN)[..., None]
        given = ndtr((ndtri(survival) - predicted) / np.sqrt(1 - correlation**2)).mean(axis=1)
        given *= survival / np.maximum((width * given).sum(axis=0), 1e-300)  # keep the whole law
    # Each level's time is the mean of the tasks around it, which keeps the mean of the law.
    around = np.r_[1.0, (survival[1:] + survival[:-1]) / 2, 0.0]
    times = np.diff(law.top_work(around)) / np.diff(around)
    times = np.clip(times, law.isf(around[:-1]), law.isf(around[1:]))
    return edges, np.maximum.accumulate(times), np.minimum.accumulate(given.clip(0, 1), axis=1)
