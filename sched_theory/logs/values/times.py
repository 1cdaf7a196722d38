"""A file's run times, starts and ends, read together."""

import math

import polars as pl

from ..records import Records
from ..settings import Settings
from .cells import Cells
from .durations import read_durations
from .stamps import DAY, EPOCH_SECONDS, are_local, read_stamps
from .zones import settle_zone

_START, _END = pl.col("start"), pl.col("end")
_LONGEST_HOLD = 20
"""A task may hold its worker for longer than it runs, but not by a greater factor."""
_ROUNDING = 1.02
_OTHER_UNITS = {
    1e-9: "nanoseconds",
    1e-6: "microseconds",
    1e-3: "milliseconds",
    60.0: "minutes",
    3600.0: "hours",
    86400.0: "days",
}


def read_times(records: Records, settings: Settings) -> None:
    """Turn the columns `elapsed`, `start` and `end` into seconds.

    Afterwards there is always `elapsed`, and either both of the others or neither.
    """
    has_run_times = "elapsed" in records
    if "submit" in records and len(records.rows):
        _read_submits(records, settings)
    if has_run_times:
        records.set(elapsed=read_durations(Cells.of(records.rows, "elapsed"), settings))
    if stamps := [name for name in ("start", "end") if name in records]:
        try:
            _read_stamps(records, stamps, settings)
        except ValueError as error:
            if not has_run_times:
                raise
            _drop_stamps(records, str(error))
    if not has_run_times:
        # Rounded, since a count since 1970 holds its decimals only to a fraction of a microsecond.
        span = _END - _START
        records.set(elapsed=pl.when(_START > EPOCH_SECONDS).then(span.round(6)).otherwise(span))


def reconcile(records: Records, *, has_unit: bool, is_chosen: bool) -> None:
    """Hold the run times against the starts and ends, which may reveal a unit or a wrong column."""
    if "start" not in records:
        return
    sample = records.rows.lazy().select("elapsed", "start", "end").drop_nulls().head(1000)
    ratio, origin = (
        sample.filter(pl.col("elapsed") > 0)
        .select(ratio=((_END - _START) / pl.col("elapsed")).median(), origin=_START.min())
        .collect(engine="streaming")
        .row(0)
    )
    if not ratio or 0.5 < ratio < 2:  # at 0, the starts and ends are too coarse to tell
        return
    if origin < EPOCH_SECONDS:
        _drop_stamps(records, "they disagree with the run times; see --unit and --stamp-unit")
        return
    for unit, name in _OTHER_UNITS.items():
        if not has_unit and math.isclose(ratio, unit, rel_tol=0.05):
            records.set(elapsed=pl.col("elapsed") * unit)
            records.notes.append(
                f"The run times are read as {name}, to agree with the starts and ends; "
                "unit= or --unit overrides that."
            )
            return
    if not is_chosen and (ratio < 1 or (ratio > _LONGEST_HOLD and not has_unit)):
        raise ValueError(
            f"from start to end, tasks take {ratio:.3g} times what column {records.column!r} says: "
            "give its unit with unit= or --unit, or choose it or end-start with column= or --column"
        )


def note_holding(records: Records) -> None:
    """Set `held`, where tasks hold their workers from start to end for longer than they run."""
    if "start" not in records:
        return
    span, elapsed = _END - _START, pl.col("elapsed")
    if records.rows.head(1000).select((span - elapsed * _ROUNDING).median() > 0).item():
        records.set(held=pl.when(span >= 0).then(pl.max_horizontal(span, elapsed)))


def _drop_stamps(records: Records, why: str) -> None:
    """Go on with the run times alone."""
    records.rows = records.rows.drop("start", "end", "submit", strict=False)
    records.notes.append(f"Start and end times are left out: {why}.")


def _read_stamps(records: Records, columns: list[str], settings: Settings) -> None:
    """Both columns as one, so that they agree on the order of dates and on the unit."""
    rows = len(records.rows)
    unknown = pl.repeat(None, rows, dtype=pl.Float64, eager=True)
    if not rows:
        records.set(start=unknown, end=unknown)
        return
    shares_a_day = _join_days(records, columns)
    cells = Cells.of(records.rows, *columns)
    values = read_stamps(cells, settings, records.notes)
    read = {"start": unknown, "end": unknown}
    read |= {name: values.slice(i * rows, rows) for i, name in enumerate(columns)}
    if shares_a_day:  # it is the start's, so the end can be in the next
        read["end"] += (read["end"] < read["start"]).fill_null(False) * DAY
    records.set(**read)
    if are_local(cells):
        settle_zone(records, settings.timezone)


def _read_submits(records: Records, settings: Settings) -> None:
    """Some starts are read with them, for the order of dates. No run time depends on them."""
    rows, stamps = records.rows, [name for name in ("start", "end") if name in records]
    cells = Cells.of(rows, "submit")
    if stamps and are_local(cells):
        some = Cells.of(rows.gather_every(len(rows) // 1000 + 1), *stamps)
        cells = Cells(pl.concat([cells.text, some.text]), pl.concat([cells.lines, some.lines]))
    try:
        records.set(submit=read_stamps(cells, settings, []).head(len(rows)))
    except ValueError as error:
        records.rows = rows.drop("submit")
        records.notes.append(f"Submit times are left out: {error}.")


def _join_days(records: Records, columns: list[str]) -> bool:
    """Put dates before times of day. Return whether one date serves both start and end."""
    day = None
    for stamp in columns:
        example = records.rows[stamp].drop_nulls().head(1)
        days = [name for name in (f"{stamp}_day", "start_day", "date") if name in records]
        if days and example.str.contains(r"^\d\d?:\d\d").all():
            day = days[0]
            records.set(**{stamp: pl.concat_str(day, stamp, separator=" ")})
    return day in ("start_day", "date")
