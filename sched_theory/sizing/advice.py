"""`Advice`: a request to submit, and what stands behind it."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..answers import Forecast
from ..results import Result, Summary, Table, percent
from ..units import format_duration
from .campaigns import Campaign
from .choosing import Choice, binding
from .goals import Figures
from .machines import Machine
from .margins import PilotMargin, pilot_margin
from .scripts import header
from .search import Option, as_option
from .two_jobs import TwoJobPlan, best_plan

_TABLE_ROWS = 9


@dataclass(frozen=True)
class LongestFirst:
    """The same nodes, with the longest tasks first."""

    correlation: float | None
    """None: as if run times were known, which supports no wall time."""
    walltime: float | None
    node_hours: float
    saving: float


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Result):
    """What to ask for. Times are seconds, and concern each of the `jobs`."""

    nodes: int
    queue: str | None
    walltime: float
    makespan: float
    """The expected time."""
    node_hours: float
    """Expected, for all the `jobs`, without any `cleanup`."""
    idle_fraction: float
    jobs: int
    cleanup: TwoJobPlan | None
    """Set when the advice is the two-job plan."""
    _choice: Choice
    _max_nodes: int | None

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
        return binding(self._choice, self._max_nodes)[0]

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
        limits = self._choice.limits
        return self.cleanup or best_plan(self._campaign, self.nodes, limits, self.fraction)

    @cached_property
    def longest_first(self) -> LongestFirst:
        whole = self._campaign.whole
        ordered = self._campaign.of(replace(whole, policy="longest-first"))
        spent = self.node_hours
        if self.cleanup:  # sorted, the last tasks are short and need no second job
            ordered, spent = replace(ordered, fraction=1.0), self.cleanup.total_node_hours
        walltime = None if whole.correlation is None else ordered.walltime(self.nodes)
        cost = ordered.node_hours(self.nodes)
        return LongestFirst(whole.correlation, walltime, cost, spent - cost)

    def curve(self, points: int = 40) -> list[Figures]:
        """The figures from one node to the most that could help, whatever the rules allow."""
        most = max(high for _, high in self._campaign.ranges())
        counts = {*np.geomspace(1, most, points).round().astype(int).tolist(), self.nodes}
        return [self._campaign.figures(count) for count in sorted(counts)]

    def script(self, system: str) -> str:
        """The job script's header, for 'slurm' or 'pbs'."""
        notes = [f"Run {self.machine.workers_per_node} workers on each node."]
        if self.jobs > 1:
            notes.append(f"Submit {self.jobs} such jobs, of {self.tasks_per_job:,} tasks each.")
        if self.fraction < 1:
            notes.append(f"This finishes {percent(self.fraction)} of the tasks: rerun the rest.")
        return header(system, self.walltime, self.queue, nodes=self.nodes, notes=tuple(notes))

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
            "options": [asdict(option) for option in self.options],
        }

    def summary(self) -> Summary:
        whole = self._campaign.whole
        why = [self._choice.reason, f"What binds: {binding(self._choice, self._max_nodes)[1]}."]
        if self.forecast.job.is_launcher_bound:
            why.append("The launcher is the limit: it cannot keep this many workers busy.")
        assumed = [
            f"Run times: {whole.law}",
            f"Order: {whole.describe_order()}.",
            f"Overheads: {whole.overheads.describe() or 'none'}.",
            "Queue wait is not modelled.",
        ]
        if self.machine.date:
            assumed.append(f"The rules of {self.machine.name} are as of {self.machine.date}.")
        return [
            self._request(),
            " ".join(why),
            self._table(),
            self.pilot.describe() if self.pilot else "",
            self._second_job(),
            self._ordering() if whole.policy == "unordered" else "",
            "\n".join(assumed),
        ]

    @property
    def _campaign(self) -> Campaign:
        return self._choice.campaign

    def _request(self) -> str:
        jobs = f"{self.jobs} jobs of {self.tasks_per_job:,} tasks, each on " * (self.jobs > 1)
        share = "All" if self.fraction == 1 else f"{percent(self.fraction)} of the"
        return (
            f"Ask for {jobs}{_nodes(self.nodes, self.queue)} for {format_duration(self.walltime)} "
            f"({self.workers:,} workers).\n{share} {self._campaign.whole.tasks:,} tasks finish "
            f"in that time with {percent(self.confidence)} confidence.\n"
            f"Expect {format_duration(self.makespan)}, {_hours(self.node_hours)} node-hours "
            f"and {self.idle_fraction:.1%} idle."
        )

    def _table(self) -> Table:
        nearest = sorted(self.options, key=lambda option: abs(np.log(option.nodes / self.nodes)))
        rows = [
            [
                f"{'> ' * (option.nodes == self.nodes)}{option.nodes:,}",
                option.queue or "-",
                format_duration(option.walltime),
                format_duration(option.makespan),
                _hours(option.node_hours),
                f"{option.idle_fraction:.1%}",
            ]
            for option in sorted(nearest[:_TABLE_ROWS], key=lambda option: option.nodes)
        ]
        return Table(["nodes", "queue", "wall time", "expected", "node-hours", "idle"], rows)

    def _second_job(self) -> str:
        if not (plan := self.two_jobs):
            return ""
        several = f"in {plan.jobs} jobs " * (plan.jobs > 1)
        second = (
            f"rerun the other {plan.tasks:,} tasks {several}on {_nodes(plan.nodes, plan.queue)} "
            f"for about {format_duration(plan.walltime)} ({_hours(plan.node_hours)} node-hours)"
        )
        if self.cleanup:
            return (
                "The campaign is over 100 times its pilot, so this is the first of two jobs. Stop "
                f"it at {percent(plan.fraction)}, and {second}. Check that time against the first "
                f"job's log. In all, expect {_hours(plan.total_node_hours)} node-hours, against "
                f"{_hours(plan.total_node_hours + plan.saving)} without the second job."
            )
        if plan.saving <= 0:
            return "Stopping early and rerunning the rest in a second job would save nothing."
        return (
            f"Two jobs: stop at {percent(plan.fraction)} (wall time "
            f"{format_duration(plan.main_walltime)}) and {second}. That saves "
            f"{_hours(plan.saving)} node-hours against finishing every task in one."
        )

    def _ordering(self) -> str:
        ordered = self.longest_first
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


def _nodes(count: int, queue: str | None) -> str:
    return f"{count:,} node{'s' * (count > 1)}{f' in queue {queue}' if queue else ''}"


def _hours(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
