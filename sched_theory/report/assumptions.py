"""What the model takes for granted, held against a run."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from .._core.checks import Floats, Ints
from .._core.display import counted
from .._core.units import format_duration
from ..laws.copula import mid_ranks
from ..logs import Outcome, TaskLog
from ..logs.kinds import log_times, short_label
from ..timeline.barriers import Barrier, comes_in_stretches, large_kinds
from .outcomes import is_lost
from .timeline import Timeline, sizes
from .workers import IdleSplit

_FALSE_ALARMS = 0.002
_LEAST_EFFECT = 1.1
_LEAST_TASKS = 12
_LEAST_IN_GROUP = 3
_PERIODS = (2, 10)
_SORTED_CORRELATION = 0.97
_LEAST_CORRELATION = 0.8
_LOST_SHARE = 0.05
_MOST_NAMED = 5
_ROUNDING = 0.5
"""The share of the shortest task by which rounded times may overlap."""


@dataclass(frozen=True)
class Check:
    """One assumption, and what the log says about it."""

    name: str
    assumption: str
    holds: bool | None
    """None where the log cannot tell."""
    evidence: str = ""


def check_assumptions(
    log: TaskLog,
    measured: Timeline | None,
    idle: IdleSplit | None,
    waited: float | None,
    barriers: tuple[Barrier, ...],
) -> tuple[Check, ...]:
    """Every check, for a log whose tasks are those of `measured`."""
    fair = log.subset(_is_fair_sample(log, measured), "not completed")
    order = _order(fair)
    return (
        order,
        _drift(fair, is_sorted=order.holds is False),
        _workers(fair),
        _launches(measured, idle, waited),
        _outcomes(log),
        _kinds(log),
        _sizes(log),
        _dependencies(log, barriers),
    )


def _dependencies(log: TaskLog, barriers: tuple[Barrier, ...]) -> Check:
    """Few logs list dependencies, so this fails wherever stages may have followed each other."""
    name, assumption = "dependencies", "no task waits for another"
    if log.pipeline is not None and np.bincount(log.pipeline).max() > 1:
        return Check(name, assumption, False, "the tasks are stages of pipelines")
    if log.dependencies is not None:
        return Check(name, assumption, False, "the log lists dependencies")
    if barriers:
        worst = max(barriers, key=lambda barrier: barrier.idle)
        evidence = (
            f"{counted(len(barriers), 'barrier')}: {worst.after!r} began when all of "
            f"{worst.before!r} had ended, after {format_duration(worst.time)}"
        )
        return Check(name, assumption, False, evidence)
    kinds = large_kinds(log)
    if log.kind is None or not len(kinds) or not np.ptp(log.kind):
        return Check(name, assumption, None, "the log shows no stages")
    if log.start is None:
        return Check(name, assumption, False, "its kinds of task may be stages")
    if len(kinds) < 2:
        return Check(name, assumption, None, "the log shows no stages")
    first = np.full(len(log.kinds), np.inf)
    np.minimum.at(first, log.kind, log.start)
    earliest, latest = kinds[np.argsort(first[kinds])[[0, -1]]]
    ends = log.start + log.elapsed
    if first[latest] < ends[log.kind != latest].min() - _ROUNDING * log.elapsed.min():
        return Check(name, assumption, True)
    one, other = (short_label(log.kinds[k]) for k in (latest, earliest))
    return Check(name, assumption, False, f"{one!r} began after {other!r}, and may depend on it")


def _is_fair_sample(log: TaskLog, measured: Timeline | None) -> NDArray[np.bool_]:
    """Completed tasks, without those that began so near a kill that only short ones could end."""
    completed = log.has(Outcome.COMPLETED)
    if measured is None or not (len(log.censored) and completed.any()):
        return completed
    cutoff = measured.makespan() - np.quantile(log.durations, 0.99)
    was_stopped = (measured.end[log.has(Outcome.CENSORED)] > cutoff).any()
    return completed & (measured.start <= cutoff) if was_stopped else completed


def _order(log: TaskLog) -> Check:
    name, assumption = "order", "tasks come in random order"
    if len(log.elapsed) < _LEAST_TASKS or not np.ptp(log.elapsed):
        return Check(name, assumption, None, "too few different run times")
    if comes_in_stretches(log):
        return Check(name, assumption, False, "the kinds of task come one after another")
    place = np.arange(len(log.elapsed), dtype=float) if log.start is None else log.start
    if not np.ptp(place):
        return Check(name, assumption, None, "all tasks started at once")
    places = mid_ranks(place)
    correlation = np.corrcoef(places, mid_ranks(log.elapsed))[0, 1]
    # Tasks that start together hide their order, which lowers the most that can be seen.
    most = places.std() / np.arange(len(places)).std()
    if abs(correlation) < max(_SORTED_CORRELATION * most, _LEAST_CORRELATION):
        return Check(name, assumption, True)
    policy = "longest-first" if correlation < 0 else "shortest-first"
    evidence = f"the input was already sorted, {policy}, or run times drift steadily"
    return Check(name, assumption, False, f"{evidence}: rank correlation {correlation:.2f}")


def _drift(log: TaskLog, is_sorted: bool) -> Check:
    name, assumption = "drift", "run times do not drift with start time"
    if log.start is None:
        return Check(name, assumption, None, "the log has no start times")
    if is_sorted or len(log.elapsed) < _LEAST_TASKS:
        return Check(name, assumption, None, "sorted input" if is_sorted else "too few tasks")
    share, logs = mid_ranks(log.start) / len(log.start), _within_kind(log)
    ranks = mid_ranks(logs)
    findings = []
    for periods in _PERIODS:
        period = (share * periods).astype(np.int64)
        for group, factor in _outliers(logs, ranks, period, either_way=True):
            starts = log.start[period == group] - log.start.min()
            first, last = format_duration(starts.min()), format_duration(starts.max())
            when = f"between {first} and {last}" if first != last else f"at {first}"
            when = when if starts.any() else "first, all at once,"
            evidence = f"tasks that started {when} took {factor:.2f}x as long as the rest"
            findings.append((abs(np.log(factor)), evidence))
    return Check(name, assumption, not findings, max(findings)[1] if findings else "")


def _workers(log: TaskLog) -> Check:
    name, assumption = "workers", "all workers are equally fast"
    groupings = [
        (what, labels, names)
        for what, labels, names in (
            ("host", log.host, log.host_names),
            ("worker", log.worker, log.worker_names),
        )
        if labels is not None and np.sum(np.bincount(labels) >= _LEAST_IN_GROUP) > 1
    ]
    if not groupings:
        return Check(name, assumption, None, "the log names no two workers or hosts to compare")
    logs = _within_kind(log)
    ranks = mid_ranks(logs)
    for what, labels, names in groupings:
        if slow := _outliers(logs, ranks, labels, either_way=False):
            listed = ", ".join(
                f"{short_label(names[k]) if names else k} ({factor:.2f}x)"
                for k, factor in slow[:_MOST_NAMED]
            )
            evidence = f"{counted(len(slow), f'slow {what}')}: {listed}"
            return Check(name, assumption, False, evidence)
    return Check(name, assumption, True)


def _launches(measured: Timeline | None, idle: IdleSplit | None, waited: float | None) -> Check:
    name, assumption = "launches", "a free worker gets a task at once"
    if measured is None or idle is None:
        return Check(name, assumption, None, "the log has no start times")
    lost = (idle.startup + idle.gaps if waited is None else waited) / measured.available()
    if lost <= _LOST_SHARE:
        return Check(name, assumption, True)
    if waited is None:
        evidence = f"{lost:.0%} of the workers' time was idle before the last start, but with no "
        return Check(name, assumption, None, evidence + "submit times no task is known to wait")
    per_task = format_duration(waited / len(measured.start))
    evidence = (
        f"{lost:.0%} of the workers' time, or {per_task} a task, passed while tasks waited: "
        "a slow launcher, dependencies, tasks of unequal size or a shared cluster"
    )
    return Check(name, assumption, False, evidence)


def _outcomes(log: TaskLog) -> Check:
    lost = log.elapsed[is_lost(log)]
    evidence = (
        f"{len(log.failed):,} failed and {len(lost) - len(log.failed):,} killed tasks took "
        f"{lost.sum() / (log.elapsed.sum() or 1):.1%} of the work"
    )
    return Check("outcomes", "every task completes", not len(lost), evidence if len(lost) else "")


def _kinds(log: TaskLog) -> Check:
    name, assumption = "kinds", "the tasks are of one kind"
    if log.kind is None:
        return Check(name, assumption, None, "the log has no names or stages")
    evidence = "very different kinds are mixed"
    return Check(name, assumption, not log.is_mixed, evidence if log.is_mixed else "")


def _sizes(log: TaskLog) -> Check:
    name, assumption = "sizes", "all tasks need the same number of cores"
    if log.cores is None:
        return Check(name, assumption, None, "the log gives no cores")
    if not np.ptp(log.cores):
        return Check(name, assumption, True)
    counted = "but each had one named worker" if sizes(log) is None else "so a worker is a core"
    evidence = f"they held {log.cores.min():,} to {log.cores.max():,}, {counted}"
    return Check(name, assumption, False, evidence)


def _within_kind(log: TaskLog) -> Floats:
    """Logarithms of run times, less the mean for their kind where kinds have many tasks."""
    logs = log_times(log.elapsed)
    if log.kind is None or len(logs) < _LEAST_TASKS * len(log.kinds):
        return logs
    means = np.bincount(log.kind, logs) / np.maximum(np.bincount(log.kind), 1)
    return logs - means[log.kind]


def _outliers(
    logs: Floats, ranks: Floats, group: Ints, either_way: bool
) -> list[tuple[int, float]]:
    """Groups that a rank-sum test sets apart, with their factor over the rest, largest first."""
    total, members = len(logs), np.bincount(group)
    (tested,) = np.nonzero((members >= _LEAST_IN_GROUP) & (members < total))
    if not len(tested) or not np.ptp(ranks):
        return []
    size = members[tested]
    excess = np.bincount(group, ranks - ranks.mean())[tested]
    z = excess / (ranks.std() * np.sqrt(size * (total - size) / (total - 1)))
    sums = np.bincount(group, logs)[tested]
    shift = sums / size - (logs.sum() - sums) / (total - size)
    bound = NormalDist().inv_cdf(1 - _FALSE_ALARMS / (2 * len(tested)))
    stands_out = (abs(z) > bound) & (shift * np.sign(z) > np.log(_LEAST_EFFECT))
    chosen = np.flatnonzero(stands_out & (either_way | (z > 0)))
    return [(int(tested[i]), float(np.exp(shift[i]))) for i in chosen[np.argsort(-shift[chosen])]]
