"""Accounting logs of PBS Professional, OpenPBS and Torque: date;type;job;key=value ..."""

import re
from dataclasses import replace

import polars as pl

from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tasklog import Outcome
from ..values import read_times
from ..values.outcomes import from_exit, whole_number

_RECORD = r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;([A-Za-z]);([^;]*);"
_KEYS = {
    "elapsed": r"resources_used\.walltime=(\S+)",
    "start": r"start=(\d+)",
    "end": r"end=(\d+)",
    "exit": r"Exit_status=(-?\d+)",
    "name": r"jobname=(\S+)",
    "cores": r"Resource_List\.ncpus=(\d+)",
    "host": r"exec_host=([^/\s]+)",
}
# Out of wall time: -29 in PBS Professional, -11 in Torque. Above 256 the rest is a signal.
_OUT_OF_TIME = [-29, -11]
_SIGNALLED = 256


def recognises(source: Source, settings: Settings) -> bool:
    return source.shows(_RECORD)


def read(source: Source, settings: Settings) -> Records:
    if source.unfinished and not _is_whole(source.unfinished):
        raise source.cut_off()
    text, kind = pl.col("text"), pl.col("type")
    records = Records(source.lines(), "resources_used.walltime")
    records.set(type=text.str.extract(f"^{_RECORD}", 1), id=text.str.extract(f"^{_RECORD}", 2))
    records.skip(~kind.is_in(["S", "E", "R"]).fill_null(False), "neither starts nor ends a job")
    records.skip(pl.col("id").str.contains("[]", literal=True), "array, counted by its subjobs")
    records.set(**{role: text.str.extract(f"[; ]{key}") for role, key in _KEYS.items()})
    has_ended = (kind != "S").any().over("id", "start")
    records.skip((kind == "S") & has_ended, "start of a job whose end is logged")
    code = whole_number(pl.col("exit"))
    signal = pl.when(code > _SIGNALLED).then(code - _SIGNALLED)
    stopped = (kind != "E") | code.is_in(_OUT_OF_TIME) | code.is_null()
    records.set(outcome=pl.when(stopped).then(Outcome.CENSORED).otherwise(from_exit(code, signal)))
    read_times(records, replace(settings, stamp_unit=1.0))
    if "start" in records:
        records.set(elapsed=pl.col("elapsed").fill_null(pl.col("end") - pl.col("start")))
    return records


def _is_whole(line: str) -> bool:
    """Whether a line has all that is read from a record of its type."""
    record = re.match(_RECORD, line)
    needed = {"S": r" start=\d+ ", "E": r"used\.walltime=\d+:\d\d:\d\d", "R": r" Exit_status="}
    return bool(record and re.search(needed.get(record[1], ""), line))
