"""One module a format, named in `settings.FORMATS`.

Each has `recognises(source, settings)`, which looks at the first lines, and
`read(source, settings)`, which returns `Records` with their times in seconds.
"""

import zlib
from importlib import import_module
from pathlib import Path

from ..errors import BadCell, NotALog
from ..records import CUT_OFF, Records
from ..settings import FORMATS, Settings
from ..sources import Source, find_files, open_source
from . import table

_READERS = {name: import_module(f"{__name__}.{name}") for name in FORMATS}
_MOST_NAMED = 3


def read_files(paths: tuple[str, ...], format: str | None, settings: Settings) -> list[Records]:
    """Read each file once. Files in a folder that are no logs are passed over, and named."""
    found = find_files(paths)
    files, passed_over = _read_each(found, format, settings, bare_lists=False)
    if not files:  # beside real logs, a list of numbers is more likely a job's output
        files, passed_over = _read_each(found, format, settings, bare_lists=True)
    if not files:
        cause = "".join(f"; {label}: {why}" for label, why in list(passed_over.items())[:1])
        raise ValueError(f"there is no log in {', '.join(paths)}{cause or ': check the path'}")
    if passed_over:
        named = ", ".join(list(passed_over)[:_MOST_NAMED])
        files[0].notes.append(f"{len(passed_over):,} of the files gave no run times: {named}.")
    return files


def _read_each(
    found: list[tuple[Path, Path | None]], format: str | None, settings: Settings, bare_lists: bool
) -> tuple[list[Records], dict[str, ValueError]]:
    """The records of the logs, and why each other file of a folder is none."""
    files, passed_over = [], dict[str, ValueError]()
    for file, folder in found:
        label = str(file.relative_to(folder or file.parent))
        try:
            source = open_source(file, label)
            name = format or next(f for f in FORMATS if _READERS[f].recognises(source, settings))
            is_doubtful = folder and name == "table" and not bare_lists
            if is_doubtful and not table.names_its_times(source, settings):
                raise NotALog("no header names its run times")
            files.append(_read_source(source, name, settings))
        except (OSError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise ValueError(f"cannot read {str(file)!r}: {cause}; check the path") from None
        except ValueError as error:
            if folder is None or not isinstance(error, NotALog):
                raise ValueError(f"{file}: {error}") from None
            passed_over[label] = error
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
    if source.was_cut:
        records.skipped[CUT_OFF] += 1
    elif source.unfinished and format != "wfformat" and source.holds("\n"):
        records.notes.append(
            f"The last line of {source.label} has no line end, so it may be cut off; "
            "it is read as it stands."
        )
    return records
