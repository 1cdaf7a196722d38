"""Laws from data: weighted values, histograms and mixtures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from .._core.display import percent
from .law import Law, from_knots, from_steps


def from_weighted(values: ArrayLike, weights: ArrayLike) -> Law:
    """The law that draws each value in proportion to its weight."""
    durations = checks.durations(values)
    distinct, group = np.unique(durations, return_inverse=True)
    mass = np.bincount(group, checked_weights(weights, len(durations), "run times")).astype(float)
    law = from_steps(distinct, _survival(mass)[1:])
    return replace(law, description=f"{len(durations):,} weighted run times")


def from_histogram(counts: ArrayLike, edges: ArrayLike) -> Law:
    """The law that is uniform within each bin."""
    times = checks.durations(edges)
    if (falls := np.flatnonzero(np.diff(times) <= 0)).size:
        raise ValueError(
            f"histogram edge {times[falls[0] + 1]:g} follows {times[falls[0]]:g}: "
            "give (counts, edges) with rising edges, as numpy.histogram returns them"
        )
    survival = _survival(checked_weights(counts, len(times) - 1, "bins"))
    return from_knots(times, survival, f"histogram of {len(times) - 1:,} bins")


def mixture(laws: Sequence[Law], weights: ArrayLike | None = None) -> Law:
    """The law that picks one of `laws` by weight, then draws from it."""
    shares = checked_weights(np.ones(len(laws)) if weights is None else weights, len(laws), "laws")
    parts = [(s, law) for s, law in zip(shares / shares.sum(), laws, strict=True) if s > 0]
    description = " + ".join(f"{percent(round(s, 6))} {law.description}" for s, law in parts)
    return replace(_mixed(parts), description=description)


def _mixed(parts: Sequence[tuple[float, Law]]) -> Law:
    if len(parts) > 4:  # by halves, as each part is read at the knots of all the others
        halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        parts = [(sum(share for share, _ in half), _mixed(half)) for half in halves]
    knots = np.unique(np.concatenate([law.times for _, law in parts]))
    atoms = np.unique(np.concatenate([law.times[1:][np.diff(law.times) == 0] for _, law in parts]))
    # An atom needs a second knot, which holds the survival just before it.
    at = np.sort(np.r_[knots, np.nextafter(atoms, -np.inf)])
    survival = sum(share * law.sf(at) for share, law in parts) / sum(s for s, _ in parts)
    shapes = [law.tail_shape for _, law in parts if law.tail_shape is not None]
    return from_knots(np.sort(np.r_[knots, atoms]), survival, tail_shape=max(shapes, default=None))


def _survival(mass: Floats) -> Floats:
    above = np.r_[np.cumsum(mass[::-1])[::-1], 0.0]
    return above / above[0]


def checked_weights(weights: ArrayLike, expected: int, what: str) -> Floats:
    array = checks.numbers(weights, "weights").ravel()
    if len(array) != expected:
        raise ValueError(f"there are {len(array)} weights for {expected} {what}: give one each")
    if (bad := array[(array < 0) | np.isinf(array)]).size:
        raise ValueError(f"a weight is {bad[0]:g}: give finite weights of zero or more")
    if not array.any():
        raise ValueError("all weights are 0: give at least one above 0")
    # A power of two rescales without rounding, and keeps the sum from overflowing.
    return np.ldexp(array, -np.frexp(array.max())[1])
