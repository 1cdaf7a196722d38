"""`read_log`: from a path to a `TaskLog`."""

import os
from pathlib import Path

from .tasklog import TaskLog


def read_log(
    path: str | os.PathLike[str], *, column: str | None = None, decimal: str | None = None
) -> TaskLog:
    """Read run times from a plain list, or from a CSV or TSV table.

    Parameters
    ----------
    path
        A UTF-8 text file.
    column
        The column of run times, where the header does not settle it.
    decimal
        ``"."`` or ``","``, where a value such as 1,234 could be read both ways.
    """
    from .tables import read_table  # loads polars

    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ValueError(f"cannot read {str(path)!r}: {error.strerror}; check the path") from None
    try:
        return read_table(text, Path(path).name, column, decimal)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
