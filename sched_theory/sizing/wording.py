"""Advice as paragraphs and tables."""

from .._core.display import Summary, Table, counted, percent, rough
from .._core.units import format_duration
from ..model.machines import Machine
from ..model.needs import Needs
from ..pilots import as_law
from .advice import Recommendation
from .campaigns import Campaign
from .goals import goal_of
from .two_jobs import TwoJobPlan

_RESOURCES = {"cores": "cores", "memory": "memory", "gpus": "GPUs"}


def summary_of(advice: Recommendation) -> Summary:
    whole = advice.campaign.whole
    is_sorted = whole.policy.accuracy(whole.workload) is not None
    return [
        "\n".join(_answer(advice)),
        f"{goal_of(advice.limits).words} {advice.why[1]}".strip(),
        options_table(advice),
        _second_job(advice),
        advice.pilot.describe() if advice.pilot else "",
        "" if is_sorted else _ordering(advice),
        "\n".join(_node(advice) + assumptions(advice.campaign)),
    ]


def assumptions(campaign: Campaign) -> list[str]:
    """One line each."""
    whole, machine, usage = campaign.whole, campaign.machine, campaign.evidence.usage
    lines = [
        f"Run times: {as_law(campaign.evidence)}",
        f"Order: {whole.describe_order()}.",
        f"Overheads: {whole.overheads.describe() or 'none'}.",
    ]
    if whole.overheads.failure == usage.failure > 0:
        lines.append(
            f"Failed attempts took {percent(usage.failure)} of the log's time, and retries are "
            "allowed for. If there will be none, give failure=0 (--failure 0)."
        )
    if abs(whole.overheads.launcher * usage.launch_gap - 1) < 0.01:
        lines.append("That is the launch rate that the log shows; --launcher gives another.")
    return [*lines, queue_note(machine)]


def queue_note(machine: Machine) -> str:
    rules = f" The rules of {machine.name} are as of {machine.date}." * bool(machine.date)
    return f"Queue wait is not modelled.{rules}"


def _answer(advice: Recommendation) -> list[str]:
    """Every job to submit, the totals and the promise."""
    plan, jobs = advice.cleanup, advice.jobs + (advice.cleanup.jobs if advice.cleanup else 0)
    stop = f", and stop at {percent(advice.fraction)} of the tasks" * (advice.fraction < 1)
    lines = [f"Ask for {request_of(advice)} ({counted(advice.workers, 'worker')}){stop}."]
    if plan:
        lines.append(
            f"Then ask for {request_of(plan)}, to run the other {counted(plan.tasks, 'task')}."
        )
    in_all = f" in all, of {format_duration(advice.total_walltime)} asked for" * (jobs > 1)
    lines.append(
        f"Expect {format_duration(advice.total_time)}{in_all}, and "
        f"{rough(advice.total_node_hours)} node-hours; {advice.idle_fraction:.0%} idle."
    )
    share = "All" if advice.fraction == 1 else f"{percent(advice.fraction)} of the"
    when = "the first job" if plan and advice.jobs == 1 else "that time"
    verb = "end" if advice.lost >= 0.5 else "finish"
    lines.append(
        f"{share} {advice.tasks:,} tasks {verb} in {when} with {percent(advice.confidence)} "
        "confidence."
    )
    if advice.lost >= 0.5:
        lines[-1] += (
            f" About {rough(round(advice.lost + 1e-9))} of them "
            f"({advice.lost / advice.tasks:.1%}) run out of retries."
        )
    rule = advice.machine.queue_for(advice.nodes, advice.walltime)
    if rule and advice.jobs > rule.max_queued:
        lines.append(
            f"Queue {rule.name} holds {rule.max_queued} of your jobs at once: submit the rest as "
            "those end."
        )
    return lines


def request_of(job: Recommendation | TwoJobPlan) -> str:
    several = f"{job.jobs:,} jobs in a row, each of " * (job.jobs > 1)
    queue = f" in queue {job.queue}" * bool(job.queue)
    return f"{several}{counted(job.nodes, 'node')}{queue} for {format_duration(job.walltime)}"


def options_table(advice: Recommendation) -> Table | str:
    """A count that is no quicker than a smaller one is left out, unless it is the choice."""
    rows, quickest = [], float("inf")
    for option in advice.options:
        if option.nodes == advice.nodes or option.makespan < 0.98 * quickest:
            rows.append(
                {
                    "nodes": f"{'> ' * (option.nodes == advice.nodes)}{option.nodes:,}",
                    "queue": option.queue or "",
                    "wall time": format_duration(option.walltime),
                    "expected": format_duration(option.makespan),
                    "node-hours": rough(option.node_hours),
                    "idle": f"{option.idle_fraction:.0%}",
                    "over the limit": ", ".join(
                        name.removeprefix("max_") for name in option.breaks
                    ),
                }
            )
            quickest = option.makespan
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    title = "For each main job:" * (advice.jobs > 1 or bool(advice.cleanup))
    return (
        Table(header, [[row[name] for name in header] for row in rows], title) if rows[1:] else ""
    )


def _second_job(advice: Recommendation) -> str:
    plan = advice.two_jobs
    if not plan or (advice.fraction == 1 and plan.saving < 0.01 * advice.node_hours):
        return ""
    if advice.cleanup and advice.pilot:
        words = (
            f"A pilot of {advice.pilot.size:,} can miss a kind of task that a campaign this large "
            f"would meet. So the main job is sized for {percent(plan.fraction)} of the tasks, and "
            "a second job runs the rest."
        )
    elif advice.fraction < 1:
        words = (
            f"The other {counted(plan.tasks, 'task')} would take {request_of(plan)} "
            f"({rough(plan.node_hours)} node-hours)."
        )
    else:
        words = (
            f"Two jobs would save {rough(plan.saving)} node-hours: stop at "
            f"{percent(plan.fraction)} (--fraction), within "
            f"{format_duration(plan.main_walltime)}, and run the other "
            f"{counted(plan.tasks, 'task')} on {request_of(plan)}."
        )
    if plan.needed > plan.walltime + 1:
        words += (
            f" That job can be no longer, so up to {counted(max(plan.may_remain, 1), 'task')} may "
            f"not finish in it: the slowest could need {format_duration(plan.needed)}."
        )
    return words


def _ordering(advice: Recommendation) -> str:
    ordered = advice.longest_first
    if (share := ordered.saving / (ordered.saving + ordered.node_hours)) < 0.005:
        return "Longest-first would save nothing."
    saved = f"{rough(ordered.saving)} node-hours ({share:.0%})"
    if ordered.walltime is None:
        return (
            f"Longest-first would save {saved} if run times were known. For its wall time, say how "
            "well you can predict them, with --correlation."
        )
    return (
        f"Longest-first, on predictions of correlation {ordered.correlation:.3g}, would save "
        f"{saved}, with a wall time of {format_duration(ordered.walltime)}."
    )


def _node(advice: Recommendation) -> list[str]:
    filled = _RESOURCES.get(advice.fills_node)
    if not filled and advice.needs == Needs():
        return []
    why = f", which fills its {filled}" if filled else ""
    return [
        f"Each task needs {advice.needs}. A node runs {advice.workers_per_node:,} at once{why}."
    ]
