"""The item, such as a sample or a tile, that each task of a log worked on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.checks import Ints
from ..logs.tasklog import TaskLog

_COLUMN = re.compile(r"(?i)(item|sample|tag)[ _]?(id|name)?")
_WILDCARD = re.compile(r"""['"](\w+)['"]: ('[^']*'|"[^"]*"|[^,}]*)""")
_MARKS = " _-./:()[]"


@dataclass(frozen=True)
class Items:
    codes: Ints
    """One row a task and one column a label, such as a wildcard; -1 where it has none."""
    is_telling: Any
    """For each task, whether its label is more than a count, which unrelated jobs can share."""
    is_stated: bool = True
    """Whether the log has a field or a path for them, rather than only names."""

    def shared(self, one: Ints, other: Ints) -> tuple[Ints, Ints] | None:
        """The items of two sets of tasks, numbered from 0 by the labels that both have."""
        labels = (self.codes[one] >= 0).any(axis=0) & (self.codes[other] >= 0).any(axis=0)
        if not labels.any():
            return None
        codes = self.codes[np.r_[one, other]][:, labels]
        item = np.where((codes < 0).any(axis=1), -1 - np.arange(len(codes)), 0)
        for column in codes.T:
            item = np.unique(item * (column.max() + 2) + column + 1, return_inverse=True)[1]
        return item[: len(one)], item[len(one) :]


def items_of(log: TaskLog, rows: Ints) -> Items:
    """From a pipeline's id, Snakemake's wildcards, a column of samples, or else the names."""
    if log.pipeline is not None:
        return Items(log.pipeline[rows, None], np.full(len(rows), True))
    if "wildcards" in log.extra:
        wildcards = [dict(_WILDCARD.findall(str(cell))) for cell in log.extra["wildcards"][rows]]
        keys = dict.fromkeys(key for of_task in wildcards for key in of_task) or {"": None}
        columns = [_numbered([of_task.get(key) for of_task in wildcards]) for key in keys]
        return Items(np.column_stack(columns), np.full(len(rows), True))
    if column := next(filter(_COLUMN.fullmatch, log.extra), None):
        cells = [None if cell != cell else cell for cell in log.extra[column][rows].tolist()]
        return Items(_numbered(cells)[:, None], np.full(len(rows), True))
    tags = tags_of(log, rows)
    is_telling = np.array([bool(tag.strip("0123456789" + _MARKS)) for tag in tags])
    return Items(
        _numbered([tag or None for tag in tags])[:, None], is_telling, log.format == "snakemake"
    )


def tags_of(log: TaskLog, rows: Ints) -> list[str]:
    """What each task's name has beyond its stage's, such as 'liver' in 'align (liver)'."""
    if log.name is None or log.kind is None:
        return [""] * len(rows)
    named = zip(log.name[rows].tolist(), log.kind[rows].tolist(), strict=True)
    return [(name or "").replace(log.kinds[kind], "", 1).strip(_MARKS) for name, kind in named]


def _numbered(labels: Sequence[Any]) -> Ints:
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))} | {None: -1}
    return np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))
