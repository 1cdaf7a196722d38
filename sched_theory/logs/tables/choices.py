"""Which columns of a table to read, and in what units."""

from dataclasses import replace

from ..files import NotALog
from ..settings import Settings
from .headers import SPAN, columns_for, columns_named, has_stamps, heading, is_no_run_time
from .layout import Layout

Columns = dict[str, int | None]
"""The index of the column for each role."""

_DETAILS = (
    "date unit status result exit error censored failed stage name worker host pipeline cores "
    "gpus nodes memory peak_memory time_limit submit attempt task"
)


def choose_columns(layout: Layout, column: str | None) -> Columns:
    """Every role. Where a start or an end takes two columns, `start_day` or `end_day` is one.

    `time` is a column that was passed over for the start and the end.
    """
    elapsed = run_time_column(layout, column)
    columns = {"elapsed": elapsed}
    for role in "start", "end", *_DETAILS.split():
        candidates = [i for i in columns_for(role, layout.names) if i != elapsed]
        if role in ("start", "end") and len(candidates) > 1:
            days = [i for i in candidates if heading(layout.names[i]).word.endswith("date")]
            candidates = [i for i in candidates if i not in days]
            if len(days) == len(candidates) == 1:
                columns[f"{role}_day"] = days[0]
        columns[role] = candidates[0] if candidates else None
    if columns["attempt"] is None:  # without, a repeated id may be no repeated task
        columns["task"] = None
    rivals = [] if elapsed is not None else columns_for("time", layout.names)
    return columns | {"time": rivals[0] if rivals else None}


def run_time_column(layout: Layout, column: str | None) -> int | None:
    """The one column of run times, or None where a start and an end stand in for it."""
    names = layout.names
    if column == SPAN and has_stamps(names):
        return None
    if column is not None:
        candidates = columns_named(column, names)
        cause = f"there are {len(candidates)} columns named {column!r}"
    else:
        candidates = columns_for("elapsed", names)
        if not candidates and has_stamps(names):
            return None
        candidates = candidates or columns_for("time", names)
        if not candidates and sum(map(bool, names)) == 1:
            candidates = [i for i, name in enumerate(names) if name]
        cause = "the header does not say which column holds the run times"
    if len(candidates) == 1:
        refuse_totals(names[candidates[0]])
        return candidates[0]
    offered = candidates or [i for i, name in enumerate(names) if not is_no_run_time(name)]
    listed = ", ".join(repr(names[i][:40]) for i in offered[:50])
    cause = cause if layout.has_header else "there is no header"
    error = ValueError if candidates else NotALog
    raise error(f"{cause}: choose one of {listed} with column= or --column")


def refuse_totals(name: str) -> None:
    """For a column that is about to be read as run times."""
    if is_no_run_time(name):
        raise ValueError(
            f"column {name!r} holds CPU totals or limits, and not how long each task ran: give a "
            "log with run times, or with starts and ends"
        )


def with_header_units(settings: Settings, layout: Layout, columns: Columns) -> Settings:
    """Add the units that the names of these columns state. The user's own come first."""
    elapsed, start, end = (
        heading("" if (index := columns.get(role)) is None else layout.names[index])
        for role in ("elapsed", "start", "end")
    )
    if start.unit and end.unit and start.unit != end.unit:
        raise ValueError("the start and the end are in different units: convert one of them")
    return replace(
        settings,
        unit=settings.unit or elapsed.unit or layout.unit,
        stamp_unit=settings.stamp_unit or start.unit or end.unit,
        timezone=settings.timezone or ("UTC" if start.word.endswith("utc") else None),
        clock=settings.clock or elapsed.clock or start.clock,
    )
