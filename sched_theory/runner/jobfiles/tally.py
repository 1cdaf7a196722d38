"""The tasks planned so far, within the limits of a plan."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar

from ..limits import BYTES, TASKS, WAITS, check_plan, command_bytes
from ..plans import ShellTask

Item = TypeVar("Item")


class Tally:
    """`waits` is the number of jobs for which the tasks now being added wait."""

    def __init__(self) -> None:
        self.tasks: list[ShellTask] = []
        self.waits = 0
        self._size: Counter[str] = Counter()

    def add(self, task: ShellTask) -> int:
        """Add a task, and return its index."""
        self._size.update({TASKS: 1, BYTES: command_bytes(task.command), WAITS: self.waits})
        check_plan(self._size)
        self.tasks.append(task)
        return len(self.tasks) - 1

    def each_of(self, items: Sequence[Item]) -> Iterator[Item]:
        """Items that add much the same, so that the first shows whether all would be too many."""
        before = self._size.copy()
        yield items[0]
        added = self._size - before
        check_plan({what: before[what] + count * len(items) for what, count in added.items()})
        yield from items[1:]
