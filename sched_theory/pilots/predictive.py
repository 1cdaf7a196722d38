"""Whole laws from a pilot's posterior, for a simulation in which each run has its own."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from ..laws import Law, from_knots
from . import fitted
from .pilot import Pilot
from .posterior import DRAWS

_BODY = np.r_[np.linspace(1, 0.05, 58), np.geomspace(0.04, 1e-6, 40)]
_BEYOND_LONGEST = np.geomspace(1e-4, 1e3, 70)


def possible_laws(pilot: Pilot, count: int) -> tuple[Law, ...]:
    """Each is read off at the same times, and then stretched to its own mean."""
    longest = float(pilot.censored.max(initial=pilot.longest_seen))
    body = pilot.law.isf(_BODY).clip(max=longest)
    times = np.unique(np.r_[body[0] * (1 - 1e-9), body, longest * (1 + _BEYOND_LONGEST)])
    curves = [pilot.posterior.draws(np.full(DRAWS, t)) for t in times]
    survival, means = np.array([each[0][:count] for each in curves]), curves[-1][1][:count]
    laws = [from_knots(times, each) for each in survival.T]
    laws = [
        replace(law, times=law.times * (mean / law.mean()))
        for law, mean in zip(laws, means, strict=True)
    ]
    heavy = round(count * _hidden_tail_chance(pilot, longest))
    scores = ndtri((np.arange(heavy) + 0.5) / max(heavy, 1))
    indices = np.maximum(fitted.HIDDEN_INDEX * np.exp(fitted.HIDDEN_INDEX_SD * scores), 1.05)
    laws[:heavy] = map(partial(_with_power_tail, onset=longest), laws[:heavy], indices)
    return tuple(laws)


def _hidden_tail_chance(pilot: Pilot, longest: float) -> float:
    """A young job cannot have shown its long tasks, and real ones outlast what its short suggest.

    The sign is a falling hazard: the later half of the time adds little to the cumulative hazard.
    """
    law = pilot.exact().law
    half, whole = -np.log(np.maximum(law.sf(longest * np.array([0.5, 0.999])), 1e-300))
    if pilot.censored.max(initial=0) < 0.9 * longest or not whole:
        return 0.0
    return float(np.interp(1 - half / whole, fitted.FALLING_HAZARD, (fitted.HIDDEN_CHANCE, 0)))


def _with_power_tail(law: Law, index: float, onset: float) -> Law:
    below, factors = law.times < onset, np.r_[1, 1 + _BEYOND_LONGEST]
    tail = float(law.sf(0.99 * onset)) * factors**-index
    return from_knots(np.r_[law.times[below], onset * factors], np.r_[law.survival[below], tail])
