"""What a pilot cannot show, as learnt from other campaigns: a reach and a pace.

The reach is the scale of the tail past the longest task seen, over that time. The pace is a factor
on all run times. A small network turns the pilot's traits into a law for each. It knows nothing
of the job, so one posterior serves every question. benchmarks/calibrate.py fits all that is in
calibration.json.
"""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from scipy.special import exprel, ndtri

from .._core.checks import Floats
from .counts import Counts, kaplan_meier
from .orders import PilotOrder

Parameters = dict[str, Floats]


@cache
def parameters() -> Parameters:
    text = files(__package__).joinpath("calibration.json").read_text(encoding="utf-8")
    return {name: np.array(values) for name, values in json.loads(text).items()}


class Traits(NamedTuple):
    """Of a pilot. Only the last depends on the unit of time. A gap is a difference of log times."""

    log_size: float
    root_hidden: float
    """Of the share that outlasts every completed task."""
    top_gap: float
    """From the longest time down to the next, as are the next two to the 4th and the 9th."""
    near_gap: float
    far_gap: float
    upper_gap: float
    """From the longest time down to the median."""
    middle_gap: float
    """Between the quartiles."""
    lower_gap: float
    """From the median down to the shortest tenth."""
    misfit: float
    """The log of the distance from both a lognormal and a Weibull law."""
    stretch: float
    likeness: float
    brevity: float
    """Rises as a log in whole seconds shows tasks of only a few, which can hide far longer ones."""


def traits_of(counts: Counts, order: PilotOrder, wholeness: float) -> Traits:
    """`counts` has any rounded times spread out."""
    survival, size = kaplan_meier(counts.ended, counts.killed), counts.size
    hidden, logs = survival[-1], np.log(np.maximum(counts.times / counts.times[-1], 1e-4))
    # Tied tasks span a range of levels, and a lone task stands at the middle of its own.
    before, half = np.r_[1, survival[:-1]], 0.5 / np.maximum(counts.ended, 1)
    inset = (before - survival) * half
    depths = -np.log(np.column_stack([before - inset, survival + inset]).ravel())

    def at(levels: Floats) -> Floats:
        return np.interp(-np.log(levels), depths, logs.repeat(2))

    top = at(np.minimum(hidden + np.array([1.5, 3.5, 8.5]) / size, 0.9))
    upper, median, lower, shortest = at(np.array([0.25, 0.5, 0.75, 0.9]))
    gaps = np.r_[-top, -median, upper - lower, median - shortest]
    levels = np.linspace(0.95, np.clip(hidden, 0.03, 0.9), 40)
    fits = np.corrcoef([at(levels) - 1e-9 * levels, ndtri(levels), np.log(-np.log(levels))])[0, 1:]
    return Traits(
        np.log(size),
        np.sqrt(hidden),
        *np.log(np.maximum(gaps, 0) + 0.02),
        np.log(1.001 - np.max(fits**2)),
        order.stretch,
        order.stretch * order.likeness,
        np.log(0.003 + wholeness / (1 + counts.times[-1] * np.exp(median))),
    )  # type: ignore[call-arg]


def layers(traits: Floats, fitted: Parameters) -> tuple[Floats, Floats, Floats]:
    """The network's inputs, hidden units and outputs. It never leaves the range of its data."""
    inputs = 4 * np.clip((traits - fitted["lows"]) / (fitted["highs"] - fitted["lows"]), 0, 1) - 2
    hidden = np.tanh(inputs @ fitted["inner"] + fitted["inner_bias"])
    return inputs, hidden, hidden @ fitted["outer"] + inputs @ fitted["direct"] + fitted["bias"]


def reach_and_pace(outputs: Floats, traits: Traits, scores: Floats) -> tuple[Floats, Floats]:
    """At normal scores of bad luck. The log of each has a centre, a spread and a skew.

    The pace's spread falls as a standard error does, but for the part that comes of a stretch.
    """
    reach, spread, skew, pace, pace_spread, pace_skew = outputs
    log_reach = reach - 2 + np.exp(spread) * _skewed(scores, 0.3 * skew)
    error = np.exp(pace_spread - 1) * (traits.stretch + np.exp(-traits.log_size / 2))
    log_pace = error * (pace + _skewed(scores, 0.3 + 0.3 * pace_skew))
    return np.exp(np.clip(log_reach, -14, 9)), np.exp(np.clip(log_pace, -9, 9))


def _skewed(scores: Floats, skew: Floats) -> Floats:
    return scores * exprel(skew * scores)
