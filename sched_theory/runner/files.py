"""`read_plan`: a job file, or a list of pipelines."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice, takewhile
from pathlib import Path

from . import limits
from .jobfiles import read_jobs
from .plans import Plan, pipelines
from .texts import contents, lines_of

_STARTS_AS_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<[?!a-zA-Z]")
_CELL = re.compile(r"[^\t]+")
_QUOTED = re.compile(r"""\\.|'[^']*+'?|"(?:\\.|[^"\\])*+"?| #.*""")
_WORD_AFTER_A_GAP = re.compile(r"(?<=[^\s;&|({])\s{2,}+([^\s;&|]+)")
_CELL_IN_QUOTES = re.compile(r'"(?!\$)(?:[^"]|"")*+"')
_OPEN_END = ("\\", "&", "|")


def read_plan(
    path: str | os.PathLike[str], *, database: str | None = None, resume: bool = False
) -> Plan:
    """Read an MPD-Scheduler job file, or a list with one pipeline a line and tabs between stages.

    Parameters
    ----------
    database
        For a job file's database queries: a shell command that prints one path a line. It gets
        the query as its argument.
    resume
        Whether the jobs have partly run, so that a pattern must pass over their own outputs.
    """
    file = Path(path).expanduser()
    try:
        with file.open("rb") as stream:
            data = contents(stream)
        if file.suffix.lower() == ".xml" or _STARTS_AS_XML.match(data):
            return read_jobs(data, database, resume)
        return pipelines(_rows(data))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _rows(data: bytes) -> Iterator[list[str]]:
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
    stages = list(islice(commands, limits.MOST_STAGES + 1))
    for command in stages:
        _check_command(command, find_program)
    return stages


def _check_command(command: str, find_program: Callable[[str], str | None]) -> None:
    limits.command_bytes(command)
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
