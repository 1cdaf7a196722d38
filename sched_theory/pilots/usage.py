"""What a log shows of its tasks beyond their run times, which advice must allow for."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._core import checks
from .._core.checks import Floats
from ..logs import Outcome, TaskLog
from ..model.machines import Machine
from ..model.needs import Needs, memory_size
from ..timeline.gaps import launch_gap

# Less than this is within a forecast's own error, and mostly tasks that crashed at once.
_LEAST_FAILURE = 0.01
_BUSY_SLACK = 0.25
"""A task may keep this much more than a core busy, as with a helper thread, and fit on one."""
MEMORY_MARGIN = 1.2
"""What to ask for, over the most memory that a task used."""


class Usage(NamedTuple):
    """Of two values, the larger is the more cautious."""

    cores: float = 1.0
    """Averaged over the time that the completed tasks ran."""
    memory: float = 0.0
    """The most bytes that a completed task asked for or else a fifth more than it used."""
    gpus: float = 0.0
    nodes: float = 0.0
    failure: float = 0.0
    """The share of all time which went to failed attempts, apart from any that hung."""
    failure_error: float = 0.0
    """The relative standard error that this leaves in the total work."""
    failed: float = 0.0
    """The share of the attempts that failed."""
    lost: float = 0.0
    """The share of the tasks that never completed, where the log shows that they were retried."""
    launch_gap: float = 0.0
    """The seconds between launches, where the launcher held tasks back."""
    cpus: float = 0.0
    """In place of `cores`, where the log counts a scheduler's CPUs, which may be threads."""
    is_memory_measured: bool = False
    """Whether `memory` follows what tasks used, so that a later one may well use more."""


def largest(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(max, zip(Usage(), *usages, strict=True)))


def usage_of(log: TaskLog, longest: float) -> Usage:
    """An attempt that failed after more than `longest` is a run time of its own."""
    time, failed = log.holding, log.has(Outcome.FAILED)
    if not (total := time.sum()):
        return Usage()
    useful_time = time * log.has(Outcome.COMPLETED) + 1e-300
    cores = round(_cores(log, useful_time), 1)
    wasted = time[failed & (time <= longest)]
    useful = max(total - wasted.sum(), 1e-3 * total)
    failure = min(round(float(wasted.sum() / total), 3), 0.999)
    error = np.sqrt((wasted**2).sum() * useful / total) / total
    asked, used = (_of_completed(log, memory) for memory in (log.memory, log.peak_memory))
    return Usage(
        1.0 if log.counts_threads else cores,
        asked or MEMORY_MARGIN * used,
        _of_completed(log, log.gpus),
        _of_completed(log, log.nodes, 0.5),
        *((failure, float(error)) if failure >= _LEAST_FAILURE else (0.0, 0.0)),
        float(failed.mean()),
        _lost(log),
        launch_gap(log),
        cores * log.counts_threads,
        bool(used and not asked),
    )


def _cores(log: TaskLog, weights: Floats) -> float:
    """Those that tasks held; or else those that they kept busy, as fewer would slow them."""
    if log.cores is not None:
        return float(np.average(log.cores, weights=weights))
    if log.busy_cores is None or not (known := np.isfinite(log.busy_cores)).any():
        return 1.0
    busy = np.average(log.busy_cores[known], weights=weights[known])
    return max(float(np.ceil(busy - _BUSY_SLACK)), 1.0)


def _of_completed(log: TaskLog, values: Floats | None, level: float = 1.0) -> float:
    known = () if values is None else values[log.has(Outcome.COMPLETED) & np.isfinite(values)]
    return float(np.quantile(known, level, method="lower")) if len(known) else 0.0


def _lost(log: TaskLog) -> float:
    if log.task is None or (attempts := np.bincount(log.task)).max() < 2:
        return 0.0
    failures = np.bincount(log.task, log.has(Outcome.FAILED))
    return float(np.mean((failures == attempts)[attempts > 0]))


def needs_of(
    usage: Usage,
    machine: Machine,
    cores: float | None,
    memory: float | str | None,
    gpus: float | None,
) -> Needs:
    """What a task needs, from the user or else from the log.

    A scheduler's CPUs may be hardware threads. Where jobs get whole nodes, and in a table, they
    show only as more cores than a node has: that is all of it.
    """
    per_core = (usage.cpus and machine.logged_threads) or machine.threads_per_core
    held = max(usage.cores, usage.cpus / (1 if machine.whole_nodes else per_core))
    threads = (machine.cores_per_node + machine.reserved_cores) * per_core
    is_whole = cores is None and machine.cores_per_node < held <= threads
    logged = machine.cores_per_node if is_whole else held
    spans = int(usage.nodes) if usage.nodes > 1 and machine.name and cores is None else 0
    return Needs(
        logged if cores is None else cores,
        min(usage.memory, machine.memory_per_node if is_whole else checks.MAX_COUNT**2)
        if memory is None
        else memory_size(memory),
        usage.gpus if gpus is None else gpus,
        spans or int(is_whole),
    )
