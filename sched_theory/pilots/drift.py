"""Tasks that are alike in runs, so that a stretch of them says less about the next."""

from bisect import bisect_right

import numpy as np
from scipy.special import chdtri

from .._core.checks import Floats
from ..laws.copula import mid_ranks
from .observations import Observations

_BLOCKS, _LEAST_IN_BLOCK = 10, 4
_BY_CHANCE = 0.008
"""The share of pilots of independent tasks whose stretches differ enough to count as drift."""
_SORTED_SHARE = (0.5, 0.85)
"""A file counts as sorted by degrees, as this share of its rows comes to be in order."""
_MOST_CHECKED = 2000


def drift_of(seen: Observations) -> float:
    """How much the level of log run time differs between stretches, beyond chance: its sd.

    That is within each of the pilots that were pooled, and between them, in whatever order.
    """
    is_timed = seen.is_completed & ~np.isnan(seen.turn)
    times, batch = seen.times[is_timed], seen.batch[is_timed]
    if not times.any():
        return 0.0
    in_turn = np.lexsort((seen.turn[is_timed], batch))
    logs = np.log(times[in_turn] / times.mean() + 0.05)  # so that the shortest count for little
    pilots = np.split(logs, np.flatnonzero(np.diff(batch[in_turn])) + 1)
    within = np.average(list(map(_variance_within, pilots)), weights=list(map(len, pilots)))
    between = _variance_of_levels([pilot for pilot in pilots if len(pilot) >= _LEAST_IN_BLOCK])
    return float(np.sqrt(within + between))


def _variance_within(logs: Floats) -> float:
    if len(logs) < _BLOCKS * _LEAST_IN_BLOCK:
        return 0.0
    place = np.linspace(-1, 1, len(logs))
    # A fall is mostly a longest-first order, and would do a wall time no harm.
    level = logs - min(float(logs @ place / (place @ place)), 0.0) * place
    if not (variance := _variance_of_levels(np.array_split(level, _BLOCKS))):
        return 0.0
    # The order of a file that someone sorted by run time says nothing of the campaign's.
    return variance * float(np.interp(_share_in_order(logs), _SORTED_SHARE, (1, 0))) ** 2


def _variance_of_levels(stretches: list[Floats]) -> float:
    """Of their means, beyond what chance gives. It rises smoothly from zero."""
    if len(stretches) < 2:
        return 0.0
    between = np.var([stretch.mean() for stretch in stretches], ddof=1)
    by_chance = np.mean([stretch.var(ddof=1) / len(stretch) for stretch in stretches])
    freedom = len(stretches) - 1
    clear = by_chance * chdtri(freedom, _BY_CHANCE) / freedom
    variance = float(min(between - by_chance, 2 * (between - clear)))
    return variance if variance > 1e-18 else 0.0


def _share_in_order(values: Floats) -> float:
    """The most values that rise or fall in turn, if the others are passed over, as a share.

    Ties are in order either way, so the share is of what lies beyond the commonest value.
    """
    ranks = mid_ranks(values[:: len(values) // _MOST_CHECKED + 1])
    longest = max(_longest_rise(ranks.tolist()), _longest_rise((-ranks).tolist()))
    commonest = np.unique(ranks, return_counts=True)[1].max()
    return float((longest - commonest) / max(len(ranks) - commonest, 1))


def _longest_rise(values: list[float]) -> int:
    """By patience sorting: `tops` has the least value that ends a rise of each length."""
    tops: list[float] = []
    for value in values:
        pile = bisect_right(tops, value)
        tops[pile : pile + 1] = [value]
    return len(tops)
