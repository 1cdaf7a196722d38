"""Plain lists: one time a line, or all of them on one line, with or without a heading."""

import re

import polars as pl

from ..files import BadCell, NotALog
from ..records import Records
from ..settings import Settings
from ..sources import Source
from .damage import ROWS_COMPARED, stops_short
from .layout import Layout, is_value

_AROUND = ' \t,;"'
_TIME = pl.col("elapsed")


def is_list(source: Source, layout: Layout, settings: Settings) -> bool:
    """Whether there is only the one column."""
    if layout.has_header:
        return len(layout.names) == 1 and settings.column in (None, layout.names[0])
    lines = [text for line in source.head if (text := line.split("#")[0].strip(_AROUND))]
    one_each = all(re.fullmatch(r"[\d.]+(,[\d.]+)?", line) for line in lines[:2])
    one_line = len(lines) <= 1 and all(map(is_value, layout.cells("".join(lines))))
    return settings.column is None and (one_line or len(layout.names) == 1 or one_each)


def read_list(source: Source, layout: Layout, settings: Settings) -> Records:
    """The column `elapsed`, as text."""
    text = pl.col("text")
    if source.holds("#"):
        text = text.str.replace("#.*", "")
    if source.holds(_AROUND):
        text = text.str.strip_chars(_AROUND)
    name = layout.names[0] if layout.has_header else None
    rows = source.lines(skip=layout.first_row).select("line", elapsed=text)
    rows = rows.filter(_TIME != "", _TIME != "```", _TIME.ne(name or ""))
    if rows.is_empty():
        raise NotALog("there are no run times in it: give a log with at least one")
    times = rows["elapsed"]
    if source.unfinished and stops_short(times[-1], times[:-1].tail(ROWS_COMPARED).to_list()):
        raise BadCell(rows["line"][-1], "it is cut off")
    if not name and len(nan := rows.filter(_TIME.is_in(["nan", "NaN"]))):
        # Under a heading it marks an empty cell, but a bare list has none.
        raise BadCell(nan["line"][0], "the time is nan: correct or remove it")
    if len(rows) == 1 and not re.fullmatch(r"\d+,\d+|.*\d ?[a-z]+ \d.*|.* days?,? .*", times[0]):
        rows = pl.DataFrame({"line": rows["line"][0], "elapsed": _split_line(times[0])})
    elif not (name or settings.decimal) and _is_pairs(times):
        raise ValueError(
            f"line {rows['line'][0]}, {times[0]!r}, could be two columns or have a decimal "
            "comma: add a header row, or give decimal=',' or --decimal ,"
        )
    return Records(rows, name)


def _is_pairs(times: pl.Series) -> bool:
    return "," in times[0] and times.str.contains(r"^\d+,\d+$").all()


def _split_line(line: str) -> list[str]:
    if re.search("[;\t]", line):
        return re.split(r"\s*[;\t]\s*", line)
    return re.split(r"\s*,\s*|\s+(?=[\d.])", line)
