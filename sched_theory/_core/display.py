"""What every answer has in common: rows, and a summary that prints as text and as HTML."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

LEAST_SAVING = 0.02
"""A smaller share of the time or the cost is not worth a line."""


@dataclass(frozen=True)
class Table:
    """Cells ready to print. A header may hold line breaks."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, str]], title: str = "") -> "Table":
        """From each row's cells by their heading, without the columns that are empty."""
        header = [name for name in rows[0] if any(row[name] for row in rows)]
        return cls(header, [[row[name] for name in header] for row in rows], title)

    def text(self) -> str:
        from rich import box
        from rich.console import Console
        from rich.table import Table as Grid
        from rich.text import Text

        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name in self.header:
            grid.add_column(Text(_printable(name)), justify="right")
        for row in self.rows:
            grid.add_row(*(Text(_printable(cell)) for cell in row))
        console = Console(width=400, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            console.print(grid)
        lines = [line.rstrip().replace("─", "-") for line in captured.get().splitlines()]
        return "\n".join([_printable(self.title), *lines] if self.title else lines)

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            parts = (f"<{tag}>{_html(cell)}</{tag}>" for cell in cells)
            return f"<tr>{''.join(parts)}</tr>"

        caption = f"<caption>{_html(self.title)}</caption>" if self.title else ""
        body = "".join(row(cells, "td") for cells in self.rows)
        return (
            f"<table>{caption}<thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
        )


Summary = list[str | Table]
Rows = list[dict[str, Any]]


def as_rows(columns: Mapping[str, ArrayLike]) -> Rows:
    """Columns of one length, as a dictionary of plain values for each row."""
    lists = (np.atleast_1d(column).tolist() for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def as_text(summary: Summary) -> str:
    """Paragraphs and tables, a blank line apart."""
    return "\n\n".join(
        part.text() if isinstance(part, Table) else _printable(part) for part in summary if part
    )


def as_html(summary: Summary) -> str:
    """The same as an HTML fragment, with all text escaped."""
    return "\n".join(
        part.html() if isinstance(part, Table) else f"<p>{_html(part)}</p>"
        for part in summary
        if part
    )


class Result(ABC):
    """An answer that shows itself in a terminal and in a notebook."""

    @abstractmethod
    def summary(self) -> Summary:
        """The answer as paragraphs and tables."""

    @abstractmethod
    def rows(self) -> Rows:
        """The answer as a list of dictionaries, ready for JSON or a data frame."""

    def __repr__(self) -> str:
        return as_text(self.summary())

    def _repr_html_(self) -> str:
        return as_html(self.summary())


def percent(fraction: float) -> str:
    """A fraction that the user chose, with all its digits: 0.9999 is 99.99%."""
    return f"{100 * fraction:.10g}%"


def rough(amount: float) -> str:
    """Three digits, which is all that a forecast knows: 12,300 or 0.456."""
    rounded = float(f"{amount:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def listed(words: Sequence[str]) -> str:
    """a, b and c."""
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def counted(count: int, noun: str) -> str:
    """A number with its noun: 1 task, 2,000 tasks."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _html(text: str) -> str:
    return escape(text).replace("\n", "<br>")


def _printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
