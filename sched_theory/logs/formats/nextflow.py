"""Nextflow's trace file, with times for people or raw, in milliseconds."""

from dataclasses import replace

import polars as pl

from ..records import STRAY_DELIMITER, Records
from ..settings import Settings
from ..sources import Source
from ..tables import find_layout, read_rows
from ..tables.choices import run_time_column
from ..tasklog import Outcome
from ..values import read_times
from ..values.cells import Cells
from ..values.durations import read_durations
from ..values.outcomes import STOP_CODES, from_exit, read_statuses, whole_number

_OWN_FIELDS = ("hash", "native_id", "%cpu", "peak_rss", "peak_vmem", "rchar", "workdir")
_MILLISECOND = 1e-3


def recognises(source: Source, settings: Settings) -> bool:
    layout = find_layout(source.head, None)
    own = sum(map(layout.has, _OWN_FIELDS))
    if layout.has("realtime"):
        return own > 0 or (layout.has("status") and layout.has("task_id", "process", "submit"))
    return own > 1 and layout.has("hash", "native_id") and layout.has("duration", "complete")


def read(source: Source, settings: Settings) -> Records:
    layout = find_layout(source.head, None)
    elapsed = None if settings.column else layout.index("realtime")
    has_span = layout.has("start") and layout.has("complete")
    if elapsed is None and (settings.column or not has_span):
        elapsed = run_time_column(layout, settings.column)
    # The default fields have no start, but submit + duration is the end.
    from_submit = not layout.has("start", "complete") and layout.has("duration")
    columns = {
        "elapsed": elapsed,
        "start": layout.index("start"),
        "end": layout.index("submit" if from_submit else "complete"),
        "since_submit": layout.index("duration") if from_submit else None,
        "id": layout.index("hash"),
        "status": layout.index("status"),
        "exit": layout.index("exit"),
        "name": layout.index("name"),
        "stage": layout.index("process", "name"),
        "host": layout.index("hostname"),
        "cores": layout.index("cpus"),
    }
    records = read_rows(source, layout, columns, verbatim=True)
    records.skip(pl.col("overfull"), STRAY_DELIMITER)
    if "stage" in records:
        records.set(stage=pl.col("stage").str.replace(r" \(.*", ""))  # a name is 'process (tag)'
    if "status" in records:
        _read_outcomes(records, settings)
    elif "exit" in records:
        records.set(outcome=from_exit(whole_number(pl.col("exit"))))
    settings = replace(settings, unit=settings.unit or _MILLISECOND)
    read_times(records, settings)
    if from_submit and "end" in records:
        since_submit = read_durations(Cells.of(records.rows, "since_submit"), settings)
        end = pl.col("end") + since_submit
        records.set(start=end - pl.col("elapsed"), end=end)
    if records.column == "duration":
        records.notes.append(
            "Nextflow's duration includes the wait in the queue; realtime does not."
        )
    return records


def _read_outcomes(records: Records, settings: Settings) -> None:
    is_cached = pl.col("status").str.to_uppercase() == "CACHED"
    if settings.cached:
        stamps = [name for name in ("start", "end") if name in records]
        records.set(**{name: pl.when(~is_cached).then(name) for name in stamps})
        records.set(status=pl.when(is_cached).then(pl.lit("COMPLETED")).otherwise("status"))
    else:
        records.skip(is_cached, "cached from an earlier run (see --cached)")
    read_statuses(records, settings.success)
    if "exit" in records and "outcome" in records:
        stopped = whole_number(pl.col("exit")).is_in(STOP_CODES)
        records.mark(stopped & (pl.col("outcome") == Outcome.FAILED), Outcome.CENSORED)
