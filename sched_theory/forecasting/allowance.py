"""All allowance for what the evidence leaves open: T_p's law, widened by its posterior.

Each law of the posterior is paired with one level of T_p's law. A smooth fluid model, cheap enough
to solve for them all at once, says how much later T_p comes under that law than under the best
guess. The model's own error is in both terms, and cancels. That of a queue is here, and that of a
workflow is in `workflows.fluid`.
"""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy.special import gammaincinv, ndtri

from .._core.checks import Floats
from ..laws import Law
from ..laws.copula import mid_ranks
from ..laws.curves import Curves, changed, falling_root, of_law
from ..laws.several import convolved
from ..model.job import Job
from ..model.policies import Order, Policy
from ..model.solution import Solution
from ..model.workloads import Remainder, Workload
from ..pilots import Evidence
from ..pilots.posterior import DRAWS, Posterior
from ..workflows.evidence import WorkflowEvidence
from ..workflows.fluid import possible_factors
from ..workflows.tasks import WorkflowTasks

_SURPRISE_MARGIN, _UNSEEN_SURPRISES = 1.5, 0.15
"""For a queue that follows predictions: how far the worst error exceeds a normal one, and the
weight of tasks that none foresees, beyond those seen. They were set on synthetic pipelines."""
_RARE_FROM = 0.9
_LEVELS = (np.arange(DRAWS) + 0.5) / DRAWS
# The best guess is one law, so a few levels describe it.
_ENDS = np.geomspace(1, DRAWS / 2, 24).astype(int)
_FEW = np.unique(np.r_[_ENDS - 1, DRAWS - _ENDS])


def times_that_hold(
    evidence: Evidence,
    job: Job,
    solution: Solution,
    rank: int,
    time: Law,
    confidence: Floats,
    jobs: int = 1,
) -> Floats:
    """With each confidence, the time within which the k-th task ends in all of `jobs` such jobs.

    `time` is T_k's law under the best guess, as the solution gives it. The solution's own job may
    be the ideal one, whose tasks need not say how they follow from the evidence.
    """
    if solution.error:
        time = convolved(time, 0, solution.error * time.mean())
    known = time.isf(1 - confidence ** (1 / jobs))
    # What a running task has left depends on the law, so those runs draw from the posterior.
    if evidence.is_exact or isinstance(job.workload, Remainder):
        return known
    if isinstance(evidence, WorkflowEvidence) and isinstance(job.workload, WorkflowTasks):
        makespan = float(solution.makespan(np.ones(1))[0])
        possible = time.mean() * possible_factors(job, job.workload, evidence, makespan)
        surprise: Floats | float = 0.0
    else:
        assert evidence.posterior
        possible = _possible_times(evidence.law, evidence.posterior, job, rank, time, jobs)
        worst = (1 - confidence) * (job.tasks - rank + 1) / (job.tasks * jobs)
        surprise = _wider_errors(evidence, job, evidence.posterior.size, worst)
    held = np.maximum(np.quantile(possible, confidence), 0)
    # So many draws cannot show the rarest levels, which the best guess does.
    held = np.where(confidence < _RARE_FROM, held, np.maximum(held, known))
    margin = np.maximum(held - known, 0)
    return held + np.hypot(margin, surprise) - margin


def _possible_times(
    law: Law, posterior: Posterior, job: Job, rank: int, time: Law, jobs: int
) -> Floats:
    """T_k of a queue, under each law of the posterior."""
    changes = *job.workload.changes, (job.overheads.applied_to_curves, ())
    best = changed(partial(of_law, law), changes)
    posterior = replace(posterior, draws=changed(posterior.draws, changes))
    left = _expected_left(job.tasks - rank, jobs)
    scale = max(time.mean(), 1e-3 * job.law.mean())
    guessed = fluid_time(job, best, rank, left[_FEW], scale)
    later = fluid_time(job, posterior.draws, rank, left, scale)
    drawn = time.isf(1 - _LEVELS ** (1 / jobs)) + later - np.interp(_LEVELS, _LEVELS[_FEW], guessed)
    if rank > job.bulk > 0:
        return np.maximum(drawn, _after_surprises(job, posterior, left, scale))
    return drawn


def _wider_errors(evidence: Evidence, job: Job, seen: float, worst: Floats) -> Floats | float:
    """How far the `worst` share of the tasks outruns its prediction, past the worst of those seen.

    Resampled pairs hold no larger surprise than the pilot did, yet that decides when the job ends.
    """
    accuracy = job.policy.accuracy(job.workload)
    if accuracy is None or not (job.bulk and _surprises(job.policy, job.workload)):
        return 0.0
    error = evidence.exact.law.std() * np.sqrt(1 - accuracy**2)
    return _SURPRISE_MARGIN * error * np.maximum(ndtri(0.5 / seen) - ndtri(worst), 0)


def _after_surprises(job: Job, posterior: Posterior, left: Floats, scale: float) -> Floats | float:
    """T_k if some tasks go last whatever their length, as one whose first stage was cached does."""
    seen, last_stage = _surprises(job.policy, job.workload) or (0, 1.0)
    is_sorted = job.policy.accuracy(job.workload) is not None
    if not (_surprises(job.policy, job.workload) or (is_sorted and posterior.has_hangs)):
        return 0.0
    rng = np.random.default_rng(1)
    share = rng.standard_gamma(seen + _UNSEEN_SURPRISES, DRAWS) / posterior.size
    tasks = job.tasks * (1.0 if posterior.has_hangs else share)
    zero, curves = np.zeros(DRAWS), posterior.draws
    longest = falling_root(lambda t: tasks * curves(t)[0] - left, zero, scale)
    emptied = falling_root(lambda t: job.tasks * curves(t)[1] / t - job.workers, zero, scale)
    return emptied + longest * (1.0 if posterior.has_hangs else last_stage)


@lru_cache(maxsize=4)
def _surprises(policy: Policy, workload: Workload) -> tuple[int, float] | None:
    """The observed tasks that ran far longer than their priority, and their stage's part in all.

    None unless the order follows predictions that are resampled from those tasks.
    """
    is_predicted = policy.accuracy(workload) is not None and policy.order(workload) is Order.OTHER
    if not is_predicted or (observed := workload.observed) is None:
        return None
    times, priority = policy.prioritise(observed)
    true, predicted = (ndtri((mid_ranks(x[-1]) + 0.5) / x.shape[1]) for x in (times, priority))
    usual = 1.48 * np.median(np.abs(true - predicted))  # a standard deviation that ignores outliers
    return int(np.sum(true - predicted > max(3.5 * usual, 0.7))), float(
        times[-1].sum() / times.sum()
    )


@lru_cache(maxsize=8)
def _expected_left(left: int, jobs: int) -> Floats:
    """At each level, the Poisson mean of the tasks still running that leaves at most `left`."""
    if left > 1000:
        return np.full(DRAWS, left + 0.5)
    return gammaincinv(left + 1, 1 - _LEVELS ** (1 / jobs))


def fluid_time(job: Job, curves: Curves, rank: int, left: Floats, scale: float) -> Floats:
    """T_k if the first wave starts at 0 and the other tasks at a steady rate."""
    tasks, workers, overheads = job.tasks, job.active, job.overheads

    def queue_outlasts(t: Floats) -> Floats:
        survival, capped = curves(t)
        return workers * survival + min(rank, job.bulk) * capped / t - workers

    start = np.zeros(left.shape)
    emptied = falling_root(queue_outlasts, start, scale) if job.bulk else start + 1e-9 * scale
    emptied = np.maximum(emptied, (rank if rank <= job.bulk else tasks) * overheads.gap)
    if job.sortedness == 1:
        level = falling_root(lambda t: rank * curves(t)[1] / t - workers, start, scale)
        longest = falling_root(lambda t: tasks * curves(t)[0] - left, start, scale)
        return np.maximum(np.maximum(level, longest), emptied)
    if rank <= job.bulk:
        return emptied
    first = workers * np.maximum(1 - workers * overheads.gap / emptied, 0)

    def too_many_run(t: Floats) -> Floats:
        survival, capped = curves(t)
        steady = (capped - curves(t - emptied)[1]) / emptied if job.bulk or overheads.gap else 0
        return first * survival + (tasks - first) * steady - left

    return falling_root(too_many_run, emptied, scale)
