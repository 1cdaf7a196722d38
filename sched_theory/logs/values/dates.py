"""Dates with a time of day, however they are spelled."""

import re

import polars as pl

from ..files import BadCell
from ..settings import DATE_ORDERS
from .cells import CELL, Cells, mapped

_MOST_SPELLINGS = 12
# A zone's name does not fix its offset, but summer time is an hour ahead of the rest of the year.
_SUMMER_TIME = r"\b([A-Z]{1,2}DT|[CEW]EST|BST)\b"
# Applied in turn to one cell, these make the strptime format of all that are written like it.
_FIELDS = (
    (r"\d\d?:\d\d:\d\d\.\d+", "%H:%M:%S%.f"),
    (r"\d\d?:\d\d:\d\d,\d{3}", "%H:%M:%S,%ms"),
    (r"(?<![-+\d])\d\d?:\d\d:\d\d", "%H:%M:%S"),
    (r"(?<![-+\d])\d\d?:\d\d", "%H:%M"),
    (r"(%[MS]|%\.f)( ?)[-+]\d\d(:?\d\d)?\b", r"\1\2%#z"),
    (r"%H(\S*? ?)[ap]m\b", r"%I\1%p"),
    (r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "%A"),
    (r"(?<![a-z%])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", "%B"),
    (r"\d{8}([T_ -]?)\d{6}", r"%Y%m%d\1%H%M%S"),
    (r"\d{4}([-/.])\d\d?\1\d\d?", r"%Y\1%m\1%d"),
    (r"\d\d?\.\d\d?\.(?=\d\d)", "%d.%m."),
    (r"\d\d?([-/])\d\d?\1(?=\d\d)", r"%1st\1%2nd\1"),
    (r"\d{4}", "%Y"),
    (r"^((?:(?!%d|%1st)\D)*)\d\d?", r"\1%d"),
    (r"\d\d", "%y"),
    (r"%ms", "%3f"),
)


def read_dates(cells: Cells, order: str | None, notes: list[str]) -> pl.Series:
    """Seconds since 1970, where a time with no zone counts as UTC."""
    first = cells.first
    if order or "%1st" not in _format_of(cells.text[first]):
        return _parse(cells, order)
    readings, faults = [], []
    for candidate in DATE_ORDERS:
        try:
            readings.append(_parse(cells, candidate))
        except BadCell as fault:
            faults.append(fault)
    if not readings:
        raise max(faults, key=lambda fault: fault.line)
    if len(readings) == 2:
        ambiguity = f"{cells.text[first]!r} could have the day or the month first"
        remedy = f"say which with dates= or --dates, as {' or '.join(DATE_ORDERS)}"
        if (readings[0] - readings[1]).drop_nulls().round().n_unique() > 1:
            raise ValueError(f"line {cells.lines[first]}: {ambiguity}: {remedy}")
        notes.append(f"{ambiguity}. No run time depends on it; to fix the date, {remedy}.")
    return readings[0]


def has_zone(date: str) -> bool:
    """Whether a date has an offset or the name of a zone."""
    return bool(re.search(r"%#z|Z$|\b(UTC|[A-Z]{2,3}T)\b", _format_of(date)))


def _parse(cells: Cells, order: str | None) -> pl.Series:
    values, row = None, cells.first
    for _ in range(_MOST_SPELLINGS):
        spelling = _format_of(cells.text[row])
        if order is not None:
            first, second = ("%d", "%m") if order == "day-first" else ("%m", "%d")
            spelling = spelling.replace("%1st", first).replace("%2nd", second)
        if _strptime(cells.text.slice(row, 1), spelling)[0] is None:
            break
        read = _strptime(cells.text, spelling)
        values = read if values is None else values.fill_null(read)
        if not cells.has_unread(values):
            return values
        row = cells.unread(values)[0]
    raise cells.fault(
        row, f"{cells.text[row][:60]!r} is no date and time: write it like 2024-01-31 14:30:00"
    )


def _format_of(cell: str) -> str:
    spelling = cell[:60].replace("%", "%%")
    for pattern, field in _FIELDS:
        spelling = re.sub(pattern, field, spelling, count=1, flags=re.IGNORECASE)
    return spelling


def _strptime(text: pl.Series, spelling: str) -> pl.Series:
    moment = CELL.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    ahead = 3600 if re.search(_SUMMER_TIME, spelling) else 0
    try:
        return mapped(text, moment.dt.epoch("us") / 1e6 - ahead)
    except pl.exceptions.PolarsError:  # the cell gave no usable format
        return pl.Series([None], dtype=pl.Float64)
