"""The Gaussian copula: how a run time goes with its prediction, or a stage with the one before.

Every correlation that a user gives or sees is Spearman's. scipy.stats has ranks and quasi-Monte
Carlo points too, but importing it takes 0.5 s, which would add half to a `predict` command.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from .._core.checks import Floats, Ints
from .law import Law, distinct, from_knots

_POINTS = 2**17
_LEVELS = ndtr(-np.linspace(-6, 9, 3001))
# A fifth of the points are this much wider, to reach the longest of 10^12 tasks.
_FAR_WIDENING = 3.2


def score_correlation(correlation: float) -> float:
    """The correlation of the normal scores of two variables with this rank correlation."""
    return round(2 * math.sin(math.pi * correlation / 6), 15)


def chained(noise: Floats, correlation: float) -> Floats:
    """Turn independent normal scores, one row a variable, into correlated ones, in place."""
    pearson = score_correlation(correlation)
    for before, scores in pairwise(noise):
        scores *= math.sqrt(1 - pearson**2)
        scores += pearson * before
    return noise


def survival(scores: Floats) -> Floats:
    """The share of a normal law above each score, kept below 1."""
    return np.minimum(ndtr(-scores), np.nextafter(1.0, 0.0))


def total(laws: Sequence[Law], correlation: float) -> Law:
    """The law of the stages' sum, by quadrature, with its mean exact."""
    noise, weight = widened_scores(len(laws), _POINTS)
    levels = survival(chained(noise, correlation))
    sums = np.sum([law.isf(row) for law, row in zip(laws, levels, strict=True)], axis=0)
    shapes = [law.tail_shape for law in laws if law.tail_shape is not None]
    summed = weighted_law(sums, weight, max(shapes, default=None))
    return replace(summed, times=summed.times * (sum(law.mean() for law in laws) / summed.mean()))


def widened_scores(dimensions: int, points: int) -> tuple[Floats, Floats]:
    """Quasi-random scores that reach far into the tail, and the weights that make up for it."""
    parts = (1 + 1.5 / dimensions, points), (_FAR_WIDENING, points // 4)
    noise = np.hstack(
        [widening * quasi_random_scores(dimensions, count) for widening, count in parts]
    )
    square = (noise**2).sum(axis=0) / 2
    near, far = (math.log(n) - dimensions * math.log(w) - square / w**2 for w, n in parts)
    return noise, softmax(-square - np.logaddexp(near, far))


def weighted_law(values: Floats, weight: Floats, tail_shape: float | None) -> Law:
    """The law of quadrature points whose weights add up to 1, on a few thousand knots."""
    falling = np.argsort(-values)
    knots = falling.take(np.searchsorted(weight[falling].cumsum(), _LEVELS), mode="clip")
    return from_knots(values[knots], _LEVELS, tail_shape=tail_shape)


def pairing(table: Floats, correlation: float) -> Ints:
    """For each column, its rows in an order that gives about this correlation."""
    scores = chained(quasi_random_scores(table.shape[1], len(table)), correlation)
    rising = np.argsort(table, axis=0, kind="stable")
    return np.take_along_axis(rising, scores.argsort().argsort().T, axis=0)


def rank_correlation(one: Floats, other: Floats) -> float:
    """Spearman's. Equal values predict nothing, so they give 0."""
    if not (np.ptp(one) and np.ptp(other)):
        return 0.0
    return round(float(np.corrcoef(mid_ranks(one), mid_ranks(other))[0, 1]), 12)


def rank_correlations(table: Floats) -> tuple[float, ...]:
    """Of each column with the next."""
    return tuple(rank_correlation(*columns) for columns in pairwise(table.T))


def mid_ranks(values: Floats) -> Floats:
    """From zero, with ties at their mean rank."""
    which = distinct(values)[1]
    counts = np.bincount(which)
    return (np.cumsum(counts) - (counts + 1) / 2)[which]


def quasi_random_scores(dimensions: int, points: int) -> Floats:
    """Normal scores at quasi-Monte Carlo points: a Kronecker sequence of golden ratios."""
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / dimensions)
    steps = np.r_[1 / points, ratio ** -np.arange(1.0, dimensions)]
    return ndtri(np.outer(steps, np.arange(points) + 0.5) % 1)
