"""The tasks of a log and their edges, for any number of items."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.memory import require_memory
from ..timeline.stages import StageGraph
from .graphs import make_graph
from .workflows import CPU, MOST_TASKS, Labels, Workflow

_BYTES_A_TASK, _BYTES_AN_EDGE = 400, 100
_OFFSETS = (0.5, 0.3, 0.7, 0.1, 0.9)


@dataclass(frozen=True, eq=False)
class Copies:
    """Tasks that copy the rows of a log, in the order in which those ran."""

    count: Ints
    """For each row of the log."""
    row: Ints
    copy: Ints
    """For each task, the row that it copies, and which copy of that it is, from 0."""

    @classmethod
    def of(cls, graph: StageGraph, scale: float) -> "Copies":
        if isinstance(scale, bool) or not (isinstance(scale, Real) and 0 < scale <= MOST_TASKS):
            raise ValueError(f"scale is {scale!r}: give a number above 0, such as 10")
        if scale != 1 and not any(graph.grows):
            raise ValueError(
                f"every stage of {graph.log.source} runs once, so there are no items to scale: "
                "give the log of a run on several items, or leave out scale (--scale)"
            )
        count = np.where(np.array(graph.grows)[graph.stage], int(scale), 1)
        count += _some_items(graph, scale % 1, int(scale < 1)) if scale % 1 else 0
        tasks = checks.count(count.sum(), "the number of tasks at this scale", most=MOST_TASKS)
        edges = sum(count[graph.stage == link.later].sum() for link in graph.barriers)
        edges += sum(count[link.pairs].max(axis=1).sum() for link in graph.direct_links)
        size = _BYTES_A_TASK * tasks + _BYTES_AN_EDGE * edges
        require_memory(size, f"a workflow of {tasks:,} tasks", "give a smaller scale")
        in_order = count[graph.order]
        return cls(count, np.repeat(graph.order, in_order), _counted(in_order))

    def workflow(self, graph: StageGraph, cost: Floats, resources: Floats) -> Workflow:
        """A copy waits for the same copy of each parent, and a barrier for all copies.

        `cost` and `resources` are by the log's rows. The junctions come after the tasks.
        """
        count, stage, tasks = self.count, graph.stage[self.row], len(self.row)
        first = np.empty_like(count)
        first[graph.order] = count[graph.order].cumsum() - count[graph.order]
        pairs = _kept_pairs(graph, count > 0)
        edges_of = count[pairs].max(axis=1)
        pairs = np.repeat(pairs, edges_of, axis=0)
        edges = [first[pairs] + _counted(edges_of)[:, None] % count[pairs]]
        awaited = sorted({link.earlier for link in graph.barriers})
        for junction, earlier in enumerate(awaited, tasks):
            later = [link.later for link in graph.barriers if link.earlier == earlier]
            edges.append(np.insert(np.argwhere(stage == earlier), 1, junction, axis=1))
            edges.append(np.insert(np.argwhere(np.isin(stage, later)), 0, junction, axis=1))
        parent, child = np.concatenate(edges).T
        names = _Names(graph, self, awaited)
        return Workflow(
            names,
            make_graph(names, parent, child, np.zeros(len(parent))),
            np.r_[cost[self.row], np.zeros(len(awaited))][None],
            np.zeros((1, len(names))),
            Labels((CPU,), np.zeros(len(names), np.int64)),
            Labels(graph.names, np.r_[stage, awaited].astype(np.int64)),
            np.r_[resources[self.row], np.zeros((len(awaited), 3))],
        )


def _counted(counts: Ints) -> Ints:
    """0, 1, ... up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def _some_items(graph: StageGraph, share: float, least: int) -> Ints:
    """1 for the rows of that share of the items, evenly spread from the lightest to the heaviest.

    An item is a chain of tasks that follow each other one to one. Where tasks fan out or in, new
    items begin, or else the whole log could be one.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    grows = np.array(graph.grows)[graph.stage]
    pairs = np.concatenate([graph.retries, *(_one_to_one(k.pairs) for k in graph.direct_links)])
    parent, child = pairs[grows[pairs].all(axis=1)].T
    joined = coo_array((np.ones(len(parent)), (parent, child)), (len(grows),) * 2)
    item = connected_components(joined, directed=False)[1]
    work = np.bincount(item, graph.log.holding)
    first_stage = np.full(len(work), len(graph.names))
    np.minimum.at(first_stage, item, graph.stage)
    is_chosen = np.zeros(len(work), bool)
    for stage in np.flatnonzero(graph.grows):
        (items,) = np.nonzero(first_stage == stage)
        items = items[np.argsort(work[items], kind="stable")]
        if wanted := round(share * len(items)):
            places = (np.arange(wanted) + np.array(_OFFSETS)[:, None]) * len(items) / wanted
            samples = items[places.astype(int)]
            errors = np.abs(work[samples].sum(axis=1) - share * work[items].sum())
            is_chosen[samples[errors.argmin()]] = True
        of_stage = item[graph.stage == stage]
        if is_chosen[of_stage].sum() < least:  # a stage that few items reach must not vanish
            is_chosen[of_stage[0]] = True
    return is_chosen[item].astype(np.int64)


def _one_to_one(pairs: Ints) -> Ints:
    parent, child = pairs.T
    return pairs[(np.bincount(parent)[parent] == 1) & (np.bincount(child)[child] == 1)]


def _kept_pairs(graph: StageGraph, is_kept: Any) -> Ints:
    """A task whose parents in a stage are all left out waits for the nearest one that is not."""
    links, place = graph.direct_links, np.argsort(graph.order)
    may_swap = all(link.earlier <= link.later for link in links)  # or it could close a circle
    kept = [graph.retries[is_kept[graph.retries].all(axis=1)]]
    for link in links:
        pairs = link.pairs[is_kept[link.pairs[:, 1]]]
        kept.append(pairs[is_kept[pairs[:, 0]]])
        if may_swap and link.earlier < link.later and len(kept[-1]) < len(pairs):
            parent, child = pairs[~np.isin(pairs[:, 1], kept[-1][:, 1])].T
            others = graph.order[(is_kept & (graph.stage == link.earlier))[graph.order]]
            nearest = (place[others].searchsorted(place[parent]) - 1).clip(0)
            kept.append(np.unique(np.column_stack([others[nearest], child]), axis=0))
    return np.concatenate(kept)


@dataclass(frozen=True, eq=False)
class _Names(Sequence[str]):
    """Made on demand, as there may be millions."""

    graph: StageGraph
    copies: Copies
    awaited: list[int]

    def __len__(self) -> int:
        return len(self.copies.row) + len(self.awaited)

    def __getitem__(self, task: Any) -> Any:
        if isinstance(task := range(len(self))[task], range):
            return [self[number] for number in task]
        graph, rows = self.graph, self.copies.row
        if task >= len(rows):
            return f"the end of {graph.names[self.awaited[task - len(rows)]]}"
        row, copy = rows[task], int(self.copies.copy[task])
        name = None if graph.log.name is None else graph.log.name[row]
        stage = graph.names[graph.stage[row]]
        name = name if name and stage in name else f"{stage} ({name or f'row {row + 1}'})"
        return name + f", copy {copy + 1}" * (copy > 0)
