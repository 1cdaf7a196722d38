"""Several attempts at one task."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import heappop, heappush
from typing import Any

import polars as pl

from .records import Records
from .tasklog import Outcome

_TASK, _ELAPSED, _OUTCOME = map(pl.col, ("task", "elapsed", "outcome"))
_STAMP_NOISE = 1.0


def number_tasks(records: Records) -> pl.Series | None:
    """Turn the labels in `task` into numbers. Return which attempts another one stands for.

    Labels can be used again, so a task's attempts do not overlap, and end with its completion.
    An attempt that was stopped says only that its task takes longer. That adds nothing to a later
    attempt that completed or is running, or to a longer one that was stopped too.
    """
    labels = records.rows["task"]
    if labels.drop_nulls().hash().n_unique() == labels.count():
        records.set(task=pl.int_range(pl.len()))
        return None
    defaults = {"outcome": Outcome.COMPLETED, "running": False, "start": None, "end": None}
    rows = records.rows.select(
        _TASK,
        _ELAPSED,
        *(n if n in records else pl.lit(value).alias(n) for n, value in defaults.items()),
    ).with_row_index("row")
    repeated = _TASK.is_not_null() & (_OUTCOME != Outcome.COMPLETED).any().over("task")
    attempts = rows.filter(repeated).sort("start", maintain_order=True)
    first = _first_attempts(attempts.select("row", "task", "start", "end", "outcome").iter_rows())
    first_row = rows["row"].clone().scatter(attempts["row"], first)
    records.set(task=first_row.rank("dense").cast(pl.Int64) - 1)
    running = pl.col("running").fill_null(False)
    stopped = (_OUTCOME == Outcome.CENSORED) & ~running
    longest = pl.when(stopped).then(_ELAPSED).rank("ordinal", descending=True).over("task") == 1
    answered = ((_OUTCOME == Outcome.COMPLETED) | running).any().over("task")
    attempts = attempts.with_columns(task=first).filter(stopped & (answered | ~longest))
    return rows["row"].is_in(attempts["row"].implode())


def _first_attempts(attempts: Iterable[tuple[Any, ...]]) -> pl.Series:
    """For each attempt, in the order of their starts, the row of its task's first."""
    first, unfinished = [], defaultdict[str, list[tuple[float, int]]](list)
    for row, label, start, end, outcome in attempts:
        heap = unfinished[label]
        is_retry = heap and (start is None or heap[0][0] <= start + _STAMP_NOISE)
        first.append(heappop(heap)[1] if is_retry else row)
        if outcome != Outcome.COMPLETED:
            heappush(heap, (end or 0.0, first[-1]))
    return pl.Series(first, dtype=pl.UInt32)
