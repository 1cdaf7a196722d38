"""Rows of a tool that quotes nothing, and whose text holds a delimiter or a line end."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..sources import Source
from .layout import SPACES, Layout

STAND_IN = "\x1e"
"""Takes the place of a delimiter inside a cell, until the row is split."""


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
        cells = sum(each.count(separator) for each in row) + 1
        is_open = is_open or free == width - 1 or free < cells < width
        begins_row = opening.match(line) and line.count(separator) >= free
        if is_open and not (begins_row and (free or cells >= width)):
            row.append(line)
        else:
            yield row
            row, is_open = [line], False
    yield row
