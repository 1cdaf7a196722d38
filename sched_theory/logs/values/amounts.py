"""What a task asked for and used. A cell that cannot be read is unknown, and costs no run time."""

import re
from contextlib import suppress

import polars as pl

from ..._core.units import seconds

KIB, MIB = 1024.0, 1024.0**2
_SIZE = r"(?i)^(\d+(?:\.\d+)?(?:e[-+]?\d+)?) ?([kmgtp](?:i?b)?|b)?$"
_GROUPING = ",' \u00a0\u202f"
_GROUPED = rf"^[1-9]\d{{0,2}}([{_GROUPING}]\d{{3}})+(\.\d+)?( ?[[:alpha:]]+)?$"
_BY_POINTS = r"^[1-9]\d{0,2}(\.\d{3}){2,}$"
_PREFIXES = {prefix: KIB**power for power, prefix in enumerate("bkmgtp")}


def number(text: pl.Expr) -> pl.Expr:
    """Null for any other text."""
    value = text.cast(pl.Float64, strict=False)
    return pl.when(value.is_finite() & (value >= 0)).then(value)


def amount(text: pl.Expr, bare: float | None = 1.0) -> pl.Expr:
    """16G, 2.5 GB or 4kb, in powers of 1024 as schedulers mean them. `bare` is the unit of 16."""
    text = _plain(text)
    prefix = text.str.extract(_SIZE, 2).str.head(1).str.to_lowercase()
    unit = prefix.replace_strict(_PREFIXES, default=bare, return_dtype=pl.Float64)
    return number(text.str.extract(_SIZE, 1)) * unit


def busy_cores(percent: pl.Expr) -> pl.Expr:
    """From a task's CPU load, such as 385.2 or 385.2%."""
    return number(_plain(percent.str.strip_chars_end("% "))) / 100


def _plain(text: pl.Expr) -> pl.Expr:
    """Without the marks that a spreadsheet puts between thousands, and with a decimal point."""
    return (
        pl.when(text.str.contains(_GROUPED))
        .then(text.str.replace_all(f"[{_GROUPING}]", ""))
        .when(text.str.contains(_BY_POINTS))
        .then(text.str.replace_all(".", "", literal=True))
        .otherwise(text.str.replace(",", "."))
    )


def size_unit(word: str) -> float | None:
    """The unit in which a column's name ends, as in 'memgb'."""
    unit = re.search(r"(?:([kmgt])i?b|bytes)$", word)
    return unit and _PREFIXES[unit[1] or "b"]


def time_limits(text: pl.Series, bare: float = 1.0) -> pl.Series:
    """Seconds, and null for such as UNLIMITED. Limits take few values, so each is read once."""
    known = {}
    for cell in text.drop_nulls().unique():
        with suppress(ValueError):
            known[cell] = seconds(cell) * (bare if re.fullmatch(r"[\d.]+", cell) else 1)
    limits = text.replace_strict(known, default=None, return_dtype=pl.Float64)
    return limits.set((limits == 0).fill_null(False), None)
