"""What a log shows of its tasks beyond their run times, which advice must allow for."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from ..logs import Outcome, TaskLog

# Less than this is within a forecast's own error, and mostly tasks that crashed at once.
_LEAST_FAILURE = 0.01
_SLOWEST_UNEVEN_LAUNCH = 3.0


class Usage(NamedTuple):
    """Of two values, the larger is the more cautious."""

    cores: float = 1.0
    """Averaged over the time that the tasks ran."""
    failure: float = 0.0
    """The share of that time which went to failed attempts, apart from any `overlong` ones."""
    failure_error: float = 0.0
    """The relative standard error that this leaves in the total work."""
    failed: float = 0.0
    """The share of the attempts that failed."""
    lost: float = 0.0
    """The share of the tasks that never completed, where the log shows that they were retried."""
    launch_gap: float = 0.0
    """The seconds between launches, where the launcher held tasks back."""


def largest(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(max, zip(*usages, strict=True)))


def usage_of(log: TaskLog, longest: float) -> Usage:
    """An attempt that failed after more than `longest` is a run time of its own."""
    time, failed = log.holding, log.has(Outcome.FAILED)
    if not (total := time.sum()):
        return Usage()
    cores = 1.0 if log.cores is None else float(np.dot(time, log.cores) / total)
    wasted = time[failed & (time <= longest)]
    useful = max(total - wasted.sum(), 1e-3 * total)
    failure = min(round(float(wasted.sum() / total), 3), 0.999)
    error = np.sqrt((wasted**2).sum() * useful / total) / total
    return Usage(
        round(cores, 1),
        *((failure, float(error)) if failure >= _LEAST_FAILURE else (0.0, 0.0)),
        float(failed.mean()),
        _lost(log),
        _launch_gap(log),
    )


def _lost(log: TaskLog) -> float:
    if log.task is None or (attempts := np.bincount(log.task)).max() < 2:
        return 0.0
    failures = np.bincount(log.task, log.has(Outcome.FAILED))
    return float(np.mean((failures == attempts)[attempts > 0]))


def _launch_gap(log: TaskLog) -> float:
    """The pace of the starts that a free worker waited for, if no starts ever came much faster."""
    if log.start is None or (timed := ~np.isnan(log.start)).sum() < 5:
        return 0.0
    start, end = np.sort(log.start[timed]), np.sort((log.start + log.holding)[timed])

    def running(t: Floats) -> Ints:
        return start.searchsorted(t, "right") - end.searchsorted(t, "right")

    gaps = np.diff(start)
    at_once = running(start[:-1] + gaps / 2)
    whole_seconds = not (start % 1).any()
    # Starts in the same second are spaced too, though the log cannot show it.
    waited = gaps[(at_once < running(start).max()) | ((gaps == 0) & whole_seconds)][:1000]
    if len(waited) < 4 or waited.sum() < (4 if whole_seconds else 0.02):
        return 0.0
    gap = float(np.minimum(waited, max(3 * np.median(waited), whole_seconds)).mean())
    is_even = waited.std() < 0.3 * gap
    window = min(max(len(waited) // 2, 2), max(20, round(4 * whole_seconds / (gap or 1))))
    fastest = (np.min(start[window:] - start[:-window]) + whole_seconds) / window
    # Uneven and slow starts are a queue's, or wait for dependencies.
    is_launcher = is_even or (len(waited) >= 10 and gap <= _SLOWEST_UNEVEN_LAUNCH)
    return float(f"{gap:.2g}") if is_launcher and gap <= 2.5 * fastest else 0.0
