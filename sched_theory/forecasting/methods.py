"""The one choice between theory, Monte Carlo and a scaled-down run."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..model.job import Job
from ..model.policies import Order
from ..model.solution import Solution
from ..model.workloads import Remainder
from ..montecarlo.remainders import RemainderRuns
from ..theory.finite import finite_theory, needs_mean_field
from ..theory.launching import is_slight

if TYPE_CHECKING:
    from ..montecarlo.estimates import MonteCarlo
    from ..montecarlo.replications import Progress

RUNS = 200
_TARGET_ERROR = 1e-3
_MOST_RUNS = 200_000
_SMALL, _FEW_GIVEN, _LIGHT_LOAD = 500, 2000, 0.05
# A quantile needs this many runs beyond it, however small the error of the mean.
_RUNS_BEYOND = 50
_ENOUGH_FOR_QUANTILES = 2000
_MOST_WORKFLOW_RUNS = 32
"""A workflow's runs give only its expected time, so a few will do."""


class Budget(NamedTuple):
    """The time that may go on simulation, in seconds of one core as `_run_time` reckons them."""

    usual: float
    for_quantile: float
    """For a quantile that those runs leave vague."""
    small_job: int
    """The launches in a scaled-down run, or in all the runs of a workflow."""
    scenarios: int
    """The most that the theory of a sorted queue may schedule."""


ONE_ANSWER = Budget(0.2, 0.25, 2**17, 1024)
ONE_OF_MANY = Budget(0.012, 0.024, 2**15, 128)


def solve(
    job: Job,
    budget: Budget,
    confidence: float = 0.5,
    seed: int = 0,
    method: str = "auto",
    runs: int | None = None,
) -> Solution:
    """Unless told otherwise: by Monte Carlo where that is best, and else by an approximation."""
    if isinstance(job.workload, Remainder):
        return RemainderRuns(job, seed, runs)
    if method == "finite":
        return finite_theory(job, budget.scenarios)
    if runs:
        return monte_carlo(job, runs, seed)
    if method == "monte-carlo" or should_simulate(job, budget, confidence):
        return simulate_within(job, budget, seed)
    if job.order is not Order.OTHER:
        return finite_theory(job, budget.scenarios)
    from ..montecarlo.scaled import ScaledDown  # loads numba

    return ScaledDown(job, budget.small_job)


def should_simulate(job: Job, budget: Budget, confidence: float = 0.5) -> bool:
    """Whether the budget buys runs that beat the approximation, at this confidence too."""
    affordable, needed = min(budget.usual / _run_time(job), _MOST_RUNS), _runs_to_match(job)
    if job.never_varies and needed < math.inf:  # one run is exact
        needed = 0 if job.workload.is_fixed else 1
    elif needed:
        needed = max(needed, _RUNS_BEYOND / (1 - confidence))
    return affordable >= needed


def simulate_within(job: Job, budget: Budget, seed: int) -> "MonteCarlo":
    """Until the standard error is 0.1%, or the budget is spent."""
    if job.never_varies:
        return monte_carlo(job, 1, seed)
    if not job.workload.is_independent:
        return monte_carlo(job, min(budget.small_job // job.tasks + 1, _MOST_WORKFLOW_RUNS), seed)
    runs = int(np.clip(budget.usual / _run_time(job), RUNS, _MOST_RUNS))
    most = int(min(budget.for_quantile / _run_time(job), 4 * _MOST_RUNS))
    if runs > _ENOUGH_FOR_QUANTILES:
        trial = monte_carlo(job, max(runs // 32, RUNS // 2), seed)
        wanted = trial.replications.runs * (trial.relative_error / _TARGET_ERROR) ** 2
        runs = int(np.clip(wanted, _ENOUGH_FOR_QUANTILES, runs))
    return monte_carlo(job, runs, seed, most_runs=most)


def usual_runs(job: Job) -> int:
    """For `simulate`. A workflow's tasks are far dearer to pack than a queue's are to run."""
    if job.never_varies:
        return 1
    if not job.workload.is_independent:
        return int(np.clip(2 * 10**7 // job.tasks, 2, RUNS))
    return int(np.clip(6 * 10**7 // job.tasks, RUNS, 10_000))


def monte_carlo(
    job: Job,
    runs: int,
    seed: int,
    threads: int | None = None,
    progress: "Progress | None" = None,
    p: ArrayLike = (),
    most_runs: int = 0,
) -> "MonteCarlo":
    from ..montecarlo.estimates import MonteCarlo  # loads numba
    from ..montecarlo.replications import Replications

    if job.workload.is_independent:
        return MonteCarlo(Replications(job, runs, seed, threads, progress), p, most_runs)
    from ..workflows.runs import PackedBlock, WorkflowRuns

    return WorkflowRuns(Replications(job, runs, seed, threads, progress, PackedBlock.of), p)


def _run_time(job: Job) -> float:
    """Roughly. The figures are fixed, so that an answer never depends on the machine's speed."""
    if job.launches > 1 or (job.order is Order.OTHER and not job.workload.has_normal_errors):
        nanoseconds = 100 * job.launches
    elif job.order is Order.RANDOM and job.workload.dimensions and not job.overheads.gap:
        nanoseconds = 8
    else:
        nanoseconds = 60 if 0 < abs(job.sortedness) < 1 else 20
    nanoseconds += 15 * bool(job.overheads.failure)
    if job.tasks <= _SMALL:  # no approximation is good here, so every budget must buy enough
        nanoseconds = min(nanoseconds, 20)
    return (job.tasks + 50) * nanoseconds * 1e-9


def _runs_to_match(job: Job) -> float:
    """The runs that are as accurate as the job's approximation; 0 where it has none to trust.

    The classes were fitted on the random jobs of benchmarks/accuracy.py and overheads.py.
    """
    workload = job.workload
    is_given = workload.is_independent and workload.is_fixed
    if job.order is Order.OTHER:  # a scaled-down run needs many tasks that are alike in law
        return RUNS if workload.dimensions or (is_given and job.tasks > _FEW_GIVEN) else 0
    launched = job.launcher_load > _LIGHT_LOAD or not is_slight(job)
    if not launched and (job.bulk == 0 or job.ideal.law.is_constant):
        return math.inf  # a closed form
    # A giant's place in the queue decides the run, and no sum over a few workers smooths that.
    if is_given and job.workers < 16:
        load = job.tasks * job.law.mean() / job.workers
        if workload.order_statistic(job.tasks).mean() > 0.1 * load:
            return 0
    has_ties = job.law.largest_atom >= 0.05
    # A rough order smears ties, and giants stretch the theory's lattice past the usual tasks.
    if (needs_mean_field(job) and has_ties) or _has_rare_giants(job):
        return 200
    is_awkward = is_given or has_ties or launched or needs_mean_field(job)
    return 1000 if is_awkward else _runs_to_match_if_small(job)


def _runs_to_match_if_small(job: Job) -> float:
    """In random order, theory needs only a few workers or waves, unless the law has a wide gap."""
    if job.workers >= 4 and job.tasks > _SMALL:
        return math.inf
    if job.order is not Order.RANDOM or (job.workers < 8 and job.tasks < 25 * job.workers):
        return 1000
    law = job.ideal.law
    gap = np.diff(law.isf(np.exp(-np.arange(0.05, np.log(10 * job.tasks), 0.25)))).max()
    return math.inf if gap < law.mean() else 10_000 if job.workers >= 16 else 1000


def _has_rare_giants(job: Job) -> bool:
    """Whether tasks that 99 runs in 100 never meet make up much of the expected makespan."""
    law = job.ideal.law
    met = float(law.isf(0.01 / job.tasks))
    usual = met + job.tasks * float(law.capped_mean(met)) / job.workers
    return job.tasks * float(law.excess(met)) > 0.1 * usual
