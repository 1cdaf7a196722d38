"""How tasks failed, and what they asked for against what they used."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core.checks import Floats
from ..logs import Outcome, TaskLog
from ..logs.kinds import short_label

_MEANINGS = {
    124: "stopped by timeout",
    126: "not executable",
    127: "command not found",
    134: "SIGABRT",
    137: "SIGKILL, often for lack of memory",
    139: "SIGSEGV",
    143: "SIGTERM",
}
_MOST_KINDS = 10
_NEAR_THE_LIMIT = 0.9
"""Nextflow has Slurm stop a task half a minute or more before its limit."""


@dataclass(frozen=True)
class FailureGroup:
    """The attempts of one kind that failed or were killed with one exit code."""

    kind: str | None
    exit_code: int | None
    killed: bool
    tasks: int
    seconds: float
    """For which they held their workers."""
    timed_out: bool = False
    """Whether they were killed at their own time limit."""
    retried: int = 0
    """Those after which the task was run again."""

    @property
    def how(self) -> str:
        if self.timed_out:
            return "a time-out" + f" (exit {self.exit_code})" * bool(self.exit_code)
        if not self.exit_code:
            return "killed" if self.killed else "failed"
        meaning = _MEANINGS.get(self.exit_code)
        return f"exit {self.exit_code}" + (f" ({meaning})" if meaning else "")


@dataclass(frozen=True)
class ResourceUse:
    """The most that a completed task of one kind asked for and used. None is not logged."""

    kind: str | None
    time_limit: float | None
    longest: float | None
    memory: float | None
    peak_memory: float | None


def in_flight(log: TaskLog) -> NDArray[np.bool_]:
    return np.zeros(len(log.elapsed), bool) if log.running is None else log.running


def is_lost(log: TaskLog) -> NDArray[np.bool_]:
    """Failed or killed. A running task is neither."""
    return ~log.has(Outcome.COMPLETED) & ~in_flight(log)


def failure_groups(log: TaskLog) -> tuple[FailureGroup, ...]:
    """Those that took the most time come first."""
    lost, zeros = is_lost(log), np.zeros(len(log.elapsed))
    code = zeros if log.exit_code is None else np.nan_to_num(log.exit_code)
    killed = log.has(Outcome.CENSORED)
    at_limit = False if log.time_limit is None else log.holding >= _NEAR_THE_LIMIT * log.time_limit
    columns = zeros if log.kind is None else log.kind, code, killed, killed & at_limit
    keys, group = np.unique(np.column_stack(columns)[lost], axis=0, return_inverse=True)
    sums = (np.bincount(group, w[lost]).tolist() for w in (zeros + 1, log.holding, _retried(log)))
    groups = (
        FailureGroup(
            _label(log, int(kind)),
            int(code) or None,
            bool(killed),
            int(n),
            time,
            bool(late),
            int(again),
        )
        for (kind, code, killed, late), n, time, again in zip(keys, *sums, strict=True)
    )
    return tuple(sorted(groups, key=lambda group: -group.seconds))


def _retried(log: TaskLog) -> NDArray[np.bool_]:
    """Whether another attempt at the same task came later."""
    retried = np.zeros(len(log.elapsed), bool)
    if log.task is not None:
        order = np.lexsort((np.arange(len(retried)) if log.start is None else log.start, log.task))
        retried[order[:-1]] = np.diff(log.task[order]) == 0
    return retried


def resource_use(log: TaskLog) -> tuple[ResourceUse, ...]:
    """For the kinds with the most work, if the log shows any limit or memory."""
    completed = log.has(Outcome.COMPLETED)
    if log.time_limit is None and log.memory is None and log.peak_memory is None:
        return ()
    kind = np.zeros(len(completed), np.int64) if log.kind is None else log.kind
    work = np.bincount(kind[completed], log.elapsed[completed])
    columns = log.time_limit, log.elapsed, log.memory, log.peak_memory
    return tuple(
        ResourceUse(_label(log, k), *(_most(column, completed & (kind == k)) for column in columns))
        for k in np.argsort(-work, kind="stable")[:_MOST_KINDS]
        if work[k]
    )


def _most(values: Floats | None, chosen: NDArray[np.bool_]) -> float | None:
    return None if values is None else float(np.fmax.reduce(values[chosen], initial=0)) or None


def _label(log: TaskLog, kind: int) -> str | None:
    return short_label(log.kinds[kind]) if log.kinds else None
