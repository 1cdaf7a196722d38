"""Find the best node count, by branch and bound.

Tasks finish in waves, so cost and idle time rise and fall with the node count, and a bisection
can miss the best. But time never rises with it. An untried count therefore takes at least as long
as the next larger one that was tried, which bounds all of its figures.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._core.checks import Ints
from .._core.units import whole_minutes
from .campaigns import Campaign
from .goals import Figures, Goal, Limits

_WORTHWHILE = 0.002
_WAVES = 60


@dataclass(frozen=True)
class Option:
    """A request that the queue rules allow. Times are seconds, for each of the `jobs`."""

    nodes: int
    queue: str | None
    walltime: float
    makespan: float
    """The expected time."""
    node_hours: float
    """Expected, for all the `jobs`, without any clean-up."""
    idle_fraction: float
    jobs: int
    breaks: tuple[str, ...]
    """The names of the user's limits that it does not meet."""


def as_option(campaign: Campaign, nodes: int, limits: Limits) -> Option | None:
    """Round the wall time up to a minute, where the limits leave room."""
    figures = campaign.figures(nodes)
    if not (queue := campaign.machine.queue_for(nodes, figures.walltime)):
        return None
    caps = [
        cap
        for cap in (queue.max_walltime, limits.longest(campaign.jobs))
        if cap >= figures.walltime
    ]
    walltime = min(whole_minutes(figures.walltime), *caps)
    return Option(
        nodes,
        queue.name,
        walltime,
        figures.makespan,
        figures.node_hours,
        figures.idle_fraction,
        campaign.jobs,
        tuple(limits.broken(figures)),
    )


def best_nodes(campaign: Campaign, limits: Limits, goal: Goal, tries: int = 36) -> int | None:
    """The best count within the rules and the limits, or None if none was found."""
    nodes, whole_waves = _candidates(campaign)
    for count in nodes[0], *(most for _, most in campaign.ranges()):
        campaign.figures(int(count))
    law = campaign.whole.law
    if law.std() < 0.1 * law.mean():  # sharp waves leave many teeth to look at
        tries *= 3
    allowed = campaign.machine.longest_walltime(nodes)
    for attempt in range(tries + 1):
        nodes_tried = np.array(sorted(campaign.known))
        gap = np.searchsorted(nodes_tried, nodes)
        tried = nodes_tried[gap] == nodes
        hoped = _bounds(campaign, nodes, nodes_tried, gap, tried)
        score = np.where(
            (hoped.walltime <= allowed) & (limits.worst(hoped) <= 1), goal.score(hoped), np.inf
        )
        best = int(np.argmin(np.where(tried, score, np.inf)))
        to_beat = score[best] if tried[best] else np.inf
        beside = (gap == gap[best] + goal.wants_more_nodes) & ~tried & (score < to_beat)
        elsewhere = ~tried & (score < to_beat * (1 - _WORTHWHILE))
        if attempt == tries or not (beside.any() or elsewhere.any()):
            break
        # Mostly close in on the best so far; every third try, look where the bound promises most.
        if not (np.isfinite(to_beat) and beside.any()) or (attempt % 3 == 2 and elsewhere.any()):
            beside = elsewhere & (gap == gap[np.argmin(np.where(elsewhere, score, np.inf))])
        choices = nodes[beside & whole_waves] if (beside & whole_waves).any() else nodes[beside]
        middle = np.searchsorted(choices, math.sqrt(int(choices[0]) * int(choices[-1])) - 0.5)
        campaign.figures(int(choices[min(middle, len(choices) - 1)]))
    return int(nodes[best]) if np.isfinite(to_beat) else None


def _candidates(campaign: Campaign) -> tuple[Ints, np.ndarray]:
    """Every allowed count, thinned above 10,000; and which of them just fit whole waves."""
    per_wave = campaign.machine.workers_per_node * np.arange(1, _WAVES + 1)
    waves = -(-campaign.needed // per_wave)
    counts = [np.array(list(campaign.known), dtype=np.int64)]
    for least, most in campaign.ranges():
        thinned = np.geomspace(least, most, 2 + int(2000 * math.log(most / least))).round()
        every = np.r_[np.arange(least, min(most, 10_000) + 1), thinned, waves].astype(np.int64)
        counts.append(every[(least <= every) & (every <= most)])
    nodes = np.unique(np.concatenate(counts))
    return nodes, np.isin(nodes, waves)


def _bounds(
    campaign: Campaign, nodes: Ints, nodes_tried: Ints, gap: Ints, tried: np.ndarray
) -> Figures:
    """The best that each count could do; exact for those tried."""
    known = [campaign.known[count] for count in nodes_tried.tolist()]
    walltime, makespan, cost, idle = np.array(
        [(f.walltime, f.makespan, f.node_hours, f.idle_fraction) for f in known]
    ).T
    work = cost * (1 - idle)
    below = np.maximum(gap - 1, 0)
    least_cost = np.maximum(
        cost[gap] * nodes / nodes_tried[gap], np.minimum(work[gap], work[below])
    )
    least_idle = np.maximum(1 - np.maximum(work[gap], work[below]) / least_cost, 0)
    return Figures(
        nodes,
        campaign.jobs,
        walltime[gap],
        makespan[gap],
        np.where(tried, cost[gap], least_cost),
        np.where(tried, idle[gap], least_idle),
    )
