"""Advice for job arrays, where each element has its own limit and idle time is not charged."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from .._core import checks
from .._core.display import Result, Rows, Summary, counted, percent, rough
from .._core.units import format_duration, rounded_up
from ..forecasting.questions import describe_job
from ..forecasting.workflows import refuse_for_workflow, workflow_of
from ..model.machines import Machine, QueueRule, load_machine
from ..model.needs import Needs
from ..model.overheads import OverheadOptions
from ..model.workloads import Draws
from ..pilots import Times
from ..pilots.sources import opened
from .campaigns import Campaign
from .choosing import InfeasibleError
from .resources import needs_of
from .scripts import JobArray, array_script
from .submissions import Submittable
from .wording import assumptions

# Tasks are short, and so are bundled, if an element would take no longer than this on average.
_LONGEST_BUNDLE = 7200.0
_MOST_ARRAYS = 10
# In a class of tasks that are known to be short, an element runs about this long.
_SHORTEST_ELEMENT = 600.0


@dataclass(frozen=True)
class ArrayPart:
    """One array to submit."""

    tasks: Sequence[int]
    """Those that it runs, counted from 0."""
    bundle: int
    """The tasks that each element runs in turn."""
    walltime: float
    """The limit for each element."""
    needs: Needs
    throttle: int | None = None

    @property
    def elements(self) -> int:
        return -(-len(self.tasks) // self.bundle)


@dataclass(frozen=True, eq=False, repr=False)
class ArrayAdvice(Submittable, Result):
    """What to submit as job arrays. Times are seconds.

    Attributes
    ----------
    arrays
        Each array's `tasks`, its `bundle` of tasks an element, and each element's `walltime`.
        Estimated tasks are split into a few classes, each with arrays of its own.
    walltime, needed
        The limit for a task that runs alone, and the one that `fraction` and `confidence` call
        for. A cap may hold the first below the second.
    throttle
        The elements that run at once, within the queue's rules.
    timeouts
        The expected number of elements that reach their limit.
    makespan, makespan_at_confidence
        The time to finish at this throttle.
    task_hours
        The expected time of all elements together.
    queue, needs
        The queue, and a task's cores, memory and GPUs.
    tasks, fraction, confidence
        What was asked for.
    notes
        What to know before submitting.
    """

    arrays: tuple[ArrayPart, ...]
    throttle: int
    queue: str | None
    walltime: float
    needed: float
    fraction: float
    confidence: float
    timeouts: float
    makespan: float
    makespan_at_confidence: float
    task_hours: float
    needs: Needs
    notes: tuple[str, ...]
    _machine: Machine = field(kw_only=True)

    @property
    def tasks(self) -> int:
        return sum(len(part.tasks) for part in self.arrays)

    def rows(self) -> Rows:
        """One for each array."""
        return [
            {
                "tasks": len(p.tasks),
                "elements": p.elements,
                "bundle": p.bundle,
                "walltime": p.walltime,
                "memory": p.needs.memory,
            }
            for p in self.arrays
        ]

    def as_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        plain = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return plain | {"tasks": self.tasks, "arrays": self.rows(), "needs": asdict(self.needs)}

    def summary(self) -> Summary:
        queue = f" in queue {self.queue}" * bool(self.queue)
        lines = [
            f"Submit an array of {counted(part.elements, 'element')}{queue}, each with "
            f"{counted(part.bundle, 'task')} and a limit of {format_duration(part.walltime)}."
            for part in self.arrays
        ]
        lines = [
            f"{lines.count(line)} times: {line}" if lines.count(line) > 1 else line
            for line in dict.fromkeys(lines)
        ]
        lines.append(
            f"With {self.throttle:,} running at once, expect {format_duration(self.makespan)} "
            f"(at most {format_duration(self.makespan_at_confidence)}), "
            f"{rough(self.task_hours)} task-hours and {self.timeouts:,.2f} time-outs."
        )
        return ["\n".join([*lines, self.notes[0]]), "\n".join(self.notes[1:])]

    def _scripts(self, system: str, **site: Any) -> list[str]:
        shared: dict[str, Any] = {
            "machine": self._machine,
            "queue": self.queue,
        } | site
        arrays = (
            JobArray(
                tasks=self.tasks,
                selection=part.tasks if self.arrays[1:] else None,
                bundle=part.bundle,
                walltime=part.walltime,
                throttle=part.throttle,
                needs=part.needs,
                **shared,
            )
            for part in self.arrays
        )
        return [array_script(array, system) for array in arrays]


def advise_array(
    times: Times,
    *,
    tasks: int | None = None,
    throttle: int | None = None,
    fraction: float = 1.0,
    confidence: float = 0.95,
    max_walltime: float | str | None = None,
    cores: float | None = None,
    memory: float | str | None = None,
    gpus: float | None = None,
    machine: Machine | str | os.PathLike[str] | None = None,
    queue: str | None = None,
    time_limit: float | str | None = None,
    **overheads: Unpack[OverheadOptions],
) -> ArrayAdvice:
    """Choose the limit for each element of a job array, and bundle tasks to fit the largest array.

    Parameters
    ----------
    throttle
        The most elements that run at once. By default, all that the queue allows.
    times, tasks, fraction, confidence, max_walltime, cores, memory, gpus, machine, queue
        As for `advise`.
    time_limit, startup, overhead, launcher, failure, retries
        As for `advise` too. Each element is a job, so each pays the start-up.

    Returns
    -------
    ArrayAdvice
        The arrays to submit, with their limits.

    Examples
    --------
    >>> a = advise_array("uniform:min=10m,max=20m", tasks=500, throttle=50)
    >>> a.walltime / 60, a.timeouts
    (22.0, 0.0)
    """
    rules = load_machine(machine).restricted(queue, 1)
    if workflow := workflow_of(times := opened(times)):
        refuse_for_workflow(workflow, array=True)
    evidence, job = describe_job(
        times, tasks, "unordered", overheads, time_limit=time_limit, is_real=True
    )
    evidence.require(
        checks.confidence(confidence), spared=1 - checks.fraction(fraction, "fraction")
    )
    needs = needs_of(evidence.usage, rules, cores, memory, gpus)
    share, level = checks.fraction(fraction, "fraction"), checks.confidence(confidence)
    throttle = None if throttle is None else checks.count(throttle, "throttle")
    cap = math.inf if max_walltime is None else checks.walltime(max_walltime, "max_walltime")
    whole = Campaign(job, evidence, rules, 1, share, level)
    classes: dict[Sequence[int], Campaign] = {range(job.tasks): whole}
    if len(kinds := evidence.classes()) > 1 and (throttle or math.inf) >= len(kinds):
        classes = {}
        for rows, kind in kinds:
            own = replace(job, workload=kind.own_tasks()[1])
            # The chances that any class overruns add up to what the confidence allows.
            each = replace(whole.of(own, kind), confidence=1 - (1 - level) / len(kinds))
            classes[tuple(rows.tolist())] = each
    plans = (
        [_Sizes.within(each, rule, cap, len(classes)) for each in classes.values()]
        for rule in rules.queues
    )
    sizes = min(
        plans,
        key=lambda plan: (max(s.shortfall for s in plan), sum(s.waves * s.bundle for s in plan)),
    )
    best = max(sizes, key=lambda each: (each.shortfall, each.limit))
    if best.shortfall > 1 and best.bundle > 1:
        holder = f"queue {best.rule.name}" if best.rule.name else f"{_MOST_ARRAYS} arrays"
        raise InfeasibleError(
            f"{holder} can hold {counted(best.elements, 'element')}, so each would run "
            f"{best.bundle:,} tasks for up to {format_duration(best.needed)}, where "
            f"{format_duration(best.limit)} is allowed: leave out --array, to run them in one job"
        )
    count, hours = sum(each.elements for each in sizes), np.array([each.hours for each in sizes])
    at_once = min(throttle or count, best.rule.max_running, count)
    # Where elements must wait, each class gets its share of the places by its work.
    places = 1 + ((at_once - len(sizes)) * hours / hours.sum()).astype(int).clip(0)
    places = [each.elements for each in sizes] if at_once == count else places.tolist()
    runs = list(zip(sizes, places, strict=True))
    part = "all" if share == 1 else f"{percent(share)} of the"
    promise = f"{part} {job.tasks:,} tasks finish with {percent(level)} confidence"
    notes = [
        f"That is the most allowed; only at {format_duration(best.needed)} do {promise}."
        if best.shortfall > 1
        else f"Within the limit, {promise}."
    ]
    if best.rule.max_running < count:
        notes.append(
            f"Queue {best.rule.name} runs {counted(best.rule.max_running, 'job')} of yours at once."
        )
    if rules.whole_nodes and (room := rules.fit(needs)[0]) > 1:
        notes.append(
            f"Each element pays for a whole node. Without --array, it runs {room} tasks at once."
        )
    arrays = [
        part
        for rows, (each, room) in zip(classes, runs, strict=True)
        for part in each.arrays(
            rows,
            needs_of(classes[rows].evidence.usage, rules, cores, memory, gpus),
            room if at_once < count and (throttle or sizes[1:]) else None,
        )
    ]
    if any(part.needs != needs for part in arrays):
        notes.append(f"A task needs up to {needs}. Each array asks for what its own tasks need.")
    elif needs != Needs():
        notes.append(f"Each task needs {needs}.")
    alone = best if best.bundle == 1 else _Sizes.of(whole, best.rule, cap, 1)
    return ArrayAdvice(
        tuple(arrays),
        at_once,
        best.rule.name,
        alone.limit,
        alone.needed,
        share,
        level,
        sum(each.timeouts for each in sizes),
        max(each.stopped.forecast(room).makespan() for each, room in runs),
        max(each.stopped.walltime(room) for each, room in runs),
        float(hours.sum()),
        needs,
        (*notes, *assumptions(whole)),
        _machine=rules,
    )


@dataclass(frozen=True)
class _Sizes:
    """The elements for one queue, as a campaign whose tasks they are."""

    campaign: Campaign
    rule: QueueRule
    bundle: int
    needed: float
    limit: float

    @classmethod
    def within(cls, singly: Campaign, rule: QueueRule, cap: float, classes: int) -> "_Sizes":
        """Bundle short tasks into one array. Long ones go in several, if the queue holds them."""
        job, largest = singly.whole, singly.machine.largest_array(rule)
        bundle = -(-job.tasks // largest)
        if classes > 1:
            bundle = min(max(bundle, int(_SHORTEST_ELEMENT / job.law.mean())), job.tasks)
        room = max(rule.max_queued // classes, 1)
        least = -(-job.tasks // min(room, _MOST_ARRAYS * largest))
        bundle = max(bundle, least)
        are_short = bundle > least and bundle * job.law.mean() <= _LONGEST_BUNDLE
        if are_short and (sizes := cls.of(singly, rule, cap, bundle)).shortfall == 1:
            return sizes
        return cls.of(singly, rule, cap, least)

    @classmethod
    def of(cls, singly: Campaign, rule: QueueRule, cap: float, bundle: int) -> "_Sizes":
        job, evidence, paid = singly.whole, singly.evidence.bundled(bundle), singly.whole.overheads
        each = replace(paid, startup=0.0, overhead=paid.startup + bundle * paid.overhead)
        workload = job.workload if bundle == 1 else Draws(evidence.law, -(-job.tasks // bundle))
        elements = singly.of(replace(job, workload=workload, overheads=each), evidence)
        cap = min(cap, rule.max_walltime)
        # A retry is a new job with a limit of its own, so failures do not lengthen the limit.
        attempts = replace(elements.whole, overheads=replace(each, failure=0.0))
        needed = elements.of(attempts).least_walltime
        limit = min(max(rounded_up(min(needed, cap)), rule.min_walltime), cap)
        return cls(elements, rule, bundle, needed, limit)

    def arrays(self, rows: Sequence[int], needs: Needs, throttle: int | None) -> list[ArrayPart]:
        """These tasks in as few equal arrays as the queue allows."""
        count = -(-self.elements // self.campaign.machine.largest_array(self.rule))
        size, each = (
            self.bundle * -(-self.elements // count),
            throttle and max(throttle // count, 1),
        )
        starts = range(0, len(rows), size)
        return [ArrayPart(rows[n : n + size], self.bundle, self.limit, needs, each) for n in starts]

    @cached_property
    def stopped(self) -> Campaign:
        """With every element ending at its limit, if not before."""
        job, evidence = self.campaign.whole, self.campaign.evidence.capped(self.run_limit)
        capped = replace(job, workload=job.workload.capped(self.run_limit))
        return self.campaign.of(capped, evidence).up_to(1.0)

    @property
    def run_limit(self) -> float:
        if (left := self.limit - self.campaign.whole.overheads.overhead) <= 0:
            limit = format_duration(self.limit)
            raise ValueError(f"a limit of {limit} is used up by start-up: allow more")
        return left

    @property
    def hours(self) -> float:
        return self.elements * self.stopped.whole.ideal.law.mean() / 3600

    @property
    def timeouts(self) -> float:
        return self.elements * float(self.campaign.whole.law.sf(self.run_limit))

    @property
    def elements(self) -> int:
        return self.campaign.whole.tasks

    @property
    def waves(self) -> int:
        return -(-self.elements // self.rule.max_running)

    @property
    def shortfall(self) -> float:
        return max(self.needed / self.limit, 1.0)
