"""`Advice`: a request to submit, and what stands behind it."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core.display import Result, Rows, Summary, Table, counted, percent
from .._core.units import format_duration
from ..forecasting.forecasts import Forecast
from ..model.machines import Machine
from ..model.policies import POLICIES
from ..pilots import as_law
from ..pilots.allowance import TRUSTED_REACH
from .campaigns import Campaign
from .choosing import Choice, binding
from .goals import Figures
from .margins import PilotMargin, pilot_margin
from .scripts import Block, block_script
from .search import Option, as_option
from .two_jobs import TwoJobPlan, best_plan, stops_up_to

_TABLE_ROWS = 9


@dataclass(frozen=True)
class OrderSaving:
    """The same nodes, with the longest tasks first."""

    correlation: float | None
    """None: as if run times were known, which supports no wall time."""
    walltime: float | None
    node_hours: float
    saving: float


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Result, Option):
    """The `Option` to ask for."""

    cleanup: TwoJobPlan | None
    """Set when the advice is the two-job plan."""
    _choice: Choice

    @property
    def fraction(self) -> float:
        """The share of the tasks that finish within the wall time, with `confidence`."""
        return self._campaign.fraction

    @property
    def confidence(self) -> float:
        return self._campaign.confidence

    @property
    def tasks_per_job(self) -> int:
        return self._campaign.tasks_per_job

    @property
    def machine(self) -> Machine:
        """With only the queues that were considered."""
        return self._campaign.machine

    @property
    def workers(self) -> int:
        return self.forecast.workers

    @property
    def forecast(self) -> Forecast:
        """Of one such job."""
        return self._campaign.forecast(self.nodes)

    @property
    def binding(self) -> str:
        """The constraint that binds: an argument's name, 'queue', 'launcher', 'tasks', ..."""
        return binding(self._choice)[0]

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """Time against cost: node counts across the range that the queue rules allow."""
        ranges = self._campaign.ranges()
        most = max(high for _, high in ranges)
        spread = np.geomspace(min(low for low, _ in ranges), most, 10).round()
        near = self.nodes * np.array([0.5, 1, 1.5, 2, 4])
        counts = {int(n) for n in np.r_[spread, near, np.ravel(ranges)] if n <= most}
        allowed = (n for n in sorted(counts) if n and self.machine.longest_walltime(n))
        found = (as_option(self._campaign, n, self._choice.limits) for n in allowed)
        return tuple(option for option in found if option)

    @cached_property
    def pilot(self) -> PilotMargin | None:
        """What the pilot's size costs; None for a known law."""
        return pilot_margin(self._campaign, self.nodes)

    @cached_property
    def two_jobs(self) -> TwoJobPlan | None:
        """The best two-job plan on these nodes; None for too few tasks."""
        limits, stops = self._choice.limits, stops_up_to(self.fraction)
        return self.cleanup or best_plan(self._campaign, self.nodes, limits, stops)

    @cached_property
    def longest_first(self) -> OrderSaving:
        whole = self._campaign.whole
        ordered = self._campaign.of(replace(whole, policy=POLICIES["longest-first"]))
        spent = self.node_hours
        if self.cleanup:  # sorted, the last tasks are short and need no second job
            ordered, spent = replace(ordered, fraction=1.0), self.cleanup.total_node_hours
        walltime = None if whole.workload.correlation is None else ordered.walltime(self.nodes)
        cost = ordered.node_hours(self.nodes)
        return OrderSaving(whole.workload.correlation, walltime, cost, spent - cost)

    def curve(self, points: int = 40) -> list[Figures]:
        """The figures from one node to the most that could help, whatever the rules allow."""
        most = max(high for _, high in self._campaign.ranges())
        counts = {*np.geomspace(1, most, points).round().astype(int).tolist(), self.nodes}
        return [self._campaign.figures(count) for count in sorted(counts)]

    def script(self, system: str) -> str:
        """The job script's header, for 'slurm' or 'pbs'."""
        notes = []
        if self.jobs > 1:
            notes.append(f"Submit {self.jobs} such jobs, of {self.tasks_per_job:,} tasks each.")
        if self.fraction < 1:
            notes.append(f"Stop once {percent(self.fraction)} of the tasks end; rerun the rest.")
        block = Block(
            nodes=self.nodes,
            workers_per_node=self.machine.workers_per_node,
            walltime=self.walltime,
            queue=self.queue,
            machine=self.machine,
            notes=tuple(notes),
        )
        return block_script(block, system)

    def as_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        names = "nodes workers queue walltime makespan node_hours idle_fraction jobs tasks_per_job"
        plain = [*names.split(), "fraction", "confidence", "binding"]
        parts = {
            name: getattr(self, name) for name in ("pilot", "cleanup", "two_jobs", "longest_first")
        }
        return {
            **{name: getattr(self, name) for name in plain},
            "machine": self.machine.name,
            "goal": self._choice.reason,
            "overheads": asdict(self._campaign.whole.overheads),
            **{name: part and asdict(part) for name, part in parts.items()},
            "options": self.rows(),
        }

    def rows(self) -> Rows:
        """The `options`."""
        return [asdict(option) for option in self.options]

    def summary(self) -> Summary:
        return _summary(self, self._choice)

    @property
    def _campaign(self) -> Campaign:
        return self._choice.campaign


def _summary(advice: Advice, choice: Choice) -> Summary:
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
        _ordering(advice) if whole.policy.accuracy(whole.workload) is None else "",
        _assumptions(choice),
    ]


def _request(advice: Advice, tasks: int) -> str:
    jobs = f"{advice.jobs} jobs of {advice.tasks_per_job:,} tasks, each on " * (advice.jobs > 1)
    share = "All" if advice.fraction == 1 else f"{percent(advice.fraction)} of the"
    return (
        f"Ask for {jobs}{_nodes(advice.nodes, advice.queue)} for "
        f"{format_duration(advice.walltime)} ({advice.workers:,} workers).\n"
        f"{share} {tasks:,} tasks finish in that time with {percent(advice.confidence)} "
        f"confidence.\nExpect {format_duration(advice.makespan)}, {_hours(advice.node_hours)} "
        f"node-hours and {advice.idle_fraction:.1%} idle."
    )


def _table(advice: Advice) -> Table:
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


def _second_job(advice: Advice) -> str:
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


def _ordering(advice: Advice) -> str:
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
    cores = choice.campaign.evidence.usage.cores
    lines = [
        f"Run times: {as_law(choice.campaign.evidence)}",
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
