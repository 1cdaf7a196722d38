"""Start and end times: dates, numbers or times of day."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from ..settings import Settings
from .cells import Cells
from .dates import has_zone, read_dates
from .durations import read_durations

_DATE = re.compile(
    r"\d[-/]\d+[-/]\d|\d\.\d\d?\.\d|[^\W\d]{3}(?<!day).*:|^(19|20)\d{6}[T_ -]?\d{6}Z?$"
)
_SHOWN_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d{1,5})?E\+(09|1\d)|[0-5]\d:\d\d[.,]\d")
DAY = 86400.0
# Spreadsheets count days from 1900; these are the years 2000 to 2049.
_SERIAL_DAYS = (36526, 54789)
# A count since 1970 shows its unit by its size.
_EPOCH_UNITS = ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3))
EPOCH_SECONDS = 6e8
"""More seconds than any run lasts, and fewer than have passed since 1970."""


def read_stamps(cells: Cells, settings: Settings, notes: list[str]) -> pl.Series:
    """Seconds from some origin."""
    first = cells.text[cells.first]
    if first is None:
        return cells.text.cast(pl.Float64)
    if _DATE.search(first):
        return read_dates(cells, settings.dates, notes)
    if _SHOWN_BY_A_SPREADSHEET.fullmatch(first) and settings.clock is None:
        raise cells.fault(
            cells.first,
            f"{first!r} is what a spreadsheet shows of a time, not all of it: "
            "give its column a format that shows every digit, and save it again",
        )
    if first.lower().endswith(("am", "pm")):
        return _past_midnight(
            read_dates(Cells("1970-01-01 " + cells.text, cells.lines), None, notes)
        )
    values = read_durations(cells, replace(settings, unit=settings.stamp_unit))
    if ":" in first:
        return _past_midnight(values)
    if values.min() == 0 and (values.filter(values > 0) > EPOCH_SECONDS).all(ignore_nulls=True):
        values = values.set(values == 0, None)  # a count since 1970 that was never set
    return values if settings.stamp_unit else values * _unit_of(values.drop_nulls())


def are_local(cells: Cells) -> bool:
    """Whether these are dates that name no zone."""
    first = cells.text[cells.first] or ""
    return bool(_DATE.search(first)) and not has_zone(first)


def _unit_of(values: pl.Series) -> float:
    counts = values.to_numpy()
    least, most = counts.min(initial=np.inf), counts.max(initial=0)
    in_serial_range = _SERIAL_DAYS[0] <= least <= most <= min(_SERIAL_DAYS[1], least + 366)
    if in_serial_range and (counts % 1).any():
        raise ValueError(
            f"the time {counts[0]} could be seconds or a spreadsheet's days: "
            "say which with stamp_unit= or --stamp-unit, as s or d"
        )
    return next((unit for size, unit in _EPOCH_UNITS if least >= size), 1.0)


def _past_midnight(values: pl.Series) -> pl.Series:
    """Times of day, where the run began after the longest gap between them."""
    times = values.drop_nulls().sort().to_numpy()
    gaps = np.diff(times, append=times[0] + DAY)
    widest = int(gaps.argmax())
    if widest == len(times) - 1 or times[-1] >= DAY or gaps[widest] < DAY / 2:
        return values
    return values + (values <= times[widest]) * DAY
