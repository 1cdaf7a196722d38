"""Whether a file is a table, where it starts, what parts its cells, and its columns' names."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ..._core.units import SECONDS_PER_UNIT, seconds
from ..files import NotALog
from ..sources import Source
from .headers import columns_for, names_times

SPACES = " "
"""The separator of a table whose cells are any number of spaces apart."""
_SEPARATORS = "\t;|,"
_TITLE_LINES = 30
_RULER = re.compile(r" *-{2,}( +-+)* *")
_STATED_UNIT = re.compile(r"(?:times?|durations?) (?:are |is )?in (\w+)")
# pandas gives a series with no name the heading 0.
_UNNAMED_SERIES = re.compile(r",0\n0,|0\n(\d+\.\d+\n){5}")
_VALUE = re.compile(r"[-+]?(\d[\d.,: ]*|nan|inf)|.*(\d\d:\d\d:\d\d|\d[-/.]\d\d? *[-/.]\d\d).*")
_MARKED_WITHIN = 4000
_AS_CSV = "save the tasks as CSV, with a column of run times"
_UNSUPPORTED = (
    (
        r"([^:\n]*:){5}\d+:[^:]*:-?\d+(:\d{1,16}){3}:",
        "Grid Engine's accounting file",
        "use qacct -j",
    ),
    (r'"[A-Z_]+" "\d+\.[\d.]+" \d+ ', "LSF's lsb.acct or lsb.events", _AS_CSV),
    (r"(?s)\s*<.*<?testsuite", "JUnit XML", _AS_CSV),
    (r"\s*<[?!a-zA-Z][^,;\t\n]*[>\n]", "XML or HTML", _AS_CSV),
    (r'\s*(\[\s*)?\{\s*("|\})|\s*\[\s*[\d\]]|[\[{]\n', "JSON of an unknown kind", _AS_CSV),
)


@dataclass(frozen=True)
class Layout:
    """The shape of a table."""

    first_row: int
    """The number of lines above the data."""
    separator: str
    names: tuple[str, ...]
    has_header: bool = True
    ruler: str | None = None
    """In a fixed-width table, the dashes that mark the columns."""
    unit: float | None = None
    """The seconds in the unit that a title states."""

    def index(self, *names: str) -> int | None:
        """The column with the first of these names that the table has, however it is typed."""
        plain = [_plain(name) for name in self.names]
        return next((plain.index(name) for name in map(_plain, names) if name in plain), None)

    def has(self, *names: str) -> bool:
        """Whether the table has any of these columns."""
        return self.index(*names) is not None

    def cells(self, line: str) -> list[str]:
        """Split one line."""
        return _split(line, SPACES if self.ruler else self.separator)


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a date or a time, so that its row is no header."""
    return bool(len(cell) <= 60 and _VALUE.fullmatch(cell.lower())) or _is_duration(cell)


def _is_duration(text: str) -> bool:
    try:
        seconds(text.strip().removeprefix("-"))
    except ValueError:
        return False
    return True


def find_layout(source: Source, column: str | None) -> Layout:
    """Find the header among the titles and comments. With none, the columns are numbered."""
    head = source.head
    if source.is_json or head[0].startswith("<?xml"):  # its one line may be too long to split
        return Layout(0, ",", ("",))
    layout = _find_layout(tuple(head), None if source.fields else column)
    if source.fields:
        return _with_fields(layout, source)
    stated = _STATED_UNIT.search("\n".join(head[: layout.first_row - layout.has_header]).lower())
    return replace(layout, unit=SECONDS_PER_UNIT.get(stated[1])) if stated else layout


def _with_fields(layout: Layout, source: Source) -> Layout:
    if layout.has_header:
        raise ValueError(f"it has a header, {layout.names[0]!r}...: leave out fields= or --fields")
    first, fields = layout.cells("".join(source.head[layout.first_row :][:1])), source.fields
    if len(first) < len(fields) or any(first[len(fields) :]):
        raise ValueError(
            f"line {layout.first_row + 1} has {len(first)} cells, and fields= or --fields names "
            f"{len(fields)}: give one name for each"
        )
    return replace(layout, names=fields + ("",) * (len(first) - len(fields)), has_header=True)


def find_any_layout(source: Source) -> Layout:
    """The same for a table that need have no run times, and whose rows may be all words."""
    head, layout = source.head, find_layout(source, None)
    lines = [(n, line) for n, line in enumerate(head) if line.strip() and line[0] not in "#`"]
    top = max((n for n, line in enumerate(head[: layout.first_row]) if not line.strip()), default=0)
    above = [_as_header(head, n) for n, _ in lines if top <= n < layout.first_row - 1]
    rows = [line for _, line in lines[-_TITLE_LINES:]]
    is_list = len(layout.names) == 1 and any(map(is_value, head[layout.first_row :][:1]))
    if is_list or not layout.has_header or columns_for("elapsed", layout.names):
        return layout

    def merit(header: Layout) -> tuple[bool, int]:
        fitting = sum(len(header.cells(row)) == len(header.names) for row in rows)
        return 2 * fitting > len(rows), _filled(header)

    # Of equals the first is the header, or a row of tasks with no number in it would be lost.
    return max(
        [*(header for header in above if not any(map(is_value, header.names))), layout], key=merit
    )


@lru_cache(maxsize=1)  # each tabular format asks in turn
def _find_layout(head: tuple[str, ...], column: str | None) -> Layout:
    if _UNNAMED_SERIES.match("\n".join(head[:7])):
        return Layout(1, ",", tuple(head[0].split(",")))
    named: list[Layout] = []
    words: list[Layout] = []
    data: list[Layout] = []
    for number, line in enumerate(head):
        row = _as_header(head, number)
        if any(map(is_value, row.names)):
            data += [] if line.startswith("#") else [row]
            if len(data) > _TITLE_LINES or any(_fits(header, line) for header in named):
                break
        elif names_times(row.names, column):
            named.append(row)
        elif any(row.names) and not data and not line.startswith(("#", "```", "--")):
            words.append(row)
    for headers in named, words:
        if fitting := [header for header in headers if not data or _holds(header, data[-1], head)]:
            return _with_units(max(reversed(fitting), key=_filled), head)
    if headers := named or words:
        return max(reversed(headers), key=_filled)
    if not data:
        return Layout(len(head), "\t", ("1",), has_header=False)
    numbers = tuple(str(i + 1) for i in range(len(data[0].names)))
    return Layout(data[0].first_row - 1, data[0].separator, numbers, has_header=False)


def _as_header(head: Sequence[str], number: int) -> Layout:
    """The layout that there would be if this line were the header."""
    line, below = head[number].lstrip("#"), "".join(head[number + 1 : number + 2])
    if _RULER.fullmatch(below):
        names = tuple(line[m.start() : m.end()].strip() for m in re.finditer("-+", below))
        if sorted(" ".join(names).split()) == sorted(line.split()):
            return Layout(number + 2, SPACES, names, ruler=below)
    separator = max(_SEPARATORS, key=lambda candidate: len(_split(line, candidate)))
    if delimited := re.fullmatch(r"\w+([^\w\s.:/()-]+)\w+(\1\w*)*", line):  # sacct --delimiter
        separator = delimited[1] if delimited[1] in below else separator
    elif separator not in line and _is_spaced(line, below):
        separator = SPACES
    for candidate in [separator] if separator in line else [separator, SPACES]:
        if _lacks_row_names(_split(line, candidate), head[number + 1 : number + 6], candidate):
            return Layout(number + 1, candidate, ("", *_split(line, candidate)))
    return Layout(number + 1, separator, tuple(_split(line, separator)))


def _lacks_row_names(names: list[str], below: Sequence[str], separator: str) -> bool:
    """R's write.table and pandas' to_string give the rows names, and that column no heading."""
    lines = [line for line in below if line]
    rows = [_split(line, separator) for line in lines]
    if not names or len(rows) < 2 or any(len(row) != len(names) + 1 for row in rows):
        return False
    if any(map(is_value, names)) or not any(row[-1] for row in rows):
        return False
    if all(re.match(r'"\d+"' + re.escape(separator), line) for line in lines):
        return True
    numbers = [str(i) for i in range(len(rows) + 1)]
    is_numbered = [row[0] for row in rows] in (numbers[:-1], numbers[1:])
    has_units = any(row[-1] in SECONDS_PER_UNIT or row[1] in SECONDS_PER_UNIT for row in rows)
    return is_numbered and separator in (SPACES, "\t") and not has_units


def _is_spaced(line: str, below: str) -> bool:
    """Whether spaces part cells here, and not the words of a title or the terms of one time."""
    cells = _split(line.split("#")[0], SPACES)
    if any(map(is_value, cells)):
        return not _is_duration(" ".join(cells))
    return len(cells) == len(_split(below, SPACES)) and not _is_duration(below)


def _split(line: str, separator: str) -> list[str]:
    if separator == SPACES and '"' in line:
        line = line.strip()
    elif separator == SPACES or len(separator) > 1:
        return line.split(separator.strip() or None)
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise NotALog(f"the line {line[:30]!r}... is no row of a table: {error}") from None
    return [cell.strip().strip('"') for cell in cells]


def _plain(name: str) -> str:
    return name.lower().replace(" ", "").replace("_", "")


def _filled(header: Layout) -> int:
    return sum(map(bool, header.names))


def _fits(header: Layout, line: str) -> bool:
    """Whether a line of values is surely this header's, and not part of a title."""
    width = len(header.cells(line))
    return bool(header.ruler) or 1 < _filled(header) <= width <= len(header.names) + 1


def _holds(header: Layout, row: Layout, head: Sequence[str]) -> bool:
    """Whether a row of data could stand under this header."""
    line = head[row.first_row - 1] if not row.ruler else ""
    if len(header.names) == 1:
        return len(row.names) == 1 or is_value(line.split("#")[0].strip(' \t,;"'))
    return bool(header.ruler) or len(header.cells(line)) > 1


def _with_units(header: Layout, head: Sequence[str]) -> Layout:
    """Join a row of units below the header to the names."""
    below = header.cells("".join(head[header.first_row : header.first_row + 1]))
    units = [cell.strip("()[]") for cell in below]
    if any(map(is_value, below)) or not any(unit in SECONDS_PER_UNIT for unit in units):
        return header
    names = list(header.names)
    for i, unit in enumerate(units[: len(names)]):
        names[i] += f" ({unit})" if unit in SECONDS_PER_UNIT else ""
    return replace(header, first_row=header.first_row + 1, names=tuple(names))


def refuse_foreign(source: Source) -> None:
    """Name the format, since its lines would make nonsense of columns."""
    opening = next((line for line in source.head if line.strip() and line[0] != "#"), "")
    for mark, what, remedy in _UNSUPPORTED:
        if re.match(mark, "\n".join([opening, *source.head])[:_MARKED_WITHIN]):
            raise NotALog(f"this is {what}, which cannot be read: {remedy}")
