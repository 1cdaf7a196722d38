"""`element`."""

import os
import sys
import time
from pathlib import Path

import click

from ..._core.units import seconds
from ...shell.elements import ArrayElement
from ...shell.runlog import Run
from ...shell.selections import from_ranges, shuffled
from ..parsing import Options, argument, command, option

_JOB_IDS = ("SLURM_ARRAY_JOB_ID", "PBS_ARRAY_ID", "SLURM_JOB_ID", "PBS_JOBID")
_FROM_ONE, _FROM_ZERO = click.IntRange(min=1), click.IntRange(min=0)


class ElementRequest(Options):
    file: Path = argument(type=click.Path(path_type=Path))
    index: int = option("--index", type=_FROM_ZERO, required=True, help="In its array, from 0.")
    bundle: int = option("--bundle", type=_FROM_ONE, default=1, help="Commands for each element.")
    commands: int = option(
        "--commands", type=_FROM_ONE, required=True, help="The number that FILE must have."
    )
    log: Path = option("--log", type=click.Path(path_type=Path), required=True, help="To add to.")
    seed: int | None = option("--seed", type=_FROM_ZERO, help="Shuffle the list with this.")
    span: tuple[int, int] | None = option(
        "--span", type=(_FROM_ZERO, _FROM_ZERO), help="The slice of that list that the array runs."
    )
    planned: int | None = option(
        "--planned", type=_FROM_ONE, help="The commands of all arrays, if they have other lists."
    )
    name: str = option("--name", default="array", help="Of its array, for the log.")
    retries: int = option("--retries", type=_FROM_ZERO, default=0, help="For a failed task.")
    time_limit: str | None = option("--time-limit", help="For a whole pipeline, as in 2h.")


@command
def element(request: ElementRequest) -> None:
    """Run one element of a job array. The scripts of 'size --array' call this.

    Standard input lists the array's commands by their numbers in FILE, as in 1-400 402.
    """
    words = (word for line in sys.stdin for word in line.split())
    listed = from_ranges(words, request.commands)
    first = request.index * request.bundle
    of_array = shuffled(listed, request.seed)[slice(*request.span or (None,))]
    own = of_array[first : first + request.bundle]
    is_shuffled = request.seed is not None
    about = Run(
        round(time.time(), 6),
        policy="unordered",
        order="random" if is_shuffled else "given",
        seed=request.seed,
        array=request.name,
        job=next(filter(None, map(os.environ.get, _JOB_IDS)), None),
    )
    work = ArrayElement(
        request.file,
        request.log,
        request.commands,
        own,
        request.planned or len(listed),
        about,
        is_random=is_shuffled and not request.planned,
        retries=request.retries,
        time_limit=None if request.time_limit is None else seconds(request.time_limit, "the limit"),
    )
    sys.exit(work.run())
