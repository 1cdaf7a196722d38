"""Shell commands that call ROOT. Every name in them stays a name, for bash and for ROOT."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

MERGES = ("true", "false", "nodel", "chain")
# ROOT looks for $, ;, > and brackets in a call before it reads the call as C++.
_SPECIAL = re.compile(rb"[^\w /.,:=+@%-]")
_CHAIN_MACRO = str(Path(__file__).with_name("chain_parts.C"))


def call_macro(macro: str, *arguments: str | int) -> str:
    """The command that runs a macro.

    >>> print(call_macro("reco.C", "a $b.root", 0, 500))
    root -b -q 'reco.C("a \\044b.root", 0, 500)'
    """
    listed = ", ".join(_literal(a) if isinstance(a, str) else str(a) for a in arguments)
    return shlex.join(["root", "-b", "-q", f"{macro}({listed})"])


def copy(command: str, source: str, destination: str) -> str:
    """The user's own command for staging, with its two paths."""
    return f"{command} {shlex.join([source, destination])}"


def make_folder(path: str) -> str:
    """The command that makes the folder of a file."""
    return shlex.join(["mkdir", "-p", os.path.dirname(path)])


def remove(paths: Sequence[str]) -> str:
    return shlex.join(["rm", "-f", "--", *paths])


def merge(mode: str, parts: Sequence[str], output: str) -> str:
    """The command that joins the parts of a split file. It is safe to kill and to repeat."""
    if mode == "chain":
        return call_macro(_CHAIN_MACRO, output, "\n".join(parts))
    # hadd would expand $ and ~ in the names, so it gets links. The output appears only when whole.
    folder = shlex.quote(f"{output}.merging")
    links = [f"{number}.root" for number in range(len(parts))]
    steps = [f"rm -rf {folder}", f"mkdir {folder}", f"cd {folder}"]
    steps += [shlex.join(["ln", "-s", *pair]) for pair in zip(parts, links, strict=True)]
    steps += [shlex.join(["hadd", "-f", "all.root", *links])]
    steps += [shlex.join(["mv", "all.root", output]), "cd ..", f"rm -r {folder}"]
    joined = " && ".join(steps)
    if mode == "nodel":
        return joined
    is_merged = f"[[ -e {shlex.quote(output)} && ! -e {shlex.quote(parts[0])} ]]"
    return f"{{ {is_merged} || {{ {joined}; }}; }} && {remove(parts)}"


def _literal(text: str) -> str:
    return '"' + _SPECIAL.sub(lambda m: b"\\%03o" % m[0][0], os.fsencode(text)).decode() + '"'
