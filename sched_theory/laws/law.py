"""The one form that every run-time law takes: a piecewise-linear survival function."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from .._core.display import Result, Rows, Summary, as_rows
from .._core.memory import require_memory
from .._core.units import format_duration


@dataclass(frozen=True, eq=False, repr=False)
class Law(Result):
    """A law of run times, in seconds. Make one with `sched_theory.runtimes`.

    The survival function 1 - Q(t) is the line through the knots (`times`, `survival`), from 1
    down to 0. A vertical piece is an atom and a level piece is a gap, so samples and histograms
    are exact. The survival is stored, not Q, to keep its precision in the far tail.

    Attributes
    ----------
    times, survival
        The knots: run times, and the chance of a longer one.
    description
        Where the law came from, in words.
    tail_shape
        For an unbounded law, xi in ``t ~ survival ** -xi`` at the last knot; otherwise None.
    is_constant
        Whether all tasks take the same time.
    largest_atom
        The greatest chance of any one run time.
    alias_table
        What the simulator draws from.
    """

    times: Floats
    survival: Floats
    description: str = "run times"
    tail_shape: float | None = None

    @property
    def is_constant(self) -> bool:
        return bool(self.times[0] == self.times[-1])

    @cached_property
    def largest_atom(self) -> float:
        return float(self._mass[self._width == 0].max())

    def sf(self, t: ArrayLike) -> Floats:
        """P(run time > t)."""
        return np.interp(checks.instants(t), self.times, self.survival, left=1.0)

    def cdf(self, t: ArrayLike) -> Floats:
        """Q(t) = P(run time <= t)."""
        return 1 - self.sf(t)

    def pdf(self, t: ArrayLike) -> Floats:
        """q(t), as the slope of Q between knots."""
        if (self._mass[self._width == 0] > 1e-9).any():
            raise ValueError(f"{self.description} has atoms, so no density: use the cdf")
        cell, _ = self._locate(t := checks.instants(t))
        return np.where(t < self.times[0], 0.0, self._density[cell])[()]

    def isf(self, q: ArrayLike) -> Floats:
        """The least time that a share q of the tasks exceeds; the last knot at q = 0."""
        q = np.asarray(q, dtype=float)
        cell = np.maximum(np.searchsorted(self._minus_survival, -q) - 1, 0)
        drop = np.maximum(self.survival[cell] - q, 0)
        return self.times[cell] + self._width[cell] * (drop / np.maximum(self._mass[cell], 1e-300))

    def ppf(self, level: ArrayLike) -> Floats:
        """Q inverse."""
        level = checks.levels(level)
        # 1 - level may round to just below the edge of an atom, which would select the next one.
        quantile = self.isf(np.where(level < 1, 1 - level + 4e-16, 0))
        return np.where((level == 1) & (self.tail_shape is not None), np.inf, quantile)[()]

    def excess(self, t: ArrayLike) -> Floats:
        """E[max(run time - t, 0)], the integral of the survival function above t."""
        cell, offset = self._locate(t := checks.instants(t))
        rest = self._width[cell] - offset
        above = np.minimum(cell + 1, len(self.times) - 1)
        inside = rest * (self.survival[above] + self._density[cell] * rest / 2)
        return self._excess[above] + inside + np.maximum(self.times[0] - t, 0)

    def excess_inverse(self, excess: ArrayLike) -> Floats:
        """The time at which `excess` takes this value: a quadratic within each cell."""
        excess = np.asarray(excess, dtype=float)
        above = np.searchsorted(-self._excess, -excess)
        gap = excess - self._excess[above]
        level = self.survival[above]
        density = np.where(above > 0, self._density[above - 1], 0)
        root = level + np.sqrt(level**2 + 2 * density * gap)
        return np.maximum(self.times[above] - 2 * gap / np.maximum(root, 1e-300), 0)

    def capped_mean(self, t: ArrayLike) -> Floats:
        """E[min(run time, t)]. Equal to mean - excess, but precise at small t."""
        cell, offset = self._locate(t := checks.instants(t))
        inside = offset * (self.survival[cell] - self._density[cell] * offset / 2)
        return np.minimum(t, self.times[0]) + self._area_below[cell] + inside

    def top_work(self, q: ArrayLike) -> Floats:
        """The integral of Q inverse from 1 - q to 1: the longest share q's part of the mean."""
        threshold = self.isf(q)
        return self.excess(threshold) + np.asarray(q) * threshold

    def mean(self) -> float:
        """The mean, mu."""
        return float(self.times[0] + self._excess[0])

    def var(self) -> float:
        """The variance, which may be infinite."""
        if self.tail_shape is not None and self.tail_shape >= 0.4999:
            return np.inf
        middle = self.times + self._width / 2 - self.mean()
        return float(np.sum(self._mass * (middle**2 + self._width**2 / 12)))

    def std(self) -> float:
        """The standard deviation."""
        return float(np.sqrt(self.var()))

    def sample(self, size: int, *, rng: np.random.Generator | int | None = None) -> Floats:
        """Draw run times."""
        size = checks.count(size, "size")
        require_memory(48 * size, f"a sample of {size:,}", "draw it in parts")
        return self.isf(1 - np.random.default_rng(rng).random(size))

    def isf_in_place(self, levels: Floats) -> Floats:
        """`isf`, compiled, for a contiguous array of many levels in [0, 1)."""
        from ..kernels.draws import invert_in_place  # loads numba

        invert_in_place(levels.reshape(-1), *self._quantile_table)
        return levels

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """`sample`, compiled, for many run times."""
        from ..kernels import draws  # loads numba

        times = np.empty(shape)
        draws.draw(draws.generators(rng), self.alias_table, times.reshape(-1))
        return times

    @cached_property
    def alias_table(self) -> Floats:
        """What the kernels draw from."""
        from ..kernels.draws import alias_table

        return alias_table(*(np.array(knots, float) for knots in (self.times, self.survival)))

    def capped(self, limit: float) -> "Law":
        """The law of min(run time, limit)."""
        below = self.times < limit
        left = [float(self.sf(np.nextafter(limit, 0)))]
        return from_knots(np.r_[self.times[below], limit], np.r_[self.survival[below], left])

    def rows(self) -> Rows:
        """The knots of the survival function."""
        return as_rows({"time": self.times, "survival": self.survival})

    def summary(self) -> Summary:
        return [f"{self.description} {mean_sd_median(self.mean(), self)}"]

    @cached_property
    def _quantile_table(self) -> tuple[Any, Floats]:
        from ..kernels.draws import quantile_table

        return quantile_table(self.times, self.survival)

    def _locate(self, t: Floats) -> tuple[checks.Ints, Floats]:
        """The last knot at or before t, and how far past it t lies."""
        t = np.minimum(np.maximum(t, self.times[0]), self.times[-1])
        cell = self.times.searchsorted(t, "right") - 1
        return cell, t - self.times[cell]

    # Each array below has one entry a knot, for the cell that starts there.

    @cached_property
    def _width(self) -> Floats:
        return np.diff(self.times, append=self.times[-1])

    @cached_property
    def _mass(self) -> Floats:
        return -np.diff(self.survival, append=0.0)

    @cached_property
    def _minus_survival(self) -> Floats:
        return -self.survival

    @cached_property
    def _density(self) -> Floats:
        sloped = self._width > 1e-300
        return np.divide(self._mass, self._width, out=np.zeros_like(self._mass), where=sloped)

    @cached_property
    def _area(self) -> Floats:
        return self._width * (self.survival - self._mass / 2)

    @cached_property
    def _excess(self) -> Floats:
        return np.cumsum(self._area[::-1])[::-1].copy()

    @cached_property
    def _area_below(self) -> Floats:
        return np.concatenate([[0.0], np.cumsum(self._area[:-1])])


def mean_sd_median(mean: float, law: Law) -> str:
    """In brackets, for people."""
    shown = map(format_duration, (mean, law.std(), float(law.isf(0.5))))
    return "(mean {}, sd {}, median {})".format(*shown)


def from_knots(
    times: ArrayLike,
    survival: ArrayLike,
    description: str = "run times",
    tail_shape: float | None = None,
) -> Law:
    """Make a law from computed knots: close both ends, and remove rounding's small reversals."""
    t = np.maximum.accumulate(np.asarray(times, dtype=float))
    s = np.minimum.accumulate(np.clip(np.asarray(survival, dtype=float), 0, 1))
    t, s = np.concatenate([t[:1], t, t[-1:]]), np.concatenate([[1.0], s, [0.0]])
    support = slice(np.count_nonzero(s == 1) - 1, np.count_nonzero(s > 0) + 1)
    return Law(t[support], s[support], description, tail_shape)


def from_runs(times: Floats) -> Law:
    """Make the law of one more run: the i-th of n holds it with probability i / (n + 1)."""
    return from_knots(np.sort(times), np.arange(len(times), 0, -1) / (len(times) + 1))


def from_steps(times: Floats, survival: Floats) -> Law:
    """Make a law of atoms, from the survival just after each."""
    return from_knots(np.repeat(times, 2), np.repeat(np.r_[1.0, survival], 2)[1:-1])


def distinct(values: Floats) -> tuple[Floats, checks.Ints]:
    """The rising distinct values, and each value's index into them.

    Values that differ only by rounding error count as one, the largest, so that it breaks no tie.
    """
    rising, which = np.unique(values, return_inverse=True)
    is_last = np.r_[np.diff(rising) > 1e-11 * np.abs(rising[:-1]), True]
    return rising[is_last], np.r_[0, is_last.cumsum()][which]
