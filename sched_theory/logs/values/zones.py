"""Starts and ends in local time, across a change of the clocks."""

from functools import lru_cache

import polars as pl

from ..records import Records
from .stamps import DAY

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
_DAYS_BETWEEN_CHANGES = 100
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
        records.zoneless = True
        return
    moved = _moved(records.rows, zone)
    if len(lost := records.rows["line"].filter(_is_lost(records.rows, moved))):
        raise ValueError(f"line {lost[0]} has a time that {zone} skipped: check the time zone")
    records.set(**moved.to_dict())
    if "submit" in records:
        records.set(submit=_in_utc(pl.col("submit"), zone))


def _zone_that_matters(records: Records) -> str | None:
    rows = records.rows
    first, last = rows.select(_START.min(), _END.max()).row(0)
    if first is None or last is None:
        return None
    for zone in _changing_zones(first // DAY, last // DAY):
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


@lru_cache(maxsize=1024)
def _changing_zones(first_day: float, last_day: float) -> tuple[str, ...]:
    """Those whose clocks may have changed in these days. For most logs there are none."""
    if last_day - first_day > _DAYS_BETWEEN_CHANGES:
        return _USUAL_ZONES
    ends = pl.lit(pl.Series([first_day, last_day + 1]) * DAY)
    offsets = pl.select((_in_utc(ends, zone) - ends).alias(zone) for zone in _USUAL_ZONES)
    return tuple(zone for zone in _USUAL_ZONES if offsets[zone].n_unique() > 1)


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
