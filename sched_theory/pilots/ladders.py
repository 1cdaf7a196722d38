"""Limits to ask for in turn, where a task that times out is rerun and every limit is paid for.

After Gainaru and others, "Reservation and Checkpointing Strategies for Stochastic Jobs". With S the
survival function, the least expected cost beyond a limit u is C(u) = min over v > u of
v S(u) + C(v).
"""

import numpy as np

from .._core.checks import Floats
from ..laws import Law

_LEVELS = np.r_[np.linspace(0.995, 0.1, 120), np.geomspace(0.095, 1e-6, 100)]


def best_ladder(law: Law) -> Floats:
    """Rising limits. The last two are for tasks far longer than the law foresees."""
    limits = np.unique(law.isf(_LEVELS))
    limits = limits[limits > 0] if limits[-1] else np.array([law.times[-1]])
    reached = np.r_[1.0, law.sf(limits[:-1])]
    # By the first limit that is still open: the least cost from there, and the limit to take.
    cost, taken = np.zeros(len(limits) + 1), np.zeros(len(limits), np.int64)
    for first in reversed(range(len(limits))):
        choices = limits[first:] * reached[first] + cost[first + 1 :]
        cost[first], taken[first] = choices.min(), first + choices.argmin()
    steps = [taken[0]]
    while steps[-1] < len(limits) - 1:
        steps.append(taken[steps[-1] + 1])
    return np.r_[limits[steps], 10 * limits[-1], 100 * limits[-1]]
