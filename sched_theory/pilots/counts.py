"""A sample as counts of tasks at each time: Kaplan and Meier's estimate, and rounded times."""

from typing import NamedTuple

import numpy as np

from .._core.checks import Floats
from ..laws.law import Law, distinct, from_steps

_MOST_TIMES, _FINE_STEPS = 2**14, 2**10
_UNITS = (86400.0, 3600.0, 60.0, 1.0)
_MOST_PARTS = 64


class Rounding(NamedTuple):
    """Of run times that were logged in whole seconds, minutes or hours."""

    step: float = 0.0
    is_seen: bool = False
    """Whether some times are one step apart. If not, they may be exact, as a typed `600` is."""
    crowding: float = 0.0
    """By how much the commonest time holds over half of the tasks. They can lie anywhere in it."""


class Counts(NamedTuple):
    """Distinct rising times, and how many tasks ended and were killed at each."""

    times: Floats
    ended: Floats
    killed: Floats

    @classmethod
    def of(cls, times: Floats, ended: Floats, killed: Floats) -> "Counts":
        """From times in any order, which may repeat."""
        rising, which = distinct(times)
        return cls(rising, *(np.bincount(which, tasks).astype(float) for tasks in (ended, killed)))

    @property
    def size(self) -> float:
        return float(self.ended.sum() + self.killed.sum())

    def law(self) -> Law:
        """Kaplan and Meier's estimate. Tasks that outlast every completed one end at the last."""
        survival = kaplan_meier(self.ended, self.killed)
        survival[-1] = 0
        return from_steps(self.times, survival)

    def compacted(self) -> "Counts":
        """With near neighbours merged in a large sample, but not at either end."""
        if len(self.times) <= _MOST_TIMES:
            return self
        below, above = np.cumsum(self.ended + self.killed), tasks_at_risk(self.ended, self.killed)
        depth, height = (np.floor(_FINE_STEPS * np.log(tasks)) for tasks in (above, below))
        return self._merged(depth - height)

    def grouped(self) -> "Counts":
        """In about a hundred groups: by mass, but singly at the top."""
        above = tasks_at_risk(self.ended, self.killed) * (1 + 1e-9)  # clear of a group's edge
        return self._merged(np.floor(9 * np.log(above)) + np.floor(48 * above / above[0] + 1e-9))

    def rounding(self) -> Rounding:
        times, tasks = self.times[self.ended > 0], self.ended[self.ended > 0]
        whole = times.round()
        if np.abs(times - whole).max() > 1e-6 or not 0 < whole[-1] < 2**53:
            return Rounding()
        common = float(np.gcd.reduce(whole.astype(np.int64)))
        # Nobody logs in a unit as long as every task, and a few round values prove no odd unit.
        units = (u for u in _UNITS if common % u == 0 and (len(times) > 1 or common > u))
        step = common if len(times) > 3 and tasks.sum() > 2 * len(times) else next(units, 1.0)
        crowding = max(float(tasks.max() / tasks.sum()) - 0.5, 0.0)
        return Rounding(step, bool((np.diff(whole) == step).any() and tasks.max() > 1), crowding)

    def unrounded(self, step: float) -> "Counts":
        """With the tasks at each time shared evenly over a step around it."""
        parts = np.ceil(np.minimum(self.ended, _MOST_PARTS) - 1e-9).astype(np.int64)
        parts = np.maximum(parts, self.ended > 0)
        which = np.repeat(np.arange(len(self.times)), parts)
        place = np.arange(len(which)) - (parts.cumsum() - parts)[which]
        offset = step * ((place + 0.5) / parts[which] - 0.5) * (self.times[which] > 0)
        has_kills = self.killed > 0
        return Counts.of(
            np.r_[self.times[which] + offset, self.times[has_kills] + step / 2],
            np.r_[self.ended[which] / parts[which], np.zeros(has_kills.sum())],
            np.r_[np.zeros(len(which)), self.killed[has_kills]],
        )

    def _merged(self, label: Floats) -> "Counts":
        """Merge the neighbours that share a label, at their mean. The longest time stays alone."""
        times, ended, killed = self
        first = np.unique(np.r_[0, np.flatnonzero(label[1:] != label[:-1]) + 1, len(times) - 1])
        weight = ended + 1e-9 * killed
        centre = np.add.reduceat(times * weight, first) / np.add.reduceat(weight, first)
        return Counts(centre, np.add.reduceat(ended, first), np.add.reduceat(killed, first))


def wholeness(times: Floats) -> float:
    """1 for times in whole seconds. It falls smoothly to 0, as any strays by a tenth of one."""
    stray = np.abs(times - times.round()) / times.clip(1e-300, 1)
    return max(1 - 10 * float(stray.max()), 0.0)


def tasks_at_risk(ended: Floats, killed: Floats) -> Floats:
    """The tasks that run at least as long as each time, along the last axis."""
    return np.cumsum((ended + killed)[..., ::-1], axis=-1)[..., ::-1]


def kaplan_meier(ended: Floats, killed: Floats, unseen: Floats | float = 0.0) -> Floats:
    """Kaplan and Meier's product, along the last axis, with `unseen` outlasting every time."""
    return np.cumprod(1 - ended / (tasks_at_risk(ended, killed) + unseen), axis=-1, dtype=float)
