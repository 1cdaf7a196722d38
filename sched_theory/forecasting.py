"""`forecast` and `simulate`, and the choice between theory and Monte Carlo."""

import math
from collections.abc import Callable
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .answers import Forecast, Simulation
from .jobs import Job, make_job
from .laws import Times
from .overheads import OverheadOptions, Overheads
from .theory.asymptotic import equations
from .theory.finite import finite_theory, needs_mean_field

METHODS = ("auto", "asymptotic", "finite", "monte-carlo")
RUNS = 200
Seed = np.random.Generator | int | None

# `auto` simulates until the standard error is this small, or this many tasks have run.
_TARGET_ERROR = 1e-3
_TASK_BUDGET = 2 * 10**7
_MOST_AUTO_RUNS = 200_000
# Quantiles need some runs beyond them, however small the error of the mean.
_RUNS_FOR_QUANTILES = 2000
_LARGEST_FULL_SIZE = 200_000


def forecast(
    times: Times,
    *,
    tasks: int | None = None,
    workers: int,
    policy: str = "unordered",
    method: str = "auto",
    runs: int | None = None,
    rng: Seed = 0,
    correlation: float | None = None,
    predictions: ArrayLike | None = None,
    **overheads: Unpack[OverheadOptions],
) -> Forecast:
    """Forecast M tasks on N workers that share one queue.

    Parameters
    ----------
    times
        Anything that `runtimes` takes.
    tasks
        M. If left out, the job is exactly the tasks of the sample.
    workers
        N.
    policy
        'unordered'; 'longest-first' or 'shortest-first', which assume known run times; or, for a
        `pipeline`, 'two-stage' and its bound 'two-stage-oracle'. M then counts pipelines.
    method
        'finite' is the finite-size theory, 'asymptotic' the paper's equations as printed, and
        'monte-carlo' brute force. 'auto' takes the theory where it is accurate, and otherwise
        simulates from a fixed seed.
    runs, rng
        For Monte Carlo: the number of runs (by default, enough for 0.1%) and their seed.
    correlation
        For an ordered policy: the correlation between predicted and true run times.
    predictions
        In its place: what was predicted for each task of the sample, such as its input's size.
    startup, overhead, launcher, failure, retries
        The job's start-up time; the time added to each task; the launcher's name or its rate in
        tasks a second; the chance that an attempt fails, and the retries allowed (3). Without
        them the queue is perfect.

    Examples
    --------
    >>> f = forecast("exponential:mean=10m", tasks=4000, workers=1000)
    >>> round(f.makespan() / 60)  # (M - N) mu / N + mu H_N
    105
    """
    costs = Overheads().updated(overheads)
    job = make_job(times, tasks, workers, policy, costs, correlation, predictions)
    method = checks.choice(method, METHODS, "method")
    if job.is_staged and method in ("asymptotic", "finite"):
        raise ValueError(f"{job.policy} is answered only by simulation: use method 'auto'")
    if method == "auto" and _scales_down(job, _LARGEST_FULL_SIZE):
        return _scaled_down(job)
    if method == "asymptotic":
        return Forecast(job, method, equations(job))
    if method == "finite" or (method == "auto" and _theory_suffices(job)):
        return Forecast(job, "finite", finite_theory(job))
    if runs is not None:
        return _simulation(job, runs, rng)
    most = max(min(_TASK_BUDGET // job.tasks, _MOST_AUTO_RUNS), RUNS)
    simulation = _simulation(job, _runs_needed(job, most, rng), rng)
    simulation.model.most_quantile_runs = min(16 * most, 4 * _MOST_AUTO_RUNS)
    return simulation


def simulate(
    times: Times,
    *,
    tasks: int | None = None,
    workers: int,
    policy: str = "unordered",
    runs: int | None = None,
    rng: Seed = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    p: ArrayLike = (),
    correlation: float | None = None,
    predictions: ArrayLike | None = None,
    **overheads: Unpack[OverheadOptions],
) -> Simulation:
    """Run a job many times, on all cores. The arguments are those of `forecast`.

    There are 200 `runs` by default, and up to 10,000 for a small job. One `rng` seed gives one
    answer, whatever the number of `threads`. `progress` is called with the runs done and the
    runs in all. The usual fractions, and those in `p`, are measured at once; a question about
    any other replays the same runs.

    Examples
    --------
    >>> simulate("constant:1m", tasks=10, workers=4).makespan()
    180.0
    """
    threads = None if threads is None else checks.count(threads, "threads", most=4096)
    costs = Overheads().updated(overheads)
    job = make_job(times, tasks, workers, policy, costs, correlation, predictions)
    if runs is None:
        runs = 1 if job.is_certain else max(min(3 * _TASK_BUDGET // job.tasks, 10_000), RUNS)
    return _simulation(job, runs, rng, threads, progress, p)


def quick_forecast(job: Job, confidence: float = 0.5) -> Forecast:
    """For a search over many jobs: theory, but for small jobs a brief simulation.

    A `confidence` that is beyond the reach of a brief simulation is left to theory too.
    """
    budget, least = (3e5, RUNS) if job.is_paired else (2e6, 1000)
    runs = 1 if job.is_certain else int(np.clip(budget / job.tasks, least, 20_000))
    out_of_reach = not job.is_certain and (1 - confidence) * runs < 0.5
    if _scales_down(job, 0 if out_of_reach else 500):
        return _scaled_down(job)
    closed_form = job.ideal.law.is_constant or job.bulk == 0
    large = out_of_reach or job.tasks > (3000 if needs_mean_field(job) else 500)
    if not job.is_paired and (large or (closed_form and not job.overheads.gap)):
        return Forecast(job, "finite", finite_theory(job))
    simulation = _simulation(job, runs, 0)
    simulation.model.most_quantile_runs = max(4 * runs, 16 * RUNS) if job.is_paired else 16 * runs
    return simulation


def _runs_needed(job: Job, most: int, rng: Seed) -> int:
    if job.is_certain:
        return 1
    if most <= _RUNS_FOR_QUANTILES:  # a trial could not lower it
        return most
    trial = _simulation(job, max(most // 32, RUNS // 2), rng)
    wanted = trial.runs * (trial.model.relative_error / _TARGET_ERROR) ** 2
    return math.ceil(min(max(wanted, _RUNS_FOR_QUANTILES), most))


def _scales_down(job: Job, most: int) -> bool:
    """Exactly these tasks cannot be scaled down, but then their number is that of a log."""
    return job.is_paired and job.durations is None and job.tasks > most


def _scaled_down(job: Job) -> Forecast:
    from .montecarlo.scaled import ScaledDown  # loads numba

    return Forecast(job, "scaled-down", ScaledDown(job))


def _simulation(
    job: Job,
    runs: int,
    rng: Seed,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    p: ArrayLike = (),
) -> Simulation:
    from .montecarlo.estimates import MonteCarlo  # loads numba
    from .montecarlo.replications import Replications

    try:
        seed = int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError):
        raise ValueError(f"rng is {rng!r}: give a seed of zero or more, or a Generator") from None
    replications = Replications(job, checks.count(runs, "runs"), seed, threads, progress)
    return Simulation(job, "monte-carlo", MonteCarlo(replications, checks.fractions(p).ravel()))


def _theory_suffices(job: Job) -> bool:
    """Whether the theory is as good as the runs that the budget buys: see docs/theory.md."""
    if job.is_paired:
        return False
    launched = job.overheads.gap > 0
    if not launched and (job.bulk == 0 or job.ideal.law.is_constant):
        return True
    if job.is_certain:
        return job.durations is None and job.tasks > 10**6
    if job.durations is not None and job.workers < 16:
        giant = job.durations.max() > 0.1 * job.durations.sum() / job.workers
        if giant:  # its place in the queue decides the run, and no sum over workers smooths that
            return False
    largest_atom = np.max(-np.diff(job.law.survival) * (np.diff(job.law.times) == 0))
    # Ties blur in a rough order, and giants stretch the theory's lattice past the usual tasks.
    if (needs_mean_field(job) and largest_atom >= 0.05) or _has_rare_giants(job):
        return job.tasks * RUNS > _TASK_BUDGET
    awkward = job.workers < 4 or job.durations is not None or largest_atom >= 0.05
    awkward = awkward or launched or needs_mean_field(job)
    return job.tasks > (20_000 if awkward else 500)


def _has_rare_giants(job: Job) -> bool:
    """Whether tasks that 99 runs in 100 never meet make up much of the expected makespan."""
    law = job.ideal.law
    met = float(law.isf(0.01 / job.tasks))
    usual = met + job.tasks * float(law.capped_mean(met)) / job.workers
    return job.tasks * float(law.excess(met)) > 0.1 * usual
