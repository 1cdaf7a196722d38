"""`last_task`: the three-term formula for the whole job, as numbers."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core import checks
from .._core.display import Result, Rows, Summary, Table, counted
from .._core.units import format_duration
from ..model.job import Job
from ..pilots import Times
from ..theory.last_task import three_terms, variance_of_last
from .jobs import describe_job
from .methods import ONE_ANSWER, solve


@dataclass(frozen=True, eq=False, repr=False)
class LastTask(Result):
    """When the last task ends in random order, by the three-term formula. Times are seconds.

    Attributes
    ----------
    tasks, workers, nodes
        M, N, and the nodes that hold them.
    terms
        The paper's start of the drain, its shift by the work in progress, and the drain.
    makespan, spread, idle_fraction
        The sum of those, its standard deviation, and phi at p = 1.
    error
        Of `makespan`, as a share of what `forecast` gives.
    job
        What was asked about.
    """

    job: Job

    @property
    def tasks(self) -> int:
        return self.job.tasks

    @property
    def workers(self) -> int:
        return self.job.workers

    @property
    def nodes(self) -> int:
        return self.job.cluster.nodes

    @cached_property
    def terms(self) -> tuple[float, float, float]:
        law = self.job.law
        longest = float(law.excess_inverse(self._work_left))
        return three_terms(self.tasks, self.workers, law.mean(), law.var(), longest)

    @property
    def makespan(self) -> float:
        return sum(self.terms)

    @property
    def spread(self) -> float:
        scale = self._work_left / float(self.job.law.sf(self.terms[2]))
        return math.sqrt(variance_of_last(self.tasks, self.workers, self.job.law.var(), scale))

    @property
    def idle_fraction(self) -> float:
        return max(1 - self.tasks * self.job.law.mean() / self.workers / self.makespan, 0.0)

    @cached_property
    def error(self) -> float:
        return self.makespan / float(solve(self.job, ONE_ANSWER).makespan(np.ones(1))[0]) - 1

    def rows(self) -> Rows:
        names = "tasks", "workers", "nodes", "makespan", "spread", "idle_fraction", "error"
        return [{name: getattr(self, name) for name in names}]

    def summary(self) -> Summary:
        where = counted(self.workers, "worker")
        where += f" ({counted(self.nodes, 'node')})" * (self.nodes != self.workers)
        names = "drain starts", "shift", "drain", "last task ends", "spread"
        times = zip(names, (*self.terms, self.makespan, self.spread), strict=True)
        cells = {name: "-" * (time < 0) + format_duration(abs(time)) for name, time in times}
        return [
            f"{self.tasks:,} tasks on {where}",
            Table.of([cells | {"idle": f"{self.idle_fraction:.1%}"}]),
            f"The formula is {abs(self.error):.1%} {'above' if self.error > 0 else 'below'} the "
            "forecast. For a wall time, use advise.",
        ]

    @property
    def _work_left(self) -> float:
        """mu (1 - R), at the longest residual."""
        return self.job.law.mean() * math.exp(-np.euler_gamma) / self.workers


def last_task(
    times: Times,
    *,
    tasks: int,
    workers: int | None = None,
    max_idle: float | None = None,
    deadline: float | str | None = None,
    spreads: float = 2,
    workers_per_node: int = 1,
) -> LastTask:
    """T_1 in random order by a formula, or the workers that it gives an idle share or a deadline.

    It holds for light tails, after a few waves of tasks.

    Parameters
    ----------
    times, tasks, workers
        As for `forecast`. The variance must be finite.
    max_idle, deadline
        In place of `workers`: the most nodes that keep within this idle fraction, or the fewest
        that meet this time.
    spreads
        The standard deviations by which the expected time must undercut the deadline. About 96% of
        runs end within two.
    workers_per_node
        The workers come in whole nodes of this many.

    Returns
    -------
    LastTask
        The formula's `terms`, its `spread`, and its `error`.

    Examples
    --------
    >>> last_task("exponential:mean=10m", tasks=4000, workers=1000).makespan // 60
    104.0
    """
    if sum(given is not None for given in (workers, max_idle, deadline)) != 1:
        raise ValueError("give exactly one of workers, max_idle and deadline")
    if spreads != 2 and deadline is None:
        raise ValueError("spreads has no effect without a deadline: leave it out")
    per_node = checks.count(workers_per_node, "workers_per_node")
    least = per_node if workers is None else checks.count(workers, "workers")
    plain = describe_job(times, {}, tasks=checks.count(tasks, "tasks"), workers=1).job
    if not 0 < plain.law.var() < math.inf:
        raise ValueError("the formula needs a finite variance above zero: use forecast")
    if least > plain.tasks or least % per_node:
        raise ValueError(
            f"the formula needs a task for each worker, on whole nodes of {per_node:,}, but there "
            f"are {plain.tasks:,} tasks for {least:,} workers: use forecast"
        )
    job = replace(plain, cluster=replace(plain.cluster, workers_per_node=per_node))
    nodes = range(1, job.tasks // per_node + 1)
    if max_idle is not None:
        return _within_idle(job, nodes, checks.fraction(max_idle, "max_idle"))
    if deadline is not None:
        if (margin := checks.numbers(spreads, "spreads")).ndim or not 0 <= margin < math.inf:
            raise ValueError(f"spreads is {spreads}: give one number of zero or more")
        return _within_deadline(job, nodes, checks.walltime(deadline, "deadline"), float(margin))
    return LastTask(job.on(least // per_node))


def _within_idle(job: Job, nodes: range, share: float) -> LastTask:
    most = bisect_left(nodes, True, key=lambda n: LastTask(job.on(n)).idle_fraction > share)
    if not most:
        idle = LastTask(job).idle_fraction
        raise ValueError(f"max_idle is {share:g}, but one node is {idle:.1%} idle: allow more")
    return LastTask(job.on(most))


def _within_deadline(job: Job, nodes: range, deadline: float, spreads: float) -> LastTask:
    def time(count: int) -> float:
        answer = LastTask(job.on(count))
        return answer.makespan + spreads * answer.spread

    # With a heavy tail the formula rises again as N nears M, which the real time never does.
    quickest = min(np.geomspace(1, len(nodes), 64).round().astype(int).tolist(), key=time)
    if time(quickest) > deadline:
        raise ValueError(
            f"the deadline is {format_duration(deadline)}, but the formula needs "
            f"{format_duration(time(quickest))} or more on any number of nodes: allow longer"
        )
    return LastTask(
        job.on(1 + bisect_left(nodes[:quickest], True, key=lambda n: time(n) <= deadline))
    )
