"""Limits to ask for in turn, where a task that times out is rerun and every limit is paid for.

After Gainaru and others, "Reservation and Checkpointing Strategies for Stochastic Jobs". With S the
survival function, the least expected cost beyond a limit u is C(u) = min over v > u of
v S(u) + C(v).

That minimum is flat, so the very best ladder jumps about with the last digits of the data. The
ladder here is the mean, in log time, of all those that are nearly as cheap.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from .._core.checks import Floats
from ..laws import Law
from ..model.workloads import TaskLaws

_LEVELS = np.r_[np.linspace(0.995, 0.1, 120), np.geomspace(0.095, 1e-6, 100)]
_NEARLY_AS_CHEAP = 0.005
"""A limit that costs this share more than the best counts 1/e as much."""
_LEAST_RISE, _RISE_PAST_THE_LAW, _LAST_RUNG = 1.1, 10.0, 50.0
"""Factors from one rung to the next; and of the last rung, over the longest time foreseen."""
_MARGIN = 1.001
"""Keeps a rung clear of a run time that many tasks share."""


class Ladders(NamedTuple):
    """A ladder for each of some tasks."""

    laws: TaskLaws
    rungs: Floats
    """For a task of scale 1: one row for each spread of the laws' grid."""
    reruns: float
    reserved: float
    """The expected number of reruns, and the expected sum of all the limits that are tried."""

    @classmethod
    def of(cls, laws: TaskLaws) -> Self:
        grid = laws.spread_grid
        ladders = [best_ladder(law) for law in grid.laws]
        width = max(3, *map(len, ladders))
        rungs = np.array([_extended(ladder, width) for ladder in ladders])
        tried = np.array(
            [np.r_[1, law.sf(ladder[:-1])] for law, ladder in zip(grid.laws, rungs, strict=True)]
        )
        reruns = grid.interpolated(tried[:, 1:].sum(axis=1)).sum()
        reserved = laws.scale @ grid.interpolated((tried * rungs).sum(axis=1))
        return cls(laws, rungs, float(reruns), float(reserved))

    def limits(self, attempts: int | None = None) -> Floats:
        """One row a task, and one column for each of its first attempts."""
        grid = self.laws.spread_grid
        return self.laws.scale[:, None] * grid.interpolated(self.rungs[:, :attempts])


def best_ladder(law: Law) -> Floats:
    """Rising limits. The last are for tasks far longer than the law foresees."""
    limits = law.isf(_LEVELS)
    limits = np.maximum(limits, 1e-6 * limits[-1] or law.times[-1])
    reached = np.r_[1.0, _LEVELS[:-1]]
    # By the first limit that is still open: the least cost from there, and the chance of each next.
    cost, chances = np.zeros(len(limits) + 1), np.zeros((len(limits), len(limits)))
    for first in reversed(range(len(limits))):
        choices = limits[first:] * reached[first] + cost[first + 1 :]
        cost[first] = choices.min()
        chances[first, first:] = softmax(-choices / (_NEARLY_AS_CHEAP * cost[first]))
    rungs, taken = [0.0], chances[0]
    # The ladders that have passed the longest limit: their share, and their part of the mean.
    ended = log_past_end = 0.0
    while rungs[-1] < _LAST_RUNG * limits[-1]:
        rung = _MARGIN * np.exp(taken @ np.log(limits) + log_past_end)
        rungs.append(max(rung, _LEAST_RISE * rungs[-1]))
        ended += taken[-1]
        log_past_end += taken[-1] * np.log(limits[-1]) + ended * np.log(_RISE_PAST_THE_LAW)
        taken = taken[:-1] @ chances[1:]
    return np.array(rungs[1:])


def _extended(ladder: Floats, rungs: int) -> Floats:
    return np.r_[ladder, ladder[-1] * _RISE_PAST_THE_LAW ** np.arange(1, rungs - len(ladder) + 1)]
