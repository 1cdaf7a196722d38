"""A column of run times."""

import re

import polars as pl

from ..._core.units import LONGEST_TIME, seconds
from ..settings import Settings
from .cells import CELL, MISSING, Cells, mapped

_NUMBER = CELL.cast(pl.Float64, strict=False)
_WHOLE_SECONDS = r"^(?:[0-9]{1,6}-)?[0-9]{2}:[0-5][0-9]:[0-5][0-9]$"
_TWO_PARTS = re.compile(r"(\d+):([0-5]\d(?:\.\d+)?)")


def read_durations(cells: Cells, settings: Settings) -> pl.Series:
    """Seconds. The usual spellings are read in bulk, and any other once for each value."""
    values = mapped(cells.text, _NUMBER)
    if settings.decimal == "," or cells.has_unread(values):
        cells = cells.with_decimal_points(settings.decimal)
        values = mapped(cells.text, _NUMBER)
    if (unfit := ~values.is_between(0, LONGEST_TIME)).any():
        values = values.set(unfit.fill_null(False), None)
    if settings.unit:
        values *= settings.unit
    if cells.has_unread(values):
        values = values.fill_null(_clock_times(cells.text))
    if cells.has_unread(values):
        unread = cells.unread(values)
        values.scatter(unread, _spelled_out(cells, unread, settings.clock))
    return values


def _clock_times(text: pl.Series) -> pl.Series:
    """[D-]HH:MM:SS, as schedulers write it."""

    def number(part: pl.Expr) -> pl.Expr:
        return part.cast(pl.Int64, strict=False)

    hours = number(CELL.str.head(-9)).fill_null(0) * 24 + number(CELL.str.slice(-8, 2))
    total = (hours * 60 + number(CELL.str.slice(-5, 2))) * 60 + number(CELL.str.tail(2))
    read = pl.when(CELL.str.contains(_WHOLE_SECONDS)).then(total.cast(pl.Float64))
    return mapped(text, read)


def _spelled_out(cells: Cells, positions: pl.Series, clock: str | None) -> pl.Series:
    text = cells.text.gather(positions)
    firsts = text.arg_unique()
    known = {}
    for position, cell in zip(positions.gather(firsts), text.gather(firsts), strict=True):
        try:
            known[cell] = _one_duration(cell, clock)
        except ValueError as error:
            raise cells.fault(position, error) from None
    return text.replace_strict(known, return_dtype=pl.Float64)


def _one_duration(cell: str, clock: str | None) -> float | None:
    if cell.lower() in MISSING:
        return None
    if not (parts := _TWO_PARTS.fullmatch(cell)):
        return seconds(cell, "the value")
    if clock is None and "." not in cell:  # only seconds have decimals
        raise ValueError(
            f"{cell!r} could be hours:minutes or minutes:seconds: "
            "say which with clock= or --clock, as h:m or m:s"
        )
    return (60 * float(parts[1]) + float(parts[2])) * (60 if clock == "h:m" else 1)
