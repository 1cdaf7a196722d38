"""What an orderer or a mapper sees of a task."""

from collections.abc import Callable, Iterator
from typing import Any

from .task_table import TaskTable

_BATCH = 256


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
