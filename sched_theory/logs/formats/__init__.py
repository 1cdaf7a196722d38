"""One module a format, named in `settings.FORMATS`.

Each has `recognises(source, settings)`, which looks at the first lines, and
`read(source, settings)`, which returns `Records` with their times in seconds.
"""

import zlib
from importlib import import_module

from ..errors import BadCell, NotALog
from ..records import CUT_OFF, Records
from ..settings import FORMATS, Settings
from ..sources import Source, find_files, open_source

_READERS = {name: import_module(f"{__name__}.{name}") for name in FORMATS}
_MOST_NAMED = 3


def read_files(paths: tuple[str, ...], format: str | None, settings: Settings) -> list[Records]:
    """Read each file once. Files in a folder that are no logs are passed over, and named."""
    files, passed_over = [], {}
    for file, folder in find_files(paths):
        label = str(file.relative_to(folder or file.parent))
        try:
            files.append(_read_source(open_source(file, label), format, settings))
        except (OSError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise ValueError(f"cannot read {str(file)!r}: {cause}; check the path") from None
        except ValueError as error:
            if folder is None or not isinstance(error, NotALog):
                raise ValueError(f"{file}: {error}") from None
            passed_over[label] = error
    if not files:
        causes = "".join(f"; {label}: {why}" for label, why in list(passed_over.items())[:1])
        raise ValueError(f"there is no log in {', '.join(paths)}{causes or ': check the path'}")
    if passed_over:
        named = ", ".join(list(passed_over)[:_MOST_NAMED])
        files[0].notes.append(f"{len(passed_over):,} of the files gave no run times: {named}.")
    return files


def _read_source(source: Source, format: str | None, settings: Settings) -> Records:
    format = format or next(name for name in FORMATS if _READERS[name].recognises(source, settings))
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
