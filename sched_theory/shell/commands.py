"""Files with one item a line, and those with one pipeline of shell commands a line."""

import re
import shutil
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO, TextIOWrapper
from itertools import islice, takewhile
from pathlib import Path
from typing import IO

MOST_STAGES = 100
LONGEST_COMMAND = 120_000
"""Linux takes 128 KiB in one argument, and a job's setup goes in front."""
LARGEST_TEXT = 256 * 2**20
MOST_LINES = 4_000_000
_CELL = re.compile(r"[^\t]+")
_QUOTED = re.compile(r"""\\.|'[^']*+'?|"(?:\\.|[^"\\])*+"?| #.*""")
_WORD_AFTER_A_GAP = re.compile(r"(?<=[^\s;&|({])\s{2,}+([^\s;&|]+)")
_CELL_IN_QUOTES = re.compile(r'"(?!\$)(?:[^"]|"")*+"')
_OPEN_END = ("\\", "&", "|")


def contents(stream: IO[bytes]) -> bytes:
    """All of a file or a pipe."""
    data = stream.read(LARGEST_TEXT + 1)
    if len(data) > LARGEST_TEXT:
        raise ValueError(f"it holds over {LARGEST_TEXT >> 20} MiB: run it in parts")
    return data


def lines_of(data: bytes) -> Iterator[tuple[int, str]]:
    """Each line with its number, without blank ones and comments."""
    if max(data.count(b"\n"), data.count(b"\r")) > MOST_LINES:
        raise ValueError(f"it has over {MOST_LINES:,} lines: run it in parts")
    return _lines(BytesIO(data))


def _lines(stream: IO[bytes]) -> Iterator[tuple[int, str]]:
    for number, raw in enumerate(TextIOWrapper(stream, "utf-8-sig", "replace"), 1):
        if (line := raw.strip()) and not line.startswith("#"):
            if "\0" in line or "\ufffd" in line:
                raise ValueError(f"line {number} is not UTF-8 text: save the file as UTF-8")
            yield number, line


def command_bytes(command: str) -> int:
    """The size of a command that bash can be given."""
    if (size := len(command.encode(errors="replace"))) > LONGEST_COMMAND:
        raise ValueError(
            f"the command {command[:40]!r}... has over {LONGEST_COMMAND:,} bytes: shorten it"
        )
    return size


def read_commands(path: Path) -> list[list[str]]:
    """Check a commands file for a job script, and return each pipeline's stages."""
    with _reading(path) as file:
        if not (pipelines := list(stages_by_line(contents(file)))):
            raise ValueError("it has no commands: write one a line")
    return pipelines


def pick_commands(path: Path, wanted: Container[int]) -> tuple[dict[int, list[str]], int]:
    """These pipelines, counted from 0, and the number of all. The others take no memory."""
    picked, count, find_program = {}, 0, cache(shutil.which)
    with _reading(path) as file:
        for count, (_, line) in enumerate(_lines(file), 1):
            if count - 1 in wanted:
                picked[count - 1] = _stages(line, find_program)
    return picked, count


@contextmanager
def _reading(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ValueError(f"cannot read {path} ({error.strerror}): check the path") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def stages_by_line(data: bytes) -> Iterator[list[str]]:
    """Each line's commands. A tab that became spaces would make a stage another's arguments."""
    find_program = cache(shutil.which)
    first: tuple[int, int] | None = None
    for number, line in lines_of(data):
        try:
            stages = _stages(line, find_program)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        first = first or (number, len(stages))
        if len(stages) != first[1]:
            raise ValueError(
                f"lines {first[0]} and {number} have {first[1]} and {len(stages)} stages: put a "
                "tab between stages, and write true for one with nothing to do"
            )
        yield stages


def _stages(line: str, find_program: Callable[[str], str | None]) -> list[str]:
    cells = filter(None, (cell[0].strip() for cell in _CELL.finditer(line)))
    commands = takewhile(lambda cell: not cell.startswith("#"), cells)
    stages = list(islice(commands, MOST_STAGES + 1))
    for command in stages:
        _check_command(command, find_program)
    return stages


def _check_command(command: str, find_program: Callable[[str], str | None]) -> None:
    command_bytes(command)
    unquoted = _QUOTED.sub("_", command)
    if unquoted.endswith(_OPEN_END):
        raise ValueError(
            f"{command[-40:]!r} ends with {command[-1]}: write each command whole, on one line "
            "and not in the background"
        )
    if "\xa0" in unquoted:
        raise ValueError(f"{command[:40]!r} has a no-break space: make it a plain one")
    if _CELL_IN_QUOTES.fullmatch(command) and not find_program(command[1:-1]):
        raise ValueError(f"{command[:40]} is in quotes, as a spreadsheet saves it: take them off")
    for word in filter(find_program, _WORD_AFTER_A_GAP.findall(unquoted)):
        raise ValueError(
            f"several spaces stand before the program {word!r}: put a tab there if it begins a "
            "stage, and one space if not"
        )
