"""Choose the number of jobs and nodes, and say what decided it or why nothing fits."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .._core.display import percent
from .._core.units import format_duration
from .campaigns import Campaign
from .goals import DEFAULT_IDLE, LEAST_IDLE, MOST_NODES, Goal, Limits, goal_of
from .search import Option, as_option, best_nodes
from .two_jobs import STOPS

MOST_JOBS = 10_000
_QUICK_TRIES = 16


class InfeasibleError(ValueError):
    """No request meets the constraints. `nearest` breaks them least, if the rules allow any."""

    def __init__(self, message: str, nearest: Option | None = None) -> None:
        super().__init__(message)
        self.nearest = nearest


@dataclass(frozen=True)
class Choice:
    campaign: Campaign
    nodes: int
    limits: Limits
    goal: Goal
    reason: str


def choose(campaign: Campaign, limits: Limits, tries: int = 36) -> Choice:
    """The best request, in as few jobs as the limits allow."""
    considered = []
    for split in _splits(campaign, limits):
        if choice := _best(split, limits, tries):
            return choice
        considered.append(split)
    conflict, nearest = _conflict(considered, limits)
    remedies = *_long_tasks(campaign, limits), *campaign.failure_note()
    raise InfeasibleError(" ".join([conflict, *remedies]), nearest)


def _best(split: Campaign, limits: Limits, tries: int) -> Choice | None:
    if goal := goal_of(limits):
        wishes = [(limits, goal, f"The goal is {goal.words}.")]
    else:
        within = f"idle within {percent(DEFAULT_IDLE)}"
        most = f"No goal was given, so this is the most nodes that keep {within}."
        least = f"No goal was given and no choice keeps {within}, so this is the least idle."
        usual = replace(limits, max_idle=DEFAULT_IDLE)
        wishes = [(usual, MOST_NODES, most), (limits, LEAST_IDLE, least)]
    for allowed, goal, reason in wishes:
        if nodes := best_nodes(split, allowed, goal, tries):
            return Choice(split, nodes, allowed, goal, reason)
    return None


def binding(choice: Choice) -> tuple[str, str]:
    """The name of what stops a step towards the goal, and the same in words."""
    campaign, nodes, limits = choice.campaign, choice.nodes, choice.limits
    if choice.goal.wants_more_nodes and campaign.forecast(nodes).job.is_launcher_bound:
        return "launcher", "the launcher's rate"
    step = max(nodes // 200, 1)
    further = nodes + step if choice.goal.wants_more_nodes else nodes - step
    if further < 1:
        return "one node", "a job needs at least one node"
    if further > limits.max_nodes:
        return "max_nodes", f"the cap of {limits.max_nodes:,} nodes"
    enough = (further - 1) * campaign.machine.workers_per_node >= campaign.tasks_per_job
    if enough and further > nodes:
        return "tasks", "every task already has a worker"
    if not campaign.machine.longest_walltime(further):
        more = "more" if further > nodes else "fewer"
        return "queue", f"no queue takes a few {more} nodes than {nodes:,}"
    figures = campaign.figures(further)
    if broken := limits.broken(figures):
        return broken[0], limits.describe(broken[0])
    if not campaign.machine.queue_for(further, figures.walltime):
        allowed = format_duration(float(campaign.machine.longest_walltime(further)))
        return "queue", f"the queue's limit of {allowed} on {further:,} nodes"
    return "waves", f"none; {further:,} nodes would do no better"


def _splits(campaign: Campaign, limits: Limits) -> Iterator[Campaign]:
    """One job, then for each queue rule the fewest jobs that fit its wall time."""
    yield campaign
    least = campaign.least_walltime()  # no split helps a task that is itself too long
    caps = (min(queue.max_walltime, limits.max_walltime) for queue in campaign.machine.queues)
    counts = {_fewest_jobs(campaign, rule, cap) for rule, cap in enumerate(caps) if least <= cap}
    yield from (replace(campaign, jobs=jobs) for jobs in sorted(counts - {0, 1}))


def _fewest_jobs(campaign: Campaign, rule: int, longest: float) -> int:
    """0 if no number of jobs fits."""

    def fits(jobs: int) -> bool:
        split = replace(campaign, jobs=jobs)
        return split.walltime(split.ranges()[rule][1]) <= longest

    most = min(campaign.whole.tasks, MOST_JOBS)
    too_few, enough = 0, 1
    while not fits(enough):
        if enough == most:
            return 0
        too_few, enough = enough, min(3 * enough, most)
    return too_few + 1 + bisect_left(range(too_few + 1, enough), True, key=fits)


def _long_tasks(campaign: Campaign, limits: Limits) -> list[str]:
    """If some tasks are themselves too long: say so, and find a share that fits."""
    longest = min(max(queue.max_walltime for queue in campaign.machine.queues), limits.longest(1))
    if (least := campaign.least_walltime()) <= longest:
        return []
    cause = f"The longest tasks alone need {format_duration(least)}."
    for each in (replace(campaign, fraction=p) for p in reversed(STOPS) if p < campaign.fraction):
        splits = _splits(each, limits) if each.least_walltime() <= longest else ()
        if any(_best(split, limits, _QUICK_TRIES) for split in splits):
            share = percent(each.fraction)
            remedy = f"give fraction={each.fraction} (--fraction {share})"
            return [cause, f"{share} of the tasks would fit: {remedy}."]
    return [cause]


def _conflict(considered: list[Campaign], limits: Limits) -> tuple[str, Option | None]:
    """Why nothing fits, and the choice that comes nearest."""
    nearest = Goal("", lambda choice: limits.worst(choice) * choice.node_hours**0.03, True)
    found = [(split, best_nodes(split, Limits(), nearest, _QUICK_TRIES)) for split in considered]
    legal = [(split, split.figures(nodes)) for split, nodes in found if nodes]
    if not legal:
        quickest = min(considered[0].known.values(), key=lambda figures: figures.walltime)
        longest = max(queue.max_walltime for queue in considered[0].machine.queues)
        return (
            f"nothing fits the queue rules, even as several jobs: on {quickest.nodes:,} nodes the "
            f"tasks need {format_duration(quickest.walltime)}, and no queue allows over "
            f"{format_duration(longest)}."
        ), None
    split, figures = min(legal, key=lambda pair: nearest.score(pair[1]))
    option = as_option(split, figures.nodes, limits)
    assert option
    stated = [name for name in limits.usage(figures) if getattr(limits, name) < math.inf]
    parties = [limits.describe(name) for name in option.breaks or stated]
    top = max(most for _, most in split.ranges())
    if figures.nodes == top == max(queue.max_nodes for queue in split.machine.queues):
        parties.append(f"the limit of {top:,} nodes")
    elif split.machine.name:
        parties.append("the queue rules")
    if split.forecast(figures.nodes).job.is_launcher_bound:
        parties.append("the launcher's rate")
    jobs = f"{option.jobs} jobs of " if option.jobs > 1 else ""
    queue = f" in queue {option.queue}" if option.queue else ""
    extra = f", before a clean-up job of {format_duration(limits.reserved_time)}" * (
        limits.reserved_time > 0
    )
    return (
        f"nothing meets {' and '.join(parties)}. The nearest feasible choice is {jobs}"
        f"{option.nodes:,} nodes{queue} for {format_duration(option.walltime)}: "
        f"{option.node_hours:,.1f} node-hours, {option.idle_fraction:.1%} idle{extra}.",
        option,
    )
