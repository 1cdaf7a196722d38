"""Where Slurm's output comes from: its commands, or files."""

import getpass
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...logs.files import find_files, unreadable
from .outputs import SlurmFacts

TIME_OUT = 30
_MOST_BYTES = 32 * 2**20
_MOST_FILES = 1000
_RESHAPING = ("SINFO_", "SCONTROL_", "SACCT_", "SACCTMGR_", "SLURM_TIME_FORMAT")
_SINFO = "--format=%P|%a|%l|%s|%r|%h|%g|%p|%M|%B|%D|%c|%z|%m|%G|%N"
_ASSOCIATIONS = (
    "format=Cluster,Account,User,Partition,ParentName,QOS,DefaultQOS,GrpJobs,GrpSubmit,GrpTRES,"
    "MaxJobs,MaxSubmit,MaxWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,GrpTRESRunMins"
)
_JOBS = "--format=JobID,Partition,QOS,Eligible,Start,NodeList"
_SAVE = "save the output of `scontrol show partition; scontrol show node` on the cluster"


def ask_slurm() -> SlurmFacts:
    """Run Slurm's commands, which only read. Those of accounting may fail."""
    if not (shutil.which("scontrol") or shutil.which("sinfo")):
        raise ValueError(
            f"Slurm's scontrol and sinfo are not on PATH: run this on a login node, or {_SAVE} "
            "and give the file"
        )
    import grp
    import pwd

    seen = SlurmFacts(is_live=True, user=_login())
    with suppress(KeyError):
        seen.user = pwd.getpwuid(os.getuid()).pw_name  # Slurm goes by this, whatever $USER says
    if os.getuid():
        seen.groups = set()
        for group in os.getgid(), *os.getgroups():
            with suppress(KeyError):
                seen.groups.add(grp.getgrgid(group).gr_name)
    if _ask(seen, "scontrol", "--all", "--oneliner", "show", "partition"):
        _ask(seen, "scontrol", "show", "config")
        _ask(seen, "scontrol", "--all", "--oneliner", "show", "node")
    if not seen.nodes:
        _ask(seen, "sinfo", "--all", "--exact", _SINFO)
    if not (seen.partitions or any(seen.sinfo)):
        raise ValueError(
            " ".join(["Slurm shows no partition.", *seen.notes, "Try again once `sinfo` works"])
        )
    show = "sacctmgr", "--parsable2", "show"
    if _ask(seen, *show, "qos"):
        _ask(seen, *show, "user", f"names={seen.user}", "format=User,DefaultAccount")
        for user in seen.user, "":  # the accounts' own rows have no user
            _ask(seen, *show, "assoc", f"users={user}", _ASSOCIATIONS)
    recent = f"--user={seen.user}", "--starttime=now-30days"
    _ask(seen, "sacct", "--parsable2", "--allocations", *recent, _JOBS)
    return seen


def _ask(seen: SlurmFacts, *command: str) -> bool:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIME_OUT,
            env={key: value for key, value in os.environ.items() if not key.startswith(_RESHAPING)},
        )
    except subprocess.TimeoutExpired:
        cause = f"no answer in {TIME_OUT} s"
    except OSError as error:
        cause = str(error.strerror)
    else:
        if not done.returncode:
            seen.read(_text(done.stdout))
            return True
        said = " ".join(_text(done.stderr or done.stdout).split())
        cause = said[:200].rstrip(".") or f"status {done.returncode}"
    words = " ".join(word for word in command if word.isalpha())
    seen.notes.append(f"`{words}` failed: {cause}.")
    return False


def saved_files(paths: Sequence[str]) -> dict[str, bool]:
    """Each file, and whether it was named. A folder may hold a machine file, which is no input."""
    found = find_files(path for path in paths if path != "-")
    files = {
        str(file): not folder for file, folder in found if not folder or file.suffix != ".toml"
    }
    if len(files) > _MOST_FILES:
        raise ValueError(f"there are over {_MOST_FILES:,} files: name those with Slurm's output")
    return files | ({"-": True} if "-" in paths else {})


def read_saved(files: dict[str, bool]) -> SlurmFacts:
    """Read those of `saved_files`; - is standard input."""
    seen, room = SlurmFacts(), _MOST_BYTES
    for path, is_named in files.items():
        try:
            if path == "-":
                data = sys.stdin.buffer.read(room + 1) if sys.stdin else b""
            else:
                with Path(path).open("rb") as stream:
                    data = stream.read(room + 1)
        except OSError as error:
            raise unreadable(path, error) from None
        if (room := room - len(data)) < 0:
            raise ValueError(
                f"with {path!r} the input is over {_MOST_BYTES >> 20} MiB: give only Slurm's "
                "output, and fewer days of sacct"
            )
        # A command that failed leaves an empty file.
        if not seen.read(_text(data)) and data.strip():
            if is_named:
                raise ValueError(
                    f"{path!r} holds no plain output of scontrol, sinfo, sacctmgr or sacct, with "
                    f"its header: {_SAVE}"
                )
            seen.notes.append(f"{Path(path).name!r} holds no output of Slurm, and is not used.")
    users = {row["User"] for row in seen.associations} - {""}
    users = users - {"root"} or users
    seen.user = users.pop() if len(users) == 1 else _login() if _login() in users else None
    return seen


def _login() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


def _text(data: bytes) -> str:
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell's > writes
    return data.decode("utf-16" if is_wide else "utf-8", errors="replace")
