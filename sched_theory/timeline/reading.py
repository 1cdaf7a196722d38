"""`read_log`: from paths to a `TaskLog`, with the tasks and outcomes that its times imply."""

import os
from collections.abc import Iterable

from ..logs import TaskLog
from ..logs.forks import fork_safe
from ..logs.settings import CLOCKS, DATE_ORDERS, FORMATS, Settings, optional_choice, optional_unit

Place = str | os.PathLike[str]


def read_log(
    path: Place | Iterable[Place],
    *,
    format: str | None = None,
    name: str | Iterable[str] = (),
    column: str | None = None,
    fields: str | Iterable[str] = (),
    unit: str | None = None,
    stamp_unit: str | None = None,
    decimal: str | None = None,
    clock: str | None = None,
    dates: str | None = None,
    timezone: str | None = None,
    success: str | Iterable[str] = (),
    steps: bool | None = None,
    cached: bool | None = None,
) -> TaskLog:
    """Read what a scheduler or workflow engine wrote, or any table or list of run times.

    Parameters
    ----------
    path
        A file, which may be gzipped; a folder; or several of them, which make one log.
    format
        One of `FORMATS`. By default it is recognised from the content.
    name
        Keep the tasks with this name or stage, or any of these. ``*`` and ``?`` are wildcards.
    column
        The column of run times, where the header does not settle it; with no header, its number.
        ``"end-start"`` takes them from the starts and ends.
    fields
        The names of the columns of a table with no header, such as ``"JobID,State,Elapsed"``.
    unit, stamp_unit
        The unit of bare numbers, such as ``"ms"``: in run times, and in start and end times.
    decimal
        ``"."`` or ``","``, where a value such as 1,234 could be read both ways.
    clock
        ``"h:m"`` or ``"m:s"``, for a time such as 1:30.
    dates
        ``"day-first"`` or ``"month-first"``, for a date such as 01/02/2024.
    timezone
        The zone of dates with no offset, such as ``"America/Chicago"`` or ``"UTC"``.
    success
        The statuses in a table that mean that a task completed; ``"*"`` for all unknown ones,
        or for tasks that pile up at the longest time.
    steps
        For sacct: whether the tasks are the steps that srun started, or the jobs.
    cached
        For Nextflow: whether cached tasks count, with the run times of the run that made them. By
        default they count in a forecast, but not in the log's own `durations`.

    Returns
    -------
    TaskLog
        One entry a task. Print it to see what was assumed or left out.

    Examples
    --------
    >>> read_log("examples/pilot.csv")
    pilot.csv: 400 run times (column 'runtime_s')
    """
    paths = _several(path)
    settings = Settings(
        column=None if column is None else str(column),
        # sacct's --format may give a width, as in JobName%30.
        fields=tuple(n.split("%")[0].strip() for text in _several(fields) for n in text.split(",")),
        unit=optional_unit(unit),
        stamp_unit=optional_unit(stamp_unit),
        decimal=optional_choice(decimal, (".", ","), "decimal mark"),
        clock=optional_choice(clock, CLOCKS, "clock"),
        dates=optional_choice(dates, DATE_ORDERS, "order of dates"),
        timezone=timezone,
        success=_several(success),
        steps=steps,
        cached=cached,
    )
    if not paths:
        raise ValueError("the list of logs is empty: give at least one path")
    return _read_log(paths, optional_choice(format, FORMATS, "format"), _several(name), settings)


@fork_safe
def _read_log(
    paths: tuple[str, ...], format: str | None, names: tuple[str, ...], settings: Settings
) -> TaskLog:
    from ..logs import assembly  # these load polars
    from ..logs.formats import read_files
    from ..logs.repeats import latest_copies
    from ..logs.values.zones import check_zone
    from .in_flight import add_in_flight
    from .outcomes import age_running_tasks, censor_at_limit
    from .runs import find_unstated_runs

    if settings.timezone is not None:
        check_zone(settings.timezone)
    files = read_files(paths, format, settings)
    for file in files:
        if file.hides_kills:
            censor_at_limit(file)
    for file in latest_copies(files):
        add_in_flight(file)
    for file in files:
        find_unstated_runs(file)
    records = assembly.merged(files)
    age_running_tasks(records)
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    source = os.path.basename(os.path.abspath(paths[0])) + more
    return assembly.task_log(records, source, names, settings.decimal)


def as_log(log: TaskLog | Place | Iterable[Place]) -> TaskLog:
    """A log, or the one at these paths."""
    if isinstance(log, TaskLog):
        return log
    if not isinstance(log, str | os.PathLike | list | tuple):
        raise ValueError(f"the log is a {type(log).__name__}: give a TaskLog, or a log's path")
    return read_log(log)


def _several(given: object) -> tuple[str, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return (str(given),)
