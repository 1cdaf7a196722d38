"""Job script headers for Slurm's sbatch and PBS Professional's qsub."""

import math

from .._core import checks

SYSTEMS = ("slurm", "pbs")


def header(
    system: str,
    walltime: float,
    queue: str | None,
    *,
    nodes: int | None = None,
    array: tuple[int, int] | None = None,
    notes: tuple[str, ...] = (),
) -> str:
    """The directives for whole `nodes`, or for an `array` of (tasks, throttle)."""
    minutes, seconds = divmod(math.ceil(walltime - 1e-6), 60)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    # Indices start at 0, as Slurm's largest is one below its MaxArraySize. PBS needs two or more.
    indices = f"0-{array[0] - 1}%{array[1]}" if array and array[0] > 1 else None
    if checks.choice(system, SYSTEMS, "batch system") == "slurm":
        prefix = "#SBATCH "
        options = {"--nodes=": nodes, "--array=": indices, "--time=": clock, "--partition=": queue}
    else:
        prefix = "#PBS "
        options = {"-l select=": nodes, "-J ": indices, "-l walltime=": clock, "-q ": queue}
    directives = [f"{prefix}{name}{value}" for name, value in options.items() if value]
    reminder = "Add your account, and any other directive that your site requires."
    return "\n".join(["#!/bin/bash", *directives, *(f"# {note}" for note in (*notes, reminder))])
