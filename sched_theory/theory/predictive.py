"""Confidence from a pilot: T_p's law, widened by what the pilot leaves open.

Each law of the pilot's posterior is paired with one level of T_p's law. A smooth fluid model,
cheap enough to solve for them all at once, says how much later T_p comes under that law than
under the pilot's best guess. The model's own error is in both terms, and cancels.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import gammaincinv, ndtri

from ..checks import Floats
from ..jobs import Job
from ..laws import Law, Pipeline
from ..laws.pilot import DRAWS
from ..laws.tails import TailedLaws

TRUSTED_REACH = 100
_MISSED_SLOWDOWN = 5
# Surprises are not normal. This factor brings a 95% time to 92% or more for bounded stages.
_SURPRISE_MARGIN = 1.5
_LEVELS = (np.arange(DRAWS) + 0.5) / DRAWS
# The best guess is one law, so a few levels describe it.
_ENDS = np.geomspace(1, DRAWS / 2, 24).astype(int)
_FEW = np.unique(np.r_[_ENDS - 1, DRAWS - _ENDS])


def time_that_holds(
    job: Job, rank: int, time: Law, confidence: float, jobs: int = 1, growth: float = 1.0
) -> float:
    """The time within which the k-th task ends in every one of `jobs` such jobs.

    `time` is T_k's law under the best guess. With `growth`, the pilot is taken as that much larger.
    """
    known = float(time.isf(1 - confidence ** (1 / jobs)))
    if not (pilot := job.pilot):
        return known
    pilot.require(confidence)
    laws = pilot.posterior if growth == 1 else pilot.posterior_if(growth)
    left = _expected_left(job.tasks - rank, jobs)
    scale = max(time.mean(), 1e-3 * job.law.mean())
    guessed = _fluid_time(job, pilot.best, rank, left[_FEW], scale)
    # A campaign far larger than its pilot is likely to meet a kind of task that the pilot missed.
    is_huge = job.tasks * jobs > TRUSTED_REACH * pilot.size
    missed = is_huge * min(1.6 / (growth * pilot.size), 0.01)
    left = np.maximum(left - missed * job.tasks, left / (1 + (rank < job.tasks)))
    later = _fluid_time(job, laws, rank, left, scale) - np.interp(_LEVELS, _LEVELS[_FEW], guessed)
    drawn = (time.isf(1 - _LEVELS ** (1 / jobs)) + later) * (1 + (_MISSED_SLOWDOWN - 1) * missed)
    held = float(np.quantile(drawn, confidence))
    if confidence < 0.5:
        return max(held, 0.0)
    worst = (1 - confidence) * (job.tasks - rank + 1) / (job.tasks * jobs)
    return known + math.hypot(max(held - known, 0), _unforeseen(job, growth * pilot.size, worst))


def _unforeseen(job: Job, seen: float, worst: float) -> float:
    """How far the `worst` share of the tasks outruns its prediction, past the worst of those seen.

    Resampled pairs hold no larger surprise than the pilot did, yet that decides when the job ends.
    """
    if not job.is_paired or job.knows_run_times or not job.bulk:
        return 0.0
    correlation = job.correlation or 0.0
    if job.is_staged and isinstance(job.law, Pipeline):
        correlation = min(job.law.correlations)
    surprise = job.law.as_sampled.std() * math.sqrt(1 - correlation**2)
    return _SURPRISE_MARGIN * surprise * max(ndtri(0.5 / seen) - ndtri(worst), 0)


@lru_cache(maxsize=8)
def _expected_left(left: int, jobs: int) -> Floats:
    """At each level, the Poisson mean of the tasks still running that leaves at most `left`."""
    if left > 1000:
        return np.full(DRAWS, left + 0.5)
    return gammaincinv(left + 1, 1 - _LEVELS ** (1 / jobs))


def _fluid_time(job: Job, laws: TailedLaws, rank: int, left: Floats, scale: float) -> Floats:
    """T_k if the first wave starts at 0 and the other tasks at a steady rate."""
    tasks, workers, overheads = job.tasks, job.active, job.overheads
    counts, chances = overheads.attempts
    if len(counts) > 4:  # the later attempts are pooled
        counts = np.r_[counts[:3], np.average(counts[3:], weights=chances[3:])]
        chances = np.r_[chances[:3], chances[3:].sum()]

    def curves(t: Floats) -> Floats | tuple[Floats, Floats]:
        """The survival and the capped mean, with a task's overheads."""
        if not (overheads.overhead or overheads.failure):
            return laws.survival_and_capped_mean(t)
        total = np.zeros((2, len(t)))
        for n, chance in zip(counts, chances, strict=True):
            own = np.maximum(t / n - overheads.overhead, 0)
            survival, capped = laws.survival_and_capped_mean(own)
            total += chance * np.array([survival, t + n * (capped - own)])
        return total

    def queue_outlasts(t: Floats) -> Floats:
        survival, capped = curves(t)
        return workers * survival + min(rank, job.bulk) * capped / t - workers

    start = np.zeros(len(left))
    emptied = _root(queue_outlasts, start, scale) if job.bulk else start + 1e-9 * scale
    emptied = np.maximum(emptied, (rank if rank <= job.bulk else tasks) * overheads.gap)
    if job.policy == "longest-first" and not job.is_mispredicted:
        level = _root(lambda t: rank * curves(t)[1] / t - workers, start, scale)
        own = _root(lambda t: tasks * curves(t)[0] - left, start, scale)
        return np.maximum(np.maximum(level, own), emptied)
    if rank <= job.bulk:
        return emptied
    first = workers * np.maximum(1 - workers * overheads.gap / emptied, 0)

    def too_many_run(t: Floats) -> Floats:
        survival, capped = curves(t)
        steady = (capped - curves(t - emptied)[1]) / emptied if job.bulk or overheads.gap else 0
        return first * survival + (tasks - first) * steady - left

    return _root(too_many_run, emptied, scale)


def _root(falling: Callable[[Floats], Floats], start: Floats, scale: float) -> Floats:
    """Where a falling function passes zero after `start`, by bisection of the logarithm."""
    log_wait, step = np.zeros(len(start)), 8.0
    for _ in range(17):
        log_wait += np.where(falling(start + scale * np.exp(log_wait)) > 0, step, -step)
        step /= 2
    return start + scale * np.exp(log_wait)
