"""Where a workflow's run stands, against an earlier run of it: its size, its tasks and its pace."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from ..dag import LoggedWorkflow
from ..logs import Outcome, TaskLog
from ..pilots.observations import Mask
from ..timeline.items import tags_of
from ..timeline.stages import StageGraph

_KNOWN_WORK = 0.5
_SAME_COUNT = 0.9


@dataclass(frozen=True, eq=False)
class Seen:
    """The latest attempt at each task of a run so far, of the stages that the earlier run has."""

    log: TaskLog
    row: Ints
    stage: Ints
    """As the earlier run numbers them."""
    attempts: Ints
    is_over: Mask
    is_running: Mask
    unknown: tuple[str, ...]
    """The other stages."""

    @classmethod
    def of(cls, log: TaskLog, earlier: StageGraph) -> "Seen":
        number = {name: place for place, name in enumerate(earlier.names)}
        kinds = np.array([number.get(name, -1) for name in log.kinds] or [-1])
        stage = kinds[np.zeros(len(log.elapsed), int) if log.kind is None else log.kind]
        if log.holding[stage >= 0].sum() < _KNOWN_WORK * log.holding.sum() or stage.max() < 0:
            raise ValueError(
                f"most of the work in {log.source} is of no stage of {earlier.log.source}, such as "
                f"{earlier.names[0]!r:.100}: give an earlier run of the same workflow as the pilot"
            )
        task = np.arange(len(stage)) if log.task is None else log.task
        backwards = np.argsort(np.asarray(log.start) + log.holding, kind="stable")[::-1]
        backwards = backwards[stage[backwards] >= 0]
        _, last, attempts = np.unique(task[backwards], return_index=True, return_counts=True)
        row, attempts = backwards[np.sort(last)[::-1]], attempts[np.argsort(last)[::-1]]
        running = np.zeros(len(row), bool) if log.running is None else log.running[row]
        # A failure is the end of a task only in a stage whose failures the earlier run let stand.
        stood = np.delete(~earlier.log.has(Outcome.COMPLETED), earlier.retries[:, 0])
        may_fail = np.isin(stage[row], np.delete(earlier.stage, earlier.retries[:, 0])[stood])
        is_over = log.has(Outcome.COMPLETED)[row] | (may_fail & ~running)
        unknown = (log.kinds[kind] for kind in np.unique(np.asarray(log.kind)[stage < 0]))
        return cls(log, row, stage[row], attempts, is_over, running, tuple(unknown))

    def of_stage(self, stage: int) -> Ints:
        """Those that are over come first."""
        (tasks,) = np.nonzero(self.stage == stage)
        return tasks[np.argsort(~self.is_over[tasks], kind="stable")]

    @cached_property
    def end(self) -> Floats:
        """Rising. A task with no times counts as having ended at the first start."""
        start = np.asarray(self.log.start)
        return np.nan_to_num((start + self.log.holding)[self.row], nan=np.nanmin(start))


def scale_of(seen: Seen, earlier: StageGraph, tasks: int | None) -> float:
    """The run's items over the earlier run's: from its tasks, or else from the stages so far."""
    grows, before = np.array(earlier.grows), earlier.tasks_by_stage
    if not grows.any():
        return 1.0
    ratios = np.where(grows, np.bincount(seen.stage, minlength=len(grows)) / before, 0)
    if tasks is not None:
        return float(max((tasks - before[~grows].sum()) / before[grows].sum(), 1 / before.max()))
    most = float(ratios.max())
    if scale := _by_stages_over(seen, earlier, ratios) or _by_numbers(seen, earlier):
        return max(scale, most)
    if most > 1 / _SAME_COUNT:
        raise ValueError(
            f"{seen.log.source} already has more tasks of {earlier.names[ratios.argmax()]!r:.100} "
            f"than {earlier.log.source}, and does not show how many are to come: give its items "
            "over that run's with scale= (--scale), or all its tasks with tasks= (--tasks)"
        )
    return 1.0


def _by_stages_over(seen: Seen, earlier: StageGraph, ratios: Floats) -> float | None:
    """A stage is taken to be over once another is seen that, last time, began only after it."""
    if (start := earlier.log.start) is None:
        return None
    began = max(np.fmin.reduce(start[earlier.stage == k]) for k in np.unique(seen.stage))
    ended = np.full(len(ratios), -np.inf)
    np.fmax.at(ended, earlier.stage, start + earlier.log.holding)
    over = ratios[np.array(earlier.grows) & (ended <= began)]
    is_agreed = len(over) and np.median(over) >= _SAME_COUNT * ratios.max() > 0
    return float(np.median(over)) if is_agreed else None


def _by_numbers(seen: Seen, earlier: StageGraph) -> float | None:
    """Nextflow numbers its tasks as they get ready. So the first that follows its own item comes
    after a task for every item, whether or not those have ended."""
    then, now = earlier.log.number, seen.log.number
    links = [link for link in earlier.links if link.how == "item" and earlier.grows[link.earlier]]
    if then is None or now is None or not links:
        return None
    is_follower = np.isin(seen.stage, [link.later for link in links])
    first = np.fmin.reduce(then[np.isin(earlier.stage, [link.later for link in links])])
    is_growing = np.array(earlier.grows)[earlier.stage[then < first]]
    has_all = (then[earlier.stage == links[0].earlier] < first).all()
    if not (has_all and is_follower.any()):
        return None
    before = np.fmin.reduce(now[seen.row[is_follower]]) - 1 - np.sum(~is_growing)
    scale = float(before / is_growing.sum())
    # The first follower to be numbered need not be the first to end.
    return 1.0 if _SAME_COUNT < scale < 1 / _SAME_COUNT else scale if scale > 0 else None


class ItemNumbers(NamedTuple):
    """A number for each task's item, and for each of the log's tags. Untagged tasks share none."""

    of_task: Ints
    of_tag: dict[str, int]


def items_in(workflow: LoggedWorkflow) -> ItemNumbers:
    log = workflow.stage_graph.log
    tags, number = np.unique(tags_of(log, np.arange(len(log.elapsed))), return_inverse=True)
    number = np.where(tags[number] == "", len(tags) + np.arange(len(number)), number)
    item = number[workflow.row] + (number.max() + 1) * workflow.scaling.copy
    return ItemNumbers(item, {tag: place for place, tag in enumerate(tags.tolist()) if tag})


def next_in_turn(seen: Seen, stage: Ints, in_turn: Ints) -> Ints:
    """For each task so far, the next of its stage `in_turn`, or -1 if none is left."""
    paired = np.full(len(seen.row), -1)
    for number in np.unique(seen.stage):
        rows, tasks = seen.of_stage(number), in_turn[stage[in_turn] == number]
        paired[rows[: len(tasks)]] = tasks[: len(rows)]
    return paired


def counterparts(seen: Seen, stage: Ints, numbers: ItemNumbers, in_turn: Ints) -> Ints:
    """The same, but an item keeps one counterpart in every stage: its namesake, if there is one."""
    (item_of, named), tags = numbers, tags_of(seen.log, seen.row)
    items = {tag: named[tag] for tag in tags if tag in named}
    paired, is_claimed = np.full(len(tags), -1), np.zeros(item_of.max() + 1, bool)
    is_claimed[list(items.values())] = True
    for number in np.unique(seen.stage):
        rows, tasks = seen.of_stage(number), in_turn[stage[in_turn] == number]
        of_item = defaultdict[int | None, list[int]](list)
        for task, item in zip(tasks[::-1].tolist(), item_of[tasks[::-1]].tolist(), strict=True):
            of_item[item].append(task)
        paired[rows] = [(of_item[items.get(tags[row])] or [-1]).pop() for row in rows]
        free = tasks[~np.isin(tasks, paired[rows])]
        free = free[np.argsort(is_claimed[item_of[free]], kind="stable")]
        for row, task in zip(rows[paired[rows] < 0].tolist(), free.tolist(), strict=False):
            paired[row], is_claimed[item_of[task]] = task, True
            if tags[row]:
                items.setdefault(tags[row], item_of[task])
    return paired
