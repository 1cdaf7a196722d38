"""`forecast` and `simulate`: from a user's arguments to a job, and on to its answer."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from ..model.job import Job
from ..model.overheads import OverheadOptions
from ..model.policies import policy_named
from ..pilots import Times
from ..workflows.evidence import require_independent
from .forecasts import Forecast, Simulation, as_forecast, paper_equations
from .jobs import Counts, MachineLike, Question, describe_job
from .methods import ONE_ANSWER, monte_carlo, solve, usual_runs
from .sweeps import Answer, Sweep, sweep_of

METHODS = ("auto", "asymptotic", "finite", "monte-carlo")
Seed = np.random.Generator | int | None


def forecast(
    times: Times,
    *,
    tasks: Counts | None = None,
    workers: Counts | None = None,
    scale: float | None = None,
    nodes: Counts | None = None,
    machine: MachineLike | None = None,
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
        Anything that `runtimes` takes; or a workflow, as its log or from `dag`.
    tasks
        M. If left out, the job is exactly the tasks of the sample.
    workers
        N. A list of either gives a `Sweep`, with one forecast each. Two lists are taken in pairs.
    nodes, machine
        In place of `workers`: these nodes of this machine, each with as many tasks as fit. For the
        log of a workflow, what is left out is as in the log.
    scale
        For the log of a workflow: this many times its items.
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
        Ask it for the `makespan`, the `idle` time or the `chance` of a wall time. A list of tasks,
        workers or nodes gives a `Sweep`.

    Examples
    --------
    >>> f = forecast("exponential:mean=10m", tasks=4000, workers=1000)
    >>> round(f.makespan() / 60)  # (M - N) mu / N + mu H_N
    105
    """
    question = describe_job(
        times,
        overheads,
        tasks=tasks,
        scale=scale,
        time_limit=time_limit,
        policy=policy,
        correlation=correlation,
        predictions=predictions,
        workers=workers,
        nodes=nodes,
        machine=machine,
    )
    evidence, method = question.evidence, checks.choice(method, METHODS, "method")
    count, seed = None if runs is None else checks.count(runs, "runs"), seed_of(rng)
    if method in ("asymptotic", "finite"):
        require_independent(evidence, "method")
        for name in ["runs"] * bool(count) + ["rng"] * (rng != 0):
            raise ValueError(
                f"{name} is for Monte Carlo, and the method is {method!r}: leave it out"
            )

    def answer(job: Job) -> Forecast:
        if method == "asymptotic":
            return Forecast(job, evidence.exact, paper_equations(job, evidence))
        return as_forecast(job, evidence, solve(job, ONE_ANSWER, 0.5, seed, method, count))

    return _answered(question, answer)


def simulate(
    times: Times,
    *,
    tasks: Counts | None = None,
    workers: Counts | None = None,
    scale: float | None = None,
    nodes: Counts | None = None,
    machine: MachineLike | None = None,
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
        How often the job is run: 200 times by default, and up to 10,000 for a small job. A workflow
        of over 100,000 tasks gets fewer.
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
        A forecast with standard errors, or one for each size in a list.

    Examples
    --------
    >>> simulate("constant:1m", tasks=10, workers=4).makespan()
    180.0
    """
    threads = None if threads is None else checks.count(threads, "threads", most=4096)
    seed, fractions = seed_of(rng), checks.fractions(p).ravel()
    question = describe_job(
        times,
        overheads,
        tasks=tasks,
        scale=scale,
        time_limit=time_limit,
        policy=policy,
        correlation=correlation,
        predictions=predictions,
        workers=workers,
        nodes=nodes,
        machine=machine,
    )

    def answer(job: Job) -> Simulation:
        count = usual_runs(job) if runs is None else checks.count(runs, "runs")
        solution = monte_carlo(job, count, seed, threads, progress, fractions)
        return Simulation(job, question.evidence, solution)

    return _answered(question, answer)


def options_for(policy: str, compared: Sequence[str], options: dict[str, Any]) -> dict[str, Any]:
    """The keywords for one of several policies. Predictions go only to those that use them."""
    users = [name for name in compared if policy_named(name).needs_predictions]
    unused = ("correlation", "predictions") if users and policy not in users else ()
    return {"policy": policy} | {name: v for name, v in options.items() if name not in unused}


def _answered(question: Question, answer: Callable[[Job], Answer]) -> Answer | Sweep[Answer]:
    if question.sweep is None:
        return answer(question.job)
    return sweep_of([answer(job) for job in question.sweep])


def seed_of(rng: Seed) -> int:
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError):
        raise ValueError(f"rng is {rng!r}: give a seed of zero or more, or a Generator") from None
