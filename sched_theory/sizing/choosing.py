"""Choose the number of jobs and nodes, and say what decided it or what would make it fit."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.display import counted, listed, percent
from .._core.units import format_duration, rounded_up
from ..workflows.evidence import WorkflowEvidence
from .campaigns import Campaign, Option
from .goals import ALONE, BALANCED, CHEAPEST, CORE_HOURS, Figures, Goal, Limits, Totals
from .search import best_nodes, least

MOST_JOBS = 10_000
STOPS = (0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9995, 0.9999)


class InfeasibleError(ValueError):
    """No request meets the constraints.

    Attributes
    ----------
    nearest
        The request that breaks them least, or None if the machine's rules allow none.
    excess
        How many times its tightest limit that request takes.
    """

    def __init__(
        self, message: str, nearest: Option | None = None, excess: float = math.inf
    ) -> None:
        super().__init__(message)
        self.nearest, self.excess = nearest, excess


@dataclass(frozen=True)
class Choice:
    campaign: Campaign
    nodes: int

    @property
    def figures(self) -> Figures:
        return self.campaign.figures(self.nodes)


def choose(campaign: Campaign, limits: Limits, goal: Goal, others: Totals = ALONE) -> Choice | None:
    """The best request, in as few jobs as the limits allow."""
    for split in _splits(campaign, limits):
        if nodes := best_nodes(split, limits, goal, others):
            return Choice(split, nodes)
    return None


def binding(choice: Choice, limits: Limits, goal: Goal, others: Totals) -> tuple[str, str]:
    """The name of what stops a step towards the goal, and a sentence on it."""
    campaign, nodes, wants_more = choice.campaign, choice.nodes, goal != CHEAPEST
    if wants_more and campaign.forecast(nodes).job.is_launcher_bound:
        return "launcher", "The launcher is the limit: it cannot keep more workers busy."
    step = max(nodes // 100, 1)
    further, side = (nodes + step, "More") if wants_more else (nodes - step, "Fewer")
    if further < 1:
        return "one node", "A job needs at least one node."
    if further > limits.max_nodes:
        return "max_nodes", f"More nodes would break the cap of {limits.max_nodes:,}."
    if wants_more and nodes * campaign.workers_per_node >= campaign.tasks_per_job:
        return "tasks", "Every task already has a worker."
    if not campaign.machine.longest_walltime(further):
        rules = campaign.machine.queues
        low = max((q.max_nodes for q in rules if q.max_nodes < further), default=0) + 1
        high = min((q.min_nodes for q in rules if q.min_nodes > further), default=0) - 1
        hole = f"{low:,} to {high:,}" if high > 0 else f"over {low - 1:,}"
        return "queue", f"{campaign.machine.name} has no suitable queue for {hole} nodes."
    figures = campaign.figures(further)
    if broken := limits.broken(figures, others):
        return broken[0], f"{side} nodes would break {limits.describe(broken[0])}."
    if not campaign.machine.queue_for(further, figures.walltime):
        allowed = format_duration(float(campaign.machine.longest_walltime(further)))
        return "queue", f"{side} nodes would break their queue's limit of {allowed}."
    return ("balance", "") if goal == BALANCED else ("waves", f"{side} nodes would do no better.")


def conflict(campaign: Campaign, limits: Limits, others: Totals = ALONE) -> InfeasibleError:
    """Why nothing fits, and the changes that would work."""
    stated = [
        name
        for name in limits.amounts(Figures(1, 1, 0, 0, 0, 0))
        if getattr(limits, name) < math.inf
    ]
    ways = [way for name in stated if (way := _relaxed(campaign, limits, [name], others))]
    if not ways and len(stated) > 1:
        ways = list(filter(None, [_relaxed(campaign, limits, stated, others)]))
    hints = _long_tasks(campaign, limits)
    if not ways:
        quickest = min(campaign.known.values(), key=lambda figures: figures.walltime)
        longest = max(queue.max_walltime for queue in campaign.machine.queues)
        cause = (
            f"nothing fits the queue rules{', even as several jobs' * campaign.is_divisible}: on "
            f"{counted(quickest.nodes, 'node')} the tasks need "
            f"{format_duration(quickest.walltime)}, and no queue allows over "
            f"{format_duration(longest)}."
        )
        return InfeasibleError(
            " ".join([cause, *(hints or ["Shorten the tasks, or choose another machine."])])
        )
    _, choice, nearest = ways[0]
    parties = [limits.describe(name) for name in stated]
    if choice.nodes == (top := max(queue.max_nodes for queue in campaign.machine.queues)):
        parties.append(f"the limit of {counted(top, 'node')}")
    elif campaign.machine.name:
        parties.append("the queue rules")
    if limits.deadline < math.inf and (wait := campaign.machine.terms.wait):
        parties.append(f"the usual wait of {format_duration(wait)}")
    if choice.campaign.forecast(choice.nodes).job.is_launcher_bound:
        parties.append("the launcher's rate (--launcher)")
    remedies = " Or ".join(words for words, *_ in ways)
    message = f"nothing meets {listed(parties)}. {remedies[0].upper()}{remedies[1:]}"
    excess = float(np.min(limits.worst(choice.figures, others)))
    return InfeasibleError(" ".join([message, *hints]), nearest, excess)


def _relaxed(
    campaign: Campaign, limits: Limits, names: list[str], others: Totals
) -> tuple[str, Choice, Option] | None:
    """The least change to these limits that lets a request meet the rest."""
    lifted: dict[str, Any] = dict.fromkeys(names, math.inf)
    kept = replace(limits, **lifted)

    def excess(choice: Figures) -> Any:
        within = kept.worst(choice, others) <= 1
        # The cost decides between counts that come equally near.
        return np.atleast_2d(
            np.where(within, limits.worst(choice, others) * choice.node_hours**0.01, np.inf)
        )

    remedies = [
        Choice(split, nodes)
        for split in _splits(campaign, kept)
        if (nodes := least(split, lambda choice: excess(choice).min(axis=0)))
    ]
    if not remedies:
        return None
    best = min(remedies, key=lambda choice: excess(choice.figures).min())
    split, nodes, figures = best.campaign, best.nodes, best.figures
    beside = Totals(*(np.ravel(total)[excess(figures).argmin()] for total in others))
    option = split.option(nodes, limits, beside)
    assert option
    # The other jobs are sized roughly here, so the limits leave them a little room.
    amounts = limits.amounts(figures, Totals(*(1.1 * total for total in beside)))
    changes = " and ".join(_raised(name, amounts[name], limits) for name in option.breaks or names)
    jobs = f"{option.jobs} jobs of " * (option.jobs > 1)
    request = f"{jobs}{counted(nodes, 'node')} for {format_duration(option.walltime)}"
    return f"give {changes}, which allows {request}.", Choice(split, nodes), option


def _raised(name: str, amount: float, limits: Limits) -> str:
    """An option with a value that is just enough, as it is typed."""
    amount *= 1.003  # the search stops within a tolerance
    if name in ("budget", "max_idle"):
        unit = 10.0 ** (math.floor(math.log10(amount)) - 2)
        value = (
            f"{min(math.ceil(amount / unit) * unit, 1 if name == 'max_idle' else math.inf):.10g}"
        )
    else:
        value = format_duration(rounded_up(amount)).replace(" ", "")
    if name == "budget" and limits.budget_unit == CORE_HOURS:
        value = f"'{value} {CORE_HOURS}'"
    return f"--{name.replace('_', '-')} {value}"


def _splits(campaign: Campaign, limits: Limits) -> Iterator[Campaign]:
    """One job, then for each queue rule the fewest jobs that fit its wall time.

    Those that a user may have in the queue all at once come first.
    """
    yield campaign
    if not campaign.is_divisible:
        return
    shortest, rules = campaign.least_walltime, campaign.machine.queues
    splits = set()
    for number, rule in enumerate(rules):
        # No split helps a task that is itself too long, nor brings a deadline nearer.
        if shortest <= (cap := min(rule.max_walltime, limits.max_walltime)) < limits.deadline:
            jobs = _fewest_jobs(campaign, number, cap)
            splits.add((jobs > rule.max_queued, jobs))
    yield from (campaign.in_jobs(jobs) for _, jobs in sorted(splits) if jobs > 1)


def _fewest_jobs(campaign: Campaign, rule: int, longest: float) -> int:
    """0 if no number of jobs fits."""

    def fits(jobs: int) -> bool:
        split = campaign.in_jobs(jobs)
        return bool(split.figures(split.ranges()[rule][1]).walltime <= longest)

    most, nodes = min(campaign.whole.tasks, MOST_JOBS), campaign.ranges()[rule][1]
    work = campaign.needed * campaign.whole.ideal.law.mean() / nodes / campaign.workers_per_node
    too_few, step = min(int(work / longest * 0.99) if campaign.fraction == 1 else 0, most - 1), 1
    while not fits(enough := min(too_few + step, most)):
        if enough == most:
            return 0
        too_few, step = enough, 3 * step
    return too_few + 1 + bisect_left(range(too_few + 1, enough), True, key=fits)


def _long_tasks(campaign: Campaign, limits: Limits) -> list[str]:
    """If some tasks are themselves too long: say so, and find a share that fits."""
    longest = max(queue.max_walltime for queue in campaign.machine.queues)
    longest = min(longest, limits.max_walltime, limits.deadline)
    if campaign.least_walltime <= longest:
        return []
    if not campaign.is_divisible:
        assert isinstance(campaign.evidence, WorkflowEvidence)
        path = f"Its critical path alone needs {format_duration(campaign.least_walltime)}."
        return [path, *campaign.evidence.what_holds_it_up()]
    cause = f"The longest tasks alone need {format_duration(campaign.least_walltime)}."
    for stopped in (campaign.up_to(p) for p in reversed(STOPS) if p < campaign.fraction):
        if stopped.least_walltime <= longest and choose(stopped, limits, CHEAPEST):
            share = percent(stopped.fraction)
            remedy = f"give fraction={stopped.fraction} (--fraction {share})"
            return [cause, f"{share} of the tasks would fit: {remedy}."]
    return [cause]
