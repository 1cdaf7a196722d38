"""From the records of all files to one `TaskLog`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from heapq import heappop, heappush
from typing import Any

import numpy as np
import polars as pl

from .._core.checks import Floats, Ints
from ..shell.runlog import Run
from .kinds import name_pattern, unknown_name
from .records import NEVER_STARTED, Records
from .repeats import drop_repeated_ids, drop_repeated_rows
from .rule_paths import rules_in
from .tables.whole import other_columns
from .tasklog import ANOTHER_NAME, CACHED, MEASURES, RUN_AGAIN, Deferred, Outcome, TaskLog
from .values.amounts import number
from .values.cells import CELL, mapped
from .values.ranges import count_listed

_ELAPSED, _START, _END, _OUTCOME = map(pl.col, ("elapsed", "start", "end", "outcome"))
_FEW_KINDS = 30
_LINES_APART = 2**32
# Where nearly every task has a name of its own, these parts of it are dropped in turn.
_OWN_PARTS = (r"[\W_]*\d[\d\W_]*$", r"\b[/_. (\[-].*|_.*")
_TASK = pl.col("task")
_STAMP_NOISE = 1.0


def merged(files: list[Records]) -> Records:
    """The records of all the files, with each task once."""
    drop_repeated_rows(files)
    records = _concatenated(files)
    drop_repeated_ids(records, is_one_file=len(files) == 1)
    return records


def task_log(records: Records, source: str, names: tuple[str, ...], decimal: str | None) -> TaskLog:
    """The tasks that are asked for, and beside them all the work that their run needed."""
    whole = _with_cached(records)
    log = _assembled(records, source, names, decimal, keeps_stopped=False)
    if not (len(records.cached) or RUN_AGAIN in log.skipped):
        return log
    return replace(log, whole=_assembled(whole, source, names, decimal, keeps_stopped=True))


def _with_cached(records: Records) -> Records:
    """A copy. A cached row stands for that of the same task in the trace of its own run."""
    whole = replace(records, skipped=records.skipped.copy())
    if len(cached := records.cached):
        ran, ids = records.rows.filter(pl.col("cached").fill_null(False).not_()), pl.col("id")
        if "id" in records:
            cached = cached.filter(ids.is_first_distinct() | ids.is_null())
            ran = ran.filter(ids.is_in(cached["id"].implode()).fill_null(False).not_())
        whole.rows = pl.concat([cached, ran], how="diagonal_relaxed").sort("line")
        del whole.skipped[CACHED]
    return whole


def _assembled(
    records: Records, source: str, names: tuple[str, ...], decimal: str | None, keeps_stopped: bool
) -> TaskLog:
    _label_kinds(records)
    waiting = _count_waiting(records, names)
    if names:
        records.set(chosen=_has_name(records, names))
    _complete_times(records)
    others = _select(records, names, keeps_stopped)
    if records.rows.is_empty():
        why = "".join(f"; {rows:,} skipped: {why}" for why, rows in records.skipped.items())
        remedy = "count them with --cached" if len(records.cached) else "give a log with some"
        raise ValueError(f"{source}: there are no run times in it{why}: {remedy}")
    records.set(**{name: number(pl.col(name)) for name in ("cores", *MEASURES) if name in records})
    if _is_logged(records, "cores"):
        cores = pl.col("cores").ceil().cast(pl.Int64, strict=False)
        records.set(cores=cores.fill_null(1).clip(1))
    running, has_others = _flags(records, "running"), ANOTHER_NAME in records.skipped
    run, runs = _runs(records)
    kind, kinds = _numbered(records, "kind")
    worker, worker_names = _numbered(records, "worker")
    host, host_names = _numbered(records, "host")
    lines = records.rows["line"].cast(pl.Int64).to_numpy()
    return TaskLog(
        _array(records, "elapsed"),
        outcome=_array(records, "outcome"),
        start=_array(records, "start"),
        end=_array(records, "end"),
        worker=worker,
        kind=kind,
        kinds=kinds,
        pipeline=_numbered(records, "pipeline")[0],
        source=source,
        column=records.column,
        skipped=dict(records.skipped),
        worker_names=worker_names,
        host=host,
        host_names=host_names,
        cores=_array(records, "cores"),
        notes=tuple(records.notes),
        others=others,
        name=records.rows["name"].to_numpy if _is_logged(records, "name") else None,
        task=_array(records, "task"),
        number=records.rows["number"].cast(pl.Float64).to_numpy() if "number" in records else None,
        running=running,
        inferred=_flags(records, "inferred"),
        cached=_flags(records, "cached"),
        run_again=_flags(records, "run_again"),
        running_id=_ids_of(records, running),
        **{name: _array(records, name) for name in MEASURES},
        dependencies=_dependencies(records),
        waiting=waiting,
        hides_waiting=records.hides_waiting or (waiting > 0 and has_others and bool(records.runs)),
        counts_threads=records.counts_threads,
        run=run,
        runs=runs,
        slots=records.slots,
        zoneless=records.zoneless,
        stated_makespan=records.makespan,
        host_cores=records.host_cores,
        host_memory=records.host_memory,
        format=records.format,
        is_selected=bool(names),
        is_random="is_random" in records and records.rows["is_random"].fill_null(False).all(),
        extra=Deferred(partial(other_columns, records.sheets, lines, decimal))
        if records.sheets
        else {},
    )


def _concatenated(files: list[Records]) -> Records:
    if len(files) == 1:
        return files[0]
    columns, formats = {file.column for file in files}, {file.format for file in files}
    slots = [file.slots for file in files if file.slots]
    apart = [n * _LINES_APART for n in range(len(files))]

    def joined(tables: list[pl.DataFrame]) -> pl.DataFrame:
        numbered = [
            table.with_columns(pl.col("line").cast(pl.Int64) + first) if table.width else table
            for table, first in zip(tables, apart, strict=True)
        ]
        return pl.concat(numbered, how="diagonal_relaxed", rechunk=True)

    return Records(
        joined([file.rows for file in files]),
        cached=joined([file.cached for file in files]),
        sheets=[(apart[n], read) for n, file in enumerate(files) for _, read in file.sheets],
        waiting=pl.concat([file.waiting for file in files], how="diagonal_relaxed"),
        slots=slots[0] if len(slots) == 1 else None,
        hides_waiting=any(file.hides_waiting for file in files),
        counts_threads=all(file.counts_threads for file in files),
        runs=[run for file in files for run in file.runs],
        zoneless=any(file.zoneless for file in files),
        column=columns.pop() if len(columns) == 1 else None,
        format=formats.pop() if len(formats) == 1 else None,
        skipped=sum((file.skipped for file in files), Counter()),
        notes=list(dict.fromkeys(note for file in files for note in file.notes)),
    )


def _label_kinds(records: Records) -> None:
    """The kind is the stage or, failing that, the part of the name that tasks share."""
    if "stage" in records:
        records.set(kind=pl.col("stage"))
    elif records.format == "snakemake" and (rules := rules_in(records.rows)) is not None:
        records.set(kind=rules)
    elif "name" in records:
        kind = records.rows["name"]
        for own_part in _OWN_PARTS:
            sample = kind.gather_every(len(kind) // 1000 + 1)
            if sample.n_unique() <= max(len(sample) / 4, min(len(sample) / 2, _FEW_KINDS)):
                break
            kind = mapped(kind, CELL.str.replace(own_part, "").replace("", None).fill_null(CELL))
        records.set(kind=kind)
    if (
        "running" in records
        and "kind" in records
        and records.rows["kind"].drop_nulls().n_unique() == 1
    ):
        records.set(
            kind=pl.col("kind").fill_null(strategy="forward")
        )  # an inferred task has no name


def _count_waiting(records: Records, names: tuple[str, ...]) -> int:
    """Of the chosen tasks. One that waits in an earlier export may have started in a later.

    A row may stand for the `indices` of an `array`. Its `tasks` are null if its file does not show
    them, and 0 if they will never start.
    """
    if (rows := records.waiting).is_empty():
        return 0
    absent = [name for name in ("id", "array", "indices") if name not in rows.columns]
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    started = records.rows["id"] if "id" in records else pl.Series(dtype=pl.String)
    listed = pl.concat([started.cast(pl.String), rows["id"].cast(pl.String)])
    if "id" in records:
        job = pl.coalesce(pl.col("array") + "[]", "id", pl.int_range(pl.len()))
        rows = rows.filter(~pl.col("id").is_in(started.implode()).fill_null(False))
        rows = rows.sort("tasks", nulls_last=True).filter(job.is_first_distinct())
    if names and (labels := [pl.col(c) for c in ("stage", "name") if c in rows.columns]):
        labels += [labels[-1].str.replace(part, "") for part in _OWN_PARTS]
        rows = rows.filter(
            pl.any_horizontal(c.str.contains(name_pattern(n)) for c in labels for n in names)
        )
    records.hides_waiting |= rows["tasks"].has_nulls()
    arrays = rows.filter(pl.col("tasks") > 0).select("array", "indices").drop_nulls()
    return int(rows["tasks"].sum()) - _count_elements(arrays, listed)


def _count_elements(arrays: pl.DataFrame, ids: pl.Series) -> int:
    """Those of the arrays' indices that have rows of their own, as 7_3 or 7[3].server."""
    if arrays.is_empty():
        return 0
    elements = ids.str.extract_groups(r"^(?<array>[0-9]+)[_\[](?<index>[0-9]{1,9})").struct.unnest()
    known = elements.group_by("array").agg(pl.col("index").cast(pl.Int64).unique().sort())
    both = arrays.join(known, "array")
    return sum(map(count_listed, both["indices"], map(pl.Series.to_numpy, both["index"])))


def _has_name(records: Records, names: tuple[str, ...]) -> pl.Series:
    labels = [pl.col(label).fill_null("") for label in ("kind", "name") if label in records]
    labels += [label.str.replace(_OWN_PARTS[0], "") for label in labels[1:]]
    chosen = pl.repeat(False, len(records.rows), eager=True)
    for name in names:
        matches = [label.str.contains(name_pattern(name)) for label in labels]
        is_named = records.rows.select(pl.any_horizontal(False, *matches)).to_series()
        if not is_named.any():
            error = unknown_name(name, _numbered(records, "kind")[1])
            raise ValueError(f"{error}; --cached adds others") if len(records.cached) else error
        chosen |= is_named
    return chosen


def _select(records: Records, names: tuple[str, ...], keeps_stopped: bool) -> Floats | None:
    """Keep the chosen tasks. Return the starts and ends of what else held workers."""
    left_out = {ANOTHER_NAME: ~pl.col("chosen")} if names else {}
    if "task" in records and (is_over := number_tasks(records)) is not None and is_over.any():
        records.set(run_again=is_over)
        left_out |= {} if keeps_stopped else {RUN_AGAIN: pl.col("run_again")}
    if not left_out:
        return None
    others = records.rows.filter(pl.any_horizontal(left_out.values()))
    for why, where in left_out.items():
        records.skip(where, why)
    return others.select(_START, _END).to_numpy() if "start" in records else None


def _complete_times(records: Records) -> None:
    if "outcome" in records:
        records.set(outcome=_OUTCOME.fill_null(Outcome.COMPLETED).cast(pl.Int8))
    if "start" in records:
        records.skip(_ELAPSED < 0, "ends before it starts")
        records.set(start=_START.fill_null(_END - _ELAPSED), end=_END.fill_null(_START + _ELAPSED))
    if "outcome" in records:
        is_new = (
            pl.col("running").fill_null(False) & (_ELAPSED == 0) if "running" in records else False
        )
        never_ran = (_OUTCOME == Outcome.CENSORED) & (_ELAPSED.fill_null(0) == 0)
        records.skip(never_ran & ~pl.any_horizontal(is_new).fill_null(False), NEVER_STARTED)
    records.skip(_ELAPSED.is_null(), "no run time")


def _runs(records: Records) -> tuple[Ints | None, tuple[Run, ...]]:
    """If every row has one. The latest may have no task yet."""
    if "run" not in records or records.rows["run"].has_nulls():
        return None, ()
    known = {start: Run(start) for start in records.rows["run"].unique()}
    known |= {run.start: run for run in records.runs}
    starts = sorted(known)
    return np.searchsorted(starts, records.rows["run"]), tuple(known[start] for start in starts)


def _dependencies(records: Records) -> Ints | None:
    if "parents" not in records:
        return None
    file = pl.col("line").cast(pl.Int64) // _LINES_APART
    tasks = records.rows.select("key", "parents", "task", file=file)
    edges = tasks.select("file", key="parents", child="task").filter(pl.col("key").list.len() > 0)
    pairs = edges.explode("key").join(tasks, ["file", "key"]).select("task", "child")
    return pairs.unique().sort(pl.all()).cast(pl.Int64).to_numpy() if len(pairs) else None


def _is_logged(records: Records, column: str) -> bool:
    return column in records and records.rows[column].null_count() < len(records.rows)


def _array(records: Records, column: str) -> Any:
    return records.rows[column].to_numpy(writable=True) if _is_logged(records, column) else None


def _flags(records: Records, column: str) -> Any:
    is_set = column in records and records.rows[column].any()
    return records.rows[column].fill_null(False).to_numpy() if is_set else None


def _ids_of(records: Records, chosen: Any) -> Any:
    """Of a few rows only, as a million strings take long to make."""
    if chosen is None or not _is_logged(records, "id"):
        return None
    ids = np.full(len(chosen), None)
    ids[chosen] = records.rows["id"].filter(chosen).to_list()
    return ids


def _numbered(records: Records, column: str) -> tuple[Ints | None, tuple[str, ...]]:
    """Each row's label as an index, and the labels in order of appearance."""
    if not _is_logged(records, column):
        return None, ()
    cells = records.rows[column].fill_null("")
    labels = cells.unique(maintain_order=True)
    indices = cells.cast(pl.Enum(labels)).to_physical().cast(pl.Int64)
    return indices.to_numpy(writable=True), tuple(labels.to_list())


def number_tasks(records: Records) -> pl.Series | None:
    """Turn the labels in `task` into numbers. Return which attempts another one stands for.

    Labels can be used again, so a task's attempts do not overlap, and end with its completion.
    An attempt that was stopped says only that its task takes longer. That adds nothing to a later
    attempt that completed or is running, or to a longer one that was stopped too.
    """
    labels = records.rows["task"]
    if labels.drop_nulls().hash().n_unique() == labels.count():
        records.set(task=pl.int_range(pl.len()))
        return None
    defaults = {"outcome": Outcome.COMPLETED, "running": False, "start": None, "end": None}
    rows = records.rows.select(
        _TASK,
        _ELAPSED,
        *(n if n in records else pl.lit(value).alias(n) for n, value in defaults.items()),
    ).with_row_index("row")
    repeated = _TASK.is_not_null() & (_OUTCOME != Outcome.COMPLETED).any().over("task")
    attempts = rows.filter(repeated).sort("start", maintain_order=True)
    first = _first_attempts(attempts.select("row", "task", "start", "end", "outcome").iter_rows())
    first_row = rows["row"].clone().scatter(attempts["row"], first)
    records.set(task=first_row.rank("dense").cast(pl.Int64) - 1)
    running = pl.col("running").fill_null(False)
    stopped = (_OUTCOME == Outcome.CENSORED) & ~running
    longest = pl.when(stopped).then(_ELAPSED).rank("ordinal", descending=True).over("task") == 1
    answered = ((_OUTCOME == Outcome.COMPLETED) | running).any().over("task")
    attempts = attempts.with_columns(task=first).filter(stopped & (answered | ~longest))
    return rows["row"].is_in(attempts["row"].implode())


def _first_attempts(attempts: Iterable[tuple[Any, ...]]) -> pl.Series:
    """For each attempt, in the order of their starts, the row of its task's first."""
    first, unfinished = [], defaultdict[str, list[tuple[float, int]]](list)
    for row, label, start, end, outcome in attempts:
        heap = unfinished[label]
        is_retry = heap and (start is None or heap[0][0] <= start + _STAMP_NOISE)
        first.append(heappop(heap)[1] if is_retry else row)
        if outcome != Outcome.COMPLETED:
            heappush(heap, (end or 0.0, first[-1]))
    return pl.Series(first, dtype=pl.UInt32)
