"""Whether a last line with no line end was cut off, or merely saved so."""

import re
from collections.abc import Collection

from ..sources import Source
from .layout import Layout

ROWS_COMPARED = 50
_ENOUGH_ROWS = 5
# The last of a short typed list is quite often its least.
_ENOUGH_FOR_DIGITS = 30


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
        digits = [len(number[0]) for each in above if (number := re.match(r"\d+", each))]
        if len(cell) < min(digits, default=0):
            return True
    form, forms = _form(cell), set(map(_form, above))
    if form in forms or not any(each.startswith(form) for each in forms):
        return False
    numeric = [each for each in forms if each.startswith("N")]
    if cell[:1].isalpha() or (len(numeric) == 1 and ":" in numeric[0]):
        return True
    lacks_its_unit = _is_bare(form) and not any(map(_is_bare, forms))
    return len(above) >= _ENOUGH_ROWS and (len(numeric) == 1 or lacks_its_unit)


def _form(cell: str) -> str:
    """N for the leading number, with the days of a clock time, and 9 for any other digit."""
    return re.sub(r"\d", "9", re.sub(r"^\d+(-\d+(?=:))?", "N", cell))


def _is_bare(form: str) -> bool:
    return not form.strip("N9.,")
