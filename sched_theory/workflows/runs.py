"""Monte Carlo for a workflow: each run is packed on the nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.checks import Floats, Ints
from ..dag.like_nodes import PackedRun, Packing
from ..laws.law import Law, from_runs
from ..model.job import Job
from ..montecarlo.blocks import Outcomes
from ..montecarlo.estimates import MonteCarlo
from ..timeline.occupancy import Occupancy
from .fluid import figures_of, fluid_times, possible_figures
from .tasks import WorkflowTasks


@dataclass(frozen=True)
class PackedBlock:
    """Some runs of a workflow, which are packed when they are asked about."""

    job: Job
    tasks: WorkflowTasks
    costs: Floats
    """One row a run, without the overhead of each task."""

    @classmethod
    def of(cls, job: Job, rng: np.random.Generator, runs: int, ranks: Ints) -> "PackedBlock":
        assert isinstance(job.workload, WorkflowTasks)
        tasks, key = job.workload, (repr(rng.bit_generator.state), runs)
        # Every node count replays the same runs, so the latest block is kept.
        if (kept := tasks.memo.get("block")) is None or kept[0] != key:
            kept = tasks.memo["block"] = key, tasks.draw(rng, runs).times[0]
        return cls(job, tasks, kept[1])

    @cached_property
    def packing(self) -> Packing:
        return self.tasks.packing(self.job.cluster)

    def runs(self) -> Iterator[PackedRun]:
        overheads, engine = self.job.overheads, self.tasks.engine_on(self.job.cluster)
        for cost in self.costs:
            held = cost + overheads.overhead * self.packing.is_task
            yield self.packing.run(held, self.job.cluster.nodes, engine)

    def outcomes(self, ranks: Ints) -> Outcomes:
        makespan, idle = np.empty((2, len(self.costs), len(ranks)))
        for number, run in enumerate(self.runs()):
            makespan[number] = times = np.sort(run.end[self.packing.is_task])[ranks - 1]
            busy = [np.clip(t - run.start, 0, run.cost) @ self.packing.share for t in times]
            idle[number] = np.maximum(self.job.cluster.nodes * times - busy, 0)
        longest = self.costs.max(axis=1), self.costs.argmax(axis=1) + 1
        return Outcomes(makespan, idle * self.job.workers_per_node, *longest)

    def progress(self, t: Floats) -> Floats:
        counts = np.zeros((2, len(t)))
        for run in self.runs():
            counts[0] += np.sort(run.end[self.packing.is_task]).searchsorted(t, "right")
            nodes = Occupancy(run.start, run.end, self.packing.share).at(t)
            counts[1] += nodes.clip(0, self.job.cluster.nodes) * self.job.workers_per_node
        return counts


class WorkflowRuns(MonteCarlo):
    """A worker is a node's room for one task of the heaviest stage."""

    @property
    def most_confidence(self) -> float:
        return 1.0

    def distributions(self, p: Floats, near: float) -> list[Law]:
        """The runs are too few to show a quantile, so a fluid model gives the spread."""
        tasks, factors = self.first_block.tasks, np.ones(1)
        if not self.job.never_varies:
            possible = fluid_times(self.job, tasks, possible_figures(tasks, None))
            factors = possible / self._fluid_time
        return [from_runs(time * factors) for time in self.makespan(p)]

    @property
    def drain_start(self) -> float:
        return float(np.mean([run.start[run.cost > 0].max() for run in self._runs()]))

    def stopped_at(self, time: float) -> list[float]:
        """The expected tasks finished and killed at a time, and the worker-seconds lost."""
        packing, counts = self.first_block.packing, []
        for run in self._runs():
            is_killed = (run.start < time) & (time < run.end)
            lost = (time - run.start[is_killed]) @ packing.share[is_killed]
            finished = np.sum(run.end[packing.is_task] <= time)
            counts.append([finished, is_killed.sum(), lost * self.job.workers_per_node])
        return np.mean(counts, axis=0).tolist()

    @cached_property
    def first_block(self) -> PackedBlock:
        """With the first run alone, which stands for them all in a picture or an explanation."""
        block = next(self._blocks())
        return replace(block, costs=block.costs[:1].copy())

    @cached_property
    def _fluid_time(self) -> float:
        """The fluid model's mean over these very runs, so that their luck cancels too."""
        blocks = ((block.tasks, block.costs) for block in self._blocks())
        times = [fluid_times(self.job, tasks, figures_of(tasks, costs)) for tasks, costs in blocks]
        return float(np.concatenate(times).mean())

    def _blocks(self) -> Iterator[PackedBlock]:
        for block in self.replications.blocks():
            assert isinstance(block, PackedBlock)
            yield block

    def _runs(self) -> Iterator[PackedRun]:
        return (run for block in self._blocks() for run in block.runs())
