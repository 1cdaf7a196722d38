"""`forecast` and `simulate`: from a user's arguments to a job, and on to its answer."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from ..model.job import Job
from ..model.machines import Machine
from ..model.overheads import OverheadOptions, Overheads
from ..model.policies import policy_named
from ..pilots import Evidence, Times, evidence_of, pipeline
from ..pilots.sources import opened
from ..theory.finite import finite_theory
from .forecasts import Answer, Forecast, Simulation, Sweep, as_forecast, paper_equations
from .methods import ONE_ANSWER, RUNS, monte_carlo, simulate_within, solve
from .workflows import forecast_workflow, refuse_for_workflow, workflow_of

METHODS = ("auto", "asymptotic", "finite", "monte-carlo")
Seed = np.random.Generator | int | None
Workers = int | Sequence[int]
_LONGEST_SWEEP = 10_000


def forecast(
    times: Times,
    *,
    tasks: int | None = None,
    workers: Workers | None = None,
    scale: float | None = None,
    nodes: Workers | None = None,
    machine: Machine | str | os.PathLike[str] | None = None,
    policy: str = "unordered",
    method: str = "auto",
    runs: int | None = None,
    rng: Seed = 0,
    correlation: float | None = None,
    predictions: ArrayLike | None = None,
    time_limit: float | str | None = None,
    **overheads: Unpack[OverheadOptions],
) -> Any:
    """Forecast M tasks on N workers that share one queue.

    Parameters
    ----------
    times
        Anything that `runtimes` takes.
    tasks
        M. If left out, the job is exactly the tasks of the sample.
    workers
        N; or a list of them, for a `Sweep` with one forecast each.
    scale, nodes, machine
        For the log of a workflow: this many times its items, on these nodes of this machine. What
        is left out is as in the log. `workers` in their place are plain slots.
    policy
        'unordered'; 'longest-first' or 'shortest-first', which assume known run times; or, for a
        `pipeline`, 'two-stage' and its bound 'two-stage-oracle'. M then counts pipelines.
    method
        'finite' is the finite-size theory, 'asymptotic' the paper's equations as printed, and
        'monte-carlo' brute force. 'auto' takes the theory where it is accurate, and otherwise
        simulates from a fixed seed.
    runs, rng
        For Monte Carlo: the number of runs (by default, enough for 0.1%) and their seed. Given
        `runs`, 'auto' simulates.
    correlation
        For an ordered policy: the rank correlation between predicted and true run times.
    predictions
        In its place: what was predicted for each task of the sample, such as its input's size.
    time_limit
        A task that runs this long is stopped, and counts as ended.
    startup, overhead, launcher, failure, retries
        The job's start-up time; the time added to each task; the launcher's name or its rate in
        tasks a second; the chance that an attempt fails, and the retries allowed (3). Without
        them the queue is perfect.

    Returns
    -------
    Forecast or Sweep
        Ask it for the `makespan`, the `idle` time or the `chance` of a wall time. A list of workers
        or nodes gives a `Sweep`, and a workflow a `WorkflowForecast`.

    Examples
    --------
    >>> f = forecast("exponential:mean=10m", tasks=4000, workers=1000)
    >>> round(f.makespan() / 60)  # (M - N) mu / N + mu H_N
    105
    """
    if workflow := workflow_of(times := opened(times), scale, policy, nodes, machine):
        refuse_for_workflow(workflow, tasks=tasks, policy=policy, time_limit=time_limit)
        refuse_for_workflow(
            workflow, method=method, correlation=correlation, predictions=predictions
        )
        return forecast_workflow(workflow, workers, nodes, machine, overheads, runs, _seed(rng))
    evidence, job = describe_job(
        times, tasks, policy, overheads, correlation, predictions, time_limit
    )
    method, seed = checks.choice(method, METHODS, "method"), _seed(rng)
    count = None if runs is None else checks.count(runs, "runs")
    if method in ("asymptotic", "finite") and (count or rng != 0):
        name = "runs" if count else "rng"
        raise ValueError(f"{name} is for Monte Carlo, and the method is {method!r}: leave it out")

    def answer(job: Job) -> Forecast:
        if method == "asymptotic":
            return Forecast(job, evidence.exact(), paper_equations(job, evidence))
        if method == "finite":
            return Forecast(job, evidence, finite_theory(job))
        if count:
            return Simulation(job, evidence, monte_carlo(job, count, seed))
        if method == "monte-carlo":
            return Simulation(job, evidence, simulate_within(job, ONE_ANSWER, seed))
        return as_forecast(job, evidence, solve(job, ONE_ANSWER, seed=seed))

    return _on_each(
        workers, answer, job, overheads, correlation is not None or predictions is not None
    )


def simulate(
    times: Times,
    *,
    tasks: int | None = None,
    workers: Workers | None = None,
    scale: float | None = None,
    nodes: Workers | None = None,
    machine: Machine | str | os.PathLike[str] | None = None,
    policy: str = "unordered",
    runs: int | None = None,
    rng: Seed = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    p: ArrayLike = (),
    correlation: float | None = None,
    predictions: ArrayLike | None = None,
    time_limit: float | str | None = None,
    **overheads: Unpack[OverheadOptions],
) -> Any:
    """Run a job many times, on all cores.

    Parameters
    ----------
    times, tasks, workers, scale, nodes, machine, policy, correlation, predictions, time_limit
        As for `forecast`.
    runs
        How often the job is run: 200 times by default, and up to 10,000 for a small job.
    rng, threads
        The seed, and the number of threads. One seed gives one answer on any number of them.
    progress
        Called with the runs done and the runs in all.
    p
        Fractions of the tasks to measure at once, beside the usual ones. A question about any other
        replays the same runs.
    startup, overhead, launcher, failure, retries
        As for `forecast`.

    Returns
    -------
    Simulation or Sweep
        A forecast with standard errors, or one for each number of workers.

    Examples
    --------
    >>> simulate("constant:1m", tasks=10, workers=4).makespan()
    180.0
    """
    threads = None if threads is None else checks.count(threads, "threads", most=4096)
    if workflow := workflow_of(times := opened(times), scale, policy, nodes, machine):
        refuse_for_workflow(workflow, tasks=tasks, policy=policy, time_limit=time_limit)
        refuse_for_workflow(workflow, correlation=correlation, predictions=predictions)
        return forecast_workflow(workflow, workers, nodes, machine, overheads, runs, _seed(rng))
    evidence, job = describe_job(
        times, tasks, policy, overheads, correlation, predictions, time_limit
    )
    seed, fractions = _seed(rng), checks.fractions(p).ravel()

    def answer(job: Job) -> Simulation:
        usual = 1 if job.never_varies else max(min(6 * 10**7 // job.tasks, 10_000), RUNS)
        count = usual if runs is None else checks.count(runs, "runs")
        solution = monte_carlo(job, count, seed, threads, progress, fractions)
        return Simulation(job, evidence, solution)

    return _on_each(
        workers, answer, job, overheads, correlation is not None or predictions is not None
    )


def describe_job(
    times: Times,
    tasks: int | None,
    policy: str,
    given: OverheadOptions,
    correlation: float | None = None,
    predictions: ArrayLike | None = None,
    time_limit: float | str | None = None,
    *,
    is_real: bool = False,
) -> tuple[Evidence, Job]:
    """Check a user's tasks, their order and their overheads. The job has one worker.

    Where no overheads are given the queue is perfect, unless the job `is_real`.
    """
    order = policy_named(policy)
    if order.needs_stages and (correlation is not None or predictions is not None):
        raise ValueError(
            f"{order.name} predicts from the first stage: leave out predictions, and give a "
            "correlation only to pipeline(first, second), or with --then"
        )
    evidence = evidence_of(times := opened(times))
    if order.needs_stages and len(evidence.stages) == 1:
        evidence = pipeline(times).evidence
    overheads = (cautious_overheads(evidence) if is_real else Overheads()).updated(given)
    is_retried = overheads.retries > 0 and (is_real or overheads.failure > 0)
    evidence = evidence.attempted(0 if given.get("failure") == 0 else 1 + is_retried)
    if tasks is None:
        evidence, workload = evidence.own_tasks()
    else:
        workload = evidence.workload(checks.count(tasks, "tasks"))
    if correlation is not None and (predictions is not None or workload.correlation is not None):
        raise ValueError("predictions have a correlation of their own: leave correlation out")
    if predictions is not None:
        workload = evidence.predicted(workload, predictions)
    elif correlation is not None:
        workload = replace(workload, correlation=checks.correlation(correlation))
    if time_limit is not None:
        if order.needs_stages or predictions is not None:
            raise ValueError("time_limit is not modelled with stages or predictions: leave it out")
        limit = checks.walltime(time_limit, "time_limit")
        evidence, workload = evidence.capped(limit), workload.capped(limit)
    return evidence, Job(workload, 1, order, overheads)


def cautious_overheads(evidence: Evidence) -> Overheads:
    """Two minutes of start-up, and the launcher and the failures that a log shows."""
    usage = evidence.usage
    launcher = min(1 / usage.launch_gap, 150.0) if usage.launch_gap else 150.0
    return Overheads(startup=120.0, launcher=float(f"{launcher:.3g}"), failure=usage.failure)


def options_for(policy: str, compared: Sequence[str], options: dict[str, Any]) -> dict[str, Any]:
    """The keywords for one of several policies. Predictions go only to those that use them."""
    users = [name for name in compared if policy_named(name).needs_predictions]
    unused = ("correlation", "predictions") if users and policy not in users else ()
    return {"policy": policy} | {name: v for name, v in options.items() if name not in unused}


def _on_each(
    workers: Workers | None,
    answer: Callable[[Job], Answer],
    job: Job,
    overheads: OverheadOptions,
    is_predicted: bool,
) -> Answer | Sweep[Answer]:
    if is_predicted and not job.policy.needs_predictions:
        raise ValueError(
            f"the policy {job.policy.name} uses no predictions or correlation: leave them out, or "
            "give policy='longest-first'"
        )
    if workers is None:
        raise ValueError(
            "workers is missing: give the number of tasks that run at once (--workers)"
        )
    if overheads.get("retries") and "failure" not in overheads:
        raise ValueError("retries has no effect where no attempt fails: give failure (--failure)")
    if not isinstance(workers, list | tuple | range) and not np.ndim(workers):
        return answer(replace(job, workers=checks.count(workers, "workers")))
    counts: Any = workers
    checks.count(len(counts), "the number of worker counts", most=_LONGEST_SWEEP)
    jobs = [replace(job, workers=checks.count(count, "workers")) for count in counts]
    return Sweep(tuple(map(answer, jobs)))


def _seed(rng: Seed) -> int:
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError):
        raise ValueError(f"rng is {rng!r}: give a seed of zero or more, or a Generator") from None
