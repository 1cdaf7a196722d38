"""Any table with a run time, or with a start and an end; and a plain list of times."""

from dataclasses import replace

import polars as pl

from ..errors import BadCell, NotALog
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tables import Layout, find_layout, read_rows
from ..tables.headers import columns_for, columns_named, has_stamps, heading, names_times
from ..tables.layout import is_value
from ..tables.lists import is_list, read_list
from ..tasklog import Outcome
from ..values import read_times
from ..values.outcomes import from_exit, read_statuses, whole_number
from ..values.stamps import EPOCH_SECONDS
from ..values.times import reconcile

_DETAILS = "start end status exit censored failed stage name worker host pipeline cores"
_TRUE = ["1", "1.0", "true", "t", "yes", "y", "x"]


def recognises(source: Source, settings: Settings) -> bool:
    return True


def read(source: Source, settings: Settings) -> Records:
    layout = find_layout(source.head, settings.column)
    try:
        if not is_list(source, layout, settings):
            return _read_table(source, layout, settings)
        records = read_list(source, layout, settings)
        read_times(records, with_header_units(settings, layout, {"elapsed": 0}))
    except BadCell as fault:
        is_prose = not (names_times(layout.names, None) or any(map(is_value, source.head)))
        raise NotALog(str(fault)) if is_prose and not source.unfinished else fault from None
    return records


def with_header_units(
    settings: Settings, layout: Layout, columns: dict[str, int | None]
) -> Settings:
    """Add the units that the names of these columns state. The user's own come first."""
    elapsed, start = (
        heading("" if (index := columns.get(role)) is None else layout.names[index])
        for role in ("elapsed", "start")
    )
    return replace(
        settings,
        unit=settings.unit or elapsed.unit,
        stamp_unit=settings.stamp_unit or start.unit,
        clock=settings.clock or elapsed.clock or start.clock,
    )


def run_time_column(layout: Layout, column: str | None) -> int | None:
    """The one column of run times, or None where a start and an end stand in for it."""
    names = layout.names
    if column is not None:
        found = columns_named(column, names)
        cause = f"there are {len(found)} columns named {column!r}"
    else:
        found = columns_for("elapsed", names)
        if not found and has_stamps(names):
            return None
        found = found or columns_for("time", names)
        if not found and sum(map(bool, names)) == 1:
            found = [i for i, name in enumerate(names) if name]
        cause = "the header does not say which column holds the run times"
    if len(found) == 1:
        return found[0]
    listed = ", ".join(repr(names[i][:40]) for i in (found or range(len(names)))[:50])
    cause = cause if layout.has_header else "there is no header"
    error = ValueError if found else NotALog
    raise error(f"{cause}: choose one of {listed} with column= or --column")


def _read_table(source: Source, layout: Layout, settings: Settings) -> Records:
    columns = {"elapsed": run_time_column(layout, settings.column)}
    for role in _DETAILS.split():
        found = [i for i in columns_for(role, layout.names) if i != columns["elapsed"]]
        if len(found) > 1 and role in ("start", "end"):
            found = _one_stamp(layout, found, needed=columns["elapsed"] is None)
        columns[role] = found[0] if found else None
    records = read_rows(source, layout, columns)
    _read_outcomes(records, settings)
    settings = with_header_units(settings, layout, columns)
    read_times(records, settings)
    if columns["elapsed"] is not None:
        reconcile(records, has_unit=settings.unit is not None)
        _refuse_timestamps(records)
    elif "outcome" not in records:
        running = pl.col("start").is_not_null() & pl.col("end").is_null()
        records.set(outcome=pl.when(running).then(Outcome.CENSORED))
    return records


def _one_stamp(layout: Layout, found: list[int], needed: bool) -> list[int]:
    """Of two columns such as 'start date' and 'start time', neither is the start."""
    if needed:
        listed = " and ".join(repr(layout.names[i]) for i in found)
        raise ValueError(f"{listed} could each be the time: keep one, with both date and time")
    return []


def _read_outcomes(records: Records, settings: Settings) -> None:
    if "status" in records:
        read_statuses(records, settings.success)
    elif settings.success:
        raise ValueError("there is no column named status or state: leave out --success")
    if "exit" in records and "outcome" not in records:
        records.set(outcome=from_exit(whole_number(pl.col("exit"))))
    for flag, outcome in ("failed", Outcome.FAILED), ("censored", Outcome.CENSORED):
        if flag in records:
            is_set = pl.col(flag).str.to_lowercase().is_in(_TRUE)
            so_far = pl.col("outcome") if "outcome" in records else None
            records.set(outcome=pl.when(is_set).then(outcome).otherwise(so_far))


def _refuse_timestamps(records: Records) -> None:
    least = records.rows["elapsed"].min()
    if isinstance(least, float) and least > EPOCH_SECONDS:
        raise ValueError(
            f"column {records.column!r} holds timestamps, or run times in a unit that it does not "
            "state: give column= or --column, or else unit= or --unit"
        )
