"""Which of the runs in a log is examined."""

from dataclasses import replace

import numpy as np

from .._core import checks
from ..logs import TaskLog
from ..logs.runs import number_runs
from .timeline import other_spans, timed


def one_run(log: TaskLog, run: int | str | None) -> TaskLog:
    """The run with this number, from 1; or 'all'; by default, the one with the most work."""
    if run == "all":
        return log
    number = np.zeros(len(log.elapsed), np.int64)
    if log.start is not None and log.workers is None:  # a simulated trace is one run
        log, start, end = timed(log)
        other_start, other_end = other_spans(log).T
        number = number_runs(np.r_[start, other_start], np.r_[end, other_end])[: len(start)]
        number = np.unique(number, return_inverse=True)[1]
    work = np.bincount(number, log.elapsed)
    chosen = int(work.argmax()) + 1 if run is None else checks.count(run, "run", most=len(work))
    if len(work) == 1:
        return log
    note = (
        f"The log holds {len(work):,} runs, with long pauses between them. This is run {chosen:,}"
        f"{', which has the most work' * (run is None)}; --run takes another number, or 'all'."
    )
    return replace(log.subset(number == chosen - 1, "another run"), notes=(*log.notes, note))
