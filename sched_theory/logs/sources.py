"""Files and their text."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from .errors import NotALog

_HEAD_CHARACTERS = 200_000
_HEAD_LINES = 200
_GZIP_MARK = b"\x1f\x8b"
_SQLITE_MARK = b"SQLite format 3\0"


@dataclass(frozen=True)
class Source:
    """One file of a log."""

    path: Path
    label: str
    """Its path within the folder that was given, or else its name."""
    text: str
    is_database: bool = False
    was_cut: bool = False
    """Whether something is known to be missing from its end."""

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from which the format is recognised."""
        return self.text[:_HEAD_CHARACTERS].split("\n")[:_HEAD_LINES]

    @cached_property
    def unfinished(self) -> str:
        """The last line, if it has no line end."""
        return self.text[self.text.rfind("\n") + 1 :].rstrip()

    def shows(self, pattern: str) -> bool:
        """Whether one of the first lines starts with the pattern."""
        return any(map(re.compile(pattern).match, self.head))

    def cut(self) -> "Source":
        """The same without the unfinished line."""
        return replace(self, text=self.text[: self.text.rfind("\n") + 1], was_cut=True)

    def lines(self) -> pl.DataFrame:
        """The `text` and the number (`line`) of each line that is not empty."""
        text = pl.Series("text", [self.text]).str.split("\n").explode()
        return text.to_frame().with_row_index("line", 1).filter(pl.col("text").str.contains(r"\S"))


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
    """Read a file's text. A database is left to its reader."""
    try:
        with path.open("rb") as file:
            mark = file.peek(len(_SQLITE_MARK))
            if mark.startswith(_SQLITE_MARK):
                return Source(path, label, "", is_database=True)
            data, whole = _unzip(file) if mark.startswith(_GZIP_MARK) else (file.read(), True)
    except (OSError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot read it: {cause}; check the path and the file") from None
    if data.startswith(_SQLITE_MARK):
        raise NotALog("this is a compressed database: unpack it with gunzip")
    if b"\0" in data[:32]:
        raise NotALog("this is not UTF-8 text: save it as 'CSV UTF-8'")
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
    # A crash can leave zeros where the end of a file was to be written.
    source = Source(path, label, text.rstrip("\0"))
    return source if whole else source.cut()


def _unzip(file: io.BufferedReader) -> tuple[bytes, bool]:
    """All that can be unpacked, and whether the stream came to its proper end."""
    pieces = []
    with suppress(EOFError), gzip.open(file) as stream:
        while piece := stream.read1(1 << 20):
            pieces.append(piece)
        return b"".join(pieces), True
    return b"".join(pieces), False
