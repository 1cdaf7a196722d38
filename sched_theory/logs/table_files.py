"""Users' own tables, with run times or without: read whole, and written back."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .files import Allowance, unreadable
from .forks import fork_safe
from .settings import optional_choice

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


@fork_safe
def read_table(
    path: str | os.PathLike[str], *, decimal: str | None = None, text: bool = False
) -> dict[str, NDArray[Any]]:
    """Read any delimited table, with run times or without, by the rules of `read_log`.

    Parameters
    ----------
    path
        A file, which may be gzipped.
    decimal
        ``"."`` or ``","``, where a value such as 1,234 could be read both ways.
    text
        Give each cell as it is written, without its quotes and padding. An empty one is ``""``.

    Returns
    -------
    dict
        An array for each column, in order: floats with NaN, or else text with None. A column with
        no name has its number, from 1, and a second ``size`` is ``size.1``.

    Examples
    --------
    >>> len(read_table("examples/pilot.csv")["runtime_s"])
    400
    """
    from .sources import open_source  # loads polars
    from .tables.whole import whole_table

    file, decimal = Path(path).expanduser(), optional_choice(decimal, (".", ","), "decimal mark")
    try:
        return whole_table(open_source(file, file.name, Allowance()), decimal, text)
    except OSError as error:
        raise unreadable(file, error) from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
