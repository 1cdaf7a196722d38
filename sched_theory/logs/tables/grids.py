"""The body of a table as a grid of text: `line`, then c0, c1, ... and one column to spare."""

import csv
import io
import re

import polars as pl

from ..files import BadCell
from ..sources import Source
from .layout import SPACES, Layout

_SPARE_MARK = "\x1f"


def read_grid(source: Source, layout: Layout, quoted: bool) -> pl.DataFrame:
    """Cells are null where they are empty. A row that is too long reaches the spare column."""
    if layout.ruler:
        return _fixed_width(source.lines(skip=layout.first_row), layout.ruler)
    data, above, separator = source.data, layout.first_row, layout.separator
    if separator == SPACES:
        data = re.sub(rb"[ \t]+", b" ", re.sub(rb"(?m)^[ \t]+|[ \t]+$", b"", data))
    elif len(separator.encode()) > 1:
        data, separator = data.replace(separator.encode(), _SPARE_MARK.encode()), _SPARE_MARK
    if quoted := quoted and source.holds('"'):
        body = data.decode().split("\n", above)[above:] or [""]
        if not _is_well_quoted(body[0], separator):
            data, above = _requoted(body[0], separator, above).encode(), 0
    grid = pl.scan_csv(
        data,
        has_header=False,
        skip_lines=above,
        separator=separator,
        quote_char='"' if quoted else None,
        schema={f"c{i}": pl.String for i in range(len(layout.names) + 1)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
    )
    return grid.collect().with_row_index("line", layout.first_row + 1)


def _is_well_quoted(body: str, separator: str) -> bool:
    """Whether quotes stand only around whole cells, which polars takes for granted."""
    mark = rf"\x{{{ord(separator):x}}}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"\n{mark}]*)'
    return bool(pl.Series([body]).str.contains(rf"\A{cell}(?:[\n{mark}]{cell})*\z").item())


def _requoted(body: str, separator: str, lines_above: int) -> str:
    """The same cells, with a quote inside a cell, or a space before one, made regular."""
    written = io.StringIO()
    writer = csv.writer(written, delimiter=separator, lineterminator="\n")
    reader = csv.reader(io.StringIO(body + "\n"), delimiter=separator, skipinitialspace=True)
    begun, last = 1, []
    try:
        for last in reader:
            writer.writerow(last)
            begun = begun if last and last[-1].endswith("\n") else reader.line_num + 1
    except csv.Error:
        last = ["\n"]
    if last and last[-1].endswith("\n"):
        raise BadCell(lines_above + begun, "a quote is left open: close it or take it out")
    return written.getvalue()


def _fixed_width(lines: pl.DataFrame, ruler: str) -> pl.DataFrame:
    text = pl.col("text")
    spans = [dashes.span() for dashes in re.finditer("-+", ruler)]
    cells = {f"c{i}": text.str.slice(a, b - a) for i, (a, b) in enumerate(spans)}
    overflows = text.str.strip_chars_end().str.len_chars() > spans[-1][1]
    grid = lines.filter(~overflows).select("line", **cells)
    if len(grid) < len(lines):
        # A value that is too wide, such as ten days of Elapsed, pushes the rest to the right.
        fields = (rf"(?<c{i}>.{{0,{b - a}}}\S*)" for i, (a, b) in enumerate(spans))
        shifted = text.str.slice(spans[0][0]).str.extract_groups("^" + " ?".join(fields))
        grid = pl.concat([grid, lines.filter(overflows).select("line", shifted).unnest("text")])
    return grid.sort("line").with_columns(pl.lit(None, pl.String).alias(f"c{len(spans)}"))
