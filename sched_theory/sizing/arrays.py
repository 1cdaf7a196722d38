"""Advice for job arrays, where each task has its own limit and idle time is not charged."""

import math
import os
from dataclasses import asdict, dataclass, replace
from typing import Any, Unpack

from .._core import checks
from .._core.display import Result, Rows, Summary, percent
from .._core.units import format_duration, whole_minutes
from ..forecasting.questions import describe_job
from ..model.machines import Machine, load_machine
from ..model.overheads import OverheadOptions
from ..pilots import Times, as_law
from .campaigns import Campaign
from .scripts import header


@dataclass(frozen=True, eq=False, repr=False)
class ArrayAdvice(Result):
    """Times are seconds."""

    tasks: int
    throttle: int
    queue: str | None
    walltime: float
    """The limit for each task."""
    needed: float
    """The limit that `fraction` and `confidence` call for. A cap may hold `walltime` below it."""
    fraction: float
    confidence: float
    timeouts: float
    """The expected number of tasks that reach the limit."""
    makespan: float
    """The expected time to finish at this throttle."""
    makespan_at_confidence: float
    task_hours: float
    assumed: str

    def script(self, system: str) -> str:
        """The job script's header, for 'slurm' or 'pbs'."""
        notes = ("Sites cap an array's size: split it if need be.",) if self.tasks > 1000 else ()
        return header(
            system, self.walltime, self.queue, array=(self.tasks, self.throttle), notes=notes
        )

    def as_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        return asdict(self)

    def rows(self) -> Rows:
        return [self.as_dict()]

    def summary(self) -> Summary:
        queue = f" in queue {self.queue}" if self.queue else ""
        share = "all" if self.fraction == 1 else f"{percent(self.fraction)} of the"
        promise = f"{share} {self.tasks:,} tasks finish with {percent(self.confidence)} confidence"
        if self.needed > self.walltime:
            promise = (
                f"That is the most allowed; only at {format_duration(self.needed)} do {promise}"
            )
        else:
            promise = f"Within it, {promise}"
        return [
            f"Give each task a limit of {format_duration(self.walltime)}{queue}.\n{promise}.\n"
            f"Expect {self.timeouts:,.2f} time-outs, and {self.task_hours:,.1f} task-hours.",
            f"With {self.throttle:,} running at once, expect to finish in "
            f"{format_duration(self.makespan)}, and within "
            f"{format_duration(self.makespan_at_confidence)} at that confidence.",
            f"{self.assumed}\nQueue wait is not modelled.",
        ]


def advise_array(
    times: Times,
    *,
    tasks: int | None = None,
    throttle: int | None = None,
    fraction: float = 1.0,
    confidence: float = 0.95,
    max_walltime: float | str | None = None,
    machine: Machine | str | os.PathLike[str] | None = None,
    queue: str | None = None,
    **overheads: Unpack[OverheadOptions],
) -> ArrayAdvice:
    """Choose the limit for each task of a job array, with at most `throttle` running at once.

    The other arguments are those of `advise`. Each task is a job, so each pays the start-up.

    >>> a = advise_array("uniform:min=10m,max=20m", tasks=500, throttle=50)
    >>> a.walltime / 60, a.timeouts
    (22.0, 0.0)
    """
    rules = load_machine(machine).restricted(queue, 1)
    evidence, job = describe_job(times, tasks, "unordered", overheads, is_real=True)
    paid = job.overheads
    each = replace(paid, startup=0.0, overhead=paid.startup + paid.overhead)
    job = replace(job, overheads=each)
    throttle = job.tasks if throttle is None else checks.count(throttle, "throttle")
    array = Campaign(job, evidence, Machine(), 1.0, checks.confidence(confidence))
    # A retry is a new job with a limit of its own, so failures do not lengthen the limit.
    attempts = array.of(replace(job, overheads=replace(each, failure=0.0)))
    fraction = checks.fraction(fraction, "fraction")
    needed = replace(attempts, fraction=fraction).least_walltime()
    cap = math.inf if max_walltime is None else checks.walltime(max_walltime, "max_walltime")
    limit = min(whole_minutes(needed), cap, float(rules.longest_walltime(1)))
    if (run_limit := limit - each.overhead) <= 0:
        raise ValueError(f"a limit of {format_duration(limit)} is used up by start-up: allow more")
    capped = job.workload.capped(run_limit)
    stopped = array.of(replace(job, workload=capped), evidence.capped(run_limit))
    chosen = rules.queue_for(1, limit)
    assumed = (
        f"Run times: {as_law(evidence)}",
        f"Overheads, paid by each task: {paid.describe() or 'none'}.",
    )
    return ArrayAdvice(
        job.tasks,
        throttle,
        chosen.name if chosen else None,
        limit,
        needed,
        fraction,
        array.confidence,
        job.tasks * float(job.law.sf(run_limit)),
        stopped.forecast(throttle).makespan(),
        stopped.walltime(throttle),
        job.tasks * each.applied_to(capped.law).mean() / 3600,
        "\n".join([*assumed, *array.failure_note()]),
    )
