"""Find the best node count, by branch and bound.

Tasks finish in waves, so cost and idle time rise and fall with the node count, and a bisection
can miss the best. But time never rises with it. An untried count therefore takes at least as long
as the next larger one that was tried, which bounds all of its figures. Where the waves have died
out, the time beyond an even share of the work changes smoothly, which bounds them far more closely.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.checks import Floats, Ints
from .campaigns import Campaign
from .goals import ALONE, Figures, Goal, Limits, Totals

Score = Callable[[Figures], Any]
"""Lower is better, and infinite is not allowed."""
_WORTHWHILE = 0.002
_WAVES = 60
_MOST_TRIES, _PATIENCE = 100, 10


def best_nodes(
    campaign: Campaign, limits: Limits, goal: Goal, others: Totals = ALONE
) -> int | None:
    """The best count within the rules and the limits, or None if there is none.

    `others` are the plan's other jobs. With a column of choices for them, the best is taken.
    """

    def scored(goal: Goal, longest: float = np.inf) -> Score:
        def score(choice: Figures) -> Any:
            total = others.plus(choice)
            allowed = (limits.worst(choice, others) <= 1) & (total.time + total.wait <= longest)
            return np.atleast_2d(np.where(allowed, goal.score(total), np.inf)).min(axis=0)

        return score

    longest = [limits.max_walltime, limits.deadline]
    longest += [queue.max_walltime for queue in campaign.machine.queues]
    if min(longest) == np.inf:  # no wall time can rule a count out, so it needs no allowance
        campaign = campaign.with_known_law
    nodes = least(campaign, scored(goal))
    if nodes is None or not goal.slack:
        return nodes
    quickest = scored(Goal("", 1.0))(campaign.figures(nodes))[0]
    return least(campaign, scored(Goal("", 0.5), quickest * (1 + goal.slack)))


def least(campaign: Campaign, score: Score) -> int | None:
    """The count that the queue rules allow with the least score."""
    nodes, whole_waves = _candidates(campaign)
    for count in nodes[0], nodes[-1]:
        campaign.figures(int(count))
    allowed, wave_amplitude = (
        campaign.machine.longest_walltime(nodes),
        campaign.wave_amplitude(nodes),
    )

    def within_rules(choice: Figures) -> Floats:
        return np.where(choice.walltime <= allowed, score(choice), np.inf)

    history: list[float] = []
    for attempt in range(_MOST_TRIES + 1):
        tried = np.array(sorted(campaign.known))
        gap = np.searchsorted(tried, nodes)
        is_open = tried[gap] != nodes
        guess, bound = map(within_rules, _estimates(campaign, nodes, tried, gap, wave_amplitude))
        best = int(np.argmin(np.where(is_open, np.inf, bound)))
        to_beat = np.inf if is_open[best] else bound[best]
        promising = is_open & (bound < to_beat * (1 - _WORTHWHILE))
        history.append(to_beat)
        # Faint waves keep many counts open, among which a further try seldom gains anything.
        waves_are_negligible = (
            wave_amplitude[promising].max(initial=0) < 0.25 * campaign.whole.ideal.law.mean()
        )
        earlier = history[-1 - _PATIENCE] if attempt >= _PATIENCE else np.inf
        has_stalled = waves_are_negligible and earlier < to_beat * (1 + _WORTHWHILE)
        if attempt == _MOST_TRIES or has_stalled or not promising.any():
            break
        pick = int(np.argmin(np.where(promising, guess, np.inf)))
        # Where no guess beats the best, or guesses only creep, halve the most promising gap.
        if not (promising[pick] and guess[pick] < to_beat) or attempt % 3 == 2:
            pick = int(np.argmin(np.where(promising, bound, np.inf)))
            inside = promising & (gap == gap[pick])
            wave_counts = inside & whole_waves & (wave_amplitude > 0)
            choices = np.flatnonzero(wave_counts if wave_counts.any() else inside)
            middle = math.sqrt(int(nodes[choices[0]]) * int(nodes[choices[-1]]))
            pick = choices[np.argmin(np.abs(nodes[choices] - middle))]
        campaign.figures(int(nodes[pick]))
    return int(nodes[best]) if np.isfinite(to_beat) else None


def _candidates(campaign: Campaign) -> tuple[Ints, np.ndarray]:
    """Every allowed count, thinned above 1,000; and which of them just fit whole waves."""
    per_wave = campaign.workers_per_node * np.arange(1, _WAVES + 1)
    waves = -(-campaign.needed // per_wave)
    counts = [np.array(list(campaign.known), dtype=np.int64)]
    for low, high in campaign.ranges():
        thinned = np.geomspace(low, high, 2 + int(1000 * math.log(high / low))).round()
        every = np.r_[np.arange(low, min(high, 1000) + 1), thinned, waves].astype(np.int64)
        counts.append(every[(low <= every) & (every <= high)])
    nodes = np.unique(np.concatenate(counts))
    return nodes, np.isin(nodes, waves)


def _estimates(
    campaign: Campaign, nodes: Ints, tried: Ints, gap: Ints, wave_amplitude: Floats
) -> tuple[Figures, Figures]:
    """A guess at each count's figures, and the best that they could be; exact for those tried."""
    known = np.array([campaign.known[count][2:6] for count in tried.tolist()])
    walltime, makespan, _, idle = known.T
    is_tried = tried[gap] == nodes
    above, below = gap, np.where(is_tried, gap, gap - 1)
    span = np.log(tried[above] / tried[below])
    along = np.log(nodes / tried[below]) / np.where(is_tried, 1, span)

    def between(values: Floats, error_bound: float) -> Floats:
        """Interpolated, and lowered by some of the change across the gap."""
        change = values[above] - values[below]
        return values[below] + along * change - error_bound * np.abs(change) * along * (1 - along)

    work = makespan * (1 - idle) * tried
    hours = campaign.jobs * nodes / 3600
    estimates = []
    for error_bound, waves in (0.0, 0.0), (1.0, np.where(is_tried, 0, wave_amplitude)):
        even = between(work, error_bound) / nodes
        # A wide gap may hide any curvature.
        curvature = error_bound * span**2 * along * (1 - along)
        time = (even + between(makespan * idle, error_bound)) * (1 - 0.04 * curvature) - waves
        time = np.clip(
            np.maximum(time, even), makespan[above], np.maximum(makespan[below], makespan[above])
        )
        ratio = between(walltime / np.maximum(makespan, 1e-300), error_bound)
        wall = np.maximum(
            time * ratio * np.maximum(1 - 0.2 * curvature, 0) - waves, walltime[above]
        )
        share = 1 - between(work, -error_bound) / nodes / np.maximum(time, 1e-300)
        guessed = wall, time, hours * time, np.maximum(share, 0)
        exact = (
            np.where(is_tried, column[gap], g) for column, g in zip(known.T, guessed, strict=True)
        )
        estimate = Figures(nodes, campaign.jobs, *exact)
        estimates.append(estimate._replace(wait=campaign.machine.terms.wait))
    return estimates[0], estimates[1]
