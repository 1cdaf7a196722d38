"""Choose the number of jobs and nodes, and say what decided it or why nothing fits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..results import percent
from ..theory.order_statistics import order_statistic
from ..units import format_duration
from .campaigns import Campaign
from .goals import DEFAULT_IDLE, LEAST_IDLE, MOST_NODES, Goal, Limits, goal_of
from .search import Option, as_option, best_nodes

MOST_JOBS = 10_000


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
        considered.append(split)
        if goal := goal_of(limits):
            if nodes := best_nodes(split, limits, goal, tries):
                return Choice(split, nodes, limits, goal, f"The goal is {goal.words}.")
            continue
        usual, within = (
            replace(limits, max_idle=DEFAULT_IDLE),
            f"idle within {percent(DEFAULT_IDLE)}",
        )
        if nodes := best_nodes(split, usual, MOST_NODES, tries):
            reason = f"No goal was given, so this is the most nodes that keep {within}."
            return Choice(split, nodes, usual, MOST_NODES, reason)
        if nodes := best_nodes(split, limits, LEAST_IDLE, tries):
            reason = f"No goal was given and no choice keeps {within}, so this is the least idle."
            return Choice(split, nodes, limits, LEAST_IDLE, reason)
    raise _conflict(considered, limits)


def binding(choice: Choice, max_nodes: int | None) -> tuple[str, str]:
    """The name of what stops a step towards the goal, and the same in words."""
    campaign, nodes, limits = choice.campaign, choice.nodes, choice.limits
    if choice.goal.wants_more_nodes and campaign.forecast(nodes).job.is_launcher_bound:
        return "launcher", "the launcher's rate"
    step = max(nodes // 200, 1)
    further = nodes + step if choice.goal.wants_more_nodes else nodes - step
    if further < 1:
        return "one node", "a job needs at least one node"
    if max_nodes is not None and further > max_nodes:
        return "max_nodes", f"the cap of {max_nodes:,} nodes"
    if (
        further - 1
    ) * campaign.machine.workers_per_node >= campaign.tasks_per_job and further > nodes:
        return "tasks", "every task already has a worker"
    if not campaign.machine.longest_walltime(further):
        return "queue", f"no queue takes {further:,} nodes"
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
    counts = {_fewest_jobs(campaign, limits, rule) for rule in range(len(campaign.machine.queues))}
    yield from (replace(campaign, jobs=jobs) for jobs in sorted(counts - {0, 1}))


def _fewest_jobs(campaign: Campaign, limits: Limits, rule: int) -> int:
    """0 if no number of jobs fits."""
    queue, whole = campaign.machine.queues[rule], campaign.whole
    longest = min(queue.max_walltime, limits.max_walltime)

    def fits(jobs: int) -> bool:
        split = replace(campaign, jobs=jobs)
        return split.walltime(split.ranges()[rule][1]) <= longest

    # No split helps a task that is itself too long.
    own_time = order_statistic(whole.ideal.law, campaign.needed, whole.tasks)
    if own_time.ppf(campaign.confidence) > longest:
        return 0
    most = min(whole.tasks, MOST_JOBS)
    too_few, enough = 0, 1
    while not fits(enough):
        if enough == most:
            return 0
        too_few, enough = enough, min(3 * enough, most)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if fits(middle) else (middle, enough)
    return enough


def _conflict(considered: list[Campaign], limits: Limits) -> InfeasibleError:
    nearest = Goal("", lambda choice: limits.worst(choice) * choice.node_hours**0.03, True)
    found = [(split, best_nodes(split, Limits(), nearest, tries=16)) for split in considered]
    legal = [(split, split.figures(nodes)) for split, nodes in found if nodes]
    if not legal:
        campaign = considered[0]
        quickest = min(campaign.known.values(), key=lambda figures: figures.walltime)
        longest = max(queue.max_walltime for queue in campaign.machine.queues)
        return InfeasibleError(
            f"nothing fits the queue rules, even as several jobs: on {quickest.nodes:,} nodes the "
            f"tasks need {format_duration(quickest.walltime)}, and no queue allows over "
            f"{format_duration(longest)}. The longest tasks are the cause: ask for a smaller "
            "fraction, or a lower confidence"
        )
    split, figures = min(legal, key=lambda pair: nearest.score(pair[1]))
    option = as_option(split, figures.nodes, Limits())
    assert option
    stated = [name for name in limits.usage(figures) if getattr(limits, name) < math.inf]
    parties = [limits.describe(name) for name in limits.broken(figures) or stated]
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
    return InfeasibleError(
        f"nothing meets {' and '.join(parties)}. The nearest feasible choice is {jobs}"
        f"{option.nodes:,} nodes{queue} for {format_duration(option.walltime)}: "
        f"{option.node_hours:,.1f} node-hours, {option.idle_fraction:.1%} idle{extra}",
        option,
    )
