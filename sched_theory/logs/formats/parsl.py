"""Parsl's monitoring.db. Each try of a task is a row."""

import sqlite3
from contextlib import closing

import polars as pl

from ..files import NotALog
from ..records import NEVER_STARTED, Records
from ..settings import Settings
from ..sources import Source
from ..tasklog import Outcome
from ..values import read_times

# The worker reports 'running' and 'running_ended'; a result is returned somewhat later.
_TRIES = """
    SELECT CAST(try.run_id AS TEXT), CAST(task_executor AS TEXT), CAST(task_func_name AS TEXT),
           CAST(hostname AS TEXT), CAST(task_try_time_running AS TEXT),
           CAST(coalesce(ended, task_try_time_returned) AS TEXT),
           CAST(try.task_id AS TEXT), CAST(task_try_time_launched AS TEXT),
           run_id || ' ' || replace(task_depends, ',', ',' || run_id || ' '),
           done, failed, is_memoized
    FROM try JOIN task USING (run_id, task_id)
    LEFT JOIN (
        SELECT run_id, task_id, try_id,
               max(CASE task_status_name WHEN 'running_ended' THEN timestamp END) AS ended,
               max(task_status_name IN ('exec_done', 'done')) AS done,
               max(task_status_name IN ('failed', 'fail_retryable')) AS failed,
               max(task_status_name = 'memo_done') AS is_memoized
        FROM status GROUP BY run_id, task_id, try_id
    ) USING (run_id, task_id, try_id)
    ORDER BY try.rowid
"""
_COUNT = "SELECT count(*) FROM try"
_BYTES_PER_TRY = 1000
_TEXT = ("run", "executor", "stage", "host", "start", "end", "task", "submit", "depends")
_FLAGS = ("done", "failed", "is_memoized")


def recognises(source: Source, settings: Settings) -> bool:
    return source.is_database


def read(source: Source, settings: Settings) -> Records:
    try:
        with closing(sqlite3.connect(f"{source.path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            source.allowance.take(_BYTES_PER_TRY * db.execute(_COUNT).fetchone()[0])
            tries = db.execute(_TRIES).fetchall()
    except sqlite3.Error as error:
        raise NotALog(f"it cannot be read as Parsl's monitoring.db ({error}): check it") from None
    schema = dict.fromkeys(_TEXT, pl.String()) | dict.fromkeys(_FLAGS, pl.Int8())
    records = Records(pl.DataFrame(tries, schema, orient="row").with_row_index("line", 1))
    records.lists_all = True
    done, failed, is_memoized = (pl.col(flag) == 1 for flag in _FLAGS)
    records.skip(is_memoized, "result taken from the cache")
    records.skip(pl.col("executor") == "_parsl_internal", "join app, which holds no worker")
    records.skip(pl.col("start").is_null() & done, "no start was reported")
    is_open = pl.col("end").is_null() & ~(done | failed).fill_null(False)
    records.skip_waiting(pl.col("start").is_null() & is_open)
    records.skip(pl.col("start").is_null(), NEVER_STARTED)
    records.set(
        task=pl.concat_str("run", "task", separator=" "),
        key=pl.concat_str("run", "task", separator=" "),
        parents=pl.col("depends").str.split(","),
        running=is_open,
        outcome=pl.when(failed)
        .then(Outcome.FAILED)
        .when(done)
        .then(Outcome.COMPLETED)
        .otherwise(Outcome.CENSORED),
    )
    read_times(records, settings)
    # A try that never ended was alive until the end of its own run, not of a later one.
    last = pl.max_horizontal(pl.col("start").max(), pl.col("end").max()).over("run")
    records.set(elapsed=pl.col("elapsed").fill_null(last - pl.col("start")))
    if (runs := records.rows["run"].n_unique()) > 1:
        records.notes.append(f"The database holds {runs:,} runs, and all are read.")
    return records
