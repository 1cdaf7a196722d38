"""A post-mortem as paragraphs and tables."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import compress

import numpy as np

from .._core.display import LEAST_SAVING, Summary, Table, counted, listed, percent, rough
from .._core.units import format_duration
from ..logs import Outcome, TaskLog
from ..logs.tasklog import RUN_AGAIN
from ..model.job import worth_showing
from ..model.needs import format_memory
from .assumptions import Check
from .findings import Findings
from .outcomes import in_flight, is_lost
from .timeline import Timeline
from .workers import IdleSplit

_MOST_FAILURES = 10
_HOURS_FROM = 10 * 3600
_VERDICTS = {False: "FAILED", True: "holds", None: "not checked"}


@dataclass(frozen=True)
class _Cost:
    """How worker-seconds are written: by the node if its size is known, in hours unless few."""

    unit: str
    worker_seconds: float

    @classmethod
    def suiting(cls, report: Findings) -> "_Cost":
        holder, size = _holder(report), report.workers_per_node or 1
        is_long = report.replay.makespan() * report.workers / size >= _HOURS_FROM
        return cls(f"{holder}-{'h' if is_long else 's'}", size * (3600 if is_long else 1))

    def __call__(self, worker_seconds: float) -> str:
        amount = round(worker_seconds / self.worker_seconds, 3)
        return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"


def sections(report: Findings) -> dict[str, Summary]:
    """All that there is to say, under headings."""
    cost = _Cost.suiting(report)
    parts = {"The log": report.log.summary(), "Time and occupancy": _comparison(report, cost)}
    if report.measured and report.idle:
        parts["Where the time went"] = _spending(report, report.measured, report.idle, cost)
    if report.failures:
        parts["Failures"] = _failures(report)
    if report.resources:
        parts["Asked for and used"] = _resources(report)
    if report.alternatives:
        parts["Another order or size"] = _alternatives(report, cost)
    parts["The model's assumptions"] = _checks(report.checks)
    return parts


def _comparison(report: Findings, cost: _Cost) -> Summary:
    p, header = report.of_started, ["done"]
    columns = [
        [
            percent(
                round(share, 3)
                if report.in_progress and share == report.fractions[-1] < 0.999
                else share
            )
            for share in report.fractions
        ]
    ]
    for name, run in report.runs.items():
        header += [f"{name}\ntime", f"idle\n{cost.unit}", "busy"]
        columns += [
            [format_duration(time) for time in run.makespan(p)],
            [cost(idle) for idle in report.idle_in(run)],
            [f"{share:.1%}" for share in run.occupancy(p)],
        ]
    worker = "core" if report.by_cores else "worker"
    how = " (inferred from the log; --workers overrides it)" if report.workers_inferred else ""
    order = "in which they started" if report.measured else "of the log, which has no start times"
    slots = f" of {counted(report.forecast.workers, 'worker')} of their mean size" * report.by_cores
    notes = [
        f"forecast: the same tasks in random order on a perfect queue{slots}, "
        f"by {report.forecast.describe_method()}.",
        f"replay: on a perfect queue, in the order {order}.",
    ]
    size = f"{counted(report.forecast.tasks, 'task')} on {counted(report.workers, worker)}{how}"
    shown = worth_showing(p, report.forecast.tasks)
    table = Table(header, list(compress(zip(*columns, strict=True), shown)))
    if report.in_progress:
        size += f"\n{_so_far(report.log)}"
        return [size, table, "\n".join(notes)] if len(p) else [size]
    if report.log.stated_makespan and not report.measured:
        notes.append(
            f"The file's own makespan is {report.log.stated_makespan:,.1f} s. The replay has no "
            f"dependencies or overheads, and takes {report.replay.makespan():,.1f} s."
        )
    if report.measured:
        replayed, real = report.replay.makespan(), report.measured.makespan()
        notes.append(
            f"The replay takes {replayed:,.1f} s and the real run took {real:,.1f} s: "
            f"{_change(replayed, real, digits=2)}."
        )
    return [size, table, "\n".join(notes)]


def _so_far(log: TaskLog) -> str:
    running = int(in_flight(log).sum())
    waiting = f"{log.waiting:,} wait" if log.waiting else "more may wait"
    return (
        f"The job had not finished: {len(log.elapsed) - running:,} tasks have ended, {running:,} "
        f"are running and {waiting}. All figures are for the time so far; `sched-theory eta` "
        "forecasts the rest."
    )


def _spending(report: Findings, run: Timeline, idle: IdleSplit, cost: _Cost) -> Summary:
    log = report.log
    total, work = run.workers * run.makespan(), run.available() - run.idle()
    held = (run.end - run.start) * (1 if run.size is None else run.size)
    completed = np.average(log.has(Outcome.COMPLETED), weights=held)
    parts = {"completed tasks": work * completed}
    for name, chosen in ("failed or killed tasks", is_lost(log)), ("running tasks", in_flight(log)):
        if chosen.any():
            parts[name] = work * np.average(chosen, weights=held)
    if run.lent:
        stopped = RUN_AGAIN in log.skipped
        parts["stopped or other tasks" if stopped else "tasks of other names"] = (
            total - run.available()
        )
    before = {"start-up": idle.startup, "launch gaps": idle.gaps}
    if report.waited is None and idle.startup + idle.gaps:
        before = {"before the last start": idle.startup + idle.gaps}
    elif report.waited is not None and (unasked := idle.startup + idle.gaps - report.waited):
        before = {"while tasks waited": report.waited, "no task submitted": unasked}
    after = {"drain": idle.drain} | ({"unused": idle.unused} if idle.unused else {})
    parts |= {f"idle: {name}": spent for name, spent in (before | after).items()}
    parts["in all"] = total
    rows = [[name, cost(spent), f"{spent / total:.1%}"] for name, spent in parts.items()]
    return [Table(["spent on", cost.unit, "share"], rows), _launch_rate(report, run)]


def _launch_rate(report: Findings, run: Timeline) -> str:
    if not (span := float(run.start.max())):
        return ""
    usual = f"A task started every {format_duration(span / (len(run.start) - 1))} on average."
    if not report.launch_rate:
        return f"{usual} The log shows no limit to the launch rate."
    return f"{usual} The launcher filled the workers at {rough(report.launch_rate)} tasks a second."


def _failures(report: Findings) -> Summary:
    rows = [
        [
            group.kind or "all",
            group.how,
            f"{group.tasks:,}",
            format_duration(group.seconds / group.tasks),
        ]
        for group in report.failures[:_MOST_FAILURES]
    ]
    if rest := report.failures[_MOST_FAILURES:]:
        rows.append([f"({len(rest):,} more)", "", f"{sum(group.tasks for group in rest):,}", ""])
    return [Table(["kind", "ended as", "tasks", "after, on average"], rows)]


def _resources(report: Findings) -> Summary:
    columns = {
        "time_limit": ("time limit", format_duration),
        "longest": ("longest", format_duration),
        "memory": ("memory asked", format_memory),
        "peak_memory": ("most used", format_memory),
    }
    rows = [
        {"completed": use["kind"] or "all"}
        | {head: write(use[name]) if use[name] else "" for name, (head, write) in columns.items()}
        for use in map(asdict, report.resources)
    ]
    return [Table.of(rows)]


def _alternatives(report: Findings, cost: _Cost) -> Summary:
    base = float(report.replay.makespan())
    per_node = report.workers_per_node
    rows: dict[int, list[str]] = {}
    for replay in report.alternatives:
        size = math.ceil(replay.workers / (per_node or 1))
        rows.setdefault(replay.workers, [f"{size:,}"]).extend(
            [
                format_duration(replay.makespan),
                cost(replay.cost),
                _change(replay.cost, report.workers * base),
            ]
        )
    header = [f"{_holder(report)}s"]
    for policy in "as run", "longest-first":
        header += [f"{policy}\ntime", cost.unit, "against\nthe replay"]
    (best,) = (
        replay.makespan
        for replay in report.alternatives
        if (replay.workers, replay.policy) == (report.workers, "longest-first")
    )
    table = Table(header, [*rows.values()])
    if not best < base * (1 - LEAST_SAVING):
        return [table]
    verdict = (
        f"would have saved {format_duration(base - best)} ({1 - best / base:.1%}) and "
        f"{cost(report.workers * (base - best))} {cost.unit}"
    )
    lines = [f"Longest-first, if run times were known, {verdict}."]
    if report.has_dependencies:
        lines = [
            f"Only if no task waited for another: longest-first, on known run times, {verdict}.",
            "In a workflow, as this may be, that can be out of reach: choose a stage with --name.",
        ]
    return ["\n".join(lines), table]


def _checks(checks: tuple[Check, ...]) -> Summary:
    tally = Counter(check.holds for check in checks)
    lines = [
        f"{verdict}: {check.assumption}" + (f" ({check.evidence})" if check.evidence else "")
        for holds, verdict in _VERDICTS.items()
        for check in checks
        if check.holds is holds
    ]
    outcomes = {False: "failed", True: "held", None: "could not be checked"}
    counts = [f"{tally[holds]} {words}" for holds, words in outcomes.items() if tally[holds]]
    count = f"Of the model's {len(checks)} assumptions, {listed(counts)}."
    return ["\n".join([count, *lines])]


def _holder(report: Findings) -> str:
    return "node" if report.workers_per_node else "core" if report.by_cores else "worker"


def _change(value: float, reference: float, digits: int = 1) -> str:
    return f"{value / reference - 1:+z.{digits}%}"
