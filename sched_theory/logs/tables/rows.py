"""The rows of a table that hold data, in the columns that a reader wants."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from ..records import Records
from ..sources import Source
from .damage import STAND_IN, last_row_is_cut
from .grids import read_grid
from .layout import Layout

_DECORATION = r"^(```.*|:?[-=]{3,}.*)$"
_TOTAL = r"(?i)^((grand )?totals?|sum|mean|average|summe|gesamt):?$"
_MEASURES = ("elapsed", "start", "end", "status")
_TIMES_AND_OUTCOMES = {*_MEASURES, "start_day", "end_day", "submit", "exit", "censored", "failed"}
CELL_ERRORS = ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"]
_LAST_ROWS = 5
_PADDING = " \t\u00a0\ufeff\0"


def read_rows(
    source: Source, layout: Layout, columns: Mapping[str, int | None], *, verbatim: bool = False
) -> Records:
    """Read these columns, by role, as trimmed text.

    A tool that writes its cells `verbatim` quotes nothing, so a row can have too many. Then the
    column `overfull` marks it; otherwise it is an error.
    """
    wanted = {role: index for role, index in columns.items() if index is not None}
    is_resaved = layout.separator in ",;" or '"' in source.head[max(layout.first_row - 1, 0)]
    if last_row_is_cut(source, layout, [wanted.get(role) for role in _MEASURES]):
        raise source.cut_off()
    records = Records(read_grid(source, layout, quoted=is_resaved or not verbatim))
    spare = f"c{len(layout.names)}"
    used = {"c0", spare, *(f"c{index}" for index in wanted.values())}
    # Trimming is much of the cost of a table of numbers, so it is done only where it can matter.
    if layout.ruler or source.holds('"' + _PADDING.replace(layout.separator, "")):
        records.set(**{c: pl.col(c).str.strip_chars(_PADDING).replace("", None) for c in used})
    if verbatim and source.holds(STAND_IN):
        records.set(**{c: pl.col(c).str.replace_all(STAND_IN, layout.separator) for c in used})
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
    timed = {index for role, index in wanted.items() if role in _TIMES_AND_OUTCOMES}
    if others := [i for i in range(len(layout.names)) if i not in timed]:
        # The copy leaves behind what the source has cached.
        records.sheets = [(0, partial(named_cells, replace(source), layout, others, verbatim))]
    return records


def named_cells(
    source: Source, layout: Layout, columns: Iterable[int], verbatim: bool
) -> pl.DataFrame:
    """Columns by their own names. The lines come first, and have the empty name."""
    names, roles = _unique_names(layout), {f"c{index}": index for index in columns}
    rows = read_rows(source, layout, {"c0": 0} | roles, verbatim=verbatim).rows
    named = {names[index]: rows[role] for role, index in roles.items()}
    # A delimiter at the end of each line makes no column.
    empty = [names[i] for role, i in roles.items() if not (layout.names[i] or rows[role].count())]
    lines = {"": rows["line"].cast(pl.Int64)}
    return pl.DataFrame(lines | {name: c for name, c in named.items() if name not in empty})


def _unique_names(layout: Layout) -> list[str]:
    """A column with no name has its number, and a second `size` is `size.1`."""
    names: dict[str, None] = {}
    for number, name in enumerate(layout.names, 1):
        unique, repeats = name or str(number), 0
        while unique in names:
            unique = f"{name or number}.{(repeats := repeats + 1)}"
        names[unique] = None
    return list(names)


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
    is_comment = first.str.starts_with("# " if numbered else "#") & ~first.is_in(CELL_ERRORS)
    records.skip(is_comment, "comment")
    if len(layout.names) > 1:
        labels = records.rows.tail(_LAST_ROWS).select(label=pl.coalesce(cells), line="line")
        for label, line in labels.filter(pl.col("label").str.contains(_TOTAL)).rows():
            # Among names, 'mean' could be a task's.
            is_label = "total" in label.lower() or (records.rows["c0"][0] or "0")[0].isdigit()
            if is_label and (records.rows["c0"] == label).sum() <= 1:
                records.skip(pl.col("line") == line, f"summary row {label!r}")
