"""The task log of `sched-theory run`."""

import json
from dataclasses import replace

import polars as pl

from ...shell.runlog import FORMAT, PILOT, STARTED, Run, check_header
from ..files import BadCell, NotALog
from ..records import Records
from ..settings import Settings
from ..sources import Source
from ..tasklog import Outcome
from ..values.amounts import number
from ..values.outcomes import exit_code_in

_NUMBERS = ("start", "elapsed")
_TEXTS = ("task", "status", "stage", "pipeline", "host", "worker", "exit", PILOT)
_USED = ("peak_memory", "cpu_time")
_OUTCOMES = {
    "completed": Outcome.COMPLETED,
    **dict.fromkeys(("failed", "lost"), Outcome.FAILED),
    **dict.fromkeys(("timeout", "stopped"), Outcome.CENSORED),
}


def recognises(source: Source, settings: Settings) -> bool:
    return source.head[0].startswith("{") and f'"{FORMAT}"' in source.head[0]


def read(source: Source, settings: Settings) -> Records:
    if not recognises(source, settings):
        raise NotALog("this is no task log of 'sched-theory run': check the path")
    check_header(source.head[0])
    if source.unfinished:
        raise source.cut_off()
    # Field by field, a damaged line gives nulls, and so can be named.
    text = pl.col("text")
    fields = {name: text.str.json_path_match(f"$.{name}") for name in _NUMBERS + _TEXTS}
    # Parsing every line again for these would take a third longer.
    fields |= {name: text.str.extract(rf'"{name}"\s*:\s*([0-9.eE+-]+)') for name in _USED}
    fields["run"] = pl.when(text.str.contains('"run"')).then(text).str.json_path_match("$.run")
    rows = source.lines(skip=1).select("line", **fields)
    records = Records(rows.rename({"task": "name"}), "elapsed")
    _read_runs(records)
    records.set(
        **{name: pl.col(name).cast(pl.Float64, strict=False) for name in _NUMBERS},
        outcome=pl.col("status").replace_strict(_OUTCOMES, default=None, return_dtype=pl.Int8),
    )
    records.set(
        end=pl.col("start") + pl.col("elapsed"),
        id=pl.col("name"),
        is_random=pl.col(PILOT).eq_missing("true"),
        busy_cores=number(pl.col("cpu_time")) / pl.col("elapsed"),
    )
    is_start = pl.col("status").eq_missing(STARTED)
    damaged = records.rows.filter(~is_start, pl.col("end").is_null() | pl.col("outcome").is_null())
    if not damaged.is_empty():
        raise BadCell(damaged["line"][0], "this is no task's record: mend or remove the line")
    records.lists_all = records.rows.select((is_start & pl.col("start").is_not_null()).any()).item()
    # A record with no time was written as the task before it ended, or as the run began.
    start = pl.coalesce("start", pl.col("end").forward_fill(), pl.col("start").min())
    is_open = pl.col("name").is_last_distinct() & pl.col("name").is_not_null()
    records.rows = records.rows.with_columns(start=start).filter(~is_start | is_open)
    records.set(task=pl.col("name"), exit_code=exit_code_in(pl.col("exit").replace("-1", "129")))
    # Such a record may give no stage, which a task's name ends in.
    stages = records.rows["stage"].drop_nulls().unique()
    ending = pl.col("name").str.extract("([^/]*)$")
    known = pl.when(ending.is_in(stages.implode())).then(ending)
    records.set(stage=pl.coalesce("stage", known, pl.lit(stages[0] if len(stages) == 1 else None)))
    records.mark_running(is_start)
    if records.runs and (latest := records.runs[-1]).left is None and latest.tasks:
        begun = records.rows.filter(pl.col("run") == latest.start)["name"].n_unique()
        records.waiting = pl.DataFrame({"tasks": [max(latest.tasks - begun, 0)]})
    return records


def _read_runs(records: Records) -> None:
    """Take out the records of runs, and give each other row the start of its own."""
    runs: list[Run] = []
    start_at: dict[int, float] = {}
    jobs: dict[str, str | None] = {}
    for line, text in records.rows.select("line", "run").drop_nulls().iter_rows():
        if not (text.startswith("{") and (run := Run.of(json.loads(text)))):
            raise BadCell(line, "this is no run's record: mend or remove the line")
        if runs and run.start == runs[-1].start and run.left is not None:
            runs[-1] = replace(runs[-1], left=run.left)
        elif not _is_submitted_with(run, jobs):
            runs.append(run)
            jobs = {}
        if run.array:
            jobs[run.array] = run.job
        start_at[line] = runs[-1].start
    own = pl.col("line").replace_strict(start_at, default=None, return_dtype=pl.Float64)
    is_task = records.rows["run"].is_null()
    records.rows = records.rows.with_columns(run=own.forward_fill()).filter(is_task)
    records.runs = runs


def _is_submitted_with(run: Run, jobs: dict[str, str | None]) -> bool:
    """Arrays that were sized together are named as PLAN/1, PLAN/2; submitted again, as new jobs."""
    if not (run.array and jobs):
        return False
    plan, earlier_plan = (name.partition("/")[0] for name in (run.array, next(iter(jobs))))
    return plan == earlier_plan and jobs.get(run.array, run.job) == run.job
