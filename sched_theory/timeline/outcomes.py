"""What a file leaves unsaid of its tasks' ends: kills at a limit, and the age of a running task."""

import numpy as np
import polars as pl

from .._core.checks import Floats
from .._core.units import format_duration
from ..logs.records import Records
from ..logs.tasklog import Outcome
from .occupancy import number_runs

_ELAPSED, _START, _END, _OUTCOME = map(pl.col, ("elapsed", "start", "end", "outcome"))
_LATENESS = 0.02
"""A scheduler kills a task somewhat after its limit."""
_NEIGHBOURS = 10
_LEAST_PILE = 3
_LEAST_REACH = 0.02
"""Times that are all far below the pile are tasks that exit at once, and no spread up to it."""


def censor_at_limit(records: Records) -> None:
    """Mark the tasks that reach their own limit or, where none is logged, pile up at the top."""
    if "time_limit" in records:
        records.mark(pl.col("time_limit") <= _ELAPSED, Outcome.CENSORED)
    elif limit := _pile_up(records.rows["elapsed"].drop_nulls().to_numpy()):
        records.mark(limit <= _ELAPSED, Outcome.CENSORED)
        records.notes.append(
            f"Run times pile up at {format_duration(limit)}, so those tasks count as killed at a "
            "time limit. If they completed, give success='*' or --success '*'."
        )


def _pile_up(times: Floats) -> float | None:
    """The longest time or a round one just below it, if far more tasks end there than before."""
    longest = float(times.max(initial=0))
    near = times[times >= longest / (1 + _LATENESS)]
    if len(near) < _LEAST_PILE or longest <= 0:
        return None
    steps = (3600, 900, 300, 60, 10 ** np.floor(np.log10(longest)))
    rounded = [t for step in steps if (t := longest // step * step) * (1 + _LATENESS) >= longest]
    piled, most = None, 0
    for limit in sorted({*rounded, longest}, reverse=True):
        pile, below = int(np.sum(near >= limit)), times[times < limit]
        if pile < _LEAST_PILE + 2 * (limit not in rounded):
            continue
        values, counts = np.unique(below, return_counts=True)
        if len(values) < _NEIGHBOURS or values[-1] < _LEAST_REACH * limit:
            continue
        width = longest - limit
        if width and pile > np.sum(below < limit - _NEIGHBOURS * width):  # a narrow law's own peak
            continue
        usual = max(counts[-_NEIGHBOURS:].max(), np.sum(below >= limit - _NEIGHBOURS * width))
        if pile >= _LEAST_PILE * usual and pile > most:
            piled, most = float(limit), pile
    return piled


def age_running_tasks(records: Records) -> None:
    """A task with no end has run at least until the last time in its own run."""
    if not ("start" in records and "outcome" in records):
        return
    running = (_OUTCOME == Outcome.CENSORED) & _ELAPSED.is_null() & _START.is_not_null()
    if not records.rows.select(running.any()).item():
        return
    start = _START.fill_null(_END - _ELAPSED).fill_null(_START.min())
    last = pl.max_horizontal(start, _END.fill_null(_START + _ELAPSED))
    if "run" in records and not records.rows["run"].has_nulls():
        run = records.rows["run"]
    else:
        run = pl.Series(number_runs(*records.rows.select(start, last=last).to_numpy().T))
    records.mark_running(running)
    so_far = last.max().over(pl.lit(run)) - _START
    records.set(elapsed=pl.when(running).then(so_far).otherwise(_ELAPSED))
