"""Finding a log's files, and reading their bytes within the limits of size."""

import gzip
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedIOBase, BytesIO
from pathlib import Path

from .._core.memory import require_memory

_BYTES_PER_LINE = 64
SQLITE_MARK = b"SQLite format 3\0"
_GZIP_MARK = b"\x1f\x8b"
_BINARY_BYTES = 12
_LARGEST_FILE = 4 * 2**30
_JSON_GROWTH = 12
_STRIDE = 1009  # lines are counted in a sample of the bytes; a prime, for lines of equal length
_REMEDY = "give a part of it, as a million tasks are ample for a forecast"


@dataclass
class Allowance:
    """The memory that the files of one log need together."""

    taken: int = 0

    def check(self, needed: int) -> None:
        """Refuse bytes that do not fit beside those that are taken."""
        what = "reading it and the files before it" if self.taken else "reading it"
        require_memory(self.taken + needed, f"{what}, at the least,", _REMEDY)

    def take(self, needed: int) -> None:
        self.check(needed)
        self.taken += needed


def find_files(paths: Iterable[str]) -> list[tuple[Path, Path | None]]:
    """Each file once, with the folder in which it was found, at any depth and not hidden."""
    unique: dict[Path, tuple[Path, Path | None]] = {}
    for path in (Path(given).expanduser() for given in paths):
        if not path.is_dir():
            unique[path.resolve()] = path, None
            continue
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.is_file() and not hidden:
                unique.setdefault(file.resolve(), (file, path))
    return list(unique.values())


def is_binary(data: bytes) -> bool:
    """Whether a file that begins so is neither text, a gzip stream nor a database."""
    return b"\0" in data[:_BINARY_BYTES] and not data.startswith((_GZIP_MARK, SQLITE_MARK))


def first_bytes(path: Path) -> bytes:
    """Enough of a regular file to tell its type."""
    with path.open("rb") as stream:
        return stream.read(len(SQLITE_MARK))


def read_bytes(path: Path, allowance: Allowance) -> tuple[bytes, bool]:
    """A file's content, unpacked, and whether it came to its proper end."""
    if path.is_file():
        allowance.check(_needed(path.stat().st_size, 0))
        data, whole = path.read_bytes(), True
    else:  # a pipe does not say how long it is
        with path.open("rb") as pipe:
            data, whole = _drain(pipe, allowance)
    if data.startswith(_GZIP_MARK):
        try:
            data, whole = _drain(gzip.GzipFile(fileobj=BytesIO(data)), allowance)
        except (zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"its gzip stream is damaged ({error}): copy it again") from None
    lines = data[::_STRIDE].count(b"\n") * _STRIDE
    allowance.take(_needed(len(data), min(lines, len(data))))
    return data, whole


def take_for_json(data: bytes, allowance: Allowance) -> None:
    """Make room for the objects that a document becomes."""
    allowance.take(_JSON_GROWTH * len(data))


def _drain(stream: BufferedIOBase, allowance: Allowance) -> tuple[bytes, bool]:
    pieces, size, lines = [], 0, 0
    with suppress(EOFError):
        while piece := stream.read1(1 << 20):
            pieces.append(piece)
            size, lines = size + len(piece), lines + piece.count(b"\n")
            allowance.check(_needed(size, lines))
        return b"".join(pieces), True
    return b"".join(pieces), False


def _needed(size: int, lines: int) -> int:
    if size > _LARGEST_FILE:
        raise ValueError(f"it holds over {_LARGEST_FILE // 2**30} GiB: {_REMEDY}")
    return 2 * size + _BYTES_PER_LINE * lines


class NotALog(ValueError):
    """The file shows no sign of run times, so a folder is read without it."""


class BadCell(ValueError):
    """A cell cannot be read. In an unfinished last line, that marks where the log was cut."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line


def unreadable(path: object, error: OSError) -> ValueError:
    """The error for a file that cannot be opened."""
    return ValueError(f"cannot read {str(path)!r}: {error.strerror}; check the path")
