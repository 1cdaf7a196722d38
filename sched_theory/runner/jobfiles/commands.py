"""Shell commands that call ROOT. Every name in them stays a name, for bash and for ROOT."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ...shell.attempts import TEMPORARY_VARIABLE
from .paths import TEMPORARY

MERGING = ".merging"
"""Added to an output's name for the folder in which its parts are merged."""
MERGES = ("true", "false", "nodel", "chain")
# ROOT looks for $, ;, > and brackets in a call before it reads the call as C++.
_SPECIAL = re.compile(rb"[^\0\w /.,:=+@%-]")
_CHAIN_MACRO = str(Path(__file__).with_name("chain_parts.C"))


def call_macro(macro: str, *arguments: str | int) -> str:
    """The command that runs a macro.

    >>> print(call_macro("reco.C", "a $b.root", 0, 500))
    root -b -q 'reco.C("a \\044b.root", 0, 500)'
    """
    listed = ", ".join(_literal(a) if isinstance(a, str) else str(a) for a in arguments)
    return _join("root", "-b", "-q", f"{macro}({listed})")


def copy(command: str, source: str, destination: str) -> str:
    """The user's own command for staging, with its two paths."""
    return f"{command} {_join(source, destination)}"


def make_folder(path: str) -> str:
    """The command that makes the folder of a file."""
    return _join("mkdir", "-p", os.path.dirname(path))


def remove(paths: Sequence[str]) -> str:
    return _join("rm", "-f", "--", *paths)


def merge(mode: str, parts: Sequence[str], output: str) -> str:
    """The command that joins the parts of a split file."""
    if mode == "chain":
        return call_macro(_CHAIN_MACRO, output, "\n".join(parts))
    # hadd would expand $ and ~ in the names, so it gets links.
    folder = output + MERGING
    links = [f"{number}.root" for number in range(len(parts))]
    steps = [
        ("rm", "-rf", folder),
        ("mkdir", folder),
        ("cd", folder),
        *(("ln", "-s", *pair) for pair in zip(parts, links, strict=True)),
        ("hadd", "-f", "all.root", *links),
        ("rm", *links),
        ("mv", "all.root", output),
        ("rmdir", folder),  # fails if hadd went on in a second file, as with a very large tree
    ]
    return " && ".join(_join(*step) for step in steps)


def _join(*words: str) -> str:
    variable = f'"${TEMPORARY_VARIABLE}"'
    return " ".join(
        variable.join(piece and shlex.quote(piece) for piece in word.split(TEMPORARY))
        for word in words
    )


def _literal(text: str) -> str:
    return '"' + _SPECIAL.sub(lambda m: b"\\%03o" % m[0][0], os.fsencode(text)).decode() + '"'
