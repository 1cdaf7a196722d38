"""Run times that were logged in whole seconds, minutes or hours."""

from typing import NamedTuple

import numpy as np

from .._core.checks import Floats

_UNITS = (86400.0, 3600.0, 60.0, 1.0)
_MOST_PARTS = 64


class Rounding(NamedTuple):
    step: float = 0.0
    is_seen: bool = False
    """Whether some times are one step apart. If not, they may be exact, as a typed `600` is."""
    crowding: float = 0.0
    """By how much the commonest time holds over half of the tasks. They can lie anywhere in it."""


def rounding_of(times: Floats, tasks: Floats) -> Rounding:
    """From distinct rising times, and the tasks at each."""
    whole = times.round()
    if np.abs(times - whole).max() > 1e-6 or not 0 < whole[-1] < 2**53:
        return Rounding()
    common = float(np.gcd.reduce(whole.astype(np.int64)))
    # Nobody logs in a unit as long as every task, and a few round values prove no odd unit.
    units = (unit for unit in _UNITS if common % unit == 0 and (len(times) > 1 or common > unit))
    step = common if len(times) > 3 and tasks.sum() > 2 * len(times) else next(units, 1.0)
    crowding = max(float(tasks.max() / tasks.sum()) - 0.5, 0.0)
    return Rounding(step, bool((np.diff(whole) == step).any() and tasks.max() > 1), crowding)


def spread(times: Floats, tasks: Floats, width: Floats | float) -> tuple[Floats, Floats]:
    """Share the tasks at each time evenly over a width around it. Return times and tasks."""
    parts = np.minimum(tasks, _MOST_PARTS).astype(np.int64)
    which = np.repeat(np.arange(len(times)), parts)
    place = np.arange(len(which)) - (parts.cumsum() - parts)[which]
    below, above = (np.floor(tasks[which] * (place + k) / parts[which]) for k in (0, 1))
    offset = (below + above) / 2 / tasks[which] - 0.5
    return times[which] + np.broadcast_to(width, times.shape)[which] * offset, above - below
