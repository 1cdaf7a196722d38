"""Files that are no tables, and that no reader takes."""

import re

from ..files import NotALog
from ..sources import Source

_MARKED_WITHIN = 4000
_AS_CSV = "save the tasks as CSV, with a column of run times"
_UNSUPPORTED = (
    (
        r"([^:\n]*:){5}\d+:[^:]*:-?\d+(:\d{1,16}){3}:",
        "Grid Engine's accounting file",
        "use qacct -j",
    ),
    (r'"[A-Z_]+" "\d+\.[\d.]+" \d+ ', "LSF's lsb.acct or lsb.events", _AS_CSV),
    (r"(?s)\s*<.*<?testsuite", "JUnit XML", _AS_CSV),
    (r"\s*<[?!a-zA-Z][^,;\t\n]*[>\n]", "XML or HTML", _AS_CSV),
    (r'\s*(\[\s*)?\{\s*("|\})|\s*\[\s*[\d\]]|[\[{]\n', "JSON of an unknown kind", _AS_CSV),
)


def refuse_foreign(source: Source) -> None:
    """Name the format, since its lines would make nonsense of columns."""
    opening = next((line for line in source.head if line.strip() and line[0] != "#"), "")
    for mark, what, remedy in _UNSUPPORTED:
        if re.match(mark, "\n".join([opening, *source.head])[:_MARKED_WITHIN]):
            raise NotALog(f"this is {what}, which cannot be read: {remedy}")
