"""A workflow: one DAG, in any number of copies that may differ in their costs."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import Result, Rows, Summary
from .._core.units import LONGEST_TIME, format_duration
from ..model.needs import memory_size
from .graphs import Graph, critical_paths, make_graph

MOST_TASKS = 2 * 10**8
CPU = frozenset(["cpu"])
Edge = tuple[Hashable, Hashable, float | None]
"""A parent, its child, and the bytes between them; None for the parent's whole output."""


@dataclass(frozen=True)
class Task:
    """One task, for `from_tasks`.

    Parameters
    ----------
    name
        What its children call it.
    compute_cost
        Its run time on a slot of power 1: seconds, or a string with units.
    data_size
        The size of its output, in bytes.
    parents
        The tasks that must end first. It reads their whole output, or the bytes mapped to each.
    runs_on
        The kinds of slot that can run it.
    kind
        What a trace groups it under; by default, its name.
    cores
        The slots that it holds, all on one node. A fraction is rounded up.
    memory
        Bytes, or text such as '4G'.
    gpus
        Of a `Node`. Two tasks of 0.5 share one.
    """

    name: Hashable
    compute_cost: float | str
    data_size: float = 0.0
    _: KW_ONLY
    parents: Collection[Hashable] | Mapping[Hashable, float | None] = ()
    runs_on: str | Collection[str] = "cpu"
    kind: str | None = None
    cores: float = 1
    memory: float | str = 0
    gpus: float = 0


@dataclass(frozen=True)
class Labels:
    """One of a few values for each task."""

    values: tuple[Any, ...]
    index: Ints

    @classmethod
    def of(cls, labels: Sequence[Hashable]) -> "Labels":
        values = tuple(dict.fromkeys(labels))
        number = dict(zip(values, range(len(values)), strict=True))
        return cls(values, np.fromiter(map(number.__getitem__, labels), np.int64))

    @classmethod
    def join(cls, parts: Sequence["Labels"]) -> "Labels":
        merged = cls.of([value for part in parts for value in part.values])
        renamed = np.split(merged.index, np.cumsum([len(part.values) for part in parts[:-1]]))
        index = [new[part.index] for new, part in zip(renamed, parts, strict=True)]
        return cls(merged.values, np.concatenate(index))


@dataclass(frozen=True, eq=False, repr=False)
class Workflow(Result):
    """Copies of one DAG. `from_tasks`, `from_edges`, `from_networkx` and `chain` make one.

    Attributes
    ----------
    names, graph
        The tasks of one copy, and their edges.
    compute_cost, data_size
        Seconds at power 1, and bytes of output: one row a copy and one column a task.
    runs_on, kinds
        The slots that each task can use, and what a trace groups it under.
    resources, resource_rows
        A row of cores, bytes and GPUs for each task. `resources` is None if each needs only a slot.
        A row of no cores is a junction, through which many tasks wait for many. It is no part of a
        trace.
    critical_path
        The cost of the dearest path: no schedule on slots of power 1 is shorter.
    """

    names: Sequence[Hashable]
    graph: Graph
    compute_cost: Floats
    data_size: Floats
    runs_on: Labels
    kinds: Labels
    resources: Floats | None = None

    @property
    def resource_rows(self) -> Floats:
        """`resources`, even where each task needs only a slot."""
        if self.resources is None:
            return np.broadcast_to([1.0, 0.0, 0.0], (len(self.names), 3))
        return self.resources

    @property
    def critical_path(self) -> float:
        """The cost of the dearest path: no schedule on slots of power 1 is shorter."""
        return float(critical_paths(self.graph, np.ascontiguousarray(self.compute_cost)).max())

    def copies(self, number: int, *, compute_cost: Any = None, data_size: Any = None) -> "Workflow":
        """This workflow `number` times over.

        `compute_cost` and `data_size` give each copy its own values: a table with one row a copy
        and one column a task, or a mapping from some tasks' names to one value a copy.
        """
        number = checks.count(number, "copies", most=MOST_TASKS // self.compute_cost.size)
        return replace(
            self,
            compute_cost=self._varied(self.compute_cost, number, compute_cost, "compute_cost"),
            data_size=self._varied(self.data_size, number, data_size, "data_size"),
        )

    def rows(self) -> Rows:
        """One for each task of each copy."""
        return [
            {"copy": copy, "name": name, "compute_cost": cost, "data_size": size}
            for copy, columns in enumerate(
                zip(self.compute_cost.tolist(), self.data_size.tolist(), strict=True)
            )
            for name, cost, size in zip(self.names, *columns, strict=True)
        ]

    def summary(self) -> Summary:
        copies, tasks = self.compute_cost.shape
        work, path = map(format_duration, (self.compute_cost.sum(), self.critical_path))
        counts = f"copies {copies:,}, tasks in each {tasks:,}, edges {len(self.graph.sent):,}"
        return [f"Workflow ({counts}): work {work}, critical path {path}"]

    def _varied(self, usual: Floats, number: int, given: Any, what: str) -> Floats:
        shape = number * len(usual), len(self.names)
        if given is not None and not isinstance(given, Mapping):
            return amounts(given, shape, self.names, what)
        table = np.tile(usual, (number, 1))
        columns = {name: column for column, name in enumerate(self.names)} if given else {}
        for name, values in (given or {}).items():
            if name not in columns:
                raise ValueError(f"{what} is given for {name!r}, which is no task: check the name")
            table[:, columns[name]] = amounts(values, shape[:1], [name], what)
        return table


def assemble(
    names: Sequence[Hashable],
    edges: Iterable[Edge],
    *,
    compute_cost: Sequence[Any],
    data_size: Sequence[Any],
    runs_on: Sequence[frozenset[str]],
    kinds: Sequence[Any],
    resources: Sequence[Sequence[Any]],
) -> Workflow:
    """A workflow from columns of named tasks. A kind of None stands for the task's name."""
    if not names:
        raise ValueError("the workflow has no tasks: give at least one")
    number = dict(zip(names, range(len(names)), strict=True))
    if len(number) < len(names):
        repeated = next(name for index, name in enumerate(names) if number[name] != index)
        raise ValueError(f"two tasks are named {repeated!r}: give each its own name")
    listed = list(edges)
    parents, children, sent = ([edge[part] for edge in listed] for part in range(3))
    parent = _numbered(parents, number, "parent", of=children)
    child = _numbered(children, number, "child", of=parents)
    amounts([size or 0 for size in sent], (len(sent),), children, "an input")
    shown = (name if kind is None else kind for name, kind in zip(names, kinds, strict=True))
    return Workflow(
        names,
        make_graph(names, parent, child, np.array(sent, float)),
        amounts([compute_cost], (1, len(names)), names, "compute_cost"),
        amounts([data_size], (1, len(names)), names, "data_size"),
        Labels.of(runs_on),
        Labels.of(list(map(str, shown))),
        resource_table(names, *resources),
    )


def resource_table(names: Sequence[Hashable], cores: Any, memory: Any, gpus: Any) -> Floats | None:
    """Checked `Workflow.resources`. Each argument is one value, or one for each task."""
    if isinstance(memory, str):
        memory = memory_size(memory)
    elif isinstance(memory, list | tuple) and str in set(map(type, memory)):
        sizes = {size: memory_size(size) for size in set(memory) if isinstance(size, str)}
        memory = [sizes.get(size, size) for size in memory]
    given = {"cores": cores, "memory": memory, "gpus": gpus}
    columns = [amounts(values, (len(names),), names, what) for what, values in given.items()]
    if not columns[0].all():
        raise ValueError(f"cores of task {names[int(columns[0].argmin())]!r} is 0: give 1 or more")
    if (columns[0] == 1).all() and not (columns[1].any() or columns[2].any()):
        return None
    return np.column_stack([np.ceil(columns[0]), *columns[1:]])


def _numbered(ends: list[Any], number: dict[Hashable, int], role: str, *, of: list[Any]) -> Ints:
    """The tasks' numbers at one end of the edges. `of` names those at the other end."""
    try:
        return np.fromiter(map(number.__getitem__, ends), np.int64)
    except KeyError as error:
        (stray,) = error.args
        raise ValueError(
            f"task {of[ends.index(stray)]!r} has the {role} {stray!r}, which is not in the "
            "workflow: add that task, or correct the name"
        ) from None


def amounts(values: Any, shape: tuple[int, ...], names: Sequence[Hashable], what: str) -> Floats:
    """A checked copy of costs or sizes. `names` are the tasks that the values cycle through."""
    array = checks.times(values, what) if what == "compute_cost" else checks.numbers(values, what)
    if array.shape not in (shape, ()):
        whose = f" of task {names[0]!r}" * (len(names) == 1)
        raise ValueError(f"{what}{whose} has shape {array.shape}: give one value, or shape {shape}")
    if array.size and not (array.min() >= 0 and array.max() <= LONGEST_TIME):
        index = int(np.argmin((array >= 0) & (array <= LONGEST_TIME)))
        raise ValueError(
            f"{what} of task {names[index % len(names)]!r} is {array.flat[index]:g}: "
            "give a finite number of zero or more"
        )
    return np.broadcast_to(array.copy(), shape)
