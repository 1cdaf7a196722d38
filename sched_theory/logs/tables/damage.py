"""Damaged rows: a last line that was cut off, and text that breaks a row in an unquoted table."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ..sources import Source
from .layout import SPACES, Layout

ROWS_COMPARED = 50
_ENOUGH_ROWS = 5
# The last of a short typed list is quite often its least.
_ENOUGH_FOR_DIGITS = 30
STAND_IN = "\x1e"
"""Takes the place of a delimiter inside a cell, until the row is split."""


def last_row_is_cut(source: Source, layout: Layout, measures: Collection[int | None]) -> bool:
    """Whether it has too few cells, or ends in one of these columns with a value cut short."""
    if not source.unfinished or source.unfinished.startswith(("#", "```")):
        return False
    rows = [layout.cells(line) for line in source.tail[-ROWS_COMPARED:]]
    width, last = len(layout.names), layout.cells(source.unfinished)
    above = [row[-1] for row in rows if len(row) >= width]
    if rows and not above:  # it is this table's habit to leave out its last cells
        return False
    if layout.ruler:
        too_few = len(source.unfinished) <= layout.ruler.rstrip().rfind(" ")
    else:
        too_few = len(last) < width
    return too_few or (width - 1 in measures and stops_short(last[-1], above))


def stops_short(cell: str, above: list[str]) -> bool:
    """Whether a cell is only the beginning of a form, or a length, that all above it keep to."""
    if cell.isdecimal() and len(above) >= _ENOUGH_FOR_DIGITS:
        digits = [len(number[0]) for other in above if (number := re.match(r"\d+", other))]
        if len(cell) < min(digits, default=0):
            return True
    form, forms = _form(cell), set(map(_form, above))
    if form in forms or not any(other.startswith(form) for other in forms):
        return False
    numeric = [other for other in forms if other.startswith("N")]
    if cell[:1].isalpha() or (len(numeric) == 1 and ":" in numeric[0]):
        return True
    lacks_its_unit = _is_bare(form) and not any(map(_is_bare, forms))
    return len(above) >= _ENOUGH_ROWS and (len(numeric) == 1 or lacks_its_unit)


def _form(cell: str) -> str:
    """N for the leading number, with the days of a clock time, and 9 for any other digit."""
    return re.sub(r"\d", "9", re.sub(r"^\d+(-\d+(?=:))?", "N", cell))


def _is_bare(form: str) -> bool:
    return not form.strip("N9.,")


def mend_rows(
    source: Source, layout: Layout, free: Sequence[int], forms: Mapping[int, str]
) -> Source:
    """Put each row on one line, with the right number of cells. Lines keep their numbers.

    What is too much goes to one of the columns of `free` text: the last that leaves the columns
    in `forms` matching their patterns.
    """
    separator, width = layout.separator, len(layout.names)
    lines = source.text.split("\n")
    above, body = lines[: layout.first_row], lines[layout.first_row : -1]
    if not (free and body) or separator == SPACES or f'{separator}"' in body[0]:
        return source
    for row in _rows(body, separator, width, min(free)):
        text = " ".join(row).replace('"', "'") if len(row) > 1 else row[0]
        cells = text.split(separator)
        spare = len(cells) - width
        for i in sorted(free, reverse=True) if spare > 0 else ():
            joined = [*cells[:i], STAND_IN.join(cells[i : i + spare + 1]), *cells[i + spare + 1 :]]
            if all(re.fullmatch(form, joined[column]) for column, form in forms.items()):
                text = separator.join(joined)
                break
        above.append(text + "\n" * (len(row) - 1))
    return replace(source, data="\n".join([*above, lines[-1]]).encode())


def _rows(lines: list[str], separator: str, width: int, free: int) -> Iterator[list[str]]:
    """A row that breaks off in its free text goes on until a line begins as rows do."""
    opening = re.compile(r"\d" if lines[0][:1].isdigit() else r"\S")
    row, is_open = lines[:1], False
    for line in lines[1:]:
        cells = sum(part.count(separator) for part in row) + 1
        is_open = is_open or free == width - 1 or free < cells < width
        begins_row = opening.match(line) and line.count(separator) >= free
        if is_open and not (begins_row and (free or cells >= width)):
            row.append(line)
        else:
            yield row
            row, is_open = [line], False
    yield row
