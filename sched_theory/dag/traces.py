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
    """A log of a simulated run. `worker` is the slot, and `pipeline` the copy of the workflow.

    A task of several `cores` has as its `worker` one slot of its node, which no other task has.

    Attributes
    ----------
    makespan
        When the last task ends.
    idle, idle_fraction
        Slot-seconds without computing up to then, and their share. Launches and transfers count.
    system, node
        What it ran on, and each task's node, as an index into `system.nodes`.
    """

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
        busy = np.sum(self.elapsed if self.cores is None else self.elapsed * self.cores)
        return max(self.workers * self.makespan - float(busy), 0.0)

    @property
    def idle_fraction(self) -> float:
        return self.idle / (self.workers * self.makespan) if self.idle else 0.0

    def summary(self) -> Summary:
        return [
            f"{len(self.end):,} tasks on {self.system}: "
            f"makespan {format_duration(self.makespan)}, {self.idle_fraction:.1%} idle"
        ]


def packed_trace(table: TaskTable, system: System, start: Floats, end: Floats, slot: Ints) -> Trace:
    """With each task's resources and node, and without the junctions."""
    cores, memory, gpus = map(table.spread, np.asarray(table.resources).T.copy())
    real = slice(None) if cores.all() else cores > 0
    return Trace(
        (table.compute_cost / system.power[slot])[real],
        start=start[real],
        end=end[real],
        worker=slot[real],
        kind=table.spread(table.kinds.index)[real],
        kinds=table.kinds.values,
        pipeline=table.workflow[real],
        host=system.node[slot[real]],
        host_names=tuple(map(str, system.nodes)),
        cores=cores[real].astype(np.int64),
        memory=memory[real],
        gpus=gpus[real],
        source="a simulated run",
        system=system,
    )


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
