"""Files and their text."""

import gzip
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from io import BufferedIOBase, BytesIO
from pathlib import Path

import polars as pl

from ..checks import require_memory
from .errors import BadCell, NotALog

_LARGEST_FILE = 4 * 2**30
_BYTES_PER_LINE = 64
_STRIDE = 1009  # lines are counted in a sample of the bytes; a prime, for lines of equal length
_END_BYTES = 200_000
_END_LINES = 200
_BINARY_BYTES = 12
_GZIP_MARK = b"\x1f\x8b"
_SQLITE_MARK = b"SQLite format 3\0"


@dataclass(frozen=True)
class Source:
    """One file of a log."""

    path: Path
    label: str
    """Its path within the folder that was given, or else its name."""
    data: bytes
    """UTF-8, with no carriage returns. Tables are read from this, since a copy costs time."""
    is_database: bool = False
    was_cut: bool = False
    """Whether something is known to be missing from its end."""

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


def find_files(paths: Iterable[str]) -> list[tuple[Path, Path | None]]:
    """Each file once, with the folder in which it was found, at any depth and not hidden."""
    found: dict[Path, tuple[Path, Path | None]] = {}
    for path in (Path(each).expanduser() for each in paths):
        if not path.is_dir():
            found[path.resolve()] = path, None
            continue
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.is_file() and not hidden:
                found.setdefault(file.resolve(), (file, path))
    return list(found.values())


def open_source(path: Path, label: str) -> Source:
    """Read a file. A database is left to its reader."""
    data, whole = _read(path), True
    if data.startswith(_SQLITE_MARK):
        return Source(path, label, b"", is_database=True)
    if data.startswith(_GZIP_MARK):
        with gzip.open(BytesIO(data)) as stream:
            data, whole = _drain(stream)
    if data.startswith(_SQLITE_MARK):
        raise NotALog("this is a compressed database: unpack it with gunzip")
    if b"\0" in data[:_BINARY_BYTES]:
        raise NotALog("this is not UTF-8 text: save it as 'CSV UTF-8'")
    if not data.isascii():
        data = data.decode("utf-8-sig", "replace").encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    _require_room(len(data), data[::_STRIDE].count(b"\n") * _STRIDE)
    # A crash can leave zeros where the end of a file was to be written.
    source = Source(path, label, data.rstrip(b"\0"))
    return source if whole else source.cut()


def _read(path: Path) -> bytes:
    """A pipe does not say how long it is, so it is read in pieces."""
    if path.is_file():
        _require_room(path.stat().st_size, 0)
        return path.read_bytes()
    with path.open("rb") as stream:
        return _drain(stream)[0]


def _drain(stream: BufferedIOBase) -> tuple[bytes, bool]:
    """All that can be read, and whether the stream came to its proper end."""
    pieces, size, lines = [], 0, 0
    with suppress(EOFError):
        while piece := stream.read1(1 << 20):
            pieces.append(piece)
            size, lines = size + len(piece), lines + piece.count(b"\n")
            _require_room(size, lines)
        return b"".join(pieces), True
    return b"".join(pieces), False


def _require_room(size: int, lines: int) -> None:
    remedy = "give a part of it, as a million tasks are ample for a forecast"
    if size > _LARGEST_FILE:
        raise ValueError(f"it holds over {_LARGEST_FILE // 2**30} GiB: {remedy}")
    require_memory(2 * size + _BYTES_PER_LINE * lines, "reading it, at the least,", remedy)
