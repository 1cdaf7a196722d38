"""The figures of a request to submit, and what stands behind it."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..forecasting import Forecast
from ..model.machines import Machine
from ..model.needs import Needs
from ..model.policies import POLICIES
from .campaigns import Campaign, Option
from .choosing import Choice, binding
from .goals import ALONE, BALANCED, Figures, Limits, Totals, goal_of
from .margins import PilotMargin, pilot_margin
from .two_jobs import TwoJobPlan, best_stop, cleanup_after

_NEARBY = (0.25, 0.5, 2, 4)


@dataclass(frozen=True)
class OrderSaving:
    """The same nodes, with the longest tasks first."""

    correlation: float | None
    """None: as if run times were known, which supports no wall time."""
    walltime: float | None
    node_hours: float
    saving: float


@dataclass(frozen=True, eq=False, repr=False)
class Recommendation(Option):
    """The chosen `Option`. `Advice` lists the attributes."""

    cleanup: TwoJobPlan | None
    needs: Needs
    fills_node: str
    limits: Limits
    choice: Choice

    @property
    def fraction(self) -> float:
        return self.campaign.fraction

    @property
    def confidence(self) -> float:
        return self.campaign.confidence

    @property
    def tasks(self) -> int:
        return self.campaign.whole.tasks

    @property
    def tasks_per_job(self) -> int:
        return self.campaign.tasks_per_job

    @property
    def machine(self) -> Machine:
        """With only the queues that were considered."""
        return self.campaign.machine

    @property
    def workers_per_node(self) -> int:
        return self.campaign.workers_per_node

    @property
    def workers(self) -> int:
        return self.forecast.workers

    @property
    def total_walltime(self) -> float:
        return self.jobs * self.walltime + self._others.walltime

    @property
    def total_time(self) -> float:
        return self.jobs * self.makespan + self._others.time

    @property
    def total_node_hours(self) -> float:
        return self.node_hours + self._others.cost

    @property
    def forecast(self) -> Forecast:
        """Of one such job."""
        return self.campaign.forecast(self.nodes)

    @property
    def binding(self) -> str:
        return self.why[0]

    @cached_property
    def why(self) -> tuple[str, str]:
        """`binding`, and a sentence on it."""
        return binding(self.choice, self.limits, goal_of(self.limits), self._others)

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """Time against cost: the nearest counts that the rules allow, below and above."""
        ranges, known = self.campaign.ranges(), list(self.campaign.known)

        def nearest(counts: list[int], wanted: float) -> int:
            return min(counts, key=lambda count: abs(math.log(count / wanted)))

        counts = {self.nodes, *(nearest(list(each), self.nodes) for each in ranges)}
        for wanted in (self.nodes * factor for factor in _NEARBY):
            allowed = nearest([min(max(round(wanted), low), high) for low, high in ranges], wanted)
            tried = nearest(known, allowed)
            counts.add(tried if 0.85 < tried / allowed < 1.15 else allowed)
        found = (self.campaign.option(n, self.limits, self._others) for n in sorted(counts))
        return tuple(filter(None, found))

    @cached_property
    def pilot(self) -> PilotMargin | None:
        """What the pilot's size costs; None for a known law."""
        return pilot_margin(self.campaign, self.nodes)

    @cached_property
    def two_jobs(self) -> TwoJobPlan | None:
        """The best two-job plan on these nodes, at `fraction` if that is below 1."""
        if self.cleanup or not (
            stop := self.fraction if self.fraction < 1 else best_stop(self.choice)
        ):
            return self.cleanup
        main = Choice(self.campaign.up_to(stop), self.nodes)
        return cleanup_after(main, Limits(self.limits.max_walltime), BALANCED)

    @cached_property
    def longest_first(self) -> OrderSaving:
        whole = self.campaign.whole
        ordered = self.campaign.of(replace(whole, policy=POLICIES["longest-first"]))
        if self.cleanup:  # sorted, the last tasks are short and need no second job
            ordered = ordered.up_to(1.0)
        correlation, cost = whole.workload.correlation, ordered.node_hours(self.nodes)
        walltime = None if correlation is None else ordered.walltime(self.nodes)
        return OrderSaving(correlation, walltime, cost, self.total_node_hours - cost)

    @property
    def lost(self) -> float:
        """The tasks that are expected to run out of retries."""
        overheads, usage = self.campaign.whole.overheads, self.campaign.evidence.usage
        if overheads.failure != usage.failure:  # the user's own figure
            return self.tasks * overheads.failure ** (overheads.retries + 1)
        return self.tasks * max(usage.failed ** (overheads.retries + 1), usage.lost)

    @property
    def campaign(self) -> Campaign:
        return self.choice.campaign

    def curve(self, points: int = 40) -> list[Figures]:
        """The figures from one node to the most that could help, whatever the rules allow."""
        most = max(high for _, high in self.campaign.ranges())
        counts = {*np.geomspace(1, most, points).round().astype(int).tolist(), self.nodes}
        return [self.campaign.figures(count) for count in sorted(counts)]

    def as_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        plain = """nodes workers workers_per_node fills_node queue walltime makespan node_hours
            idle_fraction jobs tasks_per_job total_walltime total_time total_node_hours fraction
            confidence lost binding"""
        parts = "needs", "pilot", "cleanup", "two_jobs", "longest_first"
        return {
            **{name: getattr(self, name) for name in plain.split()},
            "machine": self.machine.name,
            "goal": goal_of(self.limits).words,
            "overheads": asdict(self.campaign.whole.overheads),
            **{name: getattr(self, name) and asdict(getattr(self, name)) for name in parts},
            "options": [asdict(option) for option in self.options],
        }

    @property
    def _others(self) -> Totals:
        return self.cleanup.totals if self.cleanup else ALONE
