"""Any table with a run time, or with a start and an end; and a plain list of times."""

import polars as pl

from ..._core.units import SECONDS_PER_UNIT
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tables import Layout, find_layout, lookalikes, read_rows
from ..tables.choices import Columns, choose_columns, refuse_totals, with_header_units
from ..tables.foreign import refuse_foreign
from ..tables.headers import SPAN, heading, names_times
from ..tables.lists import is_list, read_list
from ..tables.statuses import read_outcomes
from ..values import read_times
from ..values.amounts import amount, size_unit, time_limits
from ..values.outcomes import exit_code_in
from ..values.times import note_holding, reconcile

_WORDS_IN_A_NAME = 4
_OWN_UNIT = r":|[a-zA-Z]$"


def recognises(source: Source, settings: Settings) -> bool:
    return True


def names_its_times(source: Source, settings: Settings) -> bool:
    """Whether a header says that the numbers in a file are times."""
    refuse_foreign(source)
    layout = find_layout(source, settings.column)
    # A line of prose that mentions a run time is no header.
    brief = [n for n in layout.names if len(n.split()) <= _WORDS_IN_A_NAME or heading(n).unit]
    return names_times(layout.names if settings.column else brief, settings.column)


def read(source: Source, settings: Settings) -> Records:
    refuse_foreign(source)
    layout = find_layout(source, settings.column)
    if is_list(source, layout, settings):
        refuse_totals(layout.names[0])
        records = read_list(source, layout, settings)
        read_times(records, with_header_units(settings, layout, {"elapsed": 0}))
    else:
        records = _read_table(source, layout, settings)
    records.hides_kills = not ("outcome" in records or settings.success)
    return records


def _read_details(records: Records, layout: Layout, columns: Columns) -> None:
    """A bare number is a size only under a heading that gives its unit."""
    for role, index in columns.items():
        name = heading("" if index is None or role not in records else layout.names[index])
        if role in ("memory", "peak_memory") and role in records:
            records.set(**{role: amount(pl.col(role).str.replace(",", "."), size_unit(name.word))})
        elif role == "time_limit" and role in records:
            if name.unit or records.rows[role].str.contains(_OWN_UNIT).any():
                records.set(time_limit=time_limits(records.rows[role], name.unit or 1))
            else:
                records.rows = records.rows.drop(role)
    if "exit" in records:
        records.set(exit_code=exit_code_in(pl.col("exit")))
    labels = [label for label in ("task", "name", "stage", "pipeline") if label in records]
    if "attempt" in records and labels:
        records.set(task=pl.concat_str(labels, separator="\n", ignore_nulls=True))


def _read_table(source: Source, layout: Layout, settings: Settings) -> Records:
    columns = choose_columns(layout, settings.column)
    records = read_rows(source, layout, columns)
    settings = with_header_units(settings, layout, columns)
    read_outcomes(records, settings)
    _read_details(records, layout, columns)
    if "elapsed" in records:
        if layout.separator == ";" and settings.decimal is None:
            lookalikes.refuse_unclear_points(records, source)
        _read_run_times(records, settings)
        return records
    read_times(records, settings)
    if (time := columns["time"]) is not None and settings.column != SPAN:
        lookalikes.refuse_other_spans(records, layout.names[time])
    has_no_end = pl.col("start").is_not_null() & pl.col("end").is_null()
    if "outcome" not in records and records.rows.select(has_no_end.any()).item():
        records.mark_running(has_no_end)
    return records


def _read_run_times(records: Records, settings: Settings) -> None:
    """Bare numbers are seconds, unless something speaks against it."""
    if "unit" in records and settings.unit is None:
        unit = pl.col("unit").str.to_lowercase()
        has_own = unit.is_in(list(SECONDS_PER_UNIT)) & ~pl.col("elapsed").str.contains(_OWN_UNIT)
        joined = pl.concat_str("elapsed", unit)
        records.set(elapsed=pl.when(has_own).then(joined).otherwise("elapsed"))
    example = records.rows["elapsed"].drop_nulls().head(1)
    has_unit = settings.unit is not None or example.str.contains(_OWN_UNIT).any()
    if not has_unit:
        lookalikes.refuse_unknown_unit(records.column)
    read_times(records, settings)
    if settings.column is None:
        lookalikes.replace_limits(records)
    reconcile(records, has_unit=has_unit, is_chosen=settings.column is not None)
    lookalikes.refuse_timestamps(records, settings)
    note_holding(records)
