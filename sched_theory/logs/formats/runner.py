"""The task log of `sched-theory run`."""

import polars as pl

from ..errors import BadCell
from ..records import Records
from ..runlog import FORMAT, OUTCOMES, STARTED, check_header
from ..settings import Settings
from ..sources import Source

_NUMBERS = ("start", "elapsed")
_TEXTS = ("task", "status", "stage", "pipeline", "host", "worker")


def recognises(source: Source, settings: Settings) -> bool:
    return source.head[0].startswith("{") and f'"{FORMAT}"' in source.head[0]


def read(source: Source, settings: Settings) -> Records:
    check_header(source.head[0])
    if source.unfinished:
        raise source.cut_off()
    # Field by field, a damaged line gives nulls, and so can be named.
    fields = {name: pl.col("text").str.json_path_match(f"$.{name}") for name in _NUMBERS + _TEXTS}
    rows = source.lines(skip=1).select("line", **fields)
    rows = rows.filter(pl.col("status").ne_missing(STARTED))
    records = Records(rows.rename({"task": "name"}), "elapsed")
    records.set(
        **{name: pl.col(name).cast(pl.Float64, strict=False) for name in _NUMBERS},
        outcome=pl.col("status").replace_strict(OUTCOMES, default=None, return_dtype=pl.Int8),
    )
    records.set(end=pl.col("start") + pl.col("elapsed"), id=pl.col("name"))
    damaged = records.rows.filter(pl.col("end").is_null() | pl.col("outcome").is_null())
    if not damaged.is_empty():
        raise BadCell(damaged["line"][0], "this is no task's record: mend or remove the line")
    return records
