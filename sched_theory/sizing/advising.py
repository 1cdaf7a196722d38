"""`advise`."""

import os
from dataclasses import asdict, replace
from typing import Unpack

from numpy.typing import ArrayLike

from .._core import checks
from ..forecasting.questions import describe_job
from ..model.job import Job
from ..model.machines import Machine, load_machine
from ..model.overheads import OverheadOptions
from ..pilots import Times
from ..pilots.allowance import TRUSTED_REACH
from .advice import Advice
from .campaigns import Campaign
from .choosing import Choice, InfeasibleError, choose
from .goals import Limits, make_limits
from .search import as_option
from .two_jobs import TwoJobPlan, best_plan, safe_stop, stops_up_to


def advise(
    times: Times,
    *,
    tasks: int | None = None,
    workers_per_node: int | None = None,
    machine: Machine | str | os.PathLike[str] | None = None,
    queue: str | None = None,
    policy: str = "unordered",
    correlation: float | None = None,
    predictions: ArrayLike | None = None,
    time_limit: float | str | None = None,
    fraction: float | None = None,
    confidence: float = 0.95,
    max_walltime: float | str | None = None,
    max_nodes: int | None = None,
    deadline: float | str | None = None,
    budget: float | str | None = None,
    max_idle: float | None = None,
    **overheads: Unpack[OverheadOptions],
) -> Advice:
    """Choose the nodes, queue and wall time for a campaign.

    Parameters
    ----------
    times, tasks, policy, correlation, predictions, time_limit
        As for `forecast`. A sorted queue needs a `correlation` or `predictions`.
    workers_per_node
        By default as many as fit the machine's cores, at the cores that a log's tasks held; or 1.
    machine, queue
        A preset's name or a TOML file of queue rules, and a queue to keep to.
    fraction, confidence
        The share of the tasks that must finish within the wall time, and how surely. By default
        all must, unless the campaign is over 100 times its pilot: then it gets two jobs.
    max_walltime, deadline
        The longest time for one job, and for all jobs in a row. They ask for the least cost.
    budget
        Expected node-hours. It asks for the shortest time.
    max_idle
        An idle fraction. It asks for the most nodes. With no goal at all, it is 0.15.
    max_nodes
        A cap.
    startup, overhead, launcher, failure, retries
        As for `forecast`, but by default start-up is 2 minutes, the launcher starts 150 tasks a
        second, and attempts fail as they did in a log.

    Raises
    ------
    InfeasibleError
        A ValueError that names the conflict and the nearest feasible choice.

    Examples
    --------
    >>> a = advise("constant:1h", tasks=1000, workers_per_node=100, max_walltime="3h")
    >>> a.nodes, a.walltime / 60, a.binding
    (5, 123.0, 'max_walltime')
    """
    limits = make_limits(max_walltime, deadline, budget, max_idle, max_nodes)
    rules = load_machine(machine).restricted(queue, limits.max_nodes)
    evidence, whole = describe_job(
        times, tasks, policy, overheads, correlation, predictions, time_limit, is_real=True
    )
    if workers_per_node is not None:
        rules = replace(rules, workers_per_node=checks.count(workers_per_node, "workers_per_node"))
    elif machine is not None:
        rules = rules.for_tasks_of(evidence.usage.cores)
    share = 1.0 if fraction is None else checks.fraction(fraction, "fraction")
    campaign = Campaign(whole, evidence, rules, share, checks.confidence(confidence))
    _require_support(whole)
    evidence.require(campaign.confidence, spared=1 - share)
    if (
        fraction is None
        and evidence.posterior
        and whole.tasks > TRUSTED_REACH * evidence.posterior.size
    ):
        choice, cleanup = _in_two_jobs(campaign, limits)
    else:
        choice, cleanup = choose(campaign, limits), None
    option = as_option(choice.campaign, choice.nodes, choice.limits)
    assert option
    return Advice(**asdict(option), cleanup=cleanup, _choice=choice)


def _require_support(whole: Job) -> None:
    policy = whole.policy
    if policy.is_bound:
        raise ValueError(f"{policy.name} is a bound, not a wall time: use policy 'two-stage'")
    if policy.needs_predictions and whole.workload.correlation is None:
        raise ValueError(
            f"a wall time for {policy.name} depends on how well run times are predicted: give "
            "correlation= (--correlation), such as 0.8, or 1 if they are known exactly, or give "
            "the predictions themselves"
        )


def _in_two_jobs(campaign: Campaign, limits: Limits) -> tuple[Choice, TwoJobPlan | None]:
    """Size the main job roughly to find its best stop, then with room left for the clean-up."""
    safe = safe_stop(campaign)
    rough = choose(replace(campaign, fraction=safe), limits, tries=12)
    cleanup = best_plan(rough.campaign, rough.nodes, limits, stops_up_to(safe))
    if not cleanup:
        return choose(replace(campaign, fraction=safe), limits), None
    main = replace(campaign, fraction=cleanup.fraction)
    for _ in range(6):
        limits = replace(
            limits,
            reserved_time=max(limits.reserved_time, cleanup.jobs * cleanup.walltime),
            reserved_node_hours=max(limits.reserved_node_hours, cleanup.node_hours),
        )
        choice = choose(main, limits)
        cleanup = best_plan(choice.campaign, choice.nodes, limits, [main.fraction])
        if not cleanup:
            return choice, None
        actual = replace(
            limits,
            reserved_time=cleanup.jobs * cleanup.walltime,
            reserved_node_hours=cleanup.node_hours,
        )
        if not actual.broken(choice.campaign.figures(choice.nodes)):
            return choice, cleanup
    raise InfeasibleError(
        "the deadline or the budget leaves no room for the clean-up job: raise it"
    )
