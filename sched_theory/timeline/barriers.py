"""Signs that a run went stage by stage."""

from dataclasses import dataclass

import numpy as np

from .._core.checks import Ints
from ..logs import TaskLog
from ..logs.kinds import short_label
from .occupancy import Occupancy

LEAST_IN_STAGE = 12
_PROMPT = 60.0
"""A stage that waits for another starts within this many seconds of its end, or 1% of the run."""


@dataclass(frozen=True)
class Barrier:
    """A moment at which all tasks so far had ended, and other kinds of task began at once."""

    time: float
    before: str
    after: str
    idle: float
    """Worker-seconds, from the last start before it to the first start after it."""


def large_kinds(log: TaskLog) -> Ints:
    """Those with enough tasks to be stages, if they make up the log. Unrelated jobs have none."""
    if log.kind is None:
        return np.empty(0, np.int64)
    tasks = np.bincount(log.kind)
    (large,) = np.nonzero(tasks >= LEAST_IN_STAGE)
    return large if tasks[large].sum() >= 0.9 * len(log.kind) else large[:0]


def barriers(log: TaskLog, run: Occupancy, workers: int) -> tuple[Barrier, ...]:
    """Those that follow a stage of many tasks."""
    if log.kind is None or not len(large := large_kinds(log)):
        return ()
    order = np.argsort(run.start, kind="stable")
    kind, start, latest = log.kind[order], run.start[order], np.maximum.accumulate(run.end[order])
    last_of_kind = np.zeros(len(log.kinds), np.int64)
    last_of_kind[kind] = np.arange(len(kind))
    all_begun = np.maximum.accumulate(last_of_kind[kind]) == np.arange(len(kind))
    pause = start[1:] - latest[:-1]
    is_prompt = (pause >= 0) & (pause <= max(_PROMPT, 0.01 * latest[-1]))
    stops = []
    for i in np.flatnonzero(all_begun[:-1] & is_prompt & np.isin(kind[:-1], large)):
        idle = workers * (start[i + 1] - start[i]) - np.diff(run.work(start[i : i + 2]))[0]
        names = (short_label(log.kinds[k]) for k in kind[i : i + 2])
        stops.append(Barrier(float(latest[i]), next(names), next(names), max(float(idle), 0.0)))
    return tuple(stops)


def comes_in_stretches(log: TaskLog) -> bool:
    """Whether the kind changes from one start to the next far more rarely than by chance."""
    if log.kind is None or log.start is None or len(large_kinds(log)) < 2:
        return False
    shuffled = np.random.default_rng(0).permutation(len(log.kind))  # ties say nothing
    kind = log.kind[shuffled][np.argsort(log.start[shuffled], kind="stable")]
    by_chance = len(kind) * (1 - np.sum((np.bincount(kind) / len(kind)) ** 2))
    return bool(np.count_nonzero(np.diff(kind)) < by_chance / 2)
