"""A campaign's figures on any number of nodes, each worked out once."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._core.display import percent
from ..forecasting.forecasts import Forecast, as_forecast
from ..forecasting.methods import ONE_OF_MANY, solve
from ..model.job import Job, rank_of
from ..model.machines import Machine
from ..model.policies import POLICIES
from ..pilots import Evidence
from .goals import Figures


@dataclass(frozen=True, eq=False)
class Campaign:
    """All the tasks, run as `jobs` equal jobs that must each finish `fraction` of their share."""

    whole: Job
    """Its `workers` is not used."""
    evidence: Evidence
    machine: Machine
    fraction: float
    confidence: float
    jobs: int = 1
    _forecasts: dict[tuple[int, int], Forecast] = field(default_factory=dict)
    """Shared with copies that differ in `evidence`, `fraction` or `jobs` alone."""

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

    def of(self, whole: Job, evidence: Evidence | None = None) -> "Campaign":
        """Other tasks, on the same terms."""
        return replace(self, whole=whole, evidence=evidence or self.evidence, _forecasts={})

    def forecast(self, nodes: int) -> Forecast:
        """For one of the jobs."""
        if (nodes, self.jobs) not in self._forecasts:
            workload = self.whole.workload.resized(self.tasks_per_job)
            job = replace(
                self.whole, workload=workload, workers=nodes * self.machine.workers_per_node
            )
            solution = solve(job, ONE_OF_MANY, self._each_holds)
            self._forecasts[nodes, self.jobs] = as_forecast(job, self.evidence, solution)
        return replace(self._forecasts[nodes, self.jobs], evidence=self.evidence)

    def walltime(self, nodes: int) -> float:
        """The time within which every job finishes."""
        p = np.array([self.fraction])
        return float(self.forecast(nodes).walltimes(p, self.confidence, self.jobs)[0])

    def least_walltime(self) -> float:
        """What the tasks' own run times need, if all start at once. No choice can undercut it."""
        overheads = replace(self.whole.overheads, launcher=math.inf)
        at_once = self.of(replace(self.whole, policy=POLICIES["unordered"], overheads=overheads))
        everyone = -(-self.whole.tasks // self.machine.workers_per_node)
        return replace(at_once, jobs=1).walltime(everyone)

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
        if not failure or failure != self.evidence.usage.failure:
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
