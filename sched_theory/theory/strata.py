"""The law of a task's run time, by its place in the queue."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from .._core.checks import Floats
from ..laws import Law, from_knots
from ..model.job import Job
from ..model.overheads import Overheads

_SCORES = np.linspace(-7, 7.5, 581)
_WITHIN = (np.arange(8) + 0.5) / 8


def strata(job: Job) -> tuple[Floats, list[Law]]:
    """Places that cut the queue into stretches, and the law in each, with a task's overheads."""
    if not (sortedness := job.sortedness):
        return np.array([0.0, job.tasks]), [job.ideal.law]
    shares, laws = _by_prediction(job.law, job.tasks, abs(sortedness), job.overheads)
    if sortedness > 0:
        return job.tasks * shares, laws
    return job.tasks * (1 - shares[::-1]), laws[::-1]


@lru_cache(maxsize=4)
def _by_prediction(
    law: Law, tasks: int, correlation: float, overheads: Overheads
) -> tuple[Floats, list[Law]]:
    """Longest prediction first. The normal scores of prediction and truth are jointly normal."""
    reach = -ndtri(0.5 / max(tasks, 2))
    # An exact order bunches completions, which only short stretches can show.
    even = np.linspace(0, 1, 129 if correlation > 0.99 else 33)
    edges = np.unique(np.r_[even, ndtr(np.linspace(-reach, reach, 32))])
    low, width = edges[:-1, None], np.diff(edges)[:, None]
    survival = np.unique(np.r_[ndtr(-_SCORES), edges[1:-1]])[::-1]
    if correlation > 0.9999:
        given = np.clip((survival - low) / width, 0, 1)
    else:
        predicted = correlation * ndtri(low + width * _WITHIN)[..., None]
        given = ndtr((ndtri(survival) - predicted) / np.sqrt(1 - correlation**2)).mean(axis=1)
        given *= survival / np.maximum((width * given).sum(axis=0), 1e-300)  # keep the whole law
    # Each level's time is the mean of the tasks around it, which keeps the mean of the law.
    around = np.r_[1.0, (survival[1:] + survival[:-1]) / 2, 0.0]
    times = np.diff(law.top_work(around)) / np.diff(around)
    times = np.clip(times, law.isf(around[:-1]), law.isf(around[1:]))
    return edges, [overheads.applied_to(from_knots(times, row)) for row in given]
