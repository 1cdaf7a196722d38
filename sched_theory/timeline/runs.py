"""The runs that make up a log, such as a pilot and then the job."""

import numpy as np
import polars as pl

from ..logs.records import Records
from .occupancy import number_runs

_LONGEST_HANDOVER = 60.0


def find_unstated_runs(records: Records) -> None:
    """For the runner's records that name no run. A pool of workers lives within one run."""
    if "run" not in records or not (unstated := records.rows["run"].is_null()).any():
        return
    pool = pl.col("worker").str.extract("^(.*)/").fill_null(pl.col("line").cast(pl.String))
    first, last = pl.col("start"), pl.coalesce("end", "start")
    start, end, since, until = (
        records.rows.filter(unstated)
        .select(
            first,
            last.alias("last"),
            since=first.min().over(pool),
            until=pl.col("end").fill_null(np.inf).max().over(pool),
        )
        .to_numpy()
        .T
    )
    if np.isnan(start).any():
        return
    order = np.argsort(start, kind="stable")
    none_lives = (
        np.minimum.accumulate(since[order][::-1])[-2::-1]
        > np.maximum.accumulate(until[order])[:-1] + _LONGEST_HANDOVER
    )
    is_first = np.r_[True, none_lives | (np.diff(number_runs(start, end)[order]) > 0)]
    run = np.empty(len(start))
    run[order] = start[order][is_first][np.cumsum(is_first) - 1]
    records.set(run=records.rows["run"].clone().scatter(unstated.arg_true(), run))
