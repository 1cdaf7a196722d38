"""The shape of a DAG as arrays, and the passes over it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from .._core.compiling import compiled


class Neighbours(NamedTuple):
    """The edges of task i are first[i] up to first[i + 1], by rising neighbour.

    An edge holds the step from a task's number to its neighbour's, so all copies share it.
    """

    first: Ints
    step: Ints


class Graph(NamedTuple):
    parents: Neighbours
    children: Neighbours
    sent: Floats
    """The data on each edge of `parents`; NaN stands for the parent's whole output."""
    order: Ints
    """The tasks, parents before children."""
    stage: Ints
    """The most ancestors in a line above each task."""


def make_graph(names: Sequence[object], parent: Ints, child: Ints, sent: Floats) -> Graph:
    """Index the edges, of which repeats count once, and refuse a cycle."""
    size = len(names)
    _, kept = np.unique(child * size + parent, return_index=True)
    parent, child = parent[kept], child[kept]
    parents = _neighbours(size, child, parent)
    children = _neighbours(size, *np.divmod(np.sort(parent * size + child), size))
    order, stage = np.zeros((2, size), np.int64)
    if (placed := _sort(children, np.diff(parents.first), order, stage)) < size:
        cycle = [repr(names[task]) for task in _cycle(parents, order[:placed])]
        shown = cycle if len(cycle) <= 20 else [*cycle[:10], "...", *cycle[-10:]]
        raise ValueError(
            f"the workflow has a cycle, {' -> '.join(shown)}: remove one of these dependencies"
        )
    return Graph(parents, children, sent[kept], order, stage)


def join(parts: Sequence[Neighbours]) -> Neighbours:
    """The edges of several graphs, whose tasks are numbered one graph after another."""
    if len(parts) == 1:
        return parts[0]
    degrees = np.concatenate([[0], *(np.diff(part.first) for part in parts)])
    return Neighbours(degrees.cumsum(), np.concatenate([part.step for part in parts]))


@compiled
def parent_costs(graph: Graph, cost: Floats) -> Floats:
    """The total cost of each task's parents. `cost` has one row a copy."""
    first, step = graph.parents
    total = np.zeros_like(cost)
    for copy in range(len(cost)):
        for task in range(cost.shape[1]):
            for edge in range(first[task], first[task + 1]):
                total[copy, task] += cost[copy, task + step[edge]]
    return total


@compiled
def critical_paths(graph: Graph, cost: Floats) -> Floats:
    """The cost of the dearest path that starts with each task. `cost` has one row a copy."""
    (first, step), backwards = graph.children, graph.order[::-1]
    path = np.empty_like(cost)
    for copy in range(len(cost)):
        for task in backwards:
            rest = 0.0
            for edge in range(first[task], first[task + 1]):
                rest = max(rest, path[copy, task + step[edge]])
            path[copy, task] = cost[copy, task] + rest
    return path


def _neighbours(size: int, task: Ints, neighbour: Ints) -> Neighbours:
    return Neighbours(np.bincount(task + 1, minlength=size + 1).cumsum(), neighbour - task)


@compiled
def _sort(children: Neighbours, unmet: Ints, order: Ints, stage: Ints) -> int:
    """Fill in Kahn's order and each task's stage. Return how many no cycle holds up."""
    done = placed = 0
    for task in range(len(unmet)):
        if unmet[task] == 0:
            order[placed] = task
            placed += 1
    while done < placed:
        task = order[done]
        done += 1
        for edge in range(children.first[task], children.first[task + 1]):
            child = task + children.step[edge]
            unmet[child] -= 1
            if unmet[child] == 0:
                order[placed], stage[child] = child, stage[task] + 1
                placed += 1
    return placed


def _cycle(parents: Neighbours, sorted_tasks: Ints) -> list[int]:
    """Every task that is held up has a parent that is, so a walk upwards must meet itself."""
    held = np.ones(len(parents.first) - 1, bool)
    held[sorted_tasks] = False
    walk: dict[int, int] = {}
    task = int(held.argmax())
    while task not in walk:
        walk[task] = len(walk)
        above = task + parents.step[parents.first[task] : parents.first[task + 1]]
        task = int(above[held[above]][0])
    return [task, *reversed(list(walk)[walk[task] :])]
