"""All the tasks of a run as columns, and what an orderer or a mapper sees of one."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numba import uint64

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.compiling import compiled
from .._core.memory import require_memory
from . import graphs
from .workflows import MOST_TASKS, Labels, Workflow

_BATCH = 256


class TaskTable:
    """Tasks are numbered workflow by workflow, then copy by copy. Columns are made on demand.

    What all copies share is stored once, under the task's `role`.
    """

    def __init__(self, workflows: Sequence[Workflow]) -> None:
        self.workflows = workflows
        tasks = sum(workflow.compute_cost.size for workflow in workflows)
        self.size = checks.count(tasks, "the number of tasks", most=MOST_TASKS)
        require_memory(100 * tasks, f"a run of {tasks:,} tasks", "simulate fewer copies")
        self._shapes = np.array([workflow.compute_cost.shape for workflow in workflows])
        self.role = self.spread(np.arange(self._shapes[:, 1].sum(), dtype=np.uint32))
        self.parents = graphs.join([workflow.graph.parents for workflow in workflows])
        self.children = graphs.join([workflow.graph.children for workflow in workflows])
        self.sent = self._join(lambda workflow: workflow.graph.sent)
        self.runs_on = Labels.join([workflow.runs_on for workflow in workflows])
        self.kinds = Labels.join([workflow.kinds for workflow in workflows])

    def spread(self, by_role: Any, out: Any = None) -> Any:
        """One value a task, from one a role."""
        out = np.empty(self.size, by_role.dtype) if out is None else out
        return _spread(by_role, self._shapes, out)

    def number_copies(self, out: Ints) -> Ints:
        """The number of each task's workflow, counting every copy."""
        return _copy_numbers(self._shapes, out)

    @property
    def index(self) -> Ints:
        return np.arange(self.size)

    @property
    def workflow(self) -> Ints:
        return self.number_copies(np.empty(self.size, np.int64))

    @property
    def name(self) -> Any:
        return self._join(lambda workflow: np.fromiter(workflow.names, object)).take(self.role)

    @property
    def kind(self) -> Any:
        return np.array(self.kinds.values, object)[self.kinds.index].take(self.role)

    @property
    def stage(self) -> Ints:
        return self.spread(self._join(lambda workflow: workflow.graph.stage))

    @cached_property
    def compute_cost(self) -> Floats:
        return self._join(lambda workflow: workflow.compute_cost)

    @cached_property
    def data_size(self) -> Floats:
        return self._join(lambda workflow: workflow.data_size)

    @property
    def parent_cost(self) -> Floats:
        return self._join(
            lambda workflow: graphs.parent_costs(workflow.graph, workflow.compute_cost)
        )

    @property
    def critical_path(self) -> Floats:
        return self._join(
            lambda workflow: graphs.critical_paths(workflow.graph, workflow.compute_cost)
        )

    @cached_property
    def resources(self) -> Floats | None:
        """By role, as in a `Workflow`."""
        if all(workflow.resources is None for workflow in self.workflows):
            return None
        return self._join(lambda workflow: workflow.resource_rows).reshape(-1, 3)

    def _join(self, values: Callable[[Workflow], Any]) -> Any:
        """One read-only vector, so that no policy can change a workflow."""
        parts = [values(workflow) for workflow in self.workflows]
        column = parts[0].ravel() if len(parts) == 1 else np.concatenate(parts, axis=None)
        column.flags.writeable = False
        return column


@compiled
def _spread(by_role: Any, shapes: Ints, column: Any) -> Any:
    """As `np.tile` for each workflow, which is slow on many copies of a few tasks."""
    task = first = uint64(0)
    for workflow in range(len(shapes)):
        copies, roles = uint64(shapes[workflow, 0]), uint64(shapes[workflow, 1])
        role = first
        for number in range(task, task + copies * roles):
            column[number] = by_role[role]
            role = role + uint64(1) if role + uint64(1) < first + roles else first
        task, first = task + copies * roles, first + roles
    return column


@compiled
def _copy_numbers(shapes: Ints, numbers: Ints) -> Ints:
    task, number = uint64(0), 0
    for workflow in range(len(shapes)):
        copies, roles = shapes[workflow, 0], shapes[workflow, 1]
        for _ in range(copies):
            for _ in range(roles):
                numbers[task] = number
                task += uint64(1)
            number += 1
    return numbers


def _column(name: str, doc: str) -> Any:
    def read(view: "TaskView") -> Any:
        try:
            return view._columns[name][view._at]
        except KeyError:
            column = getattr(view._table, name)
        # A memoryview gives Python's own numbers, which are much quicker one at a time.
        plain = isinstance(view._at, int) and column.dtype != object
        view._columns[name] = memoryview(column) if plain else column
        return read(view)

    return property(read, doc=doc)


class TaskView:
    """One task, or all of them at once, when each attribute is an array.

    Attributes
    ----------
    name, kind, compute_cost, data_size
        As for `Task`.
    index, workflow
        Its place in the trace, and the number of its workflow, counting every copy.
    stage, parent_cost
        The most ancestors in a line above it, and the total cost of its parents.
    critical_path
        The cost of the dearest path from its start to the workflow's end.
    """

    __slots__ = ("_at", "_columns", "_table")

    def __init__(self, table: TaskTable, at: int | slice, columns: dict[str, Any]) -> None:
        """Views of single tasks may share their `columns`, which are made on demand."""
        self._table, self._at, self._columns = table, at, columns

    index = _column("index", "Its place in the trace.")
    workflow = _column("workflow", "The number of its workflow, counting every copy.")
    name = _column("name", "Its name within the workflow.")
    kind = _column("kind", "What the trace groups it under.")
    stage = _column("stage", "The most ancestors in a line above it: 0 with no parents.")
    compute_cost = _column("compute_cost", "Its run time on a slot of power 1.")
    data_size = _column("data_size", "The size of its output.")
    parent_cost = _column("parent_cost", "The total compute_cost of its parents.")
    critical_path = _column("critical_path", "The cost of the dearest path that starts with it.")


def in_batches(table: TaskTable, function: Callable[[TaskView], Any]) -> Iterator[list[Any]]:
    """The function's value for every task. One view moves along, to spare an object a task."""
    view, tasks = TaskView(table, 0, {}), range(table.size)
    for first in tasks[::_BATCH]:
        yield [function(view) for view._at in tasks[first : first + _BATCH]]
