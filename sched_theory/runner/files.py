"""`read_plan`: a job file, or a list of pipelines."""

import os
import re
from dataclasses import replace
from pathlib import Path

from ..shell.commands import contents, stages_by_line
from .jobfiles import read_jobs
from .plans import Plan, pipelines

_STARTS_AS_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<[?!a-zA-Z]")


def read_plan(
    path: str | os.PathLike[str], *, database: str | None = None, resume: bool = False
) -> Plan:
    """Read an MPD-Scheduler job file, or a list with one pipeline a line and tabs between stages.

    Parameters
    ----------
    path
        The job file or the list.
    database
        For a job file's database queries: a shell command that prints one path a line. It gets
        the query as its argument.
    resume
        Whether the jobs have partly run, so that a pattern must pass over their own outputs.

    Returns
    -------
    Plan
        For `preview` and `run`.

    Examples
    --------
    >>> len(read_plan("examples/pipelines.txt").tasks)
    24
    """
    file = Path(path).expanduser()
    try:
        with file.open("rb") as stream:
            data = contents(stream)
        if file.suffix.lower() == ".xml" or _STARTS_AS_XML.match(data):
            return replace(read_jobs(data, database, resume), source=file.absolute())
        return replace(pipelines(stages_by_line(data)), source=file.absolute())
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
