"""Any table with a run time, or with a start and an end; and a plain list of times."""

import polars as pl

from ..._core.units import SECONDS_PER_UNIT
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tables import Layout, find_layout, lookalikes, read_rows
from ..tables.choices import Columns, choose_columns, refuse_totals, with_header_units
from ..tables.headers import SPAN, heading, names_times
from ..tables.layout import refuse_foreign
from ..tables.lists import is_list, read_list
from ..tasklog import Outcome
from ..values import read_times
from ..values.amounts import amount, size_unit, time_limits
from ..values.cells import MISSING_SPELLINGS
from ..values.outcomes import exit_code_in, from_exit_text, meaning_of, read_statuses
from ..values.times import note_holding, reconcile

_WORDS_IN_A_NAME = 4
_OWN_UNIT = r":|[a-zA-Z]$"
_TRUE = ["1", "1.0", "true", "t", "yes", "y", "x"]
_FALSE = ["0", "0.0", "false", "f", "no", "n"]
_MOST_STATUSES = 20
_OUTCOME = pl.col("outcome")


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


def read_outcomes(records: Records, settings: Settings) -> None:
    """Set `outcome`. A task has completed only if no column says otherwise."""
    _find_status(records)
    if "status" in records:
        records.set(status=pl.when(_is_given("status")).then("status"))
        read_statuses(records, settings.success, any_words=True)
    elif settings.success and "*" not in settings.success:
        raise ValueError("there is no column named status or state: leave out --success")
    if "exit" in records and not settings.success:
        _add(records, from_exit_text(pl.col("exit")))
    if "outcome" in records and (records.rows["outcome"] == Outcome.COMPLETED).any():
        records.set(outcome=_OUTCOME.fill_null(Outcome.CENSORED))  # it never said how it ended
    if "error" in records:
        error = pl.col("error").str.to_lowercase()
        is_message = error.str.contains("[a-z]{4}") & _is_given("error") & ~error.is_in(_FALSE)
        _add(records, pl.when(is_message).then(Outcome.FAILED))
    for flag, outcome in ("failed", Outcome.FAILED), ("censored", Outcome.CENSORED):
        if flag in records and not _holds_limits(records, flag):
            records.mark(pl.col(flag).str.to_lowercase().is_in(_TRUE), outcome)


def _find_status(records: Records) -> None:
    """'result' and 'finished' are statuses only where their cells say so."""
    for role in "result", "end":
        if role in records and "status" not in records:
            words = records.rows[role].drop_nulls().head(1000).unique()
            if 0 < len(words) <= _MOST_STATUSES and None not in map(meaning_of, words):
                records.rows = records.rows.rename({role: "status"})


def _holds_limits(records: Records, flag: str) -> bool:
    """A column 'timeout' may say how long a task was given, not whether it ran out."""
    return (records.rows[flag].cast(pl.Float64, strict=False) > 1).any()


def _is_given(role: str) -> pl.Expr:
    return ~pl.col(role).is_in(MISSING_SPELLINGS)


def _add(records: Records, outcome: pl.Expr) -> None:
    """Let another column speak of the tasks that so far count as completed."""
    if "outcome" in records:
        is_open = _OUTCOME.fill_null(Outcome.COMPLETED) == Outcome.COMPLETED
        outcome = pl.when(is_open).then(outcome.fill_null(_OUTCOME)).otherwise(_OUTCOME)
    records.set(outcome=outcome)
