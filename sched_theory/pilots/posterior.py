"""The laws that some evidence leaves open, in a form that can be solved for all at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from .._core.checks import Floats
from ..laws import Law
from ..model.overheads import Overheads

DRAWS = 2000
Curves = Callable[[Floats], tuple[Floats, Floats]]
"""From one time t for each of many laws, to P(run time > t) and E[min(run time, t)]."""


@dataclass(frozen=True, eq=False)
class Posterior:
    best: Curves
    """The best guess, in the same form as the draws, so that the form's own error cancels."""
    draws: Curves
    size: float
    """The tasks that were seen."""
    has_hangs: bool = False
    """Whether the longest times are failures, which no prediction foresees."""

    def changed(self, change: Callable[..., tuple[Floats, Floats]], *how: object) -> "Posterior":
        """With `change(curves, *how, t)` in place of every law."""
        best, draws = (partial(change, curves, *how) for curves in (self.best, self.draws))
        return replace(self, best=best, draws=draws)


@dataclass(frozen=True, eq=False)
class TailedLaws:
    """Many laws at once, one a row: atoms at shared times, and a tail past the last."""

    times: Floats
    survival: Floats
    """Just after each time."""
    shape: Floats
    scale: Floats
    onset: Floats
    """Where the tail starts. Whatever it has below the last time counts as ending there."""

    def __call__(self, t: Floats) -> tuple[Floats, Floats]:
        """P(run time > t) and E[min(run time, t)], at one t for each law.

        The second is finite even for a law with no mean.
        """
        starts, levels, areas = self._steps
        longest = self.times[-1]
        if t.min() >= longest:
            level, area = self._at_longest
        else:
            cell = np.searchsorted(self.times, t, "right")
            index = cell + np.arange(len(levels)) * len(starts)
            level = levels.take(index)
            area = areas.take(index) + level * (np.minimum(t, longest) - starts.take(cell))
        lasting, tail_area = self._tail(np.maximum(t, longest))
        return level * np.where(t < longest, 1, lasting), area + level * (tail_area - self._below)

    def _tail(self, t: Floats) -> tuple[Floats, Floats]:
        """The tail's own survival, and its integral up to t."""
        rate, power, mean = self._constants
        base = np.maximum(1 + rate * np.maximum(t - self.onset, 0), 1e-300)  # if bounded, it ends
        lasting = np.exp(power * np.log(base))
        return lasting, np.minimum(t, self.onset) + mean * (1 - lasting * base)

    @cached_property
    def _below(self) -> Floats:
        return self._tail(self.times[-1:])[1]

    @cached_property
    def _constants(self) -> tuple[Floats, Floats, Floats]:
        """P(excess > y) = (1 + rate y) ** power; and the mean excess, for a shape below 1."""
        scale = np.maximum(self.scale, 1e-30 * self.times[-1])
        return self.shape / scale, -1 / self.shape, scale / (1 - self.shape)

    @cached_property
    def _at_longest(self) -> tuple[Floats, Floats]:
        _, levels, areas = self._steps
        return levels[:, -1].copy(), areas[:, -1].copy()

    @cached_property
    def _steps(self) -> tuple[Floats, Floats, Floats]:
        starts = np.r_[0.0, self.times]
        levels = np.c_[np.ones(len(self.survival)), self.survival]
        areas = np.c_[np.zeros(len(levels)), np.cumsum(levels[:, :-1] * np.diff(starts), axis=1)]
        return starts, levels, areas


def of_law(law: Law, t: Floats) -> tuple[Floats, Floats]:
    return law.sf(t), law.capped_mean(t)


def mixed(parts: Sequence[Curves], shares: Floats, t: Floats) -> tuple[Floats, Floats]:
    survival, capped = np.tensordot(shares, [part(t) for part in parts], 1)
    return survival, capped


def rescaled(curves: Curves, delay: Floats, pace: Floats, t: Floats) -> tuple[Floats, Floats]:
    """Each law's times are delayed, and then multiplied by its pace."""
    own = np.maximum(t / pace - delay, 0)
    survival, mean = curves(own)
    return np.where(own > 0, survival, 1), t + pace * (mean - own)


def repeated(curves: Curves, threshold: float, times: int, t: Floats) -> tuple[Floats, Floats]:
    """Tasks that outlast the threshold take this many times as long."""
    survival, mean = curves(np.minimum(t, threshold))
    later, later_mean = curves(np.maximum(t / times, threshold))
    extra = survival * np.clip(t - threshold, 0, (times - 1) * threshold)
    beyond = t > times * threshold
    return np.where(beyond, later, survival), mean + extra + beyond * times * (later_mean - mean)


def bundled(curves: Curves, count: int, t: Floats) -> tuple[Floats, Floats]:
    """The sum of several tasks, taken as the longest of them and the mean of the others."""
    mean = curves(t)[1]
    survival = curves(np.maximum(t - (count - 1) * mean, 0))[0]
    return 1 - (1 - survival) ** count, np.minimum(count * mean, t)


def either(
    one: Curves, other: Curves, first: NDArray[np.bool_], t: Floats
) -> tuple[Floats, Floats]:
    """For each draw, the one law where `first` is true, and else the other."""
    survival, mean = np.where(first, one(t), other(t))
    return survival, mean


def concentrated(curves: Curves, share: float, t: Floats) -> tuple[Floats, Floats]:
    """A bound for any such share of the tasks: it has all the long ones, and all the work."""
    survival, mean = curves(t)
    return np.minimum(survival / share, 1), np.minimum(mean / share, t)


def capped(curves: Curves, limit: float, t: Floats) -> tuple[Floats, Floats]:
    """Tasks are stopped at the limit."""
    survival, mean = curves(np.minimum(t, limit))
    return survival * (t < limit), mean


def enriched(
    curves: Curves, threshold: float, fair: float, long: float, t: Floats
) -> tuple[Floats, Floats]:
    """`fair` times the tasks, and `long` times those that outlast the threshold."""
    survival, mean = curves(t)
    beyond, up_to = curves(np.full_like(t, threshold))
    long_mean = beyond * np.minimum(t, threshold) + np.maximum(mean - up_to, 0)
    return fair * survival + long * np.minimum(survival, beyond), fair * mean + long * long_mean


def with_overheads(curves: Curves, overheads: Overheads, t: Floats) -> tuple[Floats, Floats]:
    """The time for which a task holds its worker."""
    if not (overheads.overhead or overheads.failure):
        return curves(t)
    counts, chances = overheads.attempts
    if len(counts) > 4:  # the later attempts are pooled
        counts = np.r_[counts[:3], np.average(counts[3:], weights=chances[3:])]
        chances = np.r_[chances[:3], chances[3:].sum()]
    total = np.zeros((2, len(t)))
    for attempts, chance in zip(counts, chances, strict=True):
        own = np.maximum(t / attempts - overheads.overhead, 0)
        survival, mean = curves(own)
        total += chance * np.array([survival, t + attempts * (mean - own)])
    return total[0], total[1]
