"""The rows of a table that hold data, in the columns that a reader wants."""

import re
from collections.abc import Mapping

import polars as pl

from ..records import Records
from ..sources import Source
from .grids import read_grid
from .layout import Layout

_DECORATION = r"^(```.*|:?[-=]{3,}.*)$"
_TOTAL = r"(?i)^((grand )?totals?|sum|mean|average|summe|gesamt):?$"
_LAST_ROWS = 5
ROWS_COMPARED = 50
_PADDING = " \t\u00a0\ufeff\0"


def read_rows(
    source: Source, layout: Layout, columns: Mapping[str, int | None], *, verbatim: bool = False
) -> Records:
    """Read these columns, by role, as trimmed text.

    A tool that writes its cells `verbatim` quotes nothing, so a row can have too many. Then the
    column `overfull` marks it; otherwise it is an error.
    """
    wanted = {role: index for role, index in columns.items() if index is not None}
    verbatim = verbatim and '"' not in source.head[max(layout.first_row - 1, 0)]
    if source.unfinished:
        _check_last_line(source, layout, wanted)
    records = Records(read_grid(source, layout, quoted=not verbatim))
    spare = f"c{len(layout.names)}"
    used = {"c0", spare, *(f"c{index}" for index in wanted.values())}
    # Trimming is much of the cost of a table of numbers, so it is done only where it can matter.
    if layout.ruler or source.holds('"' + _PADDING.replace(layout.separator, "")):
        records.set(**{c: pl.col(c).str.strip_chars(_PADDING).replace("", None) for c in used})
    _keep_data(records, layout, min(wanted.values()))
    overfull = records.rows[spare].is_not_null()
    if overfull.any() and not verbatim:
        raise ValueError(
            f"line {records.rows['line'].filter(overfull)[0]} has more cells than the header's "
            f"{len(layout.names)}: quote any value that holds {layout.separator!r}"
        )
    roles = {role: pl.col(f"c{index}") for role, index in wanted.items()}
    records.rows = records.rows.select("line", overfull=overfull, **roles)
    if "elapsed" in wanted and layout.has_header:
        records.column = layout.names[wanted["elapsed"]]
    return records


def _keep_data(records: Records, layout: Layout, key: int) -> None:
    """Pass over empty rows, rulers and repeated headers, and count comments and totals."""
    first = pl.col("c0")
    cells = pl.exclude("line")
    is_header = pl.col(f"c{key}") == (layout.names[key] if layout.has_header else "")
    suspect = first.is_null() | (first < "0") | (first >= ":") | is_header  # no plain number
    suspects = records.rows.filter(suspect)
    is_empty = first.is_null() & pl.all_horizontal(cells.is_null())
    is_ruler = pl.coalesce(cells).str.contains(_DECORATION)
    if len(no_data := suspects.filter(is_empty | is_header | is_ruler)["line"]):
        records.rows = records.rows.filter(~pl.col("line").is_in(no_data.implode()))
    if records.rows.is_empty() or suspects.is_empty():
        return
    numbered = re.match(r"#\d", records.rows["c0"][0] or "")  # ids such as #1
    records.skip(first.str.starts_with("# " if numbered else "#"), "comment")
    if len(layout.names) > 1:
        labels = records.rows.tail(_LAST_ROWS).select(label=pl.coalesce(cells), line="line")
        for label, line in labels.filter(pl.col("label").str.contains(_TOTAL)).rows():
            if (records.rows["c0"] == label).sum() <= 1:
                records.skip(pl.col("line") == line, f"summary row {label!r}")


def _check_last_line(source: Source, layout: Layout, wanted: Mapping[str, int]) -> None:
    """Refuse an unfinished line that has too few cells, or whose last value stops short."""
    above = source.tail[-ROWS_COMPARED:]
    rows = [cells for line in above if len(cells := layout.cells(line)) >= len(layout.names)]
    last = layout.cells(source.unfinished)
    if not rows or source.unfinished.startswith(("#", "```")):
        return
    if layout.ruler:
        reach = [dashes.start() for dashes in re.finditer("-+", layout.ruler)][-1]
        short = len(source.unfinished) <= reach
    else:
        short = len(last) < len(layout.names)
    measured = {wanted.get(role) for role in ("elapsed", "start", "end", "status")}
    if not short and len(layout.names) - 1 in measured:
        short = stops_short(last[-1], [row[-1] for row in rows])
    if short:
        raise source.cut_off()


def stops_short(cell: str, above: list[str]) -> bool:
    """Whether a cell is only the beginning of the form that the cells above it all have."""

    def form(text: str) -> str:
        return re.sub(r"\d", "9", re.sub(r"^\d+(-(?=\d+:))?\d*", "0", text))

    forms = {form(each) for each in above}
    is_number = re.fullmatch(r"[\d.,]*", cell)
    numeric = [each for each in forms if each.startswith("0")]
    settled = len(numeric) == 1 and (len(above) >= _LAST_ROWS or ":" in numeric[0])
    begins_one = form(cell) not in forms and any(each.startswith(form(cell)) for each in forms)
    return begins_one and (settled or not (is_number or cell[0].isdigit()))
