"""Advice as paragraphs and tables."""

import math
from typing import TYPE_CHECKING

from ..results import Summary, Table, counted, percent
from ..theory.predictive import TRUSTED_REACH
from ..units import format_duration
from .choosing import Choice, binding

if TYPE_CHECKING:
    from .advice import Advice

_TABLE_ROWS = 9


def summary_of(advice: "Advice", choice: Choice) -> Summary:
    whole = choice.campaign.whole
    why = [choice.reason, f"What binds: {binding(choice)[1]}."]
    if advice.forecast.job.is_launcher_bound:
        why.append("The launcher is the limit: it cannot keep this many workers busy.")
    return [
        _request(advice, whole.tasks),
        " ".join(why),
        _table(advice),
        advice.pilot.describe() if advice.pilot else "",
        _second_job(advice),
        _ordering(advice) if whole.policy == "unordered" else "",
        _assumptions(choice),
    ]


def _request(advice: "Advice", tasks: int) -> str:
    jobs = f"{advice.jobs} jobs of {advice.tasks_per_job:,} tasks, each on " * (advice.jobs > 1)
    share = "All" if advice.fraction == 1 else f"{percent(advice.fraction)} of the"
    return (
        f"Ask for {jobs}{_nodes(advice.nodes, advice.queue)} for "
        f"{format_duration(advice.walltime)} ({advice.workers:,} workers).\n"
        f"{share} {tasks:,} tasks finish in that time with {percent(advice.confidence)} "
        f"confidence.\nExpect {format_duration(advice.makespan)}, {_hours(advice.node_hours)} "
        f"node-hours and {advice.idle_fraction:.1%} idle."
    )


def _table(advice: "Advice") -> Table:
    nearest = sorted(advice.options, key=lambda option: abs(math.log(option.nodes / advice.nodes)))
    rows = [
        [
            f"{'> ' * (option.nodes == advice.nodes)}{option.nodes:,}",
            option.queue or "-",
            format_duration(option.walltime),
            format_duration(option.makespan),
            _hours(option.node_hours),
            f"{option.idle_fraction:.1%}",
            ", ".join(name.removeprefix("max_") for name in option.breaks),
        ]
        for option in sorted(nearest[:_TABLE_ROWS], key=lambda option: option.nodes)
    ]
    header = ["nodes", "queue", "wall time", "expected", "node-hours", "idle", "over the limit"]
    shown = len(header) - (not any(row[-1] for row in rows))
    return Table(header[:shown], [row[:shown] for row in rows])


def _second_job(advice: "Advice") -> str:
    if not (plan := advice.two_jobs):
        return ""
    several = f"in {plan.jobs} jobs " * (plan.jobs > 1)
    second = (
        f"rerun the other {counted(plan.tasks, 'task')} {several}on "
        f"{_nodes(plan.nodes, plan.queue)} for about {format_duration(plan.walltime)} "
        f"({_hours(plan.node_hours)} node-hours)."
    )
    if plan.needed > plan.walltime + 1:
        second += (
            " That is the longest allowed, so the slowest tasks may not finish: to be "
            f"{percent(advice.confidence)} sure, they need {format_duration(plan.needed)}."
        )
    if advice.cleanup:
        return (
            f"The campaign is over {TRUSTED_REACH} times its pilot, so this is the first of two "
            f"jobs. Stop it at {percent(plan.fraction)}, and {second} Check that time against the "
            f"first job's log. In all, expect {_hours(plan.total_node_hours)} node-hours, against "
            f"{_hours(plan.total_node_hours + plan.saving)} without the second job."
        )
    if plan.saving <= 0:
        return "Stopping early and rerunning the rest in a second job would save nothing."
    return (
        f"Two jobs: stop at {percent(plan.fraction)} (wall time "
        f"{format_duration(plan.main_walltime)}) and {second} The plan saves "
        f"{_hours(plan.saving)} node-hours against finishing every task in one."
    )


def _ordering(advice: "Advice") -> str:
    ordered = advice.longest_first
    share = ordered.saving / (ordered.saving + ordered.node_hours)
    saved = f"{_hours(ordered.saving)} node-hours ({share:.1%})"
    saved = saved if ordered.saving > 0 else "nothing"
    if ordered.walltime is None:
        return (
            f"Longest-first would save {saved} if run times were known. For its wall time, "
            "state the correlation between predicted and true run times."
        )
    return (
        f"Longest-first, on predictions of correlation {ordered.correlation:g}, would save "
        f"{saved}, with a wall time of {format_duration(ordered.walltime)}."
    )


def _assumptions(choice: Choice) -> str:
    whole, machine = choice.campaign.whole, choice.campaign.machine
    cores = whole.law.usage.cores
    lines = [
        f"Run times: {whole.law}",
        f"Order: {whole.describe_order()}.",
        f"Overheads: {whole.overheads.describe() or 'none'}.",
        *choice.campaign.failure_note(),
    ]
    if cores > 1:
        lines.append(
            f"The log's tasks held {cores:g} cores on average, and a node runs "
            f"{machine.workers_per_node} at once."
        )
    lines.append("Queue wait is not modelled.")
    if machine.date:
        lines.append(f"The rules of {machine.name} are as of {machine.date}.")
    return "\n".join(lines)


def _nodes(count: int, queue: str | None) -> str:
    return counted(count, "node") + (f" in queue {queue}" if queue else "")


def _hours(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
