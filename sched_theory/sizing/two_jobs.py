"""The two-job plan: stop at a fraction p, and run the rest in a clean-up job."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._core.display import counted, percent, rough
from .._core.units import format_duration, rounded_up
from ..laws import Law
from ..model.job import Job
from ..model.workloads.draws import left_over
from .campaigns import Campaign, describe_request
from .choosing import STOPS, Choice, choose, conflict
from .goals import ALONE, Goal, Limits, Totals

_EARLIEST_CHOSEN = 0.9
# A later stop leaves less to rerun, so it wins if it costs at most this much more.
_AS_GOOD = 1.01
# Of the M / n tasks that outlast a pilot of n, a clean-up's wall time may have to spare this share.
_SPARED = 0.25


@dataclass(frozen=True)
class TwoJobPlan:
    """The main job stops at `fraction`. The rest concerns the clean-up, but for the totals."""

    fraction: float
    main_walltime: float
    tasks: int
    jobs: int
    nodes: int
    queue: str | None
    walltime: float
    needed: float
    """What its very last task needs at the confidence. A limit may hold `walltime` below it."""
    may_remain: int
    """With the confidence, at most this many tasks are unfinished at `walltime`."""
    makespan: float
    node_hours: float
    total_node_hours: float
    saving: float
    """Node-hours saved against running every task in the main job. It may be negative."""
    wait: float = 0.0
    """In the queue, for each of its jobs."""

    @property
    def request(self) -> str:
        return describe_request(self.jobs, self.nodes, self.queue, self.walltime)

    def describe(self, pilot_size: int | None, is_asked_for: bool) -> str:
        """Why a small pilot calls for it, what follows a stop that was asked for, or its saving."""
        others = f"other {counted(self.tasks, 'task')}"
        if pilot_size:
            words = (
                f"A pilot of {pilot_size:,} can miss a kind of task that a campaign this large "
                f"would meet. So the main job is sized for {percent(self.fraction)} of the tasks, "
                "and a second job runs the rest."
            )
        elif is_asked_for:
            words = f"The {others} would take {self.request} ({rough(self.node_hours)} node-hours)."
        else:
            words = (
                f"Two jobs would save {rough(self.saving)} node-hours: stop at "
                f"{percent(self.fraction)} (--fraction), within "
                f"{format_duration(self.main_walltime)}, and run the {others} on {self.request}."
            )
        if self.needed > self.walltime + 1:
            words += (
                f" That job can be no longer, so up to {counted(max(self.may_remain, 1), 'task')} "
                f"may not finish in it: the slowest could need {format_duration(self.needed)}."
            )
        return words

    @property
    def totals(self) -> Totals:
        jobs = self.jobs
        return Totals(jobs * self.walltime, jobs * self.makespan, self.node_hours, jobs * self.wait)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Cleanup(Campaign):
    """Its wall time is sure of `fraction`, but it runs on until its last task or its limit."""

    cutoff: float

    def expected(self, nodes: int) -> tuple[float, float]:
        forecast = self.forecast(nodes)
        time = max(min(forecast.makespan(), self.cutoff), forecast.makespan(self.fraction))
        return time, max(1 - forecast.makespan() * forecast.occupancy() / time, 0.0)


def safe_stop(campaign: Campaign) -> float:
    """The largest stop that no unseen kind of task can spoil, whatever its run time."""
    assert campaign.evidence.posterior
    seen = 1 - campaign.evidence.posterior.share_beyond_longest(max(campaign.confidence, 0.99))
    return max((stop for stop in STOPS if stop <= seen), default=math.floor(20 * seen) / 20)


def in_two_jobs(campaign: Campaign, limits: Limits, goal: Goal) -> tuple[Choice, TwoJobPlan | None]:
    """Choose the main job and its clean-up together.

    What is left depends on the main job, so a first choice of it gives the clean-up's range.
    """
    if alone := choose(campaign, limits, goal):
        if not _left_over(alone):
            return alone, None
        # An earlier stop can only save node-hours.
        stops = () if goal.slack else (best_stop(alone) or campaign.fraction,)
        for stop in dict.fromkeys([*stops, campaign.fraction]):
            main: Choice | None = Choice(alone.campaign.up_to(stop), alone.nodes)
            for room in 1.0, 1.02, 1.1:
                choices = Totals(*(room * total for total in _choices_after(main or alone, limits)))
                if not (main := choose(campaign.up_to(stop), limits, goal, choices)):
                    break
                if plan := cleanup_after(main, limits, goal):
                    return main, plan
    widest = Choice(campaign, max(high for _, high in campaign.ranges()))
    raise conflict(campaign, limits, _choices_after(widest, Limits(limits.max_walltime)))


def best_stop(main: Choice) -> float | None:
    """Up to the campaign's fraction, by a rough cost of the rest; None if no task is left."""
    campaign = main.campaign
    fewest = min(queue.min_nodes for queue in campaign.machine.queues)
    costs = {}
    for stop in [s for s in STOPS if _EARLIEST_CHOSEN <= s <= campaign.fraction] or [
        campaign.fraction
    ]:
        if unfinished := _left_over(Choice(campaign.up_to(stop), main.nodes)):
            law, tasks = unfinished
            even, longest = (
                tasks * law.mean() / campaign.workers_per_node,
                fewest * law.isf(0.5 / tasks),
            )
            rest = math.hypot(even, longest) + fewest * campaign.whole.overheads.startup
            costs[stop] = campaign.up_to(stop).node_hours(main.nodes) + rest / 3600
    good = _AS_GOOD * min(costs.values(), default=0)
    return max((stop for stop, cost in costs.items() if cost <= good), default=None)


def cleanup_after(main: Choice, limits: Limits, goal: Goal) -> TwoJobPlan | None:
    """The best clean-up within what this main job leaves of the limits, if there is one."""
    before, limits = ALONE.plus(main.figures), replace(limits, max_idle=math.inf)
    rest = _rest(main, limits)
    if not (rest and (choice := choose(rest, limits, goal, before))):
        return None
    rest, nodes, figures = choice.campaign, choice.nodes, choice.figures
    queue = rest.machine.queue_for(nodes, figures.walltime)
    assert queue
    needed = rest.up_to(1.0).figures(nodes).walltime
    # The main job's wall time is rounded up only as far as the deadline then allows.
    spare = limits.deadline - main.campaign.jobs * rounded_up(main.figures.walltime)
    spare -= before.wait + rest.jobs * figures.wait
    longest = min(queue.max_walltime, limits.max_walltime, max(spare / rest.jobs, figures.walltime))
    walltime = min(rounded_up(needed), longest)
    makespan = min(figures.makespan, walltime)
    cost = rest.jobs * nodes * makespan / 3600
    total = before.cost + cost
    counts = np.geomspace(1, max(rest.tasks_per_job - rest.needed, 1), 7).round()
    each_left = (
        n for n in counts if rest.up_to(1 - n / rest.tasks_per_job).walltime(nodes) <= walltime
    )
    return TwoJobPlan(
        main.campaign.fraction,
        rounded_up(main.figures.walltime),
        rest.whole.tasks,
        rest.jobs,
        nodes,
        queue.name,
        walltime,
        needed,
        rest.jobs * int(next(each_left, counts[-1])) if needed > walltime else 0,
        makespan,
        cost,
        total,
        main.campaign.up_to(1.0).node_hours(main.nodes) - total,
        figures.wait,
    )


def _choices_after(main: Choice, limits: Limits) -> Totals:
    """A column of clean-up jobs across the queue rules."""
    if not (rest := _rest(main, limits)):
        return ALONE
    choices = []
    for low, high in rest.ranges():
        for nodes in np.geomspace(low, high, 2 + int(math.log(high / low, 3))).round():
            figures = rest.figures(int(nodes))
            longest = min(float(rest.machine.longest_walltime(int(nodes))), limits.max_walltime)
            if figures.walltime <= longest:
                choices.append(ALONE.plus(figures))
    if not choices and (split := choose(rest, Limits(limits.max_walltime), Goal("", 0.5))):
        choices.append(ALONE.plus(split.figures))
    return Totals(*np.transpose(choices)[..., None]) if choices else ALONE


def _rest(main: Choice, limits: Limits) -> Campaign | None:
    """The tasks left over. The wall time spares those that are unknown, or that fit no job."""
    if not (unfinished := _left_over(main)):
        return None
    (law, tasks), campaign = unfinished, main.campaign
    whole, posterior = campaign.whole, campaign.evidence.posterior
    # The law of what is left has each task's overheads in it already.
    cluster = whole.paying(overhead=0.0, failure=0.0).cluster
    rest = _Cleanup(
        Job(left_over(whole.workload, law, tasks), cluster),
        campaign.evidence,
        1.0,
        campaign.confidence,
        cutoff=min(limits.max_walltime, limits.deadline),
    )
    longest = min(max(queue.max_walltime for queue in rest.machine.queues), rest.cutoff)
    unknown = _SPARED * whole.tasks / posterior.size if posterior else 0
    for spared in (count for count in (unknown, 1e-3 * whole.tasks, tasks) if count >= unknown):
        sparing = rest.up_to(max(1 - spared / tasks, 0.5))
        if sparing.least_walltime <= 0.9 * longest:
            break
    return sparing


def _left_over(main: Choice) -> tuple[Law, int] | None:
    campaign = main.campaign
    tasks = campaign.jobs * (campaign.tasks_per_job - campaign.needed)
    # Pipelines and workflows that are left half done are not modelled.
    if not (tasks and campaign.is_divisible) or campaign.whole.launches > 1:
        return None
    forecast = campaign.forecast(main.nodes)
    law = forecast.at_walltime(forecast.makespan(campaign.fraction)).rest
    return None if law is None else (law, tasks)
