"""The task log of `sched-theory run`."""

import polars as pl

from ..files import BadCell
from ..records import Records
from ..runlog import FORMAT, OUTCOMES, PILOT, STARTED, check_header
from ..settings import Settings
from ..sources import Source
from ..values.outcomes import exit_code_in

_NUMBERS = ("start", "elapsed")
_TEXTS = ("task", "status", "stage", "pipeline", "host", "worker", "exit", PILOT)


def recognises(source: Source, settings: Settings) -> bool:
    return source.head[0].startswith("{") and f'"{FORMAT}"' in source.head[0]


def read(source: Source, settings: Settings) -> Records:
    check_header(source.head[0])
    if source.unfinished:
        raise source.cut_off()
    # Field by field, a damaged line gives nulls, and so can be named.
    fields = {name: pl.col("text").str.json_path_match(f"$.{name}") for name in _NUMBERS + _TEXTS}
    rows = source.lines(skip=1).select("line", **fields)
    records = Records(rows.rename({"task": "name"}), "elapsed")
    records.set(
        **{name: pl.col(name).cast(pl.Float64, strict=False) for name in _NUMBERS},
        outcome=pl.col("status").replace_strict(OUTCOMES, default=None, return_dtype=pl.Int8),
    )
    records.set(
        end=pl.col("start") + pl.col("elapsed"),
        id=pl.col("name"),
        is_random=pl.col(PILOT).eq_missing("true"),
    )
    is_start = pl.col("status").eq_missing(STARTED)
    damaged = records.rows.filter(~is_start, pl.col("end").is_null() | pl.col("outcome").is_null())
    if not damaged.is_empty():
        raise BadCell(damaged["line"][0], "this is no task's record: mend or remove the line")
    records.lists_all = records.rows.select((is_start & pl.col("start").is_not_null()).any()).item()
    # A record with no time was written as the task before it ended, or as the run began.
    start = pl.coalesce("start", pl.col("end").forward_fill(), pl.col("start").min())
    is_open = pl.col("name").is_last_distinct() & pl.col("name").is_not_null()
    records.rows = records.rows.with_columns(start=start).filter(~is_start | is_open)
    records.set(task=pl.col("name"), exit_code=exit_code_in(pl.col("exit").replace("-1", "129")))
    # Such a record may give no stage, which a task's name ends in.
    stages = records.rows["stage"].drop_nulls().unique()
    ending = pl.col("name").str.extract("([^/]*)$")
    known = pl.when(ending.is_in(stages.implode())).then(ending)
    records.set(stage=pl.coalesce("stage", known, pl.lit(stages[0] if len(stages) == 1 else None)))
    records.mark_running(is_start)
    return records
