"""Tasks that were killed at a time limit, in a file that does not say how any task ended."""

import numpy as np
import polars as pl

from .._core.checks import Floats
from .._core.units import format_duration
from .records import Records
from .tasklog import Outcome

_LATENESS = 0.02
"""A scheduler kills a task somewhat after its limit."""
_NEIGHBOURS = 10
_LEAST_PILE = 3
_LEAST_REACH = 0.02
"""Times that are all far below the pile are tasks that exit at once, and no spread up to it."""


def censor_at_limit(records: Records) -> None:
    """Mark the tasks that reach their own limit or, where none is logged, pile up at the top."""
    elapsed = pl.col("elapsed")
    if "time_limit" in records:
        records.mark(elapsed >= pl.col("time_limit"), Outcome.CENSORED)
    elif limit := _pile_up(records.rows["elapsed"].drop_nulls().to_numpy()):
        records.mark(elapsed >= limit, Outcome.CENSORED)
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
    found, most = None, 0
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
            found, most = float(limit), pile
    return found
