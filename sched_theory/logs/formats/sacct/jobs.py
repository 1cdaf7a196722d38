"""From sacct's records to tasks: a job's steps, its components and its resized parts."""

from collections.abc import Callable

import polars as pl

from ...._core.display import counted
from ...records import Records
from ...settings import Settings
from ...tasklog import Outcome
from ...values.cells import Cells
from ...values.durations import read_durations

_ID, _OUTCOME = pl.col("id"), pl.col("outcome")
_SRUN_STEP = r"\.\d+$"
_MANY_STEPS = 10
_STEP = "job step, counted with its job (see --steps)"
_DECISIVE_SHARE = 2 / 3
"""Of a job's time in steps. A helper that is cancelled when the work is done has about half."""
_ADDED_UP = ("cores", "memory", "peak_memory", "gpus", "nodes")


def keep_tasks(records: Records, steps: bool | None) -> None:
    """Keep the jobs, with what their steps say of them; or else the steps of srun."""
    if "id" not in records:
        if steps:
            raise ValueError("steps are known by their JobID: add it to sacct's --format")
        if "name" in records:
            records.skip(pl.col("name").is_in(["batch", "extern"]), _STEP)
        return
    if steps:
        records.skip(~_ID.str.contains(_SRUN_STEP), "not a step of srun")
        return
    rows = records.rows
    records.skip(_ID.str.contains(r"^[0-9_+]+\."), _STEP)
    if steps is None and len(rows) > _MANY_STEPS * len(records.rows):
        _refuse_many_steps(rows["id"], len(records.rows))
    if len(rows) > len(records.rows):
        _learn_from_steps(records, rows)
    if records.rows["id"].str.ends_with("+").any():
        records.skip(_ID.str.ends_with("+") & _is_hidden_step(records), _STEP)
        records.set(id=pl.when(~_ID.str.ends_with("+")).then(_ID))


def join_parts(records: Records) -> None:
    """A resize opens a new record, and each component of a heterogeneous job has its own."""
    if "id" not in records:
        return
    if "status" in records and (records.rows["status"] == "RESIZING").any():
        is_over = pl.col("status").ne_missing("RESIZING")
        part = is_over.shift(fill_value=False).cum_sum().over("id")
        spanning = {"elapsed": pl.col("elapsed").sum()}
        spanning |= {name: pl.col(name).min() for name in ("start", "submit") if name in records}
        _join(records, [_ID, part], pl.last, spanning, "earlier part of a resized job")
    if records.rows["id"].str.contains("+", literal=True).any():
        part = pl.int_range(pl.len()).over("id")  # a requeued job lists each component again
        records.set(id=_ID.str.replace(r"\+\d+$", ""), part=part)
        sums = {n: pl.max(n) for n in ("elapsed", "end", "outcome") if n in records}
        sums |= {n: pl.when(pl.count(n) > 0).then(pl.sum(n)) for n in _ADDED_UP if n in records}
        _join(records, [_ID, pl.col("part")], pl.first, sums, "component of a heterogeneous job")


def _join(
    records: Records,
    keys: list[pl.Expr],
    kept: Callable[[str], pl.Expr],
    values: dict[str, pl.Expr],
    why: str,
) -> None:
    records.set(job=pl.struct(keys[0], keys[1].alias("part"), pl.when(_ID.is_null()).then("line")))
    records.set(**{name: value.over("job") for name, value in values.items()})
    records.skip(pl.col("line") != kept("line").over("job"), why)


def _learn_from_steps(records: Records, rows: pl.DataFrame) -> None:
    """Only steps have a peak memory, and a script may exit with 0 after its work has died."""
    is_job = pl.col("line").is_in(records.rows["line"].implode())
    job_line, job_id = (pl.when(is_job).then(name).forward_fill() for name in ("line", "id"))
    steps = rows.with_columns(job=job_line).filter(_ID.str.starts_with(job_id + "."))

    def of_job(table: pl.DataFrame, value: pl.Expr) -> pl.Series:
        by_job = table.group_by(line="job").agg(value.alias("value"))
        return records.rows.select("line").join(by_job, "line", "left", maintain_order="left")[
            "value"
        ]

    if "peak_memory" in records:
        peak = of_job(steps, pl.max("peak_memory"))
        records.set(peak_memory=peak.fill_null(records.rows["peak_memory"]))
    if "outcome" not in records:
        return
    died = _OUTCOME != Outcome.COMPLETED
    steps = steps.filter(~_ID.str.ends_with(".extern")).filter(died.any().over("job"))
    lengths = pl.lit(1.0)
    if "elapsed" in records:
        lengths = pl.lit(read_durations(Cells.of(steps, "elapsed"), Settings()).fill_null(0) + 1)
    is_script = _ID.str.ends_with(".batch")
    time = pl.when(~is_script).then("length")
    decides = (is_script & died).any() | (time.filter(died).sum() > _DECISIVE_SHARE * time.sum())
    steps = steps.with_columns(length=lengths).filter(died & decides.over("job"))
    told = {n: pl.lit(of_job(steps, pl.last(n))) for n in ("outcome", "exit_code") if n in records}
    records.set(**{n: pl.coalesce(pl.when(died).then(n), step, n) for n, step in told.items()})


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
