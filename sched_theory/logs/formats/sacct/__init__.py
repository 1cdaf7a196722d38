"""Slurm's sacct: parsable with any delimiter, fixed-width or JSON; with a header or none."""

import polars as pl

from ...files import NotALog
from ...records import NEVER_STARTED, STRAY_DELIMITER, Records
from ...settings import Settings
from ...sources import Source
from ...tables import Layout, read_rows
from ...tables.choices import run_time_column, with_header_units
from ...tables.damage import mend_rows
from ...tables.headers import names_times
from ...values import read_times
from ...values.amounts import time_limits
from ...values.outcomes import from_exit_text, read_statuses
from ...values.ranges import range_size
from .fields import CLOCK, STAMP, UNCLEAR, read_resources, resource_columns, sacct_layout
from .from_json import as_parsable, is_slurm_json
from .jobs import join_parts, keep_tasks

_ID, _ELAPSED = pl.col("id"), pl.col("elapsed")
_NEVER_FIELDS = ("name", "stage", "worker", "host", "node", "pipeline", "runtime", "duration")
_FREE_TEXT = ("JobName", "Comment", "Constraints", "SubmitLine", "WorkDir")
_FORMS = {"Elapsed": CLOCK, "ElapsedRaw": r"\d+", "Start": STAMP, "State": "[A-Z_]+( by .*)?"}
_NOT_A_JOB = "not a job record"
_NEGATIVE = r"^(-\d|497\d\d-|429\d{7}$)"  # unsigned, it wraps round at 2**32 s
_ASK_FOR = "run sacct with --format=JobID,State,Start,End,Elapsed"


def recognises(source: Source, settings: Settings) -> bool:
    if source.is_json:
        return is_slurm_json(source)
    layout = sacct_layout(source, settings)
    has_times = layout.has("Elapsed", "ElapsedRaw", UNCLEAR) or (
        layout.has("Start") and layout.has("End")
    )
    is_default = layout.has("AllocCPUS") and layout.has("ExitCode")  # which has no time at all
    if layout.has(*_NEVER_FIELDS) or not (has_times or is_default or layout.has("CPUTimeRAW")):
        return False
    if _is_own(layout):
        return layout.has("JobID", "JobIDRaw", "JobName") or (
            layout.has("State") and not layout.has_header
        )
    return layout.has("JobID", "JobIDRaw") and source.shows(r"(.*\W)?[\d_]+\.(batch|extern)\b")


def read(source: Source, settings: Settings) -> Records:
    source = as_parsable(source) if is_slurm_json(source) else source
    layout = sacct_layout(source, settings)
    columns = _columns(layout, settings.column)
    records = _job_records(source, layout, columns)
    if records.skipped.keys() & {_NOT_A_JOB, STRAY_DELIMITER} or records.rows["overfull"].any():
        free = [i for i in map(layout.index, _FREE_TEXT) if i is not None]
        forms = {i: form for name, form in _FORMS.items() if (i := layout.index(name)) is not None}
        records = _job_records(mend_rows(source, layout, free, forms), layout, columns)
    if "elapsed" in records:
        records.skip(_ELAPSED.str.contains(_NEGATIVE), "negative time, from a step of the clock")
    if "status" in records:
        read_statuses(records, settings.success)
    elif "exit" in records:
        records.set(outcome=from_exit_text(pl.col("exit")))
    read_resources(records)
    keep_tasks(records, settings.steps)
    read_times(records, with_header_units(settings, layout, columns))
    if "suspended" in records:
        records.set(elapsed=_ELAPSED - time_limits(records.rows["suspended"]).fill_null(0))
    if "status" not in records:
        _infer_states(records, layout, settings)
    elif "start" in records:
        records.skip(pl.col("start").is_null() & (_ELAPSED == 0), NEVER_STARTED)
    join_parts(records)
    if "id" in records:
        records.set(task=_ID)
    if len(records.waiting):
        _size_arrays(records, names_arrays=layout.has("JobID"))
    # With commas between the fields too, a row such as 7_[1,3-9] cannot be read.
    records.hides_waiting = STRAY_DELIMITER in records.skipped and b"_[" in source.data
    records.counts_threads = True
    return records


def _size_arrays(records: Records, names_arrays: bool) -> None:
    """One row stands for all that waits of an array, and only a whole JobID says how much."""
    if not names_arrays:
        records.waiting = records.waiting.with_columns(tasks=pl.lit(None, pl.Int64))
        return
    # Slurm cuts a long list with ..., and a narrow column cuts any JobID with +.
    indices = _ID.str.extract(r"_\[([\d,:-]+|0[xX][[:xdigit:]]+)[%\]]")
    rows = records.waiting.with_columns(array=_ID.str.extract(r"^(\d+)_\["), indices=indices)
    sizes = pl.Series([text and range_size(text) for text in rows["indices"]], dtype=pl.Int64)
    is_one_job = _ID.str.contains(r"^\d+([_+]\d+)?$")
    records.waiting = rows.with_columns(tasks=pl.when(is_one_job).then(1).otherwise(sizes))


def _columns(layout: Layout, column: str | None) -> dict[str, int | None]:
    if not (column or names_times(layout.names, None)):
        if layout.has_header:
            raise NotALog(f"it has no run times: {_ASK_FOR}")
        raise ValueError(
            "there is no header, and its times could be any of Submit, Start, End, Elapsed, "
            "Timelimit and CPUTime: name the fields, as in sacct's --format, with fields= or "
            "--fields"
        )
    is_chosen = column is not None and layout.has_header
    elapsed = None if is_chosen else layout.index("ElapsedRaw", "Elapsed")
    elapsed = run_time_column(layout, column) if elapsed is None else elapsed
    return resource_columns(layout) | {
        "elapsed": elapsed,
        "suspended": layout.index("Suspended") if elapsed is None else None,  # Elapsed is without
        "id": layout.index("JobID", "JobIDRaw"),
        "status": layout.index("State", "Status"),
        "exit": layout.index("ExitCode"),
        "submit": layout.index("Submit"),
        "start": layout.index("Start"),
        "end": layout.index("End"),
        "name": layout.index("JobName"),
        "host": layout.index("NodeList"),
        "of_job": layout.index("Partition", "User", "Timelimit"),  # empty for a step
    }


def _is_own(layout: Layout) -> bool:
    """Whether a table has marks of sacct other than a job's number and times."""
    return layout.has("State") or bool(layout.ruler) or layout.separator not in ",;\t"


def _job_records(source: Source, layout: Layout, columns: dict[str, int | None]) -> Records:
    """Leave out other text, such as seff's, and rows whose cells a stray delimiter has moved."""
    records = read_rows(source, layout, columns, verbatim=True)
    if not _is_own(layout):
        return records
    if "id" in records and records.rows["id"].head(1).str.contains(r"^\d").all():
        records.skip(~_ID.str.contains(r"^[0-9][^ :]*$|^[0-9]+_\[").fill_null(False), _NOT_A_JOB)
    if records.rows["overfull"].any():
        time, form = ("elapsed", CLOCK) if "elapsed" in records else ("start", STAMP)
        in_place = pl.col(time).str.contains(f"^({form})$").fill_null(False)
        records.skip(pl.col("overfull") & ~in_place, STRAY_DELIMITER)
    return records


def _infer_states(records: Records, layout: Layout, settings: Settings) -> None:
    """With no State, the other fields show which jobs wait, run or were killed."""
    if layout.has("Start") and "start" in records:
        never_ran = pl.col("start").is_null()
        records.skip_waiting(never_ran & pl.col("end").is_null() & (_ELAPSED.fill_null(0) == 0))
    else:
        has_cores = layout.has("AllocCPUS")
        never_ran = pl.col("cores") == 0 if has_cores else pl.lit(True)
    if "id" in records:
        records.skip_waiting(_ID.str.contains("_[", literal=True))
    records.skip(never_ran & (_ELAPSED.fill_null(0) == 0), NEVER_STARTED)
    if not (settings.success or ("outcome" in records and "time_limit" not in records)):
        records.hides_kills = True
    if "start" in records and layout.has("End"):
        records.mark_running(pl.col("end").is_null())
    elif "outcome" not in records and "time_limit" not in records:
        records.notes.append("There is no State column, so every job counts as completed.")
