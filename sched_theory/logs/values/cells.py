"""What columns of any kind share: missing values, and numbers as people write them."""

from dataclasses import dataclass

import polars as pl

from ..files import BadCell

CELL = pl.col("cell")
MISSING = (
    "",
    "-",
    "--",
    "-/-",
    "na",
    "<na>",
    "n/a",
    "#n/a",
    "nan",
    "nat",
    "null",
    "none",
    "unknown",
    "invalid",
)
MISSING_SPELLINGS = sorted(
    {"NaN", "NaT"} | {spell(word) for word in MISSING for spell in (str, str.upper, str.title)}
)
_TWO_POINTS = r"\d\.\d{3}\.\d"
_NOT_PLAIN = rf"\d[,' \u00a0\u202f]\d|{_TWO_POINTS}"
_GROUPING = r"[ '\u00a0\u202f](\d{3})\b"


def mapped(text: pl.Series, value: pl.Expr) -> pl.Series:
    """An expression of `CELL`, in batches, so that its steps take no memory of the log's size."""
    return text.to_frame("cell").lazy().select(value).collect(engine="streaming").to_series()


@dataclass(frozen=True)
class Cells:
    """Text, null where it is missing, and the line that each cell is on."""

    text: pl.Series
    lines: pl.Series

    @classmethod
    def of(cls, rows: pl.DataFrame, *columns: str) -> "Cells":
        """These columns, one after another."""
        stacked = pl.concat(rows.select("line", text=pl.col(name)) for name in columns)
        cells = stacked["text"]
        if (missing := mapped(cells, CELL.is_in(MISSING_SPELLINGS))).any():
            cells = cells.set(missing.fill_null(False), None)
        return cls(cells, stacked["line"])

    @property
    def first(self) -> int:
        """The position of the first cell that has text, if any has."""
        return self.text.is_not_null().arg_max() or 0

    def has_unread(self, values: pl.Series) -> bool:
        """Whether any cell has text and no value yet."""
        return values.null_count() > self.text.null_count()

    def unread(self, values: pl.Series) -> pl.Series:
        """The positions of the cells that have text and no value yet."""
        return (values.is_null() & self.text.is_not_null()).arg_true()

    def fault(self, position: int, cause: object) -> BadCell:
        """The error for one cell."""
        return BadCell(self.lines[position], cause)

    def with_decimal_points(self, decimal: str | None) -> "Cells":
        """Numbers with a point for decimals and nothing between thousands."""
        if decimal != "," and not self.text.str.contains(_NOT_PLAIN).any():
            return self
        numeric = self.text.str.contains(r"^[\d.,' \u00a0\u202f]+$")
        text = self.text.zip_with(~numeric, self.text.str.replace_all(_GROUPING, "$1"))
        decimal = decimal or Cells(text, self.lines)._decimal_mark()
        thousands = "," if decimal == "." else r"\."
        grouped = text.str.contains(rf"^[1-9]\d{{0,2}}({thousands}\d{{3}})+([{decimal}]\d*)?$")
        text = text.zip_with(~grouped, text.str.replace_all(thousands, ""))
        return Cells(
            text.str.replace(r"(\d),(\d)", "$1.$2") if decimal == "," else text, self.lines
        )

    def _decimal_mark(self) -> str:
        """A comma is decimal if some value shows it: 12,5 does, and 1,250 does not."""
        if not (commas := self.text.str.contains(r"\d,\d")).any():
            return "," if self.text.str.contains(_TWO_POINTS).any() else "."
        as_thousands = self.text.str.contains(r"^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")
        if (commas & ~as_thousands).any():
            return ","
        if self.text.str.contains(r"\.\d{1,2}$|,.*[.,]").any():
            return "."
        row = commas.arg_true()[0]
        raise ValueError(
            f"line {self.lines[row]}: the comma in {self.text[row]!r} could mark decimals or "
            "thousands: say which mark is decimal with decimal= or --decimal"
        )
