"""Starts and ends in local time, across a change of the clocks."""

import polars as pl

from ..records import Records

# Nearly all clocks change at the same local time as those of one of these.
_USUAL_ZONES = (
    "America/Chicago",
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "Australia/Sydney",
)
_HOUR = 3600
_LONGEST_AFFECTED = 100 * _HOUR  # beyond this an hour is less than 1%
_CHANGES_APART = 100 * 24 * _HOUR
_START, _END, _ELAPSED = map(pl.col, ("start", "end", "elapsed"))


def check_zone(zone: str) -> None:
    """Refuse a name that is not in the time zone database."""
    try:
        pl.select(_in_utc(pl.lit(0.0), str(zone)))
    except pl.exceptions.PolarsError:
        raise ValueError(
            f"unknown time zone {zone!r}: write it like America/Chicago, Europe/Berlin or UTC"
        ) from None


def settle_zone(records: Records, zone: str | None) -> None:
    """Move starts and ends that were read as UTC to their zone.

    With no zone they stay, unless the clocks may have changed during a task. Then the log's own
    run times decide, or else the user must.
    """
    zone = zone or _zone_that_matters(records)
    if zone is None:
        return
    moved = _moved(records.rows, zone)
    if len(lost := records.rows["line"].filter(_is_lost(records.rows, moved))):
        raise ValueError(f"line {lost[0]} has a time that {zone} skipped: check the time zone")
    records.set(**moved.to_dict())


def _zone_that_matters(records: Records) -> str | None:
    rows = records.rows
    for zone in (each for each in _USUAL_ZONES if _may_change(rows, each)):
        moved = _moved(rows, zone)
        span, moved_span = rows["end"] - rows["start"], moved["end"] - moved["start"]
        crosses = ((span - moved_span).abs() > 1) & (span < _LONGEST_AFFECTED)
        if _is_lost(rows, moved).any() or not crosses.any():
            continue
        if "elapsed" not in records:
            raise ValueError(
                f"line {rows['line'].filter(crosses)[0]}: the clocks changed during this task if "
                f"its times are local, as in {zone}: name their zone, or UTC, with timezone= or "
                "--timezone"
            )
        fits, fits_moved = ((s - rows["elapsed"]).abs() < _HOUR / 4 for s in (span, moved_span))
        if (fits_moved & crosses).sum() > (fits & crosses).sum():
            records.notes.append(
                f"The run times show a change of the clocks, so dates are read as in {zone}; "
                "timezone= or --timezone overrides that."
            )
            return zone
    return None


def _may_change(rows: pl.DataFrame, zone: str) -> bool:
    """A look at the first and the last time spares most logs the work."""
    ends = pl.concat_list(_START.min() - 2 * _HOUR, _END.max() + 2 * _HOUR).explode().alias("t")
    time = pl.col("t")
    is_long = time.max() - time.min() > _CHANGES_APART
    differs = (_in_utc(time, zone) - time).round().n_unique() > 1
    return bool(rows.select(ends).select(is_long | differs).item())


def _moved(rows: pl.DataFrame, zone: str) -> pl.DataFrame:
    """An hour that comes twice is taken as its first pass, unless the task then ends too soon."""
    first, second = _in_utc(_END, zone), _in_utc(_END, zone, "latest")
    start = _in_utc(_START, zone)
    least = _ELAPSED.fill_null(0) - _HOUR / 4 if "elapsed" in rows.columns else pl.lit(0)
    too_soon = first - start < least.clip(0)
    return rows.select(start=start, end=pl.when(too_soon).then(second).otherwise(first))


def _is_lost(rows: pl.DataFrame, moved: pl.DataFrame) -> pl.Series:
    start, end = (rows[name].is_not_null() & moved[name].is_null() for name in ("start", "end"))
    return start | end


def _in_utc(seconds: pl.Expr, zone: str, ambiguous: str = "earliest") -> pl.Expr:
    """Null for a time that the zone's clocks skipped."""
    local = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    zoned = local.dt.replace_time_zone(zone, ambiguous=pl.lit(ambiguous), non_existent="null")
    return zoned.dt.epoch("us") / 1e6
