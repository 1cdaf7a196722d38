"""The exact law of the k-th shortest of M run times."""

import numpy as np
from scipy.special import betainc, expit

from . import Law, from_knots


def order_statistic(law: Law, rank: int, tasks: int) -> Law:
    """X_(k) exceeds t when more than M - k of the tasks do, which is a binomial tail."""
    longer = tasks - rank + 1
    # The survival at X_(k) is Beta(M - k + 1, k): cover its range in log-odds.
    spread = np.sqrt(1 / longer + 1 / rank)
    steps = np.sinh(np.linspace(3.8, -3.8, 801))
    extra = expit(np.log(longer / rank) + spread * steps)
    own = law.survival <= extra[0]
    if longer > 2:  # only the very longest tasks owe part of their mean to the far tail
        own &= law.survival >= extra[-1]
    survival = np.r_[law.survival[own], extra]
    times = np.r_[law.times[own], law.isf(extra)]
    order = np.lexsort((times, -survival))
    shape = None if law.tail_shape is None else law.tail_shape / longer
    return from_knots(times[order], betainc(longer, rank, survival[order]), tail_shape=shape)


def shortest_work(law: Law, rank: int, tasks: int) -> float:
    """The expected sum of the k shortest of M run times."""
    if rank in (0, tasks):
        return rank * law.mean()
    # Up to X_(k), a task is still running at t if at least M - k of the others are too.
    last = order_statistic(law, rank, tasks)
    others = betainc(tasks - rank, rank, law.sf((last.times[1:] + last.times[:-1]) / 2))
    capped = law.capped_mean(last.times)
    work = tasks * (capped[0] + np.diff(capped) @ others) - (tasks - rank) * last.mean()
    # For a few of very many tasks the two terms nearly cancel, but the sum lies within these.
    return float(np.clip(work, last.mean(), rank * last.mean()))
