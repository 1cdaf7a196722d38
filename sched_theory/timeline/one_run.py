"""The rows of a log that make up one whole run of its workflow."""

from dataclasses import replace

import numpy as np

from ..logs.tasklog import TaskLog
from .occupancy import number_runs

IN_FLIGHT = "still running"
_SAME_WORK = 0.8


def one_run(log: TaskLog) -> TaskLog | None:
    """With its cached tasks and stopped attempts. None if it holds runs of different stages."""
    log = _without_repeats(log.whole or log)
    last = _last_run(log)
    if last is None and log.dependencies is None:
        return None
    return _spliced(last or log)


def _last_run(log: TaskLog) -> TaskLog | None:
    if log.start is None or log.kind is None:
        return log
    began = log.start if log.submit is None else np.fmin(log.start, log.submit)
    timed = np.isfinite(log.start) & (True if log.cached is None else ~log.cached)
    if not timed.any():
        return None if log.cached is None else log
    run = np.zeros(len(timed), np.int64)
    run[timed] = number_runs(began[timed], (log.start + log.holding)[timed])
    last = ~timed | (run == run.max())
    has_all = np.isin(log.kind, log.kind[last])
    if log.holding[has_all].sum() < _SAME_WORK * log.holding.sum():
        return None
    return log.subset(last, "in an earlier run")


def _spliced(log: TaskLog) -> TaskLog:
    """Cached tasks are moved up to the run that resumed them, as if it had never stopped."""
    if log.cached is None or log.start is None:
        return log
    began = log.start if log.submit is None else np.fmin(log.start, log.submit)
    rows = np.argsort(began, kind="stable")[: np.isfinite(began).sum()]
    rows = rows[: 1 + np.r_[log.cached[rows], False].argmin()]
    ended = np.fmax.accumulate((log.start + log.holding)[rows])
    pauses, shift = np.fmax(began[rows][1:] - ended[:-1], 0), np.zeros(len(began))
    shift[rows[:-1]] = pauses[::-1].cumsum()[::-1]
    submit, end = (None if stamps is None else stamps + shift for stamps in (log.submit, log.end))
    return replace(log, submit=submit, start=log.start + shift, end=end)


def _without_repeats(log: TaskLog) -> TaskLog:
    """Snakemake's benchmark of a job has a row for each repeat."""
    if log.format != "snakemake" or log.start is not None:
        return log
    rows = {name: row for row, name in enumerate(log.name.tolist())}
    return log.subset(
        np.isin(np.arange(len(log.name)), list(rows.values())), "a benchmark's repeat"
    )
