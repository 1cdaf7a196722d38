"""Nextflow's trace file, with times for people or raw, in milliseconds."""

import re
from dataclasses import replace

import polars as pl

from ..records import STRAY_DELIMITER, Records
from ..settings import Settings
from ..sources import Source
from ..tables import find_layout, read_rows
from ..tables.choices import run_time_column
from ..tables.damage import mend_rows
from ..tasklog import CACHED, Outcome
from ..values import read_times
from ..values.amounts import amount, busy_cores, number, time_limits
from ..values.cells import Cells
from ..values.durations import read_durations
from ..values.outcomes import STOP_CODES, from_exit, read_statuses, whole_number

_OWN_FIELDS = ("hash", "native_id", "%cpu", "peak_rss", "peak_vmem", "rchar", "workdir")
# Any choice of these is a trace, but only the first are rare in other tables.
_TELLING_FIELDS = {"task_id", "process", "tag", "attempt", "complete", "script", "error_action"}
_FIELDS = {
    *_OWN_FIELDS,
    *_TELLING_FIELDS,
    *("name", "status", "exit", "submit", "start", "duration", "realtime", "queue", "cpus"),
    *("memory", "disk", "time", "module", "container", "%mem", "rss", "vmem", "wchar", "syscr"),
    *("syscw", "read_bytes", "write_bytes", "vol_ctxt", "inv_ctxt", "env", "scratch", "hostname"),
    "cpu_model",
}
_FREE_TEXT = ("script", "env")
_MILLISECOND = 1e-3


def recognises(source: Source, settings: Settings) -> bool:
    layout = find_layout(source, None)
    marks = sum(map(layout.has, _OWN_FIELDS))
    if set(layout.names) <= _FIELDS and len(layout.names) > 1:
        signs = marks + len(_TELLING_FIELDS.intersection(layout.names)) + (layout.separator == "\t")
        time = layout.index("realtime", "duration")
        cells = [layout.cells(line)[time:][:1] for line in source.head[layout.first_row :][:20]]
        has_decimals = any(re.fullmatch(r"\d+[.,]\d+", "".join(cell)) for cell in cells)
        if time is not None and not has_decimals and signs >= (1 if layout.has("realtime") else 3):
            return True
    if layout.has("realtime"):
        return marks > 0 or (layout.has("status") and layout.has("task_id", "process", "submit"))
    return marks > 1 and layout.has("hash", "native_id") and layout.has("duration", "complete")


def read(source: Source, settings: Settings) -> Records:
    layout = find_layout(source, None)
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
        "number": layout.index("task_id"),
        "tag": layout.index("tag"),
        "submit": layout.index("submit"),
        "memory": layout.index("memory"),
        "peak_memory": layout.index("peak_rss"),
        "busy_cores": layout.index("%cpu"),
        "time_limit": layout.index("time"),
    }
    free = [i for i in map(layout.index, _FREE_TEXT) if i is not None]
    source = mend_rows(source, layout, free, {}) if free else source
    records = read_rows(source, layout, columns, verbatim=True)
    if "number" in records:
        records.set(number=whole_number(pl.col("number")))
        records.numbers = records.rows["number"].drop_nulls()
    records.skip(pl.col("overfull"), STRAY_DELIMITER)
    if "stage" in records:
        records.set(stage=pl.col("stage").str.replace(r" \(.*", ""))  # a name is 'process (tag)'
    _read_details(records)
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
    elif has_span and "start" in records:
        span = pl.when(pl.col("end") >= pl.col("start")).then(pl.col("end") - pl.col("start"))
        records.set(held=span.clip(pl.col("elapsed").fill_null(0)))
        if "outcome" in records:  # a task that is killed reports no realtime
            lost = pl.when(pl.col("outcome") != Outcome.COMPLETED).then(span)
            records.set(elapsed=pl.col("elapsed").fill_null(lost))
    if "running" in records and "start" in records and "submit" in records:
        _age_running_tasks(records)
    if "status" in records:
        _set_cached_aside(records, settings.cached)
    if settings.unit == _MILLISECOND and not layout.has(*_OWN_FIELDS, "status"):
        records.notes.append("This is read as Nextflow's trace, whose bare times are milliseconds.")
    if records.column == "duration":
        records.notes.append(
            "Nextflow's duration includes the wait in the queue; realtime does not."
        )
    return records


def _read_details(records: Records) -> None:
    """A retry has a new task_id and hash, and the same name."""
    if "name" not in records and "tag" in records and "stage" in records:
        records.set(name=pl.format("{} ({})", "stage", "tag"))
    if "name" in records:
        records.set(task=pl.col("name"))
    for role in (role for role in ("memory", "peak_memory") if role in records):
        cells = records.rows[role]
        records.set(**{role: amount(pl.col(role))})
        if len(unread := cells.filter(records.rows[role].is_null() & (cells != "-"))):
            records.notes.append(f"A memory of {unread[0]!r:.40} cannot be read, so it is unknown.")
    if "host" in records:
        records.set(host=pl.col("host").replace("-", None))
    if "busy_cores" in records:
        records.set(busy_cores=busy_cores(pl.col("busy_cores")))
    if "time_limit" in records:
        records.set(time_limit=time_limits(records.rows["time_limit"], _MILLISECOND))
    if "exit" in records:
        code = number(pl.col("exit"))
        records.set(exit_code=pl.when(code < 256).then(code))  # 2**31 - 1 stands for none


def _read_outcomes(records: Records, settings: Settings) -> None:
    records.set(cached=pl.col("status").str.to_uppercase() == "CACHED")
    records.set(status=pl.when("cached").then(pl.lit("COMPLETED")).otherwise("status"))
    read_statuses(records, settings.success)
    if "exit" in records and "outcome" in records:
        stopped = whole_number(pl.col("exit")).is_in(STOP_CODES)
        records.mark(stopped & (pl.col("outcome") == Outcome.FAILED), Outcome.CENSORED)


def _age_running_tasks(records: Records) -> None:
    """A trace is of one run, and may say of a running task only when it was submitted."""
    start = pl.col("start").fill_null(pl.when("running").then("submit"))
    so_far = pl.max_horizontal(start.max(), pl.col("end").max()) - start
    records.set(start=start, elapsed=pl.col("elapsed").fill_null(pl.when("running").then(so_far)))


def _set_cached_aside(records: Records, counts: bool | None) -> None:
    """Their stamps are those of the run that made them, and no part of this one's timeline."""
    is_cached = pl.col("cached").fill_null(False)
    if counts is not False:
        records.cached = records.rows.filter(is_cached)
    if counts:
        stamps = [name for name in ("submit", "start", "end") if name in records]
        records.set(**{name: pl.when(~is_cached).then(name) for name in stamps})
    else:
        records.skip(is_cached, CACHED)
