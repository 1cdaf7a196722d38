"""The pipelines in a log whose tasks have a pipeline id and a stage."""

import re
from collections.abc import Sequence

import numpy as np

from .._core.checks import Floats, Ints
from ..logs import Outcome, TaskLog


def stages_in_log(log: TaskLog, order: Sequence[str] | None) -> tuple[Floats, Floats, list[str]]:
    """The finished pipelines' run times, how long the unfinished had run, and the stages' names.

    A failed attempt counts for nothing, and a pipeline that a failure ended is left out.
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
    if (repeats := count.max(axis=0)).max() > 1:
        raise ValueError(
            f"a pipeline of {log.source} completes stage {names[repeats.argmax()]!r} "
            f"{repeats.max():.0f} times: give each pipeline its own id"
        )
    if not (finished := count.all(axis=1)).any():
        raise ValueError(
            f"no pipeline of {log.source} completes all of {names}: name the stages that they share"
        )
    ran = completed | ((stage >= 0) & log.has(Outcome.CENSORED) & (count[row, stage] == 0))
    np.maximum.at(table, (row[ran], stage[ran]), log.elapsed[ran])
    failed = (stage >= 0) & log.has(Outcome.FAILED) & (table[row, stage] == 0)
    unfinished = ~finished & table.any(axis=1)
    unfinished[row[failed]] = False
    return table[finished], table[unfinished].sum(axis=1), names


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
