"""`machine`."""

import os
from pathlib import Path

import click

from ...model import slurm
from ..output import Output, print_result, spare_inputs
from ..parsing import Options, argument, command, option


class MachineRequest(Options):
    files: tuple[str, ...] = argument(metavar="[FILE]...", nargs=-1)
    out: Path | None = option(
        "--out", type=Output(".toml"), help="The file to write. Default: print it."
    )
    account: str | None = option("--account", help="Whose rules to write. Default: your usual one.")


@command
def machine(request: MachineRequest) -> None:
    """Write the machine file of a Slurm cluster, for --machine.

    With no FILE it asks Slurm. A FILE is the saved output of scontrol, sinfo, sacctmgr or sacct in
    any mixture, a folder of such files, or - for standard input.
    """
    files = slurm.saved_files(request.files)
    spare_inputs(files, request.out)
    seen = slurm.read_saved(files) if request.files else slurm.ask_slurm()
    file = slurm.machine_file(seen, request.account)
    if request.out is None:
        click.echo(file.text, nl=False)
        return
    _write_new(request.out, file.text.encode())
    print_result([f"Wrote {request.out}. Give it to --machine.", *file.summary()])


def _write_new(path: Path, data: bytes) -> None:
    """Users edit these files, so none is replaced."""
    if not os.path.lexists(path):
        with path.open("xb") as stream:
            stream.write(data)
    elif not (path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data):
        raise ValueError(f"{str(path)!r} exists with other content: remove it, or name a new file")
