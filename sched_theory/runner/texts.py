"""Files with one item a line."""

from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from typing import IO

from .limits import LARGEST_TEXT, MOST_TASKS

_MOST_LINES = 2 * MOST_TASKS


def contents(stream: IO[bytes]) -> bytes:
    """All of a file or a pipe."""
    data = stream.read(LARGEST_TEXT + 1)
    if len(data) > LARGEST_TEXT:
        raise ValueError(f"it holds over {LARGEST_TEXT >> 20} MiB: run it in parts")
    return data


def lines_of(data: bytes) -> Iterator[tuple[int, str]]:
    """Each line with its number, without blank ones and comments."""
    if max(data.count(b"\n"), data.count(b"\r")) > _MOST_LINES:
        raise ValueError(f"it has over {_MOST_LINES:,} lines: run it in parts")
    for number, raw in enumerate(TextIOWrapper(BytesIO(data), "utf-8-sig", "replace"), 1):
        if (line := raw.strip()) and not line.startswith("#"):
            if "\0" in line or "\ufffd" in line:
                raise ValueError(f"line {number} is not UTF-8 text: save the file as UTF-8")
            yield number, line
