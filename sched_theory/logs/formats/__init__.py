"""One module a format, named in `settings.FORMATS`.

Each has `recognises(source, settings)`, which looks at the first lines, and
`read(source, settings)`, which returns `Records` with their times in seconds.
"""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import polars as pl

from ..files import Allowance, BadCell, NotALog, find_files, first_bytes, is_binary, unreadable
from ..records import CUT_OFF, LISTED_TWICE, Records
from ..settings import FORMATS, Settings
from ..sources import Source, open_source
from . import table

_READERS = {name: import_module(f"{__name__}.{name}") for name in FORMATS}
_MOST_NAMED = 3


def read_files(paths: tuple[str, ...], format: str | None, settings: Settings) -> list[Records]:
    """Read each file once. Files in a folder that are no logs are passed over, and named."""
    located = find_files(paths)
    files, passed_over = _read_each(located, format, settings, bare_lists=False)
    if not files:  # beside real logs, a list of numbers is more likely a job's output
        files, passed_over = _read_each(located, format, settings, bare_lists=True)
    if not files:
        cause = "".join(f"; {label}: {why}" for label, why in list(passed_over.items())[:1])
        raise ValueError(f"there is no log in {', '.join(paths)}{cause or ': check the path'}")
    if passed_over:
        named = ", ".join(list(passed_over)[:_MOST_NAMED])
        files[0].notes.append(f"{len(passed_over):,} of the files gave no run times: {named}.")
    return files


def _read_each(
    located: list[tuple[Path, Path | None]],
    format: str | None,
    settings: Settings,
    bare_lists: bool,
) -> tuple[list[Records], dict[str, str]]:
    """The records of the logs, and why each other file of a folder is none."""
    files, passed_over = [], dict[str, str]()
    allowance, rows_of = Allowance(), dict[str, pl.DataFrame]()
    for file, folder in located:
        label, taken = str(file.relative_to(folder or file.parent)), allowance.taken
        try:
            if folder and is_binary(first_bytes(file)):  # a job's output may be past any limit
                raise NotALog("this is not UTF-8 text")
            source = replace(open_source(file, label, allowance), fields=settings.fields)
            name = format or next(f for f in FORMATS if _READERS[f].recognises(source, settings))
            is_doubtful = folder and name == "table" and not bare_lists
            if is_doubtful and not table.names_its_times(source, settings):
                raise NotALog("no header names its run times")
            records = _read_source(source, name, settings)
            unpacked = str(file.absolute()).removesuffix(".gz")
            if unpacked in rows_of and rows_of[unpacked].equals(records.rows):
                records.skip(pl.col("line").is_not_null(), LISTED_TWICE)
            rows_of[unpacked] = records.rows
            files.append(records)
        except OSError as error:
            raise unreadable(file, error) from None
        except ValueError as error:
            if folder is None or not isinstance(error, NotALog):
                raise ValueError(f"{file}: {error}") from None
            passed_over[label], allowance.taken = str(error), taken
    return files, passed_over


def _read_source(source: Source, format: str, settings: Settings) -> Records:
    try:
        records: Records = _READERS[format].read(source, settings)
    except BadCell as fault:
        if not source.unfinished or not 1 < fault.line == source.last_line:
            raise
        records = _READERS[format].read(source := source.cut(), settings)
        if records.rows.is_empty():
            raise
    records.format = format
    if source.was_cut:
        records.skipped[CUT_OFF] += 1
    elif source.unfinished and not source.is_json and source.holds("\n"):
        records.notes.append(
            f"The last line of {source.label} has no line end, so it may be cut off; "
            "it is read as it stands."
        )
    return records
