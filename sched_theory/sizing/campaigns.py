"""A campaign's figures on any number of nodes, each worked out once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._core.checks import Floats, Ints
from .._core.display import Table, counted, percent, rough
from .._core.units import format_duration, rounded_up
from ..forecasting.forecasts import Forecast, as_forecast, describe_draw, describe_run_times
from ..forecasting.methods import ONE_OF_MANY, solve
from ..model.job import Job, rank_of
from ..model.machines import Machine
from ..model.policies import POLICIES
from ..model.queues import QueueRule
from ..pilots import Evidence, KnownLaw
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


def describe_request(jobs: int, nodes: int, queue: str | None, walltime: float) -> str:
    several = f"{jobs:,} jobs in a row, each of " * (jobs > 1)
    in_queue = f" in queue {queue}" * bool(queue)
    return f"{several}{counted(nodes, 'node')}{in_queue} for {format_duration(walltime)}"


def with_qos(queue: str | None, qos: str | None) -> str | None:
    return f"{queue} (QOS {qos})" if qos else queue


def describe_promise(promise: str, confidence: float, queue: QueueRule) -> str:
    """Nothing can be promised of a job that the scheduler may end at any moment."""
    if not queue.preemptible:
        return f"{promise} with {percent(confidence)} confidence."
    return (
        f"{promise} only if nothing is preempted. Queue {queue.label} may end a job at any moment, "
        "so no confidence is given. The script asks to be queued again, and goes on from its log."
    )


def options_table(options: Sequence[Option], chosen: int, title: str) -> Table | str:
    """A count that is no quicker than a smaller one is left out, unless it is the choice."""
    rows, quickest = [], math.inf
    for option in options:
        if option.nodes == chosen or option.makespan < 0.98 * quickest:
            broken = (name.removeprefix("max_") for name in option.breaks)
            rows.append(
                {
                    "nodes": f"{'> ' * (option.nodes == chosen)}{option.nodes:,}",
                    "queue": option.queue or "",
                    "wall time": format_duration(option.walltime),
                    "expected": format_duration(option.makespan),
                    "node-hours": rough(option.node_hours),
                    "idle": f"{option.idle_fraction:.0%}",
                    "over the limit": ", ".join(broken),
                }
            )
            quickest = option.makespan
    return Table.of(rows, title) if rows[1:] else ""


@dataclass(frozen=True, eq=False)
class Campaign:
    """All the tasks, run as `jobs` equal jobs that must each finish `fraction` of their share."""

    whole: Job
    """On any number of nodes."""
    evidence: Evidence
    """The caller has seen to it that this supports the confidence."""
    fraction: float
    confidence: float
    jobs: int = 1
    _forecasts: dict[tuple[int, int], Forecast] = field(default_factory=dict)
    """Shared with copies that differ in `evidence`, `fraction` or `jobs` alone."""
    _variants: dict[tuple[float, int], "Campaign"] = field(default_factory=dict, repr=False)

    @cached_property
    def known(self) -> dict[int, Figures]:
        """The node counts worked out so far."""
        return {}

    @property
    def machine(self) -> Machine:
        return self.whole.cluster

    @property
    def workers_per_node(self) -> int:
        return self.whole.workers_per_node

    @property
    def time_limit(self) -> float | None:
        """At which a task is stopped."""
        limit = self.whole.workload.limit
        return limit if limit < math.inf else None

    @property
    def is_divisible(self) -> bool:
        """Whether it can be split into jobs, or stopped at a fraction."""
        return self.whole.workload.is_independent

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
        """Another job, on the same evidence and terms."""
        return replace(self, whole=whole, _forecasts={}, _variants={})

    @cached_property
    def with_known_law(self) -> "Campaign":
        """The same expected figures, with none of the wall time that a pilot adds."""
        known = KnownLaw(self.evidence.law) if self.is_divisible else self.evidence
        return replace(self, evidence=known, _variants={})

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
            job = self._one_job.on(nodes)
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
        job = replace(self.whole.paying(launcher=math.inf), policy=POLICIES["unordered"])
        return replace(self.of(job), jobs=1).walltime(job.workload.useful_nodes(job.cluster))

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
            wait = self.machine.terms.wait
            self.known[nodes] = Figures(nodes, self.jobs, walltime, time, cost, idle, wait)
        return self.known[nodes]

    def option(self, nodes: int, limits: Limits, others: Totals = ALONE) -> Option | None:
        """With the wall time rounded up, where the limits leave room. None if no queue takes it."""
        figures = self.figures(nodes)
        if not (queue := self.machine.queue_for(nodes, figures.walltime)):
            return None
        caps = (
            queue.max_walltime,
            limits.max_walltime,
            (limits.deadline - others.walltime - others.wait) / self.jobs - figures.wait,
        )
        room = (cap for cap in caps if cap >= figures.walltime)
        walltime = min(rounded_up(figures.walltime), *room)
        breaks = tuple(limits.broken(figures, others))
        return Option(nodes, queue.name, walltime, *figures[3:6], self.jobs, breaks)

    def wave_amplitude(self, nodes: Ints) -> Floats:
        """How far waves of tasks may move the time from a smooth curve, in seconds."""
        workload = self.whole.ideal.workload if self.is_divisible else self.whole.workload
        ripple = workload.wave_amplitude(self.machine, nodes, self.needed)
        if not (strength := self.whole.sortedness):
            return ripple
        # Sorted, the last tasks are alike, and end in a wave of their own however many went before.
        waves = np.maximum(self.needed / nodes / self.workers_per_node, 1)
        mean = workload.law.mean()
        last = workload.law.isf(1 - 0.5 / waves if strength > 0 else 0.5 / waves)
        faint = np.minimum(last / 2, mean / 5) * strength**4
        return np.maximum(ripple, faint * (faint > 2e-3 * mean * waves))

    def ranges(self) -> list[tuple[int, int]]:
        """Each rule's node counts, up to a worker for every task."""
        useful = self._one_job.workload.useful_nodes(self.machine)
        return [
            (q.min_nodes, max(min(q.max_nodes, useful), q.min_nodes)) for q in self.machine.queues
        ]

    def retries(self, is_asked_for: bool) -> int:
        """For a script: none, unless they were allowed for or asked for."""
        overheads = self.whole.overheads
        posterior = self.evidence.posterior if self.is_divisible else None
        is_retried = is_asked_for or overheads.failure or (posterior and posterior.has_hangs)
        return overheads.retries if is_retried else 0

    def assumptions(self) -> list[str]:
        """One line each."""
        job, usage = self.whole, self.evidence.usage
        lines = [describe_run_times(self.evidence, job), *describe_draw(self.evidence, job)]
        lines += [f"Order: {job.describe_order()}."] * self.is_divisible
        lines.append(f"Overheads: {job.overheads.describe() or 'none'}.")
        if job.overheads.failure == usage.failure > 0:
            lines.append(
                f"Failed attempts took {percent(usage.failure)} of the log's time, and retries are "
                "allowed for. If there will be none, give failure=0 (--failure 0)."
            )
        if abs(job.overheads.launcher * usage.launch_gap - 1) < 0.01:
            lines.append("That is the launch rate that the log shows; --launcher gives another.")
        rules = f" The rules of {job.cluster.name} are as of {job.cluster.date}."
        wait = "Queue wait is not modelled."
        if usual := job.cluster.terms.wait:
            wait = f"Each job is taken to wait {format_duration(usual)}, as is usual in its queue."
        return [*lines, wait + rules * bool(job.cluster.date)]

    @cached_property
    def _one_job(self) -> Job:
        return replace(self.whole, workload=self.whole.workload.resized(self.tasks_per_job))
