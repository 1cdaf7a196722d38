"""Advice for job arrays, where each element has its own limit and idle time is not charged."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from .._core import checks
from .._core.display import Rows, Summary, counted, percent, rough
from .._core.units import format_duration
from ..forecasting.jobs import describe_job, evidence_for
from ..model.machines import Machine, load_machine
from ..model.needs import Needs
from ..model.overheads import OverheadOptions
from ..pilots import Times
from ..pilots.individual import EachTask
from ..pilots.usage import needs_of
from ..shell.runlog import digest
from ..shell.selections import shuffled
from ..timeline.reading import Place
from ..workflows.evidence import require_independent
from .backlog import Backlog, backlog_of
from .bundles import Bundles
from .campaigns import Campaign, describe_promise, with_qos
from .choosing import InfeasibleError
from .goals import BALANCED
from .partitions import on_the_best, standing
from .rounds import Deal, deal, times_of
from .scripts import JobArray
from .submitting import SEED, Round, Submittable

_MOST_ROUNDS = 20
"""For want of room in the queue. Each needs a process on the login node to submit it."""


@dataclass(frozen=True)
class ArrayPart:
    """One array to submit."""

    among: Sequence[int]
    """The tasks of its class, counted from 0."""
    span: range
    """Its own places, once those are shuffled."""
    bundle: int
    """The tasks that each element runs in turn."""
    walltime: float
    """The limit for each element."""
    needs: Needs
    throttle: int | None
    round: int
    """It starts when the arrays of earlier rounds have ended. They count from 1."""
    lane: int
    """It takes over the share of the throttle that this lane had in the round before."""

    @cached_property
    def tasks(self) -> Sequence[int]:
        """Those that it runs, in turn."""
        return shuffled(self.among, SEED)[self.span.start : self.span.stop]

    @property
    def elements(self) -> int:
        return -(-len(self.span) // self.bundle)


@dataclass(frozen=True, eq=False, repr=False)
class ArrayAdvice(Submittable):
    """What to submit as job arrays. Times are seconds.

    Attributes
    ----------
    arrays
        Each array's `tasks`, its `bundle` of tasks an element, each element's `walltime`, its own
        `throttle`, and the `round` in which it runs.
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
    task_hours, core_hours
        The expected time of all elements together, and what the queue charges for it.
    queue, qos, wait, preemptible
        The queue; its QOS; its usual wait, for all rounds; and whether it may end an element early.
    needs
        A task's cores, memory and GPUs.
    tasks, fraction, confidence, time_limit, machine
        What was asked for. The machine has only the chosen queue.
    backlog, retries
        The commands file and what is left of it, if it was given; and a script's further attempts.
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
    core_hours: float
    time_limit: float | None
    notes: tuple[str, ...]
    _machine: Machine = field(kw_only=True)
    _shortfall: float = field(kw_only=True)

    @property
    def tasks(self) -> int:
        return sum(len(part.span) for part in self.arrays)

    @property
    def machine(self) -> Machine:
        return self._machine

    @property
    def wait(self) -> float:
        return self.arrays[-1].round * self.machine.terms.wait

    def rows(self) -> Rows:
        """One for each array."""
        return [
            {
                "tasks": len(p.span),
                "elements": p.elements,
                "bundle": p.bundle,
                "walltime": p.walltime,
                "memory": p.needs.memory,
                "throttle": p.throttle,
                "round": p.round,
            }
            for p in self.arrays
        ]

    def as_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        names = [name for name in vars(self) if not name.startswith(("_", "backlog"))]
        names += "tasks", "qos", "wait", "preemptible"
        plain = {name: getattr(self, name) for name in names}
        plain |= {"confidence": None, "makespan_at_confidence": None} if self.preemptible else {}
        return plain | {"arrays": self.rows(), "needs": asdict(self.needs)}

    def summary(self) -> Summary:
        queue = f" in queue {with_qos(self.queue, self.qos)}" * bool(self.queue)
        lines = [
            f"Submit an array of {counted(part.elements, 'element')}{queue}, each with "
            f"{counted(part.bundle, 'task')} and a limit of {format_duration(part.walltime)}."
            for part in self.arrays
        ]
        lines = [
            f"{lines.count(line)} times: {line}" if lines.count(line) > 1 else line
            for line in dict.fromkeys(lines)
        ]
        if (rounds := self.arrays[-1].round) > 1:
            lines.append(f"They go in {rounds:,} rounds, each when the one before has ended.")
        late = f" (at most {format_duration(self.makespan_at_confidence)})" * (not self.preemptible)
        waited = f" after a wait of {format_duration(self.wait)}" * bool(self.wait)
        charged = f" (charged as {rough(self.core_hours)} core-hours)"
        lines.append(
            f"With {self.throttle:,} running at once, expect {format_duration(self.makespan)}{late}"
            f"{waited}, {rough(self.task_hours)} task-hours"
            f"{charged * (self.machine.terms.charge != 1)} and {self.timeouts:,.2f} time-outs."
        )
        lines += [self.notes[0], *(self.backlog.describe() if self.backlog else ())]
        return ["\n".join(lines), "\n".join(self.notes[1:])]

    def _rounds(self, backlog: Backlog | None, **shared: Any) -> list[Round]:
        plan = digest(repr((self.rows(), self.queue)))[:8]
        rounds: dict[int, list[JobArray]] = {}
        for number, part in enumerate(self.arrays, 1):
            shared["needs"] = part.needs
            array = JobArray(
                tasks=backlog.commands if backlog else self.tasks,
                selection=part.among,
                seed=SEED,
                span=part.span,
                label=f"{plan}/{number}",
                planned=self.tasks if len(part.among) < self.tasks else None,
                lane=part.lane if self.arrays[-1].round > 1 else None,
                bundle=part.bundle,
                walltime=part.walltime,
                throttle=part.throttle,
                time_limit=self.time_limit,
                queue=self.queue,
                **shared,
            )
            rounds.setdefault(part.round, []).append(array)
        return list(rounds.values())


def advise_array(
    times: Times,
    *,
    tasks: int | None = None,
    commands: Place | None = None,
    log: Place | None = None,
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
    times, tasks, commands, log, fraction, confidence, max_walltime, cores, memory, gpus
        As for `advise`.
    machine, queue, time_limit, startup, overhead, launcher, failure, retries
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
    require_independent(known := evidence_for(times), "array")
    if backlog := backlog_of(commands, log):
        known, tasks = backlog.narrowed(known, tasks)

    def advise_on(site: Machine) -> ArrayAdvice:
        evidence, job, _, needs, _ = describe_job(
            known,
            overheads,
            tasks=tasks,
            time_limit=time_limit,
            machine=site,
            workers_per_node=1,
            cores=cores,
            memory=memory,
            gpus=gpus,
            for_advice=True,
        )
        evidence.require(level, 1 - share, job.workload.limit)
        whole = Campaign(backlog.lengthened(job) if backlog else job, evidence, share, level)
        rule = site.terms
        allowed = min(rule.max_running, site.most_queued(rule), site.most_nodes(needs, 1))
        at_once = min(throttle or allowed, allowed)
        classes = _classes(whole, backlog, at_once)
        sizes = [Bundles.within(one, cap, len(classes)) for _, one in classes]
        _require_room(sizes, needs, site)
        deals = deal(sizes, at_once, is_asked_for=at_once == throttle)
        arrays, charge, lanes = [], 0.0, 0
        for (among, one), dealt in zip(classes, deals, strict=True):
            class_needs = needs_of(one.evidence.usage, site, cores, memory, gpus)
            arrays += _arrays(among, dealt, class_needs, lanes)
            lanes += dealt.abreast
            charge += dealt.bundles.hours * site.charge_rate(class_needs, 1)
        arrays.sort(key=lambda part: part.round)
        tightest = max(sizes, key=lambda size: (size.shortfall, size.limit))
        alone = tightest if tightest.bundle == 1 else Bundles.of(whole, cap, 1)
        makespan, late = times_of(deals)
        return ArrayAdvice(
            arrays=tuple(arrays),
            throttle=sum(dealt.at_once for dealt in deals),
            queue=rule.name,
            walltime=alone.limit,
            needed=alone.needed,
            fraction=share,
            confidence=level,
            timeouts=sum(size.timeouts for size in sizes),
            makespan=makespan,
            makespan_at_confidence=late,
            task_hours=sum(size.hours for size in sizes),
            core_hours=charge,
            time_limit=whole.time_limit,
            needs=needs,
            backlog=backlog,
            _is_memory_measured=memory is None and evidence.usage.is_memory_measured,
            retries=whole.retries(is_asked_for="retries" in overheads),
            notes=(*_notes(whole, tightest, arrays, needs, allowed), *whole.assumptions()),
            _machine=site,
            _shortfall=tightest.shortfall,
        )

    def rank(advice: ArrayAdvice) -> tuple[float, ...]:
        time = advice.makespan + advice.wait
        return advice._shortfall, *standing(advice, BALANCED, time, advice.core_hours)

    sites = [replace(part, queues=(rule,)) for part in rules.partitions() for rule in part.queues]
    return on_the_best(sites, advise_on, rank)


def _classes(
    whole: Campaign, backlog: Backlog | None, at_once: int
) -> list[tuple[Sequence[int], Campaign]]:
    """The tasks that share a limit, by their numbers. Only estimates tell tasks apart."""
    job, evidence = whole.whole, whole.evidence
    numbers = backlog.left if backlog else range(job.tasks)
    is_fresh = not (backlog and backlog.stopped)
    kinds = evidence.classes() if is_fresh and isinstance(evidence, EachTask) else []
    if not 1 < len(kinds) <= at_once:
        return [(numbers, whole)]
    # The chances that any class overruns add up to what the confidence allows.
    confidence, limit = 1 - (1 - whole.confidence) / len(kinds), whole.time_limit
    classes: list[tuple[Sequence[int], Campaign]] = []
    for rows, kind in kinds:
        workload = kind.workload(None)
        part = replace(job, workload=workload.capped(limit) if limit else workload)
        among = np.array(numbers)[rows].tolist()
        classes.append((among, Campaign(part, kind, whole.fraction, confidence)))
    return classes


def _require_room(sizes: list[Bundles], needs: Needs, site: Machine) -> None:
    """Rounds are for a queue that is a little too small, and whose nodes the elements use well."""
    elements, room = sum(size.elements for size in sizes), site.most_queued(site.terms)
    is_wasteful = site.whole_nodes and site.fit(needs)[0] > 1
    if elements > room * (1 if is_wasteful else _MOST_ROUNDS):
        holder = f"queue {site.terms.label}" if site.terms.name else "the scheduler"
        limit = format_duration(max(size.limit for size in sizes))
        raise InfeasibleError(
            f"{holder} can hold {counted(room, 'element')}, and with a limit of {limit} the tasks "
            f"need {elements:,}: leave out --array, to run them in one job"
        )


def _arrays(among: Sequence[int], dealt: Deal, needs: Needs, lanes: int) -> list[ArrayPart]:
    """Of one class. Earlier classes have this many lanes."""
    bundle, limit, places = dealt.bundles.bundle, dealt.bundles.limit, range(len(among))
    size, arrays = bundle * dealt.size, []
    for number, first in enumerate(places[::size]):
        turn, lane = divmod(number, dealt.abreast)
        span = places[first : first + size]
        arrays.append(
            ArrayPart(among, span, bundle, limit, needs, dealt.throttle, turn + 1, lanes + lane + 1)
        )
    return arrays


def _notes(
    whole: Campaign, tightest: Bundles, arrays: list[ArrayPart], needs: Needs, allowed: int
) -> list[str]:
    """The promise comes first."""
    share = "all" if whole.fraction == 1 else f"{percent(whole.fraction)} of the"
    machine, within = whole.machine, "Within the limit,"
    if tightest.shortfall > 1:
        within = f"That is the most allowed; only at {format_duration(tightest.needed)} do"
    promise = f"{within} {share} {whole.whole.tasks:,} tasks finish"
    notes = [describe_promise(promise, whole.confidence, rule := machine.terms)]
    if allowed < min(sum(part.elements for part in arrays), machine.most_queued(rule)):
        notes.append(f"Queue {rule.name} runs {counted(allowed, 'job')} of yours at once.")
    if machine.whole_nodes and (room := machine.fit(needs)[0]) > 1:
        notes.append(
            f"Each element pays for a whole node. Without --array, it runs {room} tasks at once."
        )
    if any(part.needs != needs for part in arrays):
        notes.append(f"A task needs up to {needs}. Each array asks for what its own tasks need.")
    elif needs != Needs():
        notes.append(f"Each task needs {needs}.")
    return notes
