"""Tables that go back to the user."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"


def write_table(
    columns: Mapping[str, NDArray[Any]], path: str | os.PathLike[str], *, as_is: bool = False
) -> None:
    """Write CSV. Unless `as_is`, a ' goes before what a spreadsheet would take for a formula."""
    import polars as pl  # slow to import

    def series(values: Any) -> pl.Series:
        if isinstance(values, np.ndarray) and values.dtype.kind != "O":
            return pl.Series(values, nan_to_null=True)
        cells = pl.Series(list(values), dtype=pl.String).replace("", None)
        if as_is:
            return cells
        is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
        return ("'" + cells).zip_with(is_formula.fill_null(False), cells)

    names = [name or "" for name in series(list(columns))]
    table = pl.DataFrame(dict(zip(names, map(series, columns.values()), strict=True)))
    with Path(path).expanduser().open("wb") as file:
        table.write_csv(file)
