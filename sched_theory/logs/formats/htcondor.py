"""HTCondor's job event log. Each execution of a job is an attempt."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tasklog import Outcome
from ..values import read_times
from ..values.amounts import MIB, number
from ..values.outcomes import exit_code, from_exit, whole_number

_EVENT = re.compile(
    r"^(?P<code>\d{3}) \((?P<job>\d+\.-?\d+)\.\d+\) (?P<time>[\d/-]+[ T]\d\d:\d\d:\d\d\S*) "
    r"(?:Job executing on host: <?(?P<host>\[.*?\]|[^:>\s]+))?.*"
    r"(?P<body>(?:\n[ \t].*)*)",
    re.MULTILINE,
)
_SUBMIT, _EXECUTE, _TERMINATED, _ABORTED = "000", "001", "005", "009"
_SUSPENDED, _RESUMED = "010", "011"
# Between these, a cluster with late materialization makes its jobs a few at a time.
_CLUSTER_SUBMIT, _CLUSTER_REMOVE = "035", "036"
# Executable error, evicted, terminated, shadow exception, aborted, held and reconnection failed.
_ENDS = {"002", "004", _TERMINATED, "007", _ABORTED, "012", "024"}
_COLUMNS = ("line", "task", "submit", "start", "host", "opening", "end", "closing")


def recognises(source: Source, settings: Settings) -> bool:
    return source.shows(_EVENT.pattern)


def read(source: Source, settings: Settings) -> Records:
    if source.unfinished not in ("", "..."):  # three dots close every event
        raise source.cut_off()
    submitted: dict[str, str] = {}
    waiting: dict[str, None] = {}
    running: dict[str, tuple[Any, ...]] = {}
    suspended: dict[str, tuple[int, str]] = {}
    growing: dict[str, bool] = {}
    runs, pauses, others, time = [], [], 0, ""
    for line, event, time in _events(source.text):
        code, job = event["code"], event["job"]
        if job in suspended and (code in _ENDS or code == _RESUMED):
            pauses.append((*suspended.pop(job), time))
        if job in running and (code in _ENDS or code == _EXECUTE):
            runs.append((*running.pop(job), time, "" if code == _EXECUTE else event["body"]))
        elif code != _EXECUTE:
            others += 1
        if code == _SUBMIT:
            submitted[job], waiting[job] = time, None
        elif code == _EXECUTE:
            running[job] = line, job, submitted.get(job), time, event["host"], event["body"]
        elif code == _SUSPENDED and job in running:
            suspended[job] = running[job][0], time
        elif code in (_CLUSTER_SUBMIT, _CLUSTER_REMOVE):
            growing[job.partition(".")[0]] = code == _CLUSTER_SUBMIT
        if code in (_EXECUTE, _TERMINATED, _ABORTED):
            waiting.pop(job, None)
    runs += [(*run, time, None) for run in running.values()]
    records, paused = _records(runs, _COLUMNS), _records(pauses, ("line", "start", "end"))
    records.waiting, records.lists_all = pl.DataFrame({"tasks": [len(waiting)]}), True
    in_dag = bool(running or waiting) and "DAG Node: " in source.text  # submitted when ready
    records.hides_waiting = in_dag or any(growing.values())
    if others:
        records.skipped["event that neither starts nor ends a run"] = others
    _read_bodies(records)
    # Without years, no change of the clocks is known.
    zone = "UTC" if source.shows(r"\d{3} \(.*?\) \d\d/\d\d ") else settings.timezone
    for table in records, paused:
        read_times(table, replace(settings, dates="month-first", timezone=zone))
    lost = dict(paused.rows.group_by("line").agg(pl.sum("elapsed")).rows())
    records.set(elapsed=pl.col("elapsed") - pl.col("line").replace_strict(lost, default=0.0))
    return records


def _records(rows: list[Any], names: tuple[str, ...]) -> Records:
    schema = dict.fromkeys(names, pl.String()) | {"line": pl.UInt32()}
    return Records(pl.DataFrame(rows, schema, orient="row"))


def _read_bodies(records: Records) -> None:
    """An eviction has a return value too, if the job ended and is to be tried again."""
    opening, closing = pl.col("opening").str.extract, pl.col("closing").str.extract

    def held(resource: str) -> pl.Expr:
        """The table at a run's end has the use, which may be blank, the request and the grant."""
        asked = closing(rf"(?im)^\s*{resource}[^:\n]*: +(?:[\d.]+ +)?([\d.]+) +[\d.]+(?: .*)?$")
        return number(asked.fill_null(opening(rf"(?im)^\s*{resource} = ([\d.]+)")))

    code = whole_number(closing(r"termination \(return value (\d+)"))
    signal = whole_number(closing(r"termination \(signal (\d+)"))
    records.set(
        outcome=from_exit(code, signal).fill_null(Outcome.CENSORED),
        running=pl.col("closing").is_null(),
        exit_code=exit_code(code, signal),
        cores=held("Cpus"),
        gpus=held("Gpus"),
        memory=held("Memory") * MIB,
        peak_memory=number(closing(r"Memory \(MB\) *: +([\d.]+) +[\d.]+ +[\d.]+")) * MIB,
    )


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
