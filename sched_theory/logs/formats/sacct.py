"""Slurm's sacct: parsable, with any delimiter, or fixed-width; with or without its header."""

import re
from dataclasses import replace

import polars as pl

from ..._core.display import counted
from ..errors import NotALog
from ..records import NEVER_STARTED, STRAY_DELIMITER, Records
from ..settings import Settings
from ..sources import Source
from ..tables import Layout, find_layout, read_rows
from ..tables.choices import run_time_column, with_header_units
from ..tables.headers import names_times
from ..tasklog import Outcome
from ..values import read_times
from ..values.cells import Cells
from ..values.durations import read_durations
from ..values.outcomes import from_exit_text, meaning_of, read_statuses

_ID = pl.col("id")
_JOB_ID = r"\d+(_\d+|_\[.*|\+\d+)?(\.[\w.]*)?\+?"
_SRUN_STEP = r"\.\d+$"
_MANY_STEPS = 10
_CLOCK = r"(\d+-)?\d\d:\d\d:\d\d"
_STAMP = r"\d{4}-\d\d-\d\dT[\d:]{8}|Unknown|None"
_NEVER_FIELDS = ("name", "stage", "worker", "host", "node", "pipeline", "runtime", "duration")
_STEP = "job step, counted with its job (see --steps)"


def recognises(source: Source, settings: Settings) -> bool:
    layout = _layout(source, settings)
    has_times = layout.has("Elapsed", "ElapsedRaw") or (layout.has("Start") and layout.has("End"))
    is_default = layout.has("AllocCPUS") and layout.has("ExitCode")  # which has no time at all
    if layout.has(*_NEVER_FIELDS) or not (has_times or is_default):
        return False
    if _is_own(layout):
        return layout.has("JobID", "JobIDRaw", "JobName")
    return layout.has("JobID", "JobIDRaw") and source.shows(r"(.*\W)?[\d_]+\.(batch|extern)\b")


def read(source: Source, settings: Settings) -> Records:
    layout = _layout(source, settings)
    if not (settings.column or names_times(layout.names, None)) and layout.has_header:
        raise NotALog("it has no run times: run sacct with --format=JobID,State,Start,End,Elapsed")
    is_chosen = settings.column is not None and layout.has_header
    elapsed = None if is_chosen else layout.index("ElapsedRaw", "Elapsed")
    columns = {
        "elapsed": run_time_column(layout, settings.column) if elapsed is None else elapsed,
        "id": layout.index("JobID", "JobIDRaw"),
        "status": layout.index("State", "Status"),
        "exit": None if layout.has("State") else layout.index("ExitCode"),
        "limit": None if layout.has("State") else layout.index("Timelimit"),
        "start": layout.index("Start"),
        "end": layout.index("End"),
        "name": layout.index("JobName"),
        "host": layout.index("NodeList"),
        "cores": layout.index("AllocCPUS", "NCPUS"),
        "of_job": layout.index("Partition", "User", "Timelimit"),  # empty for a step
    }
    records = read_rows(source, layout, columns, verbatim=True)
    if _is_own(layout):
        _keep_records(records)
    _keep_tasks(records, settings.steps)
    _read_outcomes(records, settings)
    read_times(records, with_header_units(settings, layout, columns))
    if "start" in records:
        records.skip(pl.col("start").is_null() & (pl.col("elapsed") == 0), NEVER_STARTED)
        if "status" not in records and layout.has("End"):
            records.mark(pl.col("end").is_null(), Outcome.CENSORED)
    if "limit" in records:
        records.set(limit=pl.col("limit").str.extract(f"^({_CLOCK})$"))  # or UNLIMITED
        limit = read_durations(Cells.of(records.rows, "limit"), Settings())
        records.mark(pl.col("elapsed") >= limit, Outcome.CENSORED)
    return records


def _is_own(layout: Layout) -> bool:
    """Whether a table has marks of sacct other than a job's number and times."""
    return layout.has("State") or bool(layout.ruler) or layout.separator not in ",;\t"


def _layout(source: Source, settings: Settings) -> Layout:
    """With --noheader, columns are known by what they hold."""
    layout = find_layout(source.head, None)
    if layout.has_header or len(layout.names) < 2:
        return layout
    rows = [layout.cells(line) for line in source.head[layout.first_row : layout.first_row + 20]]
    columns = list(zip(*(row for row in rows if len(row) == len(layout.names)), strict=True))

    def holding(pattern: str) -> list[int]:
        return [i for i, c in enumerate(columns) if all(re.fullmatch(pattern, x) for x in c)]

    states = [i for i in holding(r"[A-Z_]{4,}.*") if meaning_of(columns[i][0]) is not None]
    clocks, stamps = holding(_CLOCK), holding(_STAMP)
    if not (states or (clocks and layout.separator in "| ")):
        return layout
    found = {"JobID": holding(_JOB_ID)[:1], "State": states[:1]}
    if len(stamps) >= 2:  # Submit and Eligible come before them, if they are there
        by_time = sorted(stamps, key=lambda i: columns[i])
        found |= {"Start": by_time[-2:-1], "End": by_time[-1:]}
    chosen = [i for i, number in enumerate(layout.names) if number == settings.column]
    found["Elapsed"] = chosen or (clocks if len(clocks) == 1 else [])
    names = {indices[0]: name for name, indices in found.items() if indices}
    return replace(layout, names=tuple(names.get(i, n) for i, n in enumerate(layout.names)))


def _keep_records(records: Records) -> None:
    """Leave out other text, such as seff's, and rows whose cells a stray delimiter has moved."""
    if "id" in records and records.rows["id"].head(1).str.contains(r"^\d").all():
        is_job = _ID.str.contains(r"^[0-9][^ :]*$").fill_null(False)
        records.skip(~is_job, "not a job record")
    if records.rows["overfull"].any():
        time, form = ("elapsed", _CLOCK) if "elapsed" in records else ("start", _STAMP)
        in_place = pl.col(time).str.contains(f"^({form})$").fill_null(False)
        records.skip(pl.col("overfull") & ~in_place, STRAY_DELIMITER)


def _keep_tasks(records: Records, steps: bool | None) -> None:
    if "id" not in records:
        if steps:
            raise ValueError("steps are known by their JobID: add it to sacct's --format")
        if "name" in records:
            records.skip(pl.col("name").is_in(["batch", "extern"]), _STEP)
        return
    if steps:
        records.skip(~_ID.str.contains(_SRUN_STEP), "not a step of srun")
        return
    ids = records.rows["id"]
    records.skip(_ID.str.contains(r"^[0-9_+]+\."), _STEP)
    if steps is None and len(ids) > _MANY_STEPS * len(records.rows):
        _refuse_many_steps(ids, len(records.rows))
    if records.rows["id"].str.ends_with("+").any():
        records.skip(_ID.str.ends_with("+") & _is_hidden_step(records), _STEP)
        records.set(id=pl.when(~_ID.str.ends_with("+")).then(_ID))


def _refuse_many_steps(ids: pl.Series, jobs: int) -> None:
    """One allocation that launches its tasks with srun is a single job."""
    if (steps := ids.str.contains(_SRUN_STEP).sum()) >= _MANY_STEPS * max(jobs, 1):
        raise ValueError(
            f"it has {steps:,} steps of srun in {counted(jobs, 'job')}, and either could "
            "be the tasks: give steps=True or --steps, or else steps=False or --jobs"
        )


def _is_hidden_step(records: Records) -> pl.Expr:
    """For a JobID that is cut short before its dot."""
    if "of_job" in records:
        return pl.col("of_job").is_null()
    last_whole = pl.when(~_ID.str.ends_with("+")).then(_ID).forward_fill()
    continues_job = last_whole.str.starts_with(_ID.str.head(-1)).fill_null(False)
    records.notes.append(
        "Some JobIDs are cut short, so steps may be taken for jobs: use sacct --parsable2."
    )
    if "name" not in records:
        return continues_job
    return continues_job | pl.col("name").is_in(["batch", "extern"])


def _read_outcomes(records: Records, settings: Settings) -> None:
    if "status" in records:
        read_statuses(records, settings.success)
    elif "exit" in records:
        records.set(outcome=from_exit_text(pl.col("exit")))
    elif "limit" not in records:
        records.notes.append("There is no State column, so every job counts as completed.")
