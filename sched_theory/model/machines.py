"""The cluster that a job runs on: plain workers, a preset, or a user's TOML file."""

import math
import os
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import counted, listed
from .machine_files import SCHEDULERS, fields_in
from .needs import Needs, format_memory, whole
from .overheads import Overheads
from .queues import HARDWARE, QueueRule


@dataclass(frozen=True)
class Machine:
    """A cluster: its nodes, its overheads and its queue rules. An amount of 0 is not stated.

    The default is the paper's: each node is one plain worker, on a perfect queue with no rules.
    """

    name: str | None = None
    workers_per_node: int = 0
    """The most tasks that a node runs at once, whatever they need."""
    queues: tuple[QueueRule, ...] = (QueueRule(),)
    gpus_per_node: int = 0
    source: str = ""
    """Where the figures come from."""
    date: str = ""
    cores_per_node: int = 0
    memory_per_node: float = 0.0
    """Bytes."""
    threads_per_core: int = 1
    """The CPUs that the scheduler counts for one core."""
    logged_threads: int = 0
    """Those that its logs show for one core, if that differs from what a job asks for."""
    tiles_per_gpu: int = 1
    """The parts of an Intel GPU, which its flat hierarchy counts as devices."""
    reserved_cores: int = 0
    """Those that it counts on top of `cores_per_node`, and that tasks cannot use."""
    scheduler: str | None = None
    """One of `SCHEDULERS`; None allows a script for either."""
    max_array: int = 1001
    """The most elements in an array. The default is Slurm's, and PBS's is higher."""
    max_jobs: int = 10_000
    """The most jobs of all users together, with each element of an array. It is Slurm's too."""
    whole_nodes: bool = False
    """Whether a job gets, and pays for, all of each node."""
    needs_account: bool = False
    account: str | None = None
    """The one to charge, unless another is given."""
    passes_environment: bool = True
    """Whether a PBS job should inherit the environment in which it is submitted."""
    filesystems: str | None = None
    """Where PBS jobs must name their file systems, the usual ones."""
    directives: tuple[str, ...] = ()
    """The other options that the site requires of every script."""
    node_launcher: str | None = None
    """The command that starts a program once on each of a job's {nodes} nodes."""
    nodes: int = 1
    """Those that a job has."""
    overheads: Overheads = field(default_factory=Overheads)
    crowds_cores: bool = False
    """Whether a node runs `workers_per_node` tasks even if they need more cores than it has."""

    def __post_init__(self) -> None:
        if not (self.cores_per_node or self.workers_per_node):
            object.__setattr__(self, "workers_per_node", 1)

    @property
    def has_hardware(self) -> bool:
        """Whether a task's needs matter. If not, a node is so many plain workers."""
        return bool(self.name or self.cores_per_node)

    @property
    def node_noun(self) -> str:
        return "node" if self.has_hardware or self.workers_per_node > 1 else "worker"

    def describe_node(self) -> str:
        """What one node has, in a sentence."""
        has = {
            counted(self.cores_per_node, "core"): self.cores_per_node and not self.crowds_cores,
            format_memory(self.memory_per_node): self.memory_per_node,
            counted(self.gpus_per_node, "GPU"): self.gpus_per_node,
            f"room for {counted(self.workers_per_node, 'task')}": self.workers_per_node,
        }
        if not self.has_hardware:
            remark = " of any size"
        elif self.source and not self.name:
            remark = f", {self.source}"
        else:
            remark = "; its memory is not stated, and taken as enough" * (not self.memory_per_node)
        return f"A {self.node_noun} has {listed([part for part in has if has[part]])}{remark}."

    def fit(self, needs: Needs, workers_per_node: int | None = None) -> tuple[int, str]:
        """Count the tasks that a node runs at once.

        Parameters
        ----------
        needs
            Of one task.
        workers_per_node
            The user's own count. It may crowd the cores, but not the memory or the GPUs.

        Returns
        -------
        tuple
            The count, and what fills the node: 'cores', 'memory', 'gpus', 'nodes' or
            'workers_per_node'.

        Examples
        --------
        >>> load_machine("polaris").fit(Needs(cores=4, gpus=1))
        (4, 'gpus')
        """
        room = self._room(needs)
        if workers_per_node is not None:
            count = checks.count(workers_per_node, "workers_per_node")
            for name in "gpus", "memory":
                if count > room.get(name, count):
                    raise ValueError(
                        f"workers_per_node is {count}, but a node of {self.name} has the {name} "
                        f"for {room[name]} tasks of {needs}: give at most that, or leave it out"
                    )
            return count, "workers_per_node"
        if needs.gpus and self.name and not self.gpus_per_node:
            raise ValueError(
                f"each task needs {needs}, and {self.name} states no GPUs: add gpus_per_node to "
                "its file, or give gpus=0 (--gpus 0)"
            )
        if self.workers_per_node:
            if needs.cores > 1 and self.name and not (self.cores_per_node or needs.nodes):
                raise ValueError(
                    f"each task needs {needs}, and {self.name} gives only workers_per_node, which "
                    f"counts tasks at once: if a node has {self.workers_per_node} cores, write "
                    f"cores_per_node = {self.workers_per_node} in its place"
                )
            room["workers_per_node"] = self.workers_per_node
        fullest = min(room, key=room.__getitem__)
        return room[fullest], fullest

    def _room(self, needs: Needs) -> dict[str, int]:
        """The tasks that each stated resource of a node has room for."""
        if needs.nodes > 1:
            raise ValueError(
                f"each task holds {needs.nodes} nodes, and tasks that span nodes are not modelled: "
                "forecast them with workers= as the number that run at once"
            )
        room = {"nodes": 1} if needs.nodes else {}
        gpus = float(needs.gpu_share)
        for name, have, need, shown in (
            ("gpus", self.gpus_per_node, gpus, f"{self.gpus_per_node} GPUs"),
            ("cores", self.cores_per_node, needs.cores, f"{self.cores_per_node} cores"),
            ("memory", self.memory_per_node, needs.memory, format_memory(self.memory_per_node)),
        ):
            if have and need:
                room[name] = int(min(have / need * (1 + 1e-12), checks.MAX_COUNT))
                if not room[name]:
                    raise ValueError(
                        f"each task needs {needs}, and a node of {self.name} has {shown}: give "
                        f"less with {name}= (--{name}), or choose another machine"
                    )
        return room

    @property
    def terms(self) -> QueueRule:
        """Of one of the `partitions`: the QOS, charge, wait and caps that its queues share."""
        return self.queues[0]

    def hardware_of(self, queue: QueueRule) -> dict[str, Any]:
        """The queue's own, and else the machine's."""
        return {name: getattr(self, name) for name in HARDWARE} | queue.hardware

    def partitions(self) -> list["Machine"]:
        """A machine for each set of queues that differ only in the jobs that they allow."""
        alike: dict[tuple[object, ...], list[QueueRule]] = {}
        for queue in self.queues:
            alike.setdefault((*self.hardware_of(queue).values(), *queue.terms), []).append(queue)
        parts = [replace(self, queues=tuple(qs), **qs[0].hardware) for qs in alike.values()]
        return [part._within_caps() for part in parts]

    def _within_caps(self) -> "Machine":
        """A user who may hold less than a node has that much of one, where nodes are shared."""
        if self.whole_nodes:
            return self
        return replace(
            self,
            cores_per_node=min(self.cores_per_node, self.terms.max_cores),
            gpus_per_node=min(self.gpus_per_node, self.terms.max_gpus),
        )

    def held(self, needs: Needs, workers: int) -> tuple[int, int]:
        """The cores and the GPUs of a node that a job holds, for this many tasks at once."""
        cores, gpus = whole(workers * needs.cores), math.ceil(workers * needs.gpu_share)
        if self.cores_per_node and (self.whole_nodes or needs.nodes):
            return self.cores_per_node, max(gpus, self.gpus_per_node)
        return min(cores, self.cores_per_node or cores), gpus

    def most_nodes(self, needs: Needs, workers: int) -> int:
        """How many such shares of a node a user may hold at once."""
        if workers * needs.gpu_share <= self.terms.min_gpus - 1:
            raise ValueError(
                f"queue {self.terms.label} is for jobs of {counted(self.terms.min_gpus, 'GPU')} or "
                f"more, and each task needs {needs}: choose another queue"
            )
        caps = self.terms.max_cores, self.terms.max_gpus
        pairs = zip(caps, self.held(needs, workers), strict=True)
        counts = (cap // held for cap, held in pairs if held and cap < checks.MAX_COUNT)
        if not (most := min(counts, default=checks.MAX_COUNT)):
            raise ValueError(
                f"queue {self.terms.label} lets you hold less than {workers} x {needs}: give less"
            )
        return most

    def charge_rate(self, needs: Needs, workers: int) -> float:
        """The core-hours that such a share costs an hour. Memory or GPUs may tie up more cores."""
        cores, gpus = self.held(needs, workers)
        others = (gpus, self.gpus_per_node), (workers * needs.memory, self.memory_per_node)
        share = min(max((used / had for used, had in others if had), default=0.0), 1.0)
        return self.terms.charge * max(cores, share * self.cores_per_node)

    def most_queued(self, queue: QueueRule) -> int:
        """The jobs that a user may submit. Half of Slurm's table of jobs is left to others."""
        if self.scheduler == "pbs":
            return queue.max_queued
        return min(queue.max_queued, max(self.max_jobs // 2, 1))

    def largest_array(self, queue: QueueRule) -> int:
        """The most elements that one array may have in this queue."""
        return min(self.max_array, self.most_queued(queue))

    def checked_scheduler(self, scheduler: str) -> str:
        """The scheduler's name, if this machine can take its scripts."""
        name = checks.choice(scheduler, SCHEDULERS, "batch system")
        if self.scheduler not in (None, name):
            raise ValueError(
                f"{self.name} runs {self.scheduler}, not {name}: use --script {self.scheduler}"
            )
        return name

    def restricted(self, queue: str | None, max_nodes: float) -> "Machine":
        """Keep the named queue, or else the production ones, up to the node cap."""
        queue = None if queue is None else str(queue)
        kept = [q for q in self.queues if (q.label == queue if queue else q.production)]
        kept = kept or [q for q in self.queues if (q.name == queue if queue else q.preemptible)]
        if not kept:
            names = ", ".join(dict.fromkeys(q.label for q in self.queues if q.name))
            wanted = f"queue {queue!r}" if queue else "production queue"
            raise ValueError(f"there is no {wanted}: name a machine and one of its queues: {names}")
        return replace(self, queues=tuple(kept)).up_to(max_nodes, "max_nodes")

    def up_to(self, nodes: float, cause: str) -> "Machine":
        """With no queue for more nodes than this."""
        cap, kept = int(min(nodes, checks.MAX_COUNT)), self.queues
        if cap < (least := min(q.min_nodes for q in kept)):
            raise ValueError(f"{cause} is {cap}, but the queues need at least {least}: allow that")
        capped = (replace(q, max_nodes=min(q.max_nodes, cap)) for q in kept if q.min_nodes <= cap)
        return replace(self, queues=tuple(capped))

    def longest_walltime(self, nodes: Ints | int) -> Floats:
        """The longest that any queue allows; 0 in a hole of the rules."""
        allowed = [
            np.where((q.min_nodes <= nodes) & (nodes <= q.max_nodes), q.max_walltime, 0.0)
            for q in self.queues
        ]
        return np.max(allowed, axis=0)

    def queue_for(self, nodes: int, walltime: float) -> QueueRule | None:
        """The first queue that takes this job, once it asks for the queue's `min_walltime`."""
        fitting = (q for q in self.queues if q.min_nodes <= nodes <= q.max_nodes)
        return next((q for q in fitting if walltime <= q.max_walltime), None)


def load_machine(machine: Machine | str | os.PathLike[str] | None) -> Machine:
    """Return a preset by name, or read a rules file.

    >>> load_machine("aurora").cores_per_node
    102
    """
    if machine is None or isinstance(machine, Machine):
        return machine or Machine()
    return Machine(**fields_in(str(machine)))
