"""The pilot that a log holds."""

import re
from collections.abc import Sequence

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from ..logs import Outcome, TaskLog
from .pilot import Pilot
from .usage import usage_of


def pilot_in(log: TaskLog) -> Pilot:
    """Of the times for which tasks held their workers; or whole pipelines, if it has any."""
    completed = log.has(Outcome.COMPLETED)
    if not completed.any():
        raise ValueError(f"{log.source} has no completed task: give a log with at least one")
    if log.pipeline is not None and log.kind is not None and np.ptp(log.pipeline):
        stages = np.unique(log.pipeline * len(log.kinds) + log.kind)
        if len(stages) > len(np.unique(log.pipeline)):
            return pipelines_in(log, None)
    times = checks.durations(log.holding)
    # A task killed before it ran says nothing.
    censored = times[log.has(Outcome.CENSORED) & (times > 0)]
    in_turn = times[completed]
    if log.start is not None:
        starts = log.start[completed]
        order = np.argsort(starts, kind="stable")
        if len(censored):  # of the last to start, only the short ones have completed
            latest = np.fmax.reduce(starts + in_turn) - np.quantile(in_turn, 0.9)
            order = order[starts[order] <= latest]
        in_turn = in_turn[order]
    return _pilot(log, times[completed, None], censored, f" from {log.source}", in_turn)


def pipelines_in(log: TaskLog, order: Sequence[str] | None) -> Pilot:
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
    source = f" ({', '.join(names)}) from {log.source}"
    return _pilot(log, table[finished], table[unfinished].sum(axis=1), source, None)


def _pilot(
    log: TaskLog, table: Floats, censored: Floats, source: str, in_turn: Floats | None
) -> Pilot:
    longest, failed = table.sum(axis=1).max(), log.holding[log.has(Outcome.FAILED)]
    overlong = failed[failed > longest]
    return Pilot(table, censored, source, overlong, in_turn, usage=usage_of(log, longest))


def _in_turn(log: TaskLog, kind: Ints) -> list[str]:
    """By their first start; failing that by the numbers in their names, or as they appear."""
    used, first_row = np.unique(kind, return_index=True)
    numbers = [re.fullmatch(r"(\D*)(\d{1,9})", log.kinds[each]) for each in used]
    if log.start is not None:
        first_start = np.full(len(log.kinds), np.inf)
        np.fmin.at(first_start, kind, log.start)
        key = first_start[used]
    elif all(numbers) and len({match[1] for match in numbers if match}) == 1:
        key = np.array([int(match[2]) for match in numbers if match])
    else:
        key = first_row
    return [log.kinds[each] for each in used[np.lexsort((first_row, key))]]
