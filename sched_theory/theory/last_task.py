"""T_1 in random order, in three terms. The arithmetic serves numbers and sympy's symbols alike.

The last task is the longest of N residual times. That follows Gumbel's law, whose mean lies where
a share exp(-gamma) / N of the residuals is left.
"""

import math
from typing import Any

Number = Any


def drain_shift(workers: Number, mean: Number, variance: Number) -> Number:
    """How much later than the paper's (M - N) mu / N the queue empties, after many waves."""
    return (1 - 1 / workers) * (mean - variance / mean) / 2


def three_terms(
    tasks: Number, workers: Number, mean: Number, variance: Number, longest_residual: Number
) -> tuple[Number, Number, Number]:
    bulk = (tasks - workers) * mean / workers
    return bulk, drain_shift(workers, mean, variance), longest_residual


def variance_of_last(
    tasks: Number, workers: Number, variance: Number, scale: Number, pi: Number = math.pi
) -> Number:
    """That of the drain's start, and Gumbel's. His scale is (1 - R) / r at the longest residual."""
    return (tasks - workers) * variance / workers**2 + (pi * scale) ** 2 / 6
