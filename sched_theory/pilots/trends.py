"""How run times change along a queue, from the tasks that have started.

The latest tasks are the most telling, and the long ones among them are still running. So, after
Buckley and James, each running task counts with what the others say it will take.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .._core.checks import Floats, Ints
from . import calibration
from .counts import kaplan_meier

_BLOCKS, _LEAST_IN_BLOCK, _FADING_BLOCKS = 12, 8, 2
# Independent tasks give a larger F ratio of block means in 1 log of 1,000.
_CHANCE_RATIO = 3.0
_STEADY_CORRELATION = 0.85
_SORTED = 0.5
"""In a sorted queue, neighbours differ by less than this share of what stretches do."""
_ROUNDS = 8
_MOST_TASKS = 6000
_FURTHEST = 3.0
"""A steady trend is followed until it has changed the log of the run time by this much."""


class Doubts(NamedTuple):
    """The reasons why the tasks to come may stray from a trend, each from 0 to 1."""

    unevenness: float = 0.0
    """Of stretches that differ with no steady trend."""
    reach: float = 0.0
    """How far a steady trend is followed."""
    is_shortest_first: float = 0.0
    """Then the longest tasks are all unseen."""


@dataclass(frozen=True, eq=False)
class Trend:
    """The log of a factor on the run times, as a line through knots. By default there is none."""

    places: tuple[float, ...] = (0.0,)
    levels: tuple[float, ...] = (0.0,)
    doubts: Doubts = field(default_factory=Doubts)

    @property
    def error(self) -> float:
        """The sd of the log of the factor's error, for the tasks to come."""
        return float(calibration.parameters()["trends"] @ self.doubts)

    def __call__(self, place: Floats | Ints) -> Floats:
        return np.exp(np.interp(place, self.places, self.levels))


def trend_of(times: Floats, running: NDArray[np.bool_], place: Ints, tasks: int) -> Trend:
    """A steady trend goes on. Any other difference between stretches fades away."""
    ended = np.flatnonzero(~running)
    if len(ended) < _BLOCKS * _LEAST_IN_BLOCK / 2:
        return Trend()
    some = slice(None, None, len(times) // _MOST_TASKS + 1)
    logs = np.log(times + 0.05 * times[ended].mean())[some]  # the shortest count for little
    running, where = running[some], place[some]
    # Blocks have equal numbers of ended tasks, so each has something to show.
    count = int(np.clip(np.sum(~running) // _LEAST_IN_BLOCK, 2, _BLOCKS))
    block = np.maximum(np.cumsum(~running) - 1, 0) * count // max(np.sum(~running), 1)
    sizes = np.bincount(block).clip(1)
    centres = np.maximum.accumulate(np.bincount(block, where) / sizes)
    filled = _filled(logs, running)
    if not _differ(filled, block, sizes) or not (np.diff(centres) > 0).all():
        return Trend()
    for _ in range(_ROUNDS):
        levels = np.bincount(block, filled) / sizes
        line = np.interp(where, centres, levels)
        filled = line + _filled(logs - line, running)
    levels -= filled.mean()
    if abs(np.corrcoef(centres, levels)[0, 1]) > _STEADY_CORRELATION:
        return _continued(centres, levels, tasks, np.std(filled - line) < _SORTED * levels.std())
    end = place.max() + _FADING_BLOCKS * (centres[-1] - centres[-2])
    return Trend((*centres, end), (*levels, 0.0), Doubts(np.tanh(levels.std())))


def _continued(centres: Floats, levels: Floats, tasks: int, is_sorted: bool) -> Trend:
    """Drift goes on in a line. A sorted queue steepens towards its end, as normal scores do."""
    places = tasks - np.geomspace(tasks - centres[-1], 0.5, 30)[1:]
    seen, ahead = (ndtri((x + 0.5) / (tasks + 1)) if is_sorted else x for x in (centres, places))
    later = slice(-4 if is_sorted else len(levels) // 2 - 1, None)
    slope = np.polyfit(seen[later], levels[later], 1)[0]
    change = np.clip(slope * (ahead - seen[-1]), -_FURTHEST, _FURTHEST)
    doubts = Doubts(0.0, np.tanh(abs(change[-1])), float(is_sorted and levels[-1] > levels[0]))
    return Trend((*centres, *places), (*levels, *(levels[-1] + change)), doubts)


def _filled(values: Floats, censored: NDArray[np.bool_]) -> Floats:
    """With each censored value replaced by the mean of those beyond it."""
    order = np.lexsort((censored, values))
    rising, cut = values[order], censored[order]
    survival = kaplan_meier((~cut).astype(float), cut.astype(float))
    beyond = np.cumsum((survival * np.diff(rising, append=rising[-1]))[::-1])[::-1]
    filled = np.empty(len(values))
    filled[order] = rising + cut * beyond / np.maximum(survival, 1e-300)
    return filled


def _differ(values: Floats, block: Ints, sizes: Ints) -> bool:
    """Whether the blocks' means differ by more than chance."""
    means = np.bincount(block, values) / sizes
    between = sizes @ (means - values.mean()) ** 2 / max(len(sizes) - 1, 1)
    return bool(between > _CHANCE_RATIO * np.var(values - means[block]) + 1e-12)
