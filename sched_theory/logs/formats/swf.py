"""The Standard Workload Format: 18 numbers a job, with -1 for unknown."""

import re

import polars as pl

from ..files import BadCell
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tasklog import Outcome
from ..values.amounts import KIB

_FIELD_COUNT = 18
_FIELDS = {"submit": 2, "wait": 3, "elapsed": 4, "cores": 5, "status": 11, "program": 14}
_FIELDS |= {"job": 1, "peak_memory": 7, "asked_cores": 8, "time_limit": 9, "memory": 10}
_OUTCOMES = {1: Outcome.COMPLETED, 0: Outcome.FAILED, 5: Outcome.CENSORED}
# A part that is to be continued, and the last of a job that completed or failed.
_OUTCOMES |= {2: Outcome.CENSORED, 3: Outcome.COMPLETED, 4: Outcome.FAILED}
_PARTS = [2, 3, 4]
_ROW = rf"\s*\d+(\s+-?[\d.]+){{{_FIELD_COUNT - 1}}}"


def recognises(source: Source, settings: Settings) -> bool:
    if source.shows(r";\s*(Version|Computer|MaxJobs|MaxProcs|MaxNodes|UnixStartTime):"):
        return True
    rows = [line for line in source.head if line.strip() and not line.startswith(";")][:3]
    return bool(rows) and all(re.match(_ROW, row) and "-1" in row.split() for row in rows)


def read(source: Source, settings: Settings) -> Records:
    text = pl.col("text")
    lines = source.lines().filter(~text.str.contains(r"^\s*[;#]"))
    if len(bad := lines.filter(~text.str.contains(f"^{_ROW}"))):
        raise BadCell(bad["line"][0], f"a job needs {_FIELD_COUNT} numbers: mend or remove it")
    lines = lines.with_columns(text.str.extract_all(r"\S+"))
    numbers = {
        name: text.list.get(field - 1).cast(pl.Float64, strict=False)
        for name, field in _FIELDS.items()
    }
    known = {name: pl.when(number >= 0).then(number) for name, number in numbers.items()}
    records = Records(lines.select("line", **known))
    origin = re.search(r"UnixStartTime:\s*(\d+)", "\n".join(source.head))
    status = pl.col("status").cast(pl.Int64)
    submit = pl.col("submit") + (float(origin[1]) if origin else 0.0)
    cores = pl.col("cores").fill_null(pl.col("asked_cores"))
    records.set(
        **{name: pl.col(name) * KIB * cores for name in ("memory", "peak_memory")},  # each core's
        cores=cores,
        submit=submit,
        start=submit + pl.col("wait"),
        end=pl.lit(None, pl.Float64),
        stage=pl.col("program").cast(pl.Int64).cast(pl.String),
        outcome=status.replace_strict(_OUTCOMES, default=None, return_dtype=pl.Int8),
    )
    is_part = status.is_in(_PARTS).fill_null(False)
    if records.rows.select(is_part.any()).item():
        records.skip(
            is_part & ~is_part.all().over("job"), "part of a job that has a row of its own"
        )
        whole = {"elapsed": pl.sum("elapsed"), "outcome": pl.last("outcome")}
        records.set(
            **{n: pl.when(is_part).then(v.over("job")).otherwise(n) for n, v in whole.items()}
        )
        records.skip(is_part & ~pl.col("job").is_first_distinct(), "later part of a job")
    records.skip(pl.col("elapsed").is_null(), "no run time")
    if records.rows["outcome"].is_not_null().any():  # a model's jobs have no status at all
        records.skip(pl.col("outcome").is_null(), "unknown status")
    return records
