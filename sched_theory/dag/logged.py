"""`from_log`: the workflow that a log shows, for any number of items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import Rows, Summary
from .._core.memory import require_memory
from ..logs import Outcome, TaskLog
from ..pilots.usage import MEMORY_MARGIN
from ..timeline import as_log
from ..timeline.gaps import handover, pauses
from ..timeline.stages import Names, StageGraph, stage_graph
from .graphs import make_graph
from .stage_tables import describe_stages, stage_rows
from .workflows import CPU, MOST_TASKS, Labels, Workflow

_BYTES_A_TASK, _BYTES_AN_EDGE = 400, 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LoggedWorkflow(Workflow):
    """A workflow from a log. Its tasks are in the order in which they ran, before any junctions.

    Attributes
    ----------
    stage_graph
        The log, its stages and their links.
    scale
        Its items, over the log's.
    row, is_new
        For each task, the row of the log that it copies, and whether it is for an added item.
    handover
        The seconds between one task and the next in the log. Each `compute_cost` includes them,
        and any pause before the task in which nothing ran.
    tasks
        Their number, at this scale.
    stage
        Each task's stage, as a number.
    """

    stage_graph: StageGraph
    scale: float
    row: Ints
    is_new: Any
    handover: float

    @property
    def tasks(self) -> int:
        return len(self.row)

    @property
    def stage(self) -> Ints:
        """Each task's index into the stages."""
        return self.kinds.index[: self.tasks]

    def copies(self, number: int, **varied: Any) -> Workflow:
        """This many separate runs of the whole. For more items in one run, give a `scale`."""
        plain = Workflow(*(getattr(self, field.name) for field in fields(Workflow)))
        return plain.copies(number, **varied)

    def rows(self) -> Rows:
        """One for each stage."""
        return stage_rows(self.stage_graph, self.stage, self.resource_rows)

    def summary(self) -> Summary:
        return describe_stages(self.stage_graph, self.rows(), self.scale, self.handover)


def from_log(
    log: Any,
    *,
    scale: float = 1,
    waits_for: Mapping[str, Names] | None = None,
    follows: Mapping[str, Names] | None = None,
    once: Names = (),
) -> LoggedWorkflow:
    """Make a workflow from the log of its run. Print it to see what was inferred.

    Parameters
    ----------
    log
        A `TaskLog` or its path: from Nextflow, Snakemake's extended benchmarks, Parsl, WfFormat or
        the runner, or a table with stages.
    scale
        The items to run, over those in the log. Stages that ran once stay as they are.
    waits_for, follows
        Corrections. Each maps a stage to the stages of which it awaits every task, or only the
        tasks of its own item. They replace all that was inferred for that stage.
    once
        Stages of several tasks that do not grow with the items.

    Returns
    -------
    LoggedWorkflow
        For `dag.simulate`, and as the `times` of `forecast`, `simulate` and `advise`.

    Examples
    --------
    >>> from_log("examples/trace.txt", scale=10).tasks
    1202
    """
    graph = stage_graph(as_log(log), waits_for, follows, once)
    if not (graph.is_workflow or waits_for or follows):
        raise ValueError(
            f"{graph.log.source} shows no stages that depend on one another, so it is no workflow: "
            "give the number of its tasks with tasks= (--tasks), or say what waits for what with "
            "waits_for= (--waits-for)"
        )
    return scaled(graph, scale)


def scaled(graph: StageGraph, scale: float) -> LoggedWorkflow:
    """A copy of a task waits for the same copy of each parent, and a barrier for all copies."""
    if isinstance(scale, bool) or not (isinstance(scale, Real) and 0 < scale <= MOST_TASKS):
        raise ValueError(f"scale is {scale!r}: give a number above 0, such as 10")
    if scale != 1 and not any(graph.grows):
        raise ValueError(
            f"every stage of {graph.log.source} runs once, so there are no items to scale: give "
            "the log of a run on several items, or leave out scale (--scale)"
        )
    log, links = graph.log, graph.direct_links
    pairs = np.concatenate([graph.retries, *(link.pairs for link in links)])
    copies = _copies(graph, pairs, float(scale))
    tasks = checks.count(copies.sum(), "the number of tasks at this scale", most=MOST_TASKS)
    waiting = sum(copies[graph.stage == link.later].sum() for link in graph.barriers)
    size = _BYTES_A_TASK * tasks + _BYTES_AN_EDGE * (waiting + copies[pairs].max(axis=1).sum())
    require_memory(size, f"a workflow of {tasks:,} tasks", "give a smaller scale")
    row = np.repeat(graph.order, copies[graph.order])
    first = np.empty_like(copies)
    first[graph.order] = copies[graph.order].cumsum() - copies[graph.order]
    stage, copy = graph.stage[row], np.arange(tasks) - first[row]

    pairs = pairs[copies[pairs].all(axis=1)]
    counts = copies[pairs].max(axis=1)
    turn = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    pairs = np.repeat(pairs, counts, axis=0)
    edges = [first[pairs] + turn[:, None] % copies[pairs]]
    awaited = sorted({link.earlier for link in graph.barriers})
    for junction, earlier in enumerate(awaited, tasks):
        later = [link.later for link in graph.barriers if link.earlier == earlier]
        edges.append(np.insert(np.argwhere(stage == earlier), 1, junction, axis=1))
        edges.append(np.insert(np.argwhere(np.isin(stage, later)), 0, junction, axis=1))
    parent, child = np.concatenate(edges).T

    gap, names = handover(graph), _Names(graph, row, copy, awaited)
    return LoggedWorkflow(
        names,
        make_graph(names, parent, child, np.zeros(len(parent))),
        np.r_[(log.holding + gap + pauses(graph, gap))[row], np.zeros(len(awaited))][None],
        np.zeros((1, len(names))),
        Labels((CPU,), np.zeros(len(names), np.int64)),
        Labels(graph.names, np.r_[stage, awaited].astype(np.int64)),
        np.r_[_resources(log, graph.stage)[row], np.zeros((len(awaited), 3))],
        stage_graph=graph,
        scale=float(scale),
        row=row,
        is_new=copy > 0,
        handover=gap,
    )


def _copies(graph: StageGraph, pairs: Ints, scale: float) -> Ints:
    """For each row. A fraction of the scale takes evenly spaced items, each with all its tasks."""
    grows = np.array(graph.grows)[graph.stage]
    copies, part = np.where(grows, int(scale), 1), scale % 1
    if part:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        parent, child = pairs[grows[pairs].all(axis=1)].T
        joined = coo_array((np.ones(len(parent)), (parent, child)), (len(grows),) * 2)
        item = connected_components(joined, directed=False)[1]
        leaders = graph.order[np.sort(np.unique(item[graph.order], return_index=True)[1])]
        for stage in np.flatnonzero(graph.grows):
            led_items = item[leaders[graph.stage[leaders] == stage]]
            wanted = max(round(part * len(led_items)), int(scale < 1 and len(led_items) > 0))
            chosen = led_items[
                ((np.arange(wanted) + 0.5) * len(led_items) / max(wanted, 1)).astype(int)
            ]
            copies += np.isin(item, chosen)
        for stage in np.flatnonzero(graph.grows):  # one that few items reach must not vanish
            if not copies[is_own := graph.stage == stage].any():
                copies += item == item[is_own.argmax()]
    return copies


def _resources(log: TaskLog, stage: Ints) -> Floats:
    """A task that asked for no memory needs a little more than any of its stage used."""
    none = np.zeros(len(stage))
    used = np.zeros(stage.max() + 1)
    if log.peak_memory is not None:
        np.fmax.at(used, stage, np.where(log.has(Outcome.COMPLETED), log.peak_memory, 0))
    asked, gpus = (
        none if column is None else np.nan_to_num(column) for column in (log.memory, log.gpus)
    )
    memory = np.where(asked > 0, asked, MEMORY_MARGIN * used[stage])
    return np.column_stack([none + 1 if log.cores is None else log.cores, memory, gpus])


@dataclass(frozen=True, eq=False)
class _Names(Sequence[str]):
    """Made on demand, as there may be millions."""

    graph: StageGraph
    row: Ints
    copy: Ints
    awaited: list[int]

    def __len__(self) -> int:
        return len(self.row) + len(self.awaited)

    def __getitem__(self, task: Any) -> Any:
        if isinstance(task := range(len(self))[task], range):
            return [self[number] for number in task]
        graph = self.graph
        if task >= len(self.row):
            return f"the end of {graph.names[self.awaited[task - len(self.row)]]}"
        row, copy = self.row[task], int(self.copy[task])
        name = None if graph.log.name is None else graph.log.name[row]
        stage = graph.names[graph.stage[row]]
        name = name if name and stage in name else f"{stage} ({name or f'row {row + 1}'})"
        return name + f", copy {copy + 1}" * (copy > 0)
