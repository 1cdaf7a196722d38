"""Advice for job arrays, where each element has its own limit and idle time is not charged."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

from .._core import checks
from .._core.display import Rows, Summary, counted, percent, rough
from .._core.units import format_duration, rounded_up
from ..forecasting.jobs import describe_job, evidence_for
from ..model.machines import Machine, load_machine
from ..model.needs import Needs
from ..model.overheads import OverheadOptions
from ..model.queues import QueueRule
from ..model.workloads.draws import in_bundles
from ..pilots import Times
from ..pilots.individual import EachTask
from ..pilots.usage import needs_of
from ..workflows.evidence import require_independent
from .campaigns import Campaign
from .choosing import InfeasibleError
from .scripts import JobArray, Submittable, array_script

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
class ArrayAdvice(Submittable):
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
        arrays = (
            JobArray(
                tasks=self.tasks,
                selection=part.tasks if self.arrays[1:] else None,
                bundle=part.bundle,
                walltime=part.walltime,
                throttle=part.throttle,
                needs=part.needs,
                machine=self._machine,
                queue=self.queue,
                **site,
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
    share, level = checks.fraction(fraction, "fraction"), checks.confidence(confidence)
    throttle = None if throttle is None else checks.count(throttle, "throttle")
    cap = math.inf if max_walltime is None else checks.walltime(max_walltime, "max_walltime")
    require_independent(evidence := evidence_for(times), "array")
    evidence, job, _, needs, _ = describe_job(
        evidence,
        overheads,
        tasks=tasks,
        time_limit=time_limit,
        machine=rules,
        workers_per_node=1,
        cores=cores,
        memory=memory,
        gpus=gpus,
        for_advice=True,
    )
    evidence.require(level, 1 - share, job.workload.limit)
    whole = Campaign(job, evidence, share, level)
    classes = _classes(whole, throttle)
    sizes = _in_the_best_queue(list(classes.values()), cap)
    tightest = max(sizes, key=lambda size: (size.shortfall, size.limit))
    elements = sum(size.elements for size in sizes)
    at_once = min(throttle or elements, tightest.rule.max_running, elements)
    places = _places(sizes, at_once)
    is_throttled = at_once < elements and bool(throttle or sizes[1:])
    arrays: list[ArrayPart] = []
    for rows, size, room in zip(classes, sizes, places, strict=True):
        class_needs = needs_of(size.campaign.evidence.usage, rules, cores, memory, gpus)
        arrays += size.arrays(rows, class_needs, room if is_throttled else None)
    alone = tightest if tightest.bundle == 1 else _Sizes.of(whole, tightest.rule, cap, 1)
    stopped = [(size.stopped, room) for size, room in zip(sizes, places, strict=True)]
    return ArrayAdvice(
        arrays=tuple(arrays),
        throttle=at_once,
        queue=tightest.rule.name,
        walltime=alone.limit,
        needed=alone.needed,
        fraction=share,
        confidence=level,
        timeouts=sum(size.timeouts for size in sizes),
        makespan=max(campaign.forecast(room).makespan() for campaign, room in stopped),
        makespan_at_confidence=max(campaign.walltime(room) for campaign, room in stopped),
        task_hours=sum(size.hours for size in sizes),
        needs=needs,
        notes=(*_notes(whole, tightest, arrays, needs, rules), *whole.assumptions()),
        _machine=rules,
    )


def _classes(whole: Campaign, throttle: int | None) -> dict[Sequence[int], Campaign]:
    """The tasks that share a limit, by their numbers. Only estimates tell tasks apart."""
    job, evidence = whole.whole, whole.evidence
    kinds = evidence.classes() if isinstance(evidence, EachTask) else []
    if not 1 < len(kinds) <= (throttle or math.inf):
        return {range(job.tasks): whole}
    # The chances that any class overruns add up to what the confidence allows.
    confidence, limit = 1 - (1 - whole.confidence) / len(kinds), job.workload.limit
    classes: dict[Sequence[int], Campaign] = {}
    for rows, kind in kinds:
        workload = kind.workload(None)
        part = replace(job, workload=workload.capped(limit) if limit < math.inf else workload)
        classes[tuple(rows.tolist())] = Campaign(part, kind, whole.fraction, confidence)
    return classes


def _in_the_best_queue(classes: list[Campaign], cap: float) -> list["_Sizes"]:
    """That in which the limits are least short, and then in which fewest tasks wait their turn."""

    def rank(sizes: list[_Sizes]) -> tuple[float, int]:
        return max(size.shortfall for size in sizes), sum(s.waves * s.bundle for s in sizes)

    queues = classes[0].machine.queues
    plans = ([_Sizes.within(one, rule, cap, len(classes)) for one in classes] for rule in queues)
    sizes = min(plans, key=rank)
    worst = max(sizes, key=lambda size: (size.shortfall, size.limit))
    if worst.shortfall > 1 and worst.bundle > 1:
        holder = f"queue {worst.rule.name}" if worst.rule.name else f"{_MOST_ARRAYS} arrays"
        raise InfeasibleError(
            f"{holder} can hold {counted(worst.elements, 'element')}, so each would run "
            f"{worst.bundle:,} tasks for up to {format_duration(worst.needed)}, where "
            f"{format_duration(worst.limit)} is allowed: leave out --array, to run them in one job"
        )
    return sizes


def _places(sizes: list["_Sizes"], at_once: int) -> list[int]:
    """The elements of each class that run at once. Where some must wait, that goes by its work."""
    if at_once == sum(size.elements for size in sizes):
        return [size.elements for size in sizes]
    hours = sum(size.hours for size in sizes)
    return [1 + max(int((at_once - len(sizes)) * (size.hours / hours)), 0) for size in sizes]


def _notes(
    whole: Campaign, tightest: "_Sizes", arrays: list[ArrayPart], needs: Needs, machine: Machine
) -> list[str]:
    """The promise comes first."""
    share = "all" if whole.fraction == 1 else f"{percent(whole.fraction)} of the"
    promise = (
        f"{share} {whole.whole.tasks:,} tasks finish with {percent(whole.confidence)} confidence"
    )
    notes = [
        f"That is the most allowed; only at {format_duration(tightest.needed)} do {promise}."
        if tightest.shortfall > 1
        else f"Within the limit, {promise}."
    ]
    if (rule := tightest.rule).max_running < sum(part.elements for part in arrays):
        notes.append(f"Queue {rule.name} runs {counted(rule.max_running, 'job')} of yours at once.")
    if machine.whole_nodes and (room := machine.fit(needs)[0]) > 1:
        notes.append(
            f"Each element pays for a whole node. Without --array, it runs {room} tasks at once."
        )
    if any(part.needs != needs for part in arrays):
        notes.append(f"A task needs up to {needs}. Each array asks for what its own tasks need.")
    elif needs != Needs():
        notes.append(f"Each task needs {needs}.")
    return notes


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
        job, paid = singly.whole, singly.whole.overheads
        job = job.paying(startup=0.0, overhead=paid.startup + bundle * paid.overhead)
        elements = singly.of(replace(job, workload=in_bundles(job.workload, bundle)))
        cap = min(cap, rule.max_walltime)
        # A retry is a new job with a limit of its own, so failures do not lengthen the limit.
        needed = elements.of(elements.whole.paying(failure=0.0)).least_walltime
        limit = min(max(rounded_up(min(needed, cap)), rule.min_walltime), cap)
        return cls(elements, rule, bundle, needed, limit)

    def arrays(self, rows: Sequence[int], needs: Needs, throttle: int | None) -> list[ArrayPart]:
        """These tasks in as few equal arrays as the queue allows."""
        count = -(-self.elements // self.campaign.machine.largest_array(self.rule))
        size = self.bundle * -(-self.elements // count)
        at_once = throttle and max(throttle // count, 1)
        starts = range(0, len(rows), size)
        return [
            ArrayPart(rows[n : n + size], self.bundle, self.limit, needs, at_once) for n in starts
        ]

    @cached_property
    def stopped(self) -> Campaign:
        """With every element ending at its limit, if not before."""
        job = self.campaign.whole
        return self.campaign.of(replace(job, workload=job.workload.capped(self.run_limit))).up_to(
            1.0
        )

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
