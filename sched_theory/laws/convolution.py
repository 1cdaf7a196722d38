"""A time plus normal noise."""

import numpy as np
from scipy.special import ndtri

from .._core.checks import Floats
from .law import Law, from_knots

NORMAL_POINTS = ndtri((np.arange(100) + 0.5) / 100)


def convolved(law: Law, shift: float, sd: Floats | float) -> Law:
    """The law of a time plus an independent normal one."""
    t = np.unique(
        np.r_[
            law.times[:: 1 + len(law.times) // 200],
            law.times[-1],
            law.isf(0.5) + (sd + law.std()) * np.linspace(-5, 5, 201),
        ]
    )
    return from_knots(
        np.maximum(t + shift, 0), law.sf(t - sd * NORMAL_POINTS[:, None]).mean(axis=0)
    )
