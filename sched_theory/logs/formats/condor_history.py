"""The table that HTCondor's condor_history prints by default, or with -wide."""

import re

import polars as pl

from ..files import NotALog
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tasklog import Outcome
from ..values import read_times

_DATE = r"(?:\d\d?/\d\d?\s+\d\d?:\d\d|\?\?\?)"
_OPENING = (
    rf"^\s*(?P<cluster>\d{{1,10}})\.(?P<process>\d{{1,10}})\s+\S+\s+{_DATE}"
    r"\s+(?P<days>\d{1,6})\+(?P<clock>\d\d:[0-5]\d:[0-5]\d)\s+"
)
_ROW = rf"{_OPENING}(?P<state>[CX])\s+{_DATE}\s*(?:\S*[/\\])?(?P<name>\S+)?"
_HEADER = r"\s*ID\s+OWNER\s+SUBMITTED\s+RUN_TIME\s+ST\s"


def recognises(source: Source, settings: Settings) -> bool:
    return source.shows(_OPENING) or source.shows(_HEADER)


def read(source: Source, settings: Settings) -> Records:
    if source.shows(rf"{_OPENING}\S+\s+-?\d+\s+\d+\.\d"):  # a priority and a size
        raise NotALog(
            "condor_q lists no job that has ended: give the jobs' event log, or what "
            "condor_history prints"
        )
    if re.match(r"\s*\d+\.", source.unfinished) and not re.match(_ROW, source.unfinished):
        raise source.cut_off()
    text, job = pl.col("text"), ("cluster", "process")
    rows = source.lines().filter(~text.str.contains(_HEADER))
    rows = rows.select("line", text.str.extract_groups(_ROW)).unnest("text")
    # It lists jobs by their ends, the latest first, which would look like a trend in the queue.
    records = Records(rows.sort(pl.col(job).cast(pl.Int64)), "RUN_TIME", hides_waiting=True)
    records.skip(pl.col("state").is_null(), "not a job record")
    records.set(
        id=pl.concat_str(job, separator="."),
        elapsed=pl.concat_str("days", "clock", separator="-"),
        outcome=pl.when(state="C").then(Outcome.COMPLETED).otherwise(Outcome.CENSORED),
    )
    read_times(records, settings)
    records.notes.append(
        "condor_history shows no exit codes, so a job that failed counts as completed, and its "
        "run time includes attempts that were evicted. The jobs' event log tells them apart."
    )
    return records
