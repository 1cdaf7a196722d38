"""From a workflow's run so far and an earlier run, to what is left of it and where that runs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.checks import Floats, Ints
from ..dag import LoggedWorkflow
from ..dag.like_nodes import PackedRun
from ..dag.logged_nodes import nodes_to_hold
from ..model.machines import Machine
from ..pilots.observations import Mask
from ..timeline.occupancy import Occupancy, trimmed_ends
from .evidence import WorkflowEvidence
from .paces import Earlier, Pace
from .progress import ItemNumbers, Seen, counterparts, items_in, next_in_turn
from .remainders import WorkflowRemainder, first_room, part_of, released_times
from .tasks import WorkflowTasks

_CLEARLY_BETTER = 0.8


@dataclass(frozen=True, eq=False)
class Standing:
    """Tasks are those of `workflow`: the earlier run, at this run's scale."""

    seen: Seen
    workflow: LoggedWorkflow
    began: float
    now: float
    workers: int | None
    """If the user gives plain slots."""

    @cached_property
    def paired(self) -> Ints:
        """The task that stands for each that was seen, or -1."""
        return counterparts(self.seen, self.workflow.stage, self._items, self._in_turn)

    @cached_property
    def ended(self) -> Floats:
        """When each task ended; infinite if it has not. An attempt ends with its task's last."""
        seen, workflow = self.seen, self.workflow
        log = workflow.stage_graph.log
        whole = np.arange(len(log.elapsed)) if log.task is None else log.task
        copy = workflow.scaling.copy
        whole = np.unique(whole[workflow.row] * (copy.max() + 1) + copy, return_inverse=True)[1]
        order = np.argsort(whole, kind="stable")
        attempt = np.empty_like(order)
        attempt[order] = np.arange(len(order)) - whole[order].searchsorted(whole[order])
        # A task that is not over has made its failed attempts, but never its counterpart's last.
        is_paired, failures = self.paired >= 0, seen.attempts - seen.is_running
        allowed = np.where(seen.is_over, np.inf, np.minimum(failures, attempt[self.paired]))
        made, end = np.zeros((2, whole.max() + 1))
        made[whole[self.paired[is_paired]]] = allowed[is_paired]
        last_end = np.where(seen.is_running, self.began, seen.end)
        end[whole[self.paired[is_paired]]] = last_end[is_paired]
        return np.where(attempt < made[whole], end[whole], np.inf)

    @cached_property
    def pace(self) -> Pace:
        seen, done = self.seen, self._done
        quickest = next_in_turn(seen, self.workflow.stage, self._in_turn)
        quickest = np.where(quickest < 0, self.paired, quickest)[done]
        now = seen.log.holding[seen.row[done]]
        tasks = Earlier(self.workflow.stage, self._items.of_task, self._usual_times)
        return Pace.of(tasks, now, self.paired[done], quickest)

    @cached_property
    def cluster(self) -> Machine:
        """The earlier run's nodes, or those that this run has filled, if they explain it better."""
        usual, seen, done = self._earlier_nodes, self.seen, self._done
        if self.workers or not usual.has_hardware or not done.any():
            return usual
        needs = np.zeros((len(seen.log.elapsed), 3))
        needs[seen.row[done]] = self.workflow.resource_rows[self.paired[done]]
        filled = nodes_to_hold(seen.log, needs, usual)
        if seen.log.host is not None and self.workflow.stage_graph.log.host is not None:
            filled = max(filled, len(np.unique(seen.log.host[seen.row])))
        shown = self._resized(filled)

        def error(nodes: Machine) -> float:
            """Relative, since the first ends show the nodes best, before the orders drift apart."""
            end = np.sort(self._run(nodes, self._times_so_far).end[self.paired[done]])
            real = np.sort(seen.end[done] - self.began).clip(0)
            return float(np.abs(np.log1p(end) - np.log1p(real)).mean())

        return shown if error(shown) < _CLEARLY_BETTER * error(usual) else usual

    @cached_property
    def starts(self) -> Floats:
        """Of each running task: as the log lists it, or as soon as it had room. Else inf."""
        seen, engine, packing = self.seen, self.workflow.engine, self._tasks.packing(self.cluster)
        starts, is_paired = np.full(self.workflow.tasks, np.inf), self.paired >= 0
        logged = np.nan_to_num(np.asarray(seen.log.start)[seen.row], nan=self.began)
        if seen.log.running is not None and seen.log.running.any():
            starts[self.paired[is_paired & seen.is_running]] = logged[is_paired & seen.is_running]
            return np.where(np.isinf(self.ended), starts, np.inf)
        released = self._released
        (ready,) = np.nonzero(np.isinf(self.ended) & np.isfinite(released))
        span = logged[is_paired], trimmed_ends(logged, seen.end)[is_paired]
        on_nodes = Occupancy(*span, packing.share[self.paired[is_paired]])
        earliest = [
            released[ready] + engine.lag,
            first_room(on_nodes, self.cluster.nodes, packing.share[ready], self.began),
            first_room(
                Occupancy(*span), engine.in_flight or np.inf, np.ones(len(ready)), self.began
            ),
        ]
        starts[ready] = np.max(earliest, axis=0) + engine.handover
        return np.where(starts < self.now, starts, np.inf)

    @cached_property
    def left(self) -> Ints:
        """The tasks that have not ended, with the running ones first."""
        (tasks,) = np.nonzero(np.isinf(self.ended))
        return tasks[np.argsort(np.isinf(self.starts[tasks]), kind="stable")]

    def remainder(self) -> tuple[WorkflowEvidence, WorkflowRemainder]:
        workflow, left, seen = self.workflow, self.left, self.seen
        running = left[np.isfinite(self.starts[left])]
        part = part_of(workflow, left, np.maximum(self.pace.times[left] + workflow.handover, 1e-3))
        evidence = WorkflowEvidence.of(part)
        return evidence, WorkflowRemainder(
            evidence.law,
            len(left),
            workflow=part,
            engine=workflow.engine,
            stalls=workflow.stalls[left] * np.isinf(self.starts[left]),
            infers_cores=self._tasks.infers_cores,
            times=self.pace.times[left],
            ages=self.now - self.starts[running],
            is_listed=np.isin(running, self.paired[seen.is_running]),
            has_backlog=bool(np.isfinite(self._released[left]).sum() > len(running)),
            pace=self.pace,
        )

    @cached_property
    def _items(self) -> ItemNumbers:
        return items_in(self.workflow)

    @cached_property
    def _released(self) -> Floats:
        return released_times(self.workflow, self.ended, self.began)

    @cached_property
    def _in_turn(self) -> Ints:
        """The last attempt at each task, in the order in which they would usually end."""
        (last,) = np.nonzero(~np.isin(self.workflow.row, self.workflow.stage_graph.retries[:, 0]))
        end = self._run(self._earlier_nodes, self._usual_times).end
        return last[np.argsort(end[last], kind="stable")]

    @cached_property
    def _times_so_far(self) -> Floats:
        """With the real ones, for the tasks that have ended."""
        times = self.pace.times.copy()
        times[self.paired[self._done]] = self.seen.log.holding[self.seen.row[self._done]]
        return times

    @cached_property
    def _done(self) -> Mask:
        return self.seen.is_over & (self.paired >= 0)

    @cached_property
    def _usual_times(self) -> Floats:
        return self.workflow.stage_graph.log.holding[self.workflow.row]

    @cached_property
    def _tasks(self) -> WorkflowTasks:
        return WorkflowEvidence.of(self.workflow).workload(None)

    @cached_property
    def _earlier_nodes(self) -> Machine:
        if self.workers:
            return Machine(nodes=self.workers)
        if node := self.workflow.match.best.node:
            return node
        raise ValueError(
            f"{self.workflow.stage_graph.log.source} does not show where it ran: give the number "
            "of tasks that run at once, with workers= or --workers"
        )

    def _resized(self, nodes: float) -> Machine:
        """One node may stand for a whole pool, so that changes its size and not its number."""
        usual = self._earlier_nodes
        if usual.nodes > 1 or self.workflow.stage_graph.log.host is not None:
            return replace(usual, nodes=max(math.ceil(nodes), 1))
        has = np.array([usual.cores_per_node, usual.memory_per_node, usual.gpus_per_node])
        cores, memory, gpus = np.maximum(
            has * nodes, self.workflow.resource_rows.max(0) * (has > 0)
        )
        return replace(
            usual,
            cores_per_node=math.ceil(cores),
            memory_per_node=memory,
            gpus_per_node=math.ceil(gpus),
        )

    def _run(self, nodes: Machine, times: Floats) -> PackedRun:
        cost = np.pad(times + self.workflow.handover, (0, len(self.workflow.names) - len(times)))
        return self._tasks.packing(nodes).run(cost, nodes.nodes, self.workflow.engine)
