"""Any table with a run time, or with a start and an end; and a plain list of times."""

import re

import polars as pl

from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tables import Layout, find_layout, read_rows
from ..tables.choices import choose_columns, with_header_units
from ..tables.headers import names_times
from ..tables.lists import is_list, read_list
from ..tasklog import Outcome
from ..values import read_times
from ..values.outcomes import from_exit, read_statuses, whole_number
from ..values.stamps import EPOCH_SECONDS
from ..values.times import reconcile

_WORDS_IN_A_NAME = 4
_TRUE = ["1", "1.0", "true", "t", "yes", "y", "x"]


def recognises(source: Source, settings: Settings) -> bool:
    return True


def names_its_times(source: Source, settings: Settings) -> bool:
    """Whether a header says that the numbers in a file are times."""
    layout = find_layout(source.head, settings.column)
    # A line of prose that mentions a run time is no header.
    is_brief = len(layout.names) > 1 or len(layout.names[0].split()) <= _WORDS_IN_A_NAME
    return is_brief and names_times(layout.names, settings.column)


def read(source: Source, settings: Settings) -> Records:
    layout = find_layout(source.head, settings.column)
    if not is_list(source, layout, settings):
        return _read_table(source, layout, settings)
    records = read_list(source, layout, settings)
    read_times(records, with_header_units(settings, layout, {"elapsed": 0}))
    return records


def _read_table(source: Source, layout: Layout, settings: Settings) -> Records:
    columns = choose_columns(layout, settings.column)
    records = read_rows(source, layout, columns)
    settings = with_header_units(settings, layout, columns)
    has_run_times = "elapsed" in records
    if has_run_times and layout.separator == ";" and settings.decimal is None:
        _refuse_unclear_points(records, source)
    _read_outcomes(records, settings)
    read_times(records, settings)
    if has_run_times:
        reconcile(records, has_unit=settings.unit is not None)
        _check_unit(records, settings)
    elif "outcome" not in records:
        running = pl.col("start").is_not_null() & pl.col("end").is_null()
        records.set(outcome=pl.when(running).then(Outcome.CENSORED))
    return records


def _refuse_unclear_points(records: Records, source: Source) -> None:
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


def _check_unit(records: Records, settings: Settings) -> None:
    """Run times that nothing gives a unit are seconds, unless something speaks against it."""
    if settings.unit is not None:
        return
    least = records.rows["elapsed"].min()
    if isinstance(least, float) and least > EPOCH_SECONDS:
        raise ValueError(
            f"column {records.column!r} holds timestamps, or run times in a unit that it does not "
            "state: give column= or --column, or else unit= or --unit"
        )
    if re.search(r"[(\[][^:]*[)\]]$", records.column or ""):
        records.notes.append(
            f"{records.column!r} names no unit that is known, so bare numbers are seconds; "
            "unit= or --unit overrides that."
        )
