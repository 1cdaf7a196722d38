"""HTCondor's job event log. Each execution of a job is a task, so an evicted one is censored."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tasklog import Outcome
from ..values import read_times
from ..values.outcomes import from_exit

_EVENT = re.compile(
    r"^(?P<code>\d{3}) \((?P<job>\d+\.\d+)\.\d+\) (?P<time>[\d/-]+[ T]\d\d:\d\d:\d\d\S*) "
    r"(?:Job executing on host: <?(?P<host>\[.*?\]|[^:>\s]+))?.*"
    r"(?:\n\s+\(\d\) \w+ termination \((?:return value (?P<exit>\d+)|signal (?P<signal>\d+))\))?",
    re.MULTILINE,
)
_EXECUTE, _TERMINATED = "001", "005"
# Executable error, evicted, terminated, shadow exception, aborted, held and reconnection failed.
_ENDS = {"002", "004", _TERMINATED, "007", "009", "012", "024"}
_COLUMNS = ("line", "start", "end", "host", "exit", "signal")


def recognises(source: Source, settings: Settings) -> bool:
    return source.shows(_EVENT.pattern)


def read(source: Source, settings: Settings) -> Records:
    if source.unfinished not in ("", "..."):  # three dots close every event
        raise source.cut_off()
    running: dict[str, tuple[int, str, str | None]] = {}
    runs, others, time = [], 0, ""
    for line, event, time in _events(source.text):
        code, job = event["code"], event["job"]
        if job in running and (code in _ENDS or code == _EXECUTE):
            began_at, start, host = running.pop(job)
            how = event.group("exit", "signal") if code == _TERMINATED else (None, None)
            runs.append((began_at, start, time, host, *how))
        elif code != _EXECUTE:
            others += 1
        if code == _EXECUTE:
            running[job] = line, time, event["host"]
    runs += [(line, start, time, host, None, None) for line, start, host in running.values()]
    schema = dict.fromkeys(_COLUMNS, pl.String()) | {"line": pl.UInt32()}
    records = Records(pl.DataFrame(runs, schema, orient="row"))
    if others:
        records.skipped["event that neither starts nor ends a run"] = others
    outcome = from_exit(pl.col("exit").cast(pl.Int64), pl.col("signal").cast(pl.Int64))
    records.set(outcome=outcome.fill_null(Outcome.CENSORED))
    has_years = not source.shows(
        r"\d{3} \(.*?\) \d\d/\d\d "
    )  # without, no change of clocks is known
    zone = settings.timezone if has_years else "UTC"
    read_times(records, replace(settings, dates="month-first", timezone=zone))
    return records


def _events(text: str) -> Iterator[tuple[int, re.Match[str], str]]:
    """Each event with its line and its time. Older logs give no year, so one is made up."""
    year = 2000 if ") 02/29 " in text else 2001
    line, position, last_month = 1, 0, 0
    for event in _EVENT.finditer(text):
        line += text.count("\n", position, event.start())
        position, time = event.start(), event["time"]
        if re.match(r"\d\d/\d\d ", time):
            month = int(time[:2])
            if month < last_month - 6:
                year += 1
            elif last_month == 0 and month > 2 and year == 2000:
                year -= 1  # the leap day is still to come
            last_month, time = month, f"{year}/{time}"
        yield line, event, time
