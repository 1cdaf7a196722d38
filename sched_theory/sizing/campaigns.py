"""A campaign's figures on any number of nodes, each worked out once."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..answers import Forecast
from ..forecasting import quick_forecast
from ..jobs import Job, rank_of
from ..results import percent
from ..theory.predictive import time_that_holds
from .goals import Figures
from .machines import Machine


@dataclass(frozen=True, eq=False)
class Campaign:
    """All the tasks, run as `jobs` equal jobs that must each finish `fraction` of their share."""

    whole: Job
    """Its `workers` is not used."""
    machine: Machine
    fraction: float
    confidence: float
    jobs: int = 1
    _forecasts: dict[tuple[int, int], Forecast] = field(default_factory=dict)
    """Shared with copies that differ in `fraction` or `jobs` alone."""

    @cached_property
    def known(self) -> dict[int, Figures]:
        """The node counts worked out so far."""
        return {}

    @property
    def tasks_per_job(self) -> int:
        return -(-self.whole.tasks // self.jobs)

    @property
    def needed(self) -> int:
        """The tasks that each job must finish."""
        return int(rank_of(self.fraction, self.tasks_per_job))

    @property
    def _each_holds(self) -> float:
        """The confidence that one job needs."""
        return float(self.confidence ** (1 / self.jobs))

    def of(self, whole: Job) -> "Campaign":
        """Other tasks, on the same terms."""
        return replace(self, whole=whole, _forecasts={})

    def forecast(self, nodes: int) -> Forecast:
        """For one of the jobs."""
        if (nodes, self.jobs) not in self._forecasts:
            job = replace(self.whole, workers=nodes * self.machine.workers_per_node)
            if self.jobs > 1:
                job = replace(job, tasks=self.tasks_per_job, durations=None)
            self._forecasts[nodes, self.jobs] = quick_forecast(job, self._each_holds)
        return self._forecasts[nodes, self.jobs]

    def walltime(self, nodes: int, *, pilot_growth: float | None = 1.0) -> float:
        """The time within which every job finishes. With no `pilot_growth`, the law is as known."""
        forecast, p = self.forecast(nodes), np.array([self.fraction])
        job = forecast.job
        (time,) = forecast.model.distributions(p, self._each_holds)
        if pilot_growth is None:
            job = replace(job, law=replace(job.law, pilot=None))
        growth = pilot_growth or 1.0
        held = time_that_holds(job, self.needed, time, self.confidence, self.jobs, growth)
        return job.overheads.startup + held

    def least_walltime(self, *, pilot_growth: float | None = 1.0) -> float:
        """What the tasks' own run times need, if all start at once. No choice can undercut it."""
        overheads = replace(self.whole.overheads, launcher=math.inf)
        at_once = self.of(replace(self.whole, policy="unordered", overheads=overheads))
        everyone = -(-self.whole.tasks // self.machine.workers_per_node)
        return replace(at_once, jobs=1).walltime(everyone, pilot_growth=pilot_growth)

    def node_hours(self, nodes: int) -> float:
        """Expected, if each job stops once its fraction is done."""
        return self.jobs * nodes * self.forecast(nodes).makespan(self.fraction) / 3600

    def figures(self, nodes: int) -> Figures:
        if nodes not in self.known:
            forecast = self.forecast(nodes)
            self.known[nodes] = Figures(
                nodes,
                self.jobs,
                self.walltime(nodes),
                forecast.makespan(self.fraction),
                self.node_hours(nodes),
                forecast.idle_fraction(self.fraction),
            )
        return self.known[nodes]

    def failure_note(self) -> list[str]:
        """A line on the chance of failure, if it was taken from the log."""
        failure = self.whole.overheads.failure
        if not failure or failure != self.whole.law.usage.failure:
            return []
        return [
            f"Failed attempts took {percent(failure)} of the log's time, and retries are allowed "
            "for. If there will be none, give failure=0 (--failure 0)."
        ]

    def ranges(self) -> list[tuple[int, int]]:
        """Each rule's node counts, up to a worker for every task."""
        useful = -(-self.tasks_per_job // self.machine.workers_per_node)
        return [
            (q.min_nodes, max(min(q.max_nodes, useful), q.min_nodes)) for q in self.machine.queues
        ]
