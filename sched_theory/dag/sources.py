"""Ways to make a workflow: from tasks, arrays, networkx or a WfFormat file."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.memory import gc_paused
from ..logs.files import Allowance, read_bytes, take_for_json, unreadable
from ..pilots.pipelines import stage_table
from . import wfformat
from .graphs import make_graph
from .workflows import CPU, Edge, Labels, Task, Workflow, amounts, assemble, resource_table

_ONE_SLOT = {"cores": 1, "memory": 0, "gpus": 0}


def from_tasks(tasks: Iterable[Task]) -> Workflow:
    """Make a workflow from tasks that name their parents, in any order.

    Parameters
    ----------
    tasks
        Each is a `Task`, with a name of its own.

    Returns
    -------
    Workflow
        For `simulate` and `compare`.

    Examples
    --------
    >>> from_tasks([Task("generate", "5m"), Task("reconstruct", "30m", parents=["generate"])])
    Workflow (copies 1, tasks in each 2, edges 1): work 35m, critical path 35m
    """
    tasks = list(tasks)
    with gc_paused():
        return assemble(
            [task.name for task in tasks],
            _edges(tasks),
            compute_cost=[task.compute_cost for task in tasks],
            data_size=[task.data_size for task in tasks],
            runs_on=[_slot_kinds(task.runs_on) for task in tasks],
            kinds=[task.kind for task in tasks],
            resources=[[getattr(task, name) for task in tasks] for name in _ONE_SLOT],
        )


def from_edges(
    compute_cost: ArrayLike,
    edges: ArrayLike = (),
    *,
    data_size: ArrayLike = 0.0,
    cores: ArrayLike = 1,
    memory: ArrayLike = 0,
    gpus: ArrayLike = 0,
) -> Workflow:
    """Make a workflow from arrays.

    Parameters
    ----------
    compute_cost
        Each task's seconds on a slot of power 1. Tasks are numbered from 0.
    edges
        Pairs of (parent, child).
    data_size, cores, memory, gpus
        As for `Task`, with one value for all tasks or one for each.

    Returns
    -------
    Workflow
        For `simulate` and `compare`.

    Examples
    --------
    >>> from_edges([3, 1, 2], [(0, 2), (1, 2)]).critical_path
    5.0
    """
    cost = checks.durations(compute_cost)
    names, pairs = range(len(cost)), np.asarray(edges)
    if pairs.size and (pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu"):
        raise ValueError(
            f"edges have shape {pairs.shape} and type {pairs.dtype}: "
            "give (parent, child) pairs of task numbers"
        )
    pairs = pairs.astype(np.int64, copy=False).reshape(-1, 2)
    if (strays := pairs[(pairs < 0) | (pairs >= len(cost))]).size:
        raise ValueError(
            f"an edge names task {strays[0]}, which is not in the workflow: "
            f"number the tasks from 0 to {len(cost) - 1}"
        )
    alike = np.zeros(len(cost), np.int64)
    return Workflow(
        names,
        make_graph(names, pairs[:, 0], pairs[:, 1], np.full(len(pairs), np.nan)),
        cost[None].copy(),
        amounts(data_size, cost.shape, names, "data_size")[None],
        Labels((CPU,), alike),
        Labels(("task",), alike),
        resource_table(names, cores, memory, gpus),
    )


def chain(*stages: ArrayLike, data_size: float = 0.0) -> Workflow:
    """Make pipelines whose stages run in turn.

    Parameters
    ----------
    stages
        One array of costs a stage, with one entry a pipeline. A cost is seconds at power 1.
    data_size
        The bytes that each task writes for the next.

    Returns
    -------
    Workflow
        With one copy for each pipeline.

    Examples
    --------
    >>> chain([1, 2, 3], [10, 20, 30])
    Workflow (copies 3, tasks in each 2, edges 1): work 1m 6s, critical path 33s
    """
    cost = stage_table(stages)
    names = [f"stage {number + 1}" for number in range(len(stages))]
    one = from_tasks(
        Task(name, 0, data_size, parents=names[:number][-1:]) for number, name in enumerate(names)
    )
    return replace(one, compute_cost=cost, data_size=np.broadcast_to(one.data_size, cost.shape))


@gc_paused()
def from_networkx(graph: Any) -> Workflow:
    """Make a workflow from a networkx graph.

    Parameters
    ----------
    graph
        A `DiGraph` whose edges run from parent to child. Nodes carry `compute_cost`, and may carry
        the other fields of `Task`. An edge's `data_size` is the part of the parent's output that
        the child reads; those of parallel edges add up.

    Returns
    -------
    Workflow
        For `simulate` and `compare`.

    Examples
    --------
    >>> import networkx as nx
    >>> graph = nx.DiGraph([("generate", "reconstruct")])
    >>> nx.set_node_attributes(graph, {"generate": 60, "reconstruct": 300}, "compute_cost")
    >>> from_networkx(graph).critical_path
    360.0
    """
    if not graph.is_directed():
        raise ValueError("the graph is undirected: give a DiGraph, with edges from parent to child")
    nodes = dict(graph.nodes(data=True))
    if uncosted := [name for name, node in nodes.items() if "compute_cost" not in node]:
        raise ValueError(
            f"task {uncosted[0]!r} has no compute_cost: give it one or, if only an edge names it, "
            "correct that edge"
        )
    edges = graph.edges(data="data_size")
    return assemble(
        list(nodes),
        _added_up(edges, nodes) if graph.is_multigraph() else edges,
        compute_cost=[node["compute_cost"] for node in nodes.values()],
        data_size=[node.get("data_size", 0.0) for node in nodes.values()],
        runs_on=[_slot_kinds(node.get("runs_on", "cpu")) for node in nodes.values()],
        kinds=[node.get("kind") for node in nodes.values()],
        resources=[[node.get(*usual) for node in nodes.values()] for usual in _ONE_SLOT.items()],
    )


@gc_paused()
def read_wfformat(path: str | os.PathLike[str]) -> Workflow:
    """Read a workflow in WfCommons' format.

    Parameters
    ----------
    path
        A JSON file, which may be gzipped.

    Returns
    -------
    Workflow
        A task's cost is its measured run time.

    Examples
    --------
    >>> read_wfformat("examples/run.json")
    Workflow (copies 1, tasks in each 14, edges 24): work 2h 13m, critical path 37m
    """
    try:
        document, _ = read_bytes(Path(path).expanduser(), allowance := Allowance())
        take_for_json(document, allowance)
        return wfformat.parse(document)
    except OSError as error:
        raise unreadable(path, error) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def as_workflows(given: Any) -> list[Workflow]:
    """Workflows from a workflow, a networkx graph, a path, or a list of any of them."""
    if isinstance(given, Workflow):
        return [given]
    if isinstance(given, str | os.PathLike):
        return [read_wfformat(given)]
    if hasattr(given, "is_directed"):
        return [from_networkx(given)]
    if isinstance(given, list | tuple) and given:
        if all(isinstance(item, Task) for item in given):
            return [from_tasks(given)]
        return [workflow for item in given for workflow in as_workflows(item)]
    raise ValueError(
        f"{given!r:.60} is no workflow: give a Workflow, a networkx DiGraph, the path of a "
        "WfFormat file, or a list of them"
    )


def _edges(tasks: list[Task]) -> Iterator[Edge]:
    for task in tasks:
        if isinstance(parents := task.parents, Mapping):
            yield from ((parent, task.name, size) for parent, size in parents.items())
        else:
            for parent in _several(parents):
                yield parent, task.name, None


def _added_up(edges: Iterable[Edge], nodes: Mapping[Any, Any]) -> list[Edge]:
    """One edge for each pair of tasks. An edge with no size reads the parent's whole output."""
    parts: dict[tuple[Any, Any], list[float | None]] = {}
    for parent, child, size in edges:
        parts.setdefault((parent, child), []).append(size)

    def total(parent: Any, child: Any, sizes: list[float | None]) -> float | None:
        if not (given := [size for size in sizes if size is not None]):
            return None
        given += [nodes[parent].get("data_size", 0.0)] * (None in sizes)
        return float(amounts(given, (len(given),), [child], "an input").sum())

    return [(*ends, total(*ends, sizes)) for ends, sizes in parts.items()]


def _slot_kinds(given: Any) -> frozenset[str]:
    return CPU if isinstance(given, str) and given in CPU else frozenset(_several(given))


def _several(names: Any) -> Collection[Any]:
    """A lone name is a list of one, and a string is not its letters."""
    return names if isinstance(names, Collection) and not isinstance(names, str) else [names]
