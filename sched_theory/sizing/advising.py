"""`advise`: the nodes, queue and wall time for a campaign."""

import os
from dataclasses import asdict, replace
from typing import Unpack

from numpy.typing import ArrayLike

from .._core import checks
from ..forecasting import Forecast
from ..forecasting.jobs import describe_job, evidence_for
from ..model.job import Job
from ..model.machines import Machine, load_machine
from ..model.overheads import OverheadOptions
from ..model.policies import policy_named
from ..model.queues import HARDWARE
from ..pilots import Times
from ..pilots.individual import EachTask
from ..timeline.reading import Place
from ..workflows.evidence import require_independent
from .advice import Advice
from .backlog import backlog_of
from .campaigns import Campaign
from .choosing import Choice, choose, conflict
from .goals import ALONE, Limits, goal_of, make_limits
from .partitions import on_the_best, standing
from .two_jobs import TwoJobPlan, in_two_jobs, safe_stop

_TRUSTED_REACH = 100
"""A campaign of more than this many times its pilot is likely to meet a kind that it missed."""


def advise(
    times: Times,
    *,
    tasks: int | None = None,
    commands: Place | None = None,
    log: Place | None = None,
    scale: float | None = None,
    workers_per_node: int | None = None,
    cores: float | None = None,
    memory: float | str | None = None,
    gpus: float | None = None,
    machine: Machine | str | os.PathLike[str] | None = None,
    queue: str | None = None,
    policy: str | None = None,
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
        As for `forecast`. A sorted queue needs a `correlation` or `predictions`. Estimates go
        longest first by default, unless a `fraction` is to end; other tasks go in random order.
    commands, log
        A file with one task a line, and its task log if that is not the runner's default. The
        advice is for the commands that have not completed, and its scripts run them.
    scale
        For the log of a workflow: this many times its items.
    workers_per_node
        The tasks that a node runs at once. By default as many as fit the machine's node; or 1.
    cores, memory, gpus
        What one task needs, as in ``memory='16G'``. By default, what a log's tasks held.
    machine, queue
        A preset's name or a TOML file of queue rules, and a queue to keep to. Otherwise the goal
        chooses among the queues, by their charge and their wait.
    fraction, confidence
        The share of the tasks that must finish within the wall time, and how surely. By default
        all must, unless the campaign is over 100 times its pilot: then it gets two jobs.
    max_walltime, deadline
        The longest time for one job, and for all jobs in a row. They ask for the least cost.
    budget
        Expected node-hours, or text such as '160000 core-hours'. It asks for the shortest time.
    max_idle
        An idle fraction. It asks for the shortest time too. With none of these four limits, the
        advice has the least time x cost ** 6.
    max_nodes
        A cap.
    startup, overhead, launcher, failure, retries
        As for `forecast`, but by default start-up is 2 minutes, the launcher starts 150 tasks a
        second or as few as a log shows, and attempts fail as they did in the log.

    Returns
    -------
    Advice
        The request, its expected time and cost, and the reason for it.

    Raises
    ------
    InfeasibleError
        A ValueError that names the conflict and the change that would work.

    Examples
    --------
    >>> a = advise("constant:1h", tasks=1000, workers_per_node=100, max_walltime="3h")
    >>> a.nodes, a.walltime / 60, a.binding
    (5, 123.0, 'max_walltime')
    """
    limits = make_limits(max_walltime, deadline, budget, max_idle, max_nodes)
    rules = load_machine(machine).restricted(queue, limits.max_nodes)
    share = 1.0 if fraction is None else checks.fraction(fraction, "fraction")
    level, goal = checks.confidence(confidence), goal_of(limits)
    known = evidence_for(times, scale, policy_named(policy or "unordered"))
    if share < 1:
        require_independent(known, "fraction")
    if backlog := backlog_of(commands, log):
        require_independent(known, "commands")
        known, tasks = backlog.narrowed(known, tasks)
    usual = "longest-first" if isinstance(known, EachTask) and share == 1 else "unordered"
    solved: dict[tuple[object, ...], dict[tuple[int, int], Forecast]] = {}

    def advise_on(partition: Machine) -> Advice:
        evidence, whole, _, needs, fills_node = describe_job(
            known,
            overheads,
            tasks=tasks,
            time_limit=time_limit,
            policy=policy or usual,
            correlation=correlation,
            predictions=predictions,
            machine=partition,
            workers_per_node=workers_per_node,
            cores=cores,
            memory=memory,
            gpus=gpus,
            for_advice=True,
        )
        _require_a_real_order(whole)
        evidence.require(level, 1 - share, whole.workload.limit)
        node = whole.cluster
        workers = whole.workers_per_node if whole.workload.is_independent else 1
        allowed = node.up_to(node.most_nodes(needs, workers), "the most nodes that you may hold")
        whole = replace(backlog.lengthened(whole) if backlog else whole, cluster=allowed)
        alike = solved.setdefault((node.workers_per_node, *map(vars(node).get, HARDWARE)), {})
        campaign = Campaign(whole, evidence, share, level, _forecasts=alike)
        rate = node.charge_rate(needs, workers)
        choice, cleanup = _choose(campaign, charged := limits.charged_at(rate), fraction is None)
        option = choice.campaign.option(choice.nodes, charged, cleanup.totals if cleanup else ALONE)
        assert option
        return Advice(
            **asdict(option),
            cleanup=cleanup,
            needs=needs,
            fills_node=fills_node,
            limits=charged,
            choice=choice,
            charge_rate=rate,
            backlog=backlog,
            _is_memory_measured=memory is None and evidence.usage.is_memory_measured,
            retries=campaign.retries(is_asked_for="retries" in overheads),
        )

    def rank(advice: Advice) -> tuple[float, ...]:
        return standing(advice, goal, advice.total_time + advice.wait, advice.core_hours)

    return on_the_best(rules.partitions(), advise_on, rank)


def _choose(
    campaign: Campaign, limits: Limits, may_stop_early: bool
) -> tuple[Choice, TwoJobPlan | None]:
    pilot = campaign.evidence.posterior if may_stop_early and campaign.is_divisible else None
    if pilot and campaign.whole.tasks > _TRUSTED_REACH * pilot.size:
        return in_two_jobs(campaign.up_to(safe_stop(campaign)), limits, goal_of(limits))
    if best := choose(campaign, limits, goal_of(limits)):
        return best, None
    raise conflict(campaign, limits)


def _require_a_real_order(whole: Job) -> None:
    policy = whole.policy
    if policy.is_bound:
        raise ValueError(f"{policy.name} is a bound, not a wall time: use policy 'two-stage'")
    if policy.needs_predictions and whole.workload.correlation is None:
        raise ValueError(
            f"a wall time for {policy.name} depends on how well run times are predicted: give "
            "correlation= (--correlation), such as 0.8, or 1 if they are known exactly, or give "
            "the predictions themselves"
        )
