"""Plain lists and delimited tables: find the header, then the column of run times."""

import csv
import re
from dataclasses import dataclass

import polars as pl

from ..units import SECONDS_PER_UNIT
from .cells import MISSING, looks_like_value, read_durations
from .tasklog import TaskLog

_SEPARATORS = "\t;|,"
_HEAD_LINES = 200
_TITLE_LINES = 10
# A name from an earlier row settles the choice over one from a later row.
_DURATION_NAMES = (
    r"(task|job)?(runtimes?|durations?|elapsed(time|raw)?|wall(clock)?(time)?|realtime"
    r"|exec(ution)?time)",
    r"(task|job)?times?|t|",
)


@dataclass(frozen=True)
class _Layout:
    header_line: int
    separator: str
    names: list[str]


def read_table(text: str, source: str, column: str | None, decimal: str | None) -> TaskLog:
    """Read the one column of run times, and count the rows that have none."""
    if "\0" in text:
        raise ValueError("this is not UTF-8 text: save it as 'CSV UTF-8'")
    head = text.split("\n", _HEAD_LINES)[:_HEAD_LINES]
    layout = _find_header(head, column)
    if layout is None:
        name, cells = None, _plain_list(text, column, decimal)
    else:
        index = _choose_column(layout.names, column)
        name, cells = layout.names[index], _column_cells(text, layout, index)
    missing = pl.col("cell").str.to_lowercase().is_in(MISSING)
    present = cells.filter(~missing)
    if present.is_empty():
        raise ValueError("there are no run times in it: give a log with at least one")
    durations = read_durations(present, _split_unit(name or "")[1] or 1.0, decimal)
    skipped = {"no run time": len(cells) - len(present)} if len(cells) > len(present) else {}
    return TaskLog(durations, source=source, column=name, skipped=skipped)


def _find_header(lines: list[str], column: str | None) -> _Layout | None:
    """The last row that names the run times above the data, or else the last row of words."""
    named = unnamed = None
    for number, line in enumerate(lines):
        separator, cells = _split(line.lstrip("# "))
        filled = [cell for cell in cells if cell]
        if line.startswith("#") and (named or not _candidates(cells, column)):
            continue
        if any(map(looks_like_value, filled)) or re.fullmatch(r"[\d\s.]*\d\s*", line):
            # A title may hold a number too, but then the header is still to come.
            below = (_split(other)[1] for other in lines[number : number + _TITLE_LINES])
            if (named and len(named.names) > 1) or not any(_candidates(x, column) for x in below):
                break
        elif _candidates(cells, column):
            named = _Layout(number, separator, cells)
        elif filled and not named and (not unnamed or len(cells) >= len(unnamed.names)):
            unnamed = _Layout(number, separator, cells)
    return named or unnamed


def _split(line: str) -> tuple[str, list[str]]:
    """Split at the separator that gives the most cells."""
    try:
        rows = [(sep, next(csv.reader([line], delimiter=sep), [])) for sep in _SEPARATORS]
    except csv.Error as error:
        raise ValueError(f"the line {line[:30]!r}... is no row of a table: {error}") from None
    separator, cells = max(rows, key=lambda row: len(row[1]))
    return separator, [cell.strip().strip('"') for cell in cells]


def _split_unit(name: str) -> tuple[str, float | None]:
    """'Elapsed (h)' is ('elapsed', 3600)."""
    words = re.findall(r"[a-zµ]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if words and words[-1] in SECONDS_PER_UNIT:
        return "".join(words[:-1]).removesuffix("in"), SECONDS_PER_UNIT[words[-1]]
    return "".join(words) or name or "?", None


def _candidates(names: list[str], column: str | None) -> list[int]:
    if column is not None:
        exact = [i for i, name in enumerate(names) if name == column]
        return exact or [
            i for i, name in enumerate(names) if name.lower() == column.strip().lower()
        ]
    for pattern in _DURATION_NAMES:
        if found := [i for i, n in enumerate(names) if re.fullmatch(pattern, _split_unit(n)[0])]:
            return found
    return []


def _choose_column(names: list[str], column: str | None) -> int:
    found = _candidates(names, column)
    if not found and column is None:
        found = [i for i, name in enumerate(names) if name]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(repr(names[i]) for i in found or range(len(names)))
    cause = "the header does not say which column holds the run times"
    if column is not None:
        cause = f"there are {len(found)} columns named {column!r}"
    raise ValueError(f"{cause}: choose one of {listed} with column= or --column")


def _column_cells(text: str, layout: _Layout, index: int) -> pl.DataFrame:
    """The column's cells and their line numbers, without empty rows, comments or headers."""
    body = text.split("\n", layout.header_line + 1)[layout.header_line + 1 :] or [""]
    names = [f"c{i}" for i in range(len(layout.names) + 1)]
    try:
        table = pl.read_csv(
            # A first row of full width fixes the number of columns, with one spare.
            (layout.separator.join(names) + "\n" + body[0]).encode(),
            separator=layout.separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        raise ValueError("a quote is left open or stands inside a cell: mend the quoting") from None
    table = table.select(pl.all().fill_null("").str.strip_chars())
    table = table.with_row_index("line", layout.header_line + 2).filter(
        pl.any_horizontal(pl.col(names) != ""),
        ~pl.col("c0").str.starts_with("#"),
        pl.col(names[index]) != layout.names[index],
    )
    if len(overfull := table.filter(pl.col(names[-1]) != "")):
        raise ValueError(
            f"line {overfull['line'][0]} has more cells than the header's {len(layout.names)}: "
            f"quote any value that holds {layout.separator!r}"
        )
    return table.select("line", cell=pl.col(names[index]).str.strip_chars('"'))


def _plain_list(text: str, column: str | None, decimal: str | None) -> pl.DataFrame:
    """One time a line, or all of them on one line."""
    if column is not None:
        raise ValueError(f"there is no header, so no column {column!r}: leave the option out")
    lines = pl.DataFrame({"cell": text.split("\n")}).with_row_index("line", 1)
    lines = lines.with_columns(pl.col("cell").str.replace("#.*", "").str.strip_chars(' \t,;"'))
    lines = lines.filter(pl.col("cell") != "")
    if len(lines) == 1 and not looks_like_value(only := lines["cell"][0]):
        values = re.split(r"\s*[;\t]\s*" if re.search("[;\t]", only) else r"\s*,\s*|\s+", only)
        return pl.DataFrame({"line": lines["line"][0], "cell": values})
    paired = lines.filter(pl.col("cell").str.contains(r"^\d+,\d+$"))
    if decimal is None and len(paired) == len(lines) > 0:
        raise ValueError(
            f"line {paired['line'][0]}, {paired['cell'][0]!r}, could be two columns or have a "
            "decimal comma: add a header row, or give decimal=',' or --decimal ,"
        )
    return lines
