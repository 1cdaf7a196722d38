"""The observations that a log holds."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats, Ints
from ..logs import Outcome, TaskLog
from .observations import Mask, Observations, Sampling
from .usage import usage_of


def observations_in(log: TaskLog, weights: ArrayLike | None = None) -> Observations:
    """Of the times for which tasks held their workers; or of whole pipelines, if it has any."""
    if not log.has(Outcome.COMPLETED).any():
        raise ValueError(f"{log.source} has no completed task: give a log with at least one")
    if _has_pipelines(log):
        seen = pipelines_in(log, None)
    else:
        times, rows = checks.durations(log.holding), telling_rows(log)
        outcome = Outcome.COMPLETED if log.outcome is None else log.outcome
        usage = usage_of(log, times[log.has(Outcome.COMPLETED)].max())
        seen = Observations.of(
            times, outcome, turn=_turns(log), usage=usage, source=f" from {log.source}"
        ).select(rows)
        if weights is not None and np.size(weights) == len(rows):
            weights = checks.numbers(weights, "weights").ravel()[rows]
    seen = replace(seen, drawn=_drawn(log), has_starts=log.start is not None)
    return seen if weights is None else seen.weighted(weights)


def _drawn(log: TaskLog) -> Sampling:
    return Sampling.AT_RANDOM if log.is_random else Sampling.UNKNOWN


def telling_rows(log: TaskLog) -> Mask:
    """Those that tell of a run time. A task killed before it ran does not, nor an early failure."""
    times, completed = log.holding, log.has(Outcome.COMPLETED)
    return completed | np.where(log.has(Outcome.FAILED), times > times[completed].max(), times > 0)


def _has_pipelines(log: TaskLog) -> bool:
    if log.pipeline is None or log.kind is None or not np.ptp(log.pipeline):
        return False
    stages = np.unique(log.pipeline * len(log.kinds) + log.kind)
    return len(stages) > len(np.unique(log.pipeline))


def _turns(log: TaskLog) -> Floats:
    """The starts, or else the order of the rows."""
    if log.start is None:
        return np.arange(len(log.elapsed), dtype=float)
    if not log.has(Outcome.CENSORED).any():
        return log.start
    # Of the last tasks to start, only the short ones have completed.
    completed = log.has(Outcome.COMPLETED)
    last_end = np.fmax.reduce((log.start + log.holding)[completed])
    latest = last_end - np.quantile(log.holding[completed], 0.9)
    return np.where(log.start <= latest, log.start, np.nan)


def pipelines_in(log: TaskLog, order: Sequence[str] | None) -> Observations:
    """A pipeline with a killed or missing stage is censored. One that a failure ended is left out.

    A stage that a pipeline runs several times counts with their sum.
    """
    if log.pipeline is None or log.kind is None:
        raise ValueError(
            f"{log.source} does not pair its tasks: give it the columns 'pipeline' and 'stage', "
            "or give each stage's run times apart"
        )
    names = _in_turn(log, log.kind) if order is None else list(map(str, order))
    if len(set(names)) < max(len(names), 2) or not set(names) <= set(log.kinds):
        raise ValueError(
            f"the stages are {names}: give two or more different ones of {list(log.kinds)}"
        )
    columns = {name: column for column, name in enumerate(names)}
    stage = np.array([columns.get(name, -1) for name in log.kinds])[log.kind]
    row = np.unique(log.pipeline, return_inverse=True)[1]
    completed = (stage >= 0) & log.has(Outcome.COMPLETED)
    if len(names) * (row.max() + 1) > 100 * len(row):
        raise ValueError(
            f"the pipelines of {log.source} share few of its {len(names):,} stages: "
            "give a stage the same name in every pipeline"
        )
    count, table = np.zeros((2, row.max() + 1, len(names)))
    np.add.at(count, (row[completed], stage[completed]), 1)
    if (repeats := count.max(axis=0)).max() > 1 and repeats.min() > 1:
        raise ValueError(
            f"a pipeline of {log.source} completes stage {names[repeats.argmax()]!r} "
            f"{repeats.max():.0f} times: give each pipeline its own id"
        )
    if not (finished := count.all(axis=1)).any():
        raise ValueError(
            f"no pipeline of {log.source} completes all of {names}: name the stages that they "
            "share, or choose one with name= (--name)"
        )
    killed = (stage >= 0) & log.has(Outcome.CENSORED) & (count[row, stage] == 0)
    np.add.at(table, (row[completed], stage[completed]), log.holding[completed])
    np.maximum.at(table, (row[killed], stage[killed]), log.holding[killed])
    failed = (stage >= 0) & log.has(Outcome.FAILED) & (table[row, stage] == 0)
    unfinished = ~finished & table.any(axis=1)
    unfinished[row[failed]] = False
    longest, failures = table[finished].sum(axis=1).max(), log.has(Outcome.FAILED)
    is_hung = failures & (log.holding > longest)
    hangs = (np.arange(len(names)) == stage[is_hung, None].clip(0)) * log.holding[is_hung, None]
    outcome = np.where(finished, Outcome.COMPLETED, Outcome.CENSORED)[finished | unfinished]
    return Observations.of(
        np.r_[table[finished | unfinished], hangs],
        np.r_[outcome, np.full(len(hangs), Outcome.FAILED)],
        usage=usage_of(log, longest),
        drawn=_drawn(log),
        source=f" ({', '.join(names)}) from {log.source}",
    )


def _in_turn(log: TaskLog, kind: Ints) -> list[str]:
    """By their first start; failing that by the numbers in their names, or as they appear."""
    used, first_row = np.unique(kind, return_index=True)
    numbers = [re.fullmatch(r"(\D*)(\d{1,9})", log.kinds[stage]) for stage in used]
    if log.start is not None:
        first_start = np.full(len(log.kinds), np.inf)
        np.fmin.at(first_start, kind, log.start)
        key = first_start[used]
    elif all(numbers) and len({match[1] for match in numbers if match}) == 1:
        key = np.array([int(match[2]) for match in numbers if match])
    else:
        key = first_row
    return [log.kinds[stage] for stage in used[np.lexsort((first_row, key))]]
