"""Paths in a job file: `~`, environment variables, and the variables of an output."""

import getpass
import os
import re
from collections.abc import Callable

from ..limits import LONGEST_PATH

TEMPORARY = "\0"
"""Stands for the task's own folder on its node, which is made when it starts. No name holds it."""
CHECK_PATH = "check the path, which starts from the current folder"
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{(\w+)(?::([~-])(\d{1,4}))?\}|\{)", re.ASCII)
_URL = re.compile(r"[a-z][a-z0-9+]*://", re.IGNORECASE)
_OF_INPUT: dict[str, Callable[[str], str]] = {
    "input": str,
    "file_name": lambda path: _stem(path),
    "file_name_with_ext": os.path.basename,
    "file_dir_name": lambda path: os.path.basename(os.path.dirname(path)),
    "first_number": lambda path: _numbers(path)[0],
    "last_number": lambda path: _numbers(path)[-1],
}


def is_url(path: str) -> bool:
    """Whether it is remote, as root://host/file is, and so cannot be checked from here."""
    return bool(_URL.match(path))


def is_temporary(path: str) -> bool:
    return path.startswith(TEMPORARY)


def is_visible(path: str) -> bool:
    """Whether the runner can look at it."""
    return not is_url(path) and not is_temporary(path)


def absolute(path: str) -> str:
    return os.path.abspath(path) if is_visible(path) else path


def expand(template: str, source: str | None = None, counter: int | None = None) -> str:
    """Fill in the variables, in one pass: what they hold is never expanded in its turn.

    >>> expand("${file_name:~3}_${last_number}_${counter}.root", "/data/run7_b12.dat", 4)
    '7_b12_12_4.root'
    """

    def fill(match: re.Match[str]) -> str:
        bare, braced, end, digits = match.groups()
        if not (bare or braced):
            raise ValueError(
                f"{template!r:.80} has a malformed variable: write ${{name}}, ${{name:~3}} or "
                "${name:-3}"
            )
        value = _value(bare or braced, source, counter)
        dropped = int(digits or 0)
        return value[dropped:] if end == "~" else value[: max(len(value) - dropped, 0)]

    path = _VARIABLE.sub(fill, os.path.expanduser(template.strip()))
    if TEMPORARY in path and not re.fullmatch(r"\0/[^\0]+", path):
        raise ValueError(f"{template!r:.80} is no file in ${{batch_temp_dir}}/: begin it so")
    if not 0 < len(path) <= LONGEST_PATH:
        raise ValueError(
            f"{template!r:.80} gives a path of {len(path):,} characters: give 1 to {LONGEST_PATH:,}"
        )
    return path


def locate(written: str) -> str:
    """The file of just this name if there is one, and otherwise the name expanded."""
    return written if os.path.exists(written) else expand(written)


def part_of(path: str, number: int) -> str:
    """The name of one part of a split file."""
    stem, extension = os.path.splitext(path)
    return f"{stem}__{number}{extension}"


def _value(name: str, source: str | None, counter: int | None) -> str:
    if name in _OF_INPUT:
        if source is None:
            raise ValueError(f"${{{name}}} stands for an input, and there is none here: remove it")
        return _OF_INPUT[name](source)
    if name == "counter" and counter is not None:
        return str(counter)
    if name == "batch_temp_dir":
        if counter is None:
            raise ValueError(
                "${batch_temp_dir} is empty when a task starts, and is deleted when it ends: use "
                "it only in <put>, <clean> or an output that has a <get>"
            )
        return TEMPORARY
    if name == "user":
        return getpass.getuser()
    if name not in os.environ:
        raise ValueError(f"the variable ${name} is not set: export it, or check its spelling")
    return os.environ[name]


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _numbers(path: str) -> list[str]:
    if not (numbers := re.findall(r"\d+", _stem(path))):
        raise ValueError(f"the name of {path!r} holds no number: use ${{counter}} in the output")
    return numbers
