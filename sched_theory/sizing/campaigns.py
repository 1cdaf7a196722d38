"""A campaign's figures on any number of nodes, each worked out once."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from .._core.checks import Floats, Ints
from .._core.units import rounded_up
from ..forecasting.forecasts import Forecast, as_forecast
from ..forecasting.methods import ONE_OF_MANY, solve
from ..model.job import Job, rank_of
from ..model.machines import Machine
from ..model.policies import POLICIES
from ..pilots import Evidence
from .goals import ALONE, Figures, Limits, Totals


@dataclass(frozen=True)
class Option:
    """A request that the queue rules allow. Times are seconds, for each of the `jobs`."""

    nodes: int
    queue: str | None
    walltime: float
    makespan: float
    """The expected time."""
    node_hours: float
    """Expected, for all the `jobs`, without any clean-up."""
    idle_fraction: float
    jobs: int
    breaks: tuple[str, ...]
    """The names of the user's limits that it does not meet."""


@dataclass(frozen=True, eq=False)
class Campaign:
    """All the tasks, run as `jobs` equal jobs that must each finish `fraction` of their share."""

    whole: Job
    """Its `workers` is not used."""
    evidence: Evidence
    machine: Machine
    workers_per_node: int
    fraction: float
    confidence: float
    jobs: int = 1
    is_divisible: ClassVar[bool] = True
    """Whether it can be split into jobs, or stopped at a fraction."""
    _forecasts: dict[tuple[int, int], Forecast] = field(default_factory=dict)
    """Shared with copies that differ in `evidence`, `fraction` or `jobs` alone."""
    _variants: dict[tuple[float, int], "Campaign"] = field(default_factory=dict, repr=False)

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
        return replace(
            self, whole=whole, evidence=evidence or self.evidence, _forecasts={}, _variants={}
        )

    def in_jobs(self, jobs: int) -> "Campaign":
        return self._variant(self.fraction, jobs)

    def up_to(self, fraction: float) -> "Campaign":
        return self._variant(fraction, self.jobs)

    def _variant(self, fraction: float, jobs: int) -> "Campaign":
        self._variants.setdefault((self.fraction, self.jobs), self)
        return self._variants.setdefault(
            (fraction, jobs), replace(self, fraction=fraction, jobs=jobs)
        )

    def forecast(self, nodes: int) -> Forecast:
        """For one of the jobs."""
        if (nodes, self.jobs) not in self._forecasts:
            workload = self.whole.workload.resized(self.tasks_per_job)
            job = replace(self.whole, workload=workload, workers=nodes * self.workers_per_node)
            solution = solve(job, ONE_OF_MANY, self._each_holds)
            self._forecasts[nodes, self.jobs] = as_forecast(job, self.evidence, solution)
        return replace(self._forecasts[nodes, self.jobs], evidence=self.evidence)

    def walltime(self, nodes: int) -> float:
        """The time within which every job finishes."""
        p = np.array([self.fraction])
        return float(self.forecast(nodes).walltimes(p, self.confidence, self.jobs)[0])

    @cached_property
    def least_walltime(self) -> float:
        """What the tasks' own run times need, if all start at once. No choice can undercut it."""
        overheads = replace(self.whole.overheads, launcher=math.inf)
        at_once = self.of(replace(self.whole, policy=POLICIES["unordered"], overheads=overheads))
        everyone = -(-self.whole.tasks // self.workers_per_node)
        return replace(at_once, jobs=1).walltime(everyone)

    def expected(self, nodes: int) -> tuple[float, float]:
        """The time and the idle fraction of a job that stops once its fraction is done."""
        forecast = self.forecast(nodes)
        return forecast.makespan(self.fraction), forecast.idle_fraction(self.fraction)

    def node_hours(self, nodes: int) -> float:
        return self.jobs * nodes * self.expected(nodes)[0] / 3600

    def figures(self, nodes: int) -> Figures:
        if nodes not in self.known:
            (time, idle), walltime = self.expected(nodes), self.walltime(nodes)
            if queue := self.machine.queue_for(nodes, walltime):
                walltime = max(walltime, queue.min_walltime)
            cost = self.jobs * nodes * time / 3600
            self.known[nodes] = Figures(nodes, self.jobs, walltime, time, cost, idle)
        return self.known[nodes]

    def option(self, nodes: int, limits: Limits, others: Totals = ALONE) -> Option | None:
        """With the wall time rounded up, where the limits leave room. None if no queue takes it."""
        figures = self.figures(nodes)
        if not (queue := self.machine.queue_for(nodes, figures.walltime)):
            return None
        caps = (
            queue.max_walltime,
            limits.max_walltime,
            (limits.deadline - others.walltime) / self.jobs,
        )
        room = (cap for cap in caps if cap >= figures.walltime)
        walltime = min(rounded_up(figures.walltime), *room)
        breaks = tuple(limits.broken(figures, others))
        return Option(nodes, queue.name, walltime, *figures[3:], self.jobs, breaks)

    def ripple(self, nodes: Ints) -> Floats:
        """How far waves of tasks may move the time from a smooth curve, in seconds."""
        law = self.whole.ideal.law
        times = law.isf((np.arange(512) + 0.5) / 512)
        periods = law.mean() * np.geomspace(2, 0.25, 43)[:, None]
        # Each wave damps a period by the law's characteristic function there.
        damping = np.abs(np.exp(2j * np.pi * times / periods).mean(axis=1, keepdims=True))
        waves = np.maximum(self.needed / nodes / self.workers_per_node - 1, 0)
        ripple = np.max(periods * damping ** (waves + 1), axis=0)
        return np.where(ripple > 1e-3 * law.mean() * (waves + 1), ripple, 0)

    def ranges(self) -> list[tuple[int, int]]:
        """Each rule's node counts, up to a worker for every task."""
        useful = -(-self.tasks_per_job // self.workers_per_node)
        return [
            (q.min_nodes, max(min(q.max_nodes, useful), q.min_nodes)) for q in self.machine.queues
        ]
