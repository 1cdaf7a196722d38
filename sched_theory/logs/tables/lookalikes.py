"""Columns that are named like run times, but may hold something else."""

import re

import polars as pl

from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..values.stamps import EPOCH_SECONDS
from .headers import columns_for, heading

_ROUND_LIMIT = 300
_LEAST_RISING = 6
_CONFIRM = "if they are run times, choose it with column= or --column"
_NOT_A_UNIT = "wall|real|total|elapsed|clock|:"


def refuse_unclear_points(records: Records, source: Source) -> None:
    """Semicolons often go with points between thousands: 1.250 beside 980, or beside 12,5."""
    cells = records.rows["elapsed"]
    has_point = cells.str.contains(".", literal=True)
    if not (has_point.any() and cells.str.contains(r"^(0|[1-9]\d{0,2}(\.\d{3})*)$").all()):
        return
    if not has_point.all() or source.shows(r".*\d,\d"):
        line, cell = records.rows.filter(has_point).select("line", "elapsed").row(0)
        raise ValueError(
            f"line {line}: the point in {cell!r} could mark decimals or thousands: "
            "say which mark is decimal with decimal= or --decimal"
        )


def refuse_unknown_unit(column: str | None) -> None:
    """For bare numbers under a heading such as 'runtime (ticks)'."""
    unit = re.search(r"[(\[](.+)[)\]]$", column or "")
    if unit and not re.search(_NOT_A_UNIT, unit[1].lower()):
        raise ValueError(f"the unit in {column!r} is unknown: give one with unit= or --unit")


def refuse_timestamps(records: Records, settings: Settings) -> None:
    """Counts since 1970 are too large for run times, and a clock's readings only rise."""
    times, column = records.rows["elapsed"].drop_nulls(), records.column or ""
    if settings.unit is None and len(times) and (times > EPOCH_SECONDS).all():
        raise ValueError(
            f"column {column!r} holds timestamps, or run times in a unit that it does not "
            "state: give column= or --column, or else unit= or --unit"
        )
    is_vague = settings.column is None and heading(column).word in ("time", "t")
    if is_vague and times.is_sorted() and times.n_unique() >= _LEAST_RISING:
        raise ValueError(f"the values in column {column!r} only rise, as timestamps do: {_CONFIRM}")


def replace_limits(records: Records) -> None:
    """A 'walltime' that is always round is what was asked for, and not what was used."""
    times, column = records.rows["elapsed"].drop_nulls(), records.column or ""
    is_vague = heading(column).word.startswith("wall") or columns_for("time", [column])
    if not (is_vague and len(times) > 1 and (times % _ROUND_LIMIT == 0).all()):
        return
    if "start" in records and (spans := records.rows["end"] - records.rows["start"]).count():
        if ((spans - records.rows["elapsed"]).abs() > 1).any():
            records.set(elapsed=spans)
            records.notes.append(f"Column {column!r} holds limits, so run times are end - start.")
            records.column = None
    elif heading(column).word.startswith("wall") and times.n_unique() < len(times):
        raise ValueError(
            f"the values in column {column!r} are all multiples of 5 minutes, as limits are: "
            f"{_CONFIRM}"
        )


def refuse_other_spans(records: Records, column: str) -> None:
    """Bare starts and ends may be positions or event numbers, when `time` disagrees with them."""
    span, time = pl.col("elapsed"), pl.col("time").cast(pl.Float64, strict=False)
    agrees = ((span / time).median().is_between(0.5, 2)) | (pl.col("start").min() > EPOCH_SECONDS)
    if records.rows.select(agrees).item() is False:
        raise ValueError(
            f"the run times could be column {column!r} or end - start: "
            f"choose {column!r} or 'end-start' with column= or --column"
        )
