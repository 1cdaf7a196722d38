"""The text of one file."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from .files import SQLITE_MARK, Allowance, BadCell, NotALog, first_bytes, is_binary, read_bytes

_END_BYTES = 200_000
_END_LINES = 200


@dataclass(frozen=True)
class Source:
    """One file of a log."""

    path: Path
    label: str
    """Its path within the folder that was given, or else its name."""
    data: bytes
    """UTF-8, with no carriage returns. Tables are read from this, since a copy costs time."""
    allowance: Allowance
    is_database: bool = False
    was_cut: bool = False
    """Whether something is known to be missing from its end."""
    fields: tuple[str, ...] = ()
    """The user's names for the columns of a table with no header."""

    @cached_property
    def is_json(self) -> bool:
        return bool(re.match(rb'\s*(\[\s*)?\{\s*"', self.data))

    @cached_property
    def text(self) -> str:
        return self.data.decode()

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the format is recognised."""
        return self.data[:_END_BYTES].decode(errors="ignore").split("\n")[:_END_LINES]

    @cached_property
    def tail(self) -> list[str]:
        """The last of the lines that have a line end."""
        return self.data[-_END_BYTES:].decode(errors="ignore").split("\n")[1:-1][-_END_LINES:]

    @cached_property
    def unfinished(self) -> str:
        """The last line, if it has no line end."""
        return self.data[self.data.rfind(b"\n") + 1 :].decode().rstrip()

    @property
    def last_line(self) -> int:
        return self.data.count(b"\n") + 1

    def shows(self, pattern: str) -> bool:
        """Whether one of the first lines starts with the pattern."""
        return any(map(re.compile(pattern).match, self.head))

    def holds(self, characters: str) -> bool:
        """Whether any of these is anywhere in the file."""
        return any(c.encode()[:1] in self.data and c.encode() in self.data for c in characters)

    def cut_off(self) -> BadCell:
        """The error that has the file read again without its unfinished line."""
        return BadCell(self.last_line, "it is cut off")

    def cut(self) -> "Source":
        """The same without the unfinished line."""
        return replace(self, data=self.data[: self.data.rfind(b"\n") + 1], was_cut=True)

    def lines(self, skip: int = 0) -> pl.DataFrame:
        """The `text` and the number (`line`) of each line that is not blank."""
        text = pl.col("text")
        lines = pl.read_lines(self.data, name="text", row_index_name="line", row_index_offset=1)
        return lines.slice(skip).filter(
            text.str.strip_chars() != "" if self.holds(" \t") else text != ""
        )


def open_source(path: Path, label: str, allowance: Allowance) -> Source:
    """Read a file. A database is left to its reader."""
    if path.is_file() and first_bytes(path) == SQLITE_MARK:
        return Source(path, label, b"", allowance, is_database=True)
    data, whole = read_bytes(path, allowance)
    if data.startswith(SQLITE_MARK):
        raise NotALog("a database cannot be packed or piped: give the file itself, unpacked")
    if is_binary(data):
        raise NotALog("this is not UTF-8 text: save it as 'CSV UTF-8'")
    if not data.isascii():
        data = data.decode("utf-8-sig", "replace").encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # A crash can leave zeros where the end of a file was to be written.
    source = Source(path, label, data.rstrip(b"\0"), allowance)
    was_cut = not whole or (len(source.data) < len(data) and source.unfinished)
    return source.cut() if was_cut else source
