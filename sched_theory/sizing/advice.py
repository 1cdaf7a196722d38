"""`Advice`: a request to submit, and what stands behind it."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..answers import Forecast
from ..results import Result, Summary, percent
from .campaigns import Campaign
from .choosing import Choice, binding
from .goals import Figures
from .machines import Machine
from .margins import PilotMargin, pilot_margin
from .scripts import header
from .search import Option, as_option
from .two_jobs import TwoJobPlan, best_plan, stops_up_to
from .wording import summary_of


@dataclass(frozen=True)
class LongestFirst:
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
            notes.append(f"Stop once {percent(self.fraction)} of the tasks end; rerun the rest.")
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
        return summary_of(self, self._choice)

    @property
    def _campaign(self) -> Campaign:
        return self._choice.campaign
