"""How a pilot was drawn. In a stretch of a longer list, neighbours tend to take like times."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from ..laws.copula import mid_ranks
from .observations import Observations, Sampling

_MOST_LAG, _MOST_PAIRED = 12, 200
_CHANCE = (1.0, 3.0)
"""A pilot counts as a stretch by degrees, as its likeness rises through these standard errors."""
_MOST_COUNTED = 3000
"""A likeness that so many tasks would not show is too faint to matter."""
_SORTED_SHARE = (0.5, 0.85)
"""A file counts as sorted by degrees, as this share of its rows comes to be in order."""
_MOST_CHECKED = 2000


class PilotOrder(NamedTuple):
    """What is stated of a pilot's draw, or else what the order of its tasks suggests."""

    drawn: Sampling
    stretch: float = 0.0
    """How surely it is a stretch, from 0 to 1."""
    likeness: float = 0.0
    """How much closer in rank neighbours are than any two tasks, from 0 to 1."""


def order_of(seen: Observations) -> PilotOrder:
    """Pooled pilots that differ count as stretches too, in whatever order they were given."""
    (rows,) = np.nonzero(seen.is_completed & ~np.isnan(seen.turn))
    if seen.drawn is Sampling.AT_RANDOM or len(rows) < 8:
        return PilotOrder(seen.drawn, float(seen.drawn is Sampling.IN_A_ROW))
    rows = rows[np.lexsort((seen.turn[rows], seen.batch[rows]))]
    times, batch = seen.times[rows], seen.batch[rows]
    likeness, score = _likeness(mid_ranks(times) / len(rows), batch)
    if seen.drawn is Sampling.IN_A_ROW:
        return PilotOrder(seen.drawn, 1.0, likeness)
    if not (clear := float(np.interp(score, _CHANCE, (0, 1)))):
        return PilotOrder(Sampling.UNKNOWN)
    pilots = np.split(times, np.flatnonzero(np.diff(batch)) + 1)
    shares = [_share_in_order(pilot, seen.has_starts) for pilot in pilots]
    in_order = np.average(shares, weights=list(map(len, pilots)))
    unsorted = float(np.interp(in_order, _SORTED_SHARE, (1, 0)))
    stretch = clear**2 * (3 - 2 * clear) * unsorted
    drawn = (
        Sampling.IN_A_ROW
        if stretch > 0.5
        else Sampling.SORTED
        if unsorted < 0.5
        else Sampling.UNKNOWN
    )
    return PilotOrder(drawn, stretch, likeness)


def _likeness(ranks: Floats, batch: Ints) -> tuple[float, float]:
    """And the same in standard errors of a random order.

    Two tasks lie apart by the root of their difference in rank, which heeds near twins more than a
    correlation does. Nearer neighbours count for more.
    """
    count = min(len(ranks), _MOST_PAIRED)
    some = np.sort(ranks)[((np.arange(count) + 0.5) * len(ranks) / count).astype(np.int64)]
    apart, is_pair = np.sqrt(np.abs(some[:, None] - some)), ~np.eye(count, dtype=bool)
    by_task = apart.mean(axis=1) * len(ranks) / (len(ranks) - 1)
    usual = by_task.mean()
    if not (error := (apart - by_task[:, None] - by_task)[is_pair].std()) > 1e-9:
        return 0.0, 0.0
    lags = np.arange(1, min(_MOST_LAG, len(ranks) // 4) + 1)
    closer, pairs = np.transpose(
        [
            (np.sum(usual - np.sqrt(np.abs(ranks[lag:] - ranks[:-lag])), where=same), same.sum())
            for lag in lags
            for same in [batch[lag:] == batch[:-lag]]
        ]
    )
    weights, closer = 1 / lags, closer / np.maximum(pairs, 1)
    score = weights @ (closer * np.sqrt(np.minimum(pairs, _MOST_COUNTED))) / error
    return max(weights @ closer / weights.sum() / usual, 0.0), score / np.linalg.norm(weights)


def _share_in_order(times: Floats, has_starts: bool) -> float:
    """The most times that rise or fall in turn, if the others are passed over, as a share.

    Tasks that really started in rising order are a sweep, and no sorted file. Ties are in order
    either way, so the share is of what lies beyond the commonest time.
    """
    ranks = mid_ranks(times[:: len(times) // _MOST_CHECKED + 1])
    longest = max(_longest_rise((way * ranks).tolist()) for way in (-1, 1)[: 2 - has_starts])
    commonest = np.unique(ranks, return_counts=True)[1].max()
    return float((longest - commonest) / max(len(ranks) - commonest, 1))


def _longest_rise(values: list[float]) -> int:
    """By patience sorting: `tops` has the least value that ends a rise of each length."""
    tops: list[float] = []
    for value in values:
        pile = bisect_right(tops, value)
        tops[pile : pile + 1] = [value]
    return len(tops)
