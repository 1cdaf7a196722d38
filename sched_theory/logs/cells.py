"""Turn a column of text into seconds."""

import re

import numpy as np
import polars as pl

from ..checks import Floats
from ..units import seconds

MISSING = ("", "-", "na", "n/a", "#n/a", "null", "none", "unknown")
_GROUPING = r"[ '\u00a0\u202f](\d{3})\b"


def looks_like_value(cell: str) -> bool:
    """Whether a cell is a number or a time, so that its row is no header."""
    if re.fullmatch(r"[-+]?(\d+([.,:]\d+){0,2}|nan|inf)", cell.lower()):
        return True
    try:
        seconds(cell.removeprefix("-"))
    except ValueError:
        return False
    return True


def read_durations(cells: pl.DataFrame, unit: float, decimal: str | None) -> Floats:
    """Read the columns `line` and `cell`. A bare number counts `unit` seconds."""
    text = _with_decimal_points(cells, decimal)
    values = np.array(text.cast(pl.Float64, strict=False).to_numpy()) * unit
    known: dict[str, float] = {}
    others = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))
    for row, cell in zip(others.tolist(), text.gather(others).to_list(), strict=True):
        if cell not in known:
            known[cell] = seconds(cell, f"line {cells['line'][row]}: the run time")
        values[row] = known[cell]
    return values


def _with_decimal_points(cells: pl.DataFrame, decimal: str | None) -> pl.Series:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal is {decimal!r}: give '.' or ','")
    text = cells["cell"]
    numeric = text.str.contains(r"^[\d.,' \u00a0\u202f]+$")
    text = text.zip_with(~numeric, text.str.replace_all(_GROUPING, "$1"))
    decimal = decimal or _decimal_mark(cells["line"], text)
    thousands = "," if decimal == "." else r"\."
    grouped = text.str.contains(rf"^\d{{1,3}}({thousands}\d{{3}})+([{decimal}]\d*)?$")
    text = text.zip_with(~grouped, text.str.replace_all(thousands, ""))
    return text.str.replace(r"(\d),(\d)", "$1.$2") if decimal == "," else text


def _decimal_mark(lines: pl.Series, text: pl.Series) -> str:
    """A comma is decimal if some value shows it: 12,5 does, and 1,250 does not."""
    if not (commas := text.str.contains(r"\d,\d")).any():
        return "."
    as_thousands = text.str.contains(r"^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")
    if (commas & ~as_thousands).any():
        return ","
    if text.str.contains(r"\.\d{1,2}$|,.*[.,]").any():
        return "."
    row = commas.arg_true()[0]
    raise ValueError(
        f"line {lines[row]}: the comma in {text[row]!r} could mark decimals or thousands: "
        "say which mark is decimal with decimal= or --decimal"
    )
