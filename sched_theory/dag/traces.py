"""What a simulated run leaves behind."""

from dataclasses import dataclass

import numpy as np

from .._core.checks import Floats, Ints
from .._core.display import Summary
from .._core.units import format_duration
from ..logs import TaskLog
from .systems import System
from .task_table import TaskTable


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trace(TaskLog):
    """A log of a simulated run. `worker` is the slot, and `pipeline` the copy of the workflow."""

    start: Floats
    end: Floats
    worker: Ints
    system: System

    @property
    def workers(self) -> int:
        """The number of slots, used or not."""
        return len(self.system.node)

    @property
    def node(self) -> Ints:
        """Where each task ran, as an index into `system.nodes`."""
        return self.system.node[self.worker]

    @property
    def makespan(self) -> float:
        """When the last task ends."""
        return float(self.end.max())

    @property
    def idle(self) -> float:
        """Slot-seconds without computing, up to the makespan. Launches and transfers count."""
        return max(self.workers * self.makespan - float(np.sum(self.elapsed)), 0.0)

    @property
    def idle_fraction(self) -> float:
        return self.idle / (self.workers * self.makespan) if self.idle else 0.0

    def summary(self) -> Summary:
        return [
            f"{len(self.end):,} tasks on {self.system}: "
            f"makespan {format_duration(self.makespan)}, {self.idle_fraction:.1%} idle"
        ]


def blank_trace(table: TaskTable, system: System) -> Trace:
    """A trace whose times and slots the event loop has yet to fill in."""
    # One block gets huge pages, where separate columns would take a fault every 512 tasks.
    block = np.empty((6, table.size), np.int64)
    (worker, kind, pipeline), (elapsed, start, end) = block[:3], block[3:].view(float)
    return Trace(
        elapsed,
        start=start,
        end=end,
        worker=worker,
        kind=table.spread(table.kinds.index, kind),
        kinds=table.kinds.values,
        pipeline=table.number_copies(pipeline),
        source="a simulated run",
        system=system,
    )
