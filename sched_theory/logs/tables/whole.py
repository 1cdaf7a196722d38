"""A table's columns under their own names, as numbers or as text."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from ..._core.checks import Ints
from ..forks import fork_safe
from ..sources import Source
from ..values.cells import Cells
from .layout import find_any_layout, refuse_foreign
from .rows import CELL_ERRORS, named_cells

Arrays = dict[str, NDArray[Any]]
_NUMBER = r"(?i)^[-+]?([\d.,' \u00a0\u202f]+(e[-+]?\d+)?|inf)$"


def whole_table(source: Source, decimal: str | None, as_text: bool) -> Arrays:
    """Every column of a table, which need have no run times."""
    refuse_foreign(source)
    layout = find_any_layout(source)
    cells = named_cells(source, layout, range(len(layout.names)), verbatim=False)
    if len(layout.names) > 1:  # a row of dashes, as under a header, is no task
        cells = cells.filter(~pl.all_horizontal(pl.exclude("").fill_null("-") == "-"))
    if cells.is_empty():
        raise ValueError("the table has no rows: give one with a row for each task")
    if as_text:
        return {c.name: c.fill_null("").to_numpy() for c in cells.drop("").iter_columns()}
    return _arrays(cells, decimal)


@fork_safe
def other_columns(
    sheets: Sequence[tuple[int, Callable[[], pl.DataFrame]]], lines: Ints, decimal: str | None
) -> Arrays:
    """The columns that give neither times nor outcomes, on these lines of a log's files."""
    parts = [read().with_columns(pl.nth(0) + first_line) for first_line, read in sheets]
    wanted = pl.DataFrame({"": lines})
    cells = wanted.join(pl.concat(parts, how="diagonal"), "", "left", maintain_order="left")
    return _arrays(cells, decimal)


def _arrays(cells: pl.DataFrame, decimal: str | None) -> Arrays:
    arrays = {}
    for column in cells.drop("").iter_columns():
        known = column.replace(CELL_ERRORS, None)
        text = Cells.of(pl.DataFrame({"line": cells[""], "text": known}), "text")
        values = text.text
        if (plain := values.str.normalize("NFKC")).str.contains(_NUMBER).all():
            numbers = (
                Cells(plain, text.lines)
                .with_decimal_points(decimal)
                .text.cast(pl.Float64, strict=False)
            )
            values = values if text.has_unread(numbers) else numbers
        arrays[column.name] = values.to_numpy(writable=True)
    return arrays
