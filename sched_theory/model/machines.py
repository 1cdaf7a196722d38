"""The cluster that a job runs on: plain workers, a preset, or a user's TOML file."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import counted, listed
from .needs import Needs, format_memory, memory_size
from .overheads import Overheads

SCHEDULERS = ("slurm", "pbs")
_PRESETS = Path(__file__).with_name("presets")
_LARGEST_FILE = 2**20


@dataclass(frozen=True)
class QueueRule:
    """One rule: between these node counts, this queue allows these wall times, in seconds."""

    name: str | None = None
    min_nodes: int = 1
    max_nodes: int = checks.MAX_COUNT
    max_walltime: float = math.inf
    production: bool = True
    min_walltime: float = 0.0
    max_running: int = checks.MAX_COUNT
    """The jobs that a user may run at once. Each element of an array counts."""
    max_queued: int = checks.MAX_COUNT
    """The jobs that a user may have in the queue, with those that run."""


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
    reserved_cores: int = 0
    """Those that it counts on top of `cores_per_node`, and that tasks cannot use."""
    scheduler: str | None = None
    """One of `SCHEDULERS`; None allows a script for either."""
    max_array: int = 1001
    """The most elements in an array. The default is Slurm's, and PBS's is higher."""
    whole_nodes: bool = False
    """Whether a job gets, and pays for, all of each node."""
    needs_account: bool = False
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

    def largest_array(self, queue: QueueRule) -> int:
        """The most elements that one array may have in this queue."""
        return min(self.max_array, queue.max_queued)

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
        kept = [q for q in self.queues if (q.name == queue if queue else q.production)]
        if not kept:
            names = ", ".join(dict.fromkeys(q.name for q in self.queues if q.name))
            wanted = f"queue {queue!r}" if queue else "production queue"
            raise ValueError(f"there is no {wanted}: name a machine and one of its queues: {names}")
        cap = int(min(max_nodes, checks.MAX_COUNT))
        if cap < (least := min(q.min_nodes for q in kept)):
            raise ValueError(
                f"max_nodes is {cap}, but the queues need at least {least}: allow that"
            )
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
    presets = {path.stem: path for path in sorted(_PRESETS.glob("*.toml"))}
    path = presets.get(str(machine).strip().lower()) or Path(str(machine)).expanduser()
    if not os.path.isfile(path):
        raise ValueError(
            f"unknown machine {str(machine)!r}: use {', '.join(presets)}, or a TOML file's path"
        )
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ValueError("the file is over 1 MiB, too large for queue rules")
        return _machine(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.stem)
    except RecursionError:
        raise ValueError(f"{path}: its values nest too deeply: give plain queue rules") from None
    except (ValueError, OSError) as error:
        raise ValueError(f"{path}: {error}") from None


def plain_name(name: object, what: str) -> str:
    """A name that can stand in a script's directive, where there is no portable quoting."""
    if not re.fullmatch(r"\w[\w.@,:+/-]*", str(name), re.ASCII):
        raise ValueError(f"{name!r:.80} is no {what}: use only letters, digits and _ . @ , : + / -")
    return str(name)


def _machine(table: dict[str, Any], default_name: str) -> Machine:
    fields = _read(table, _MACHINE_FIELDS, ("queue",), "the machine", "")
    if "cores_per_node" not in fields and "workers_per_node" not in fields:
        raise ValueError("the machine has no workers_per_node and no cores_per_node: add one")
    if fields.keys() & {"directives", "filesystems"} and "scheduler" not in fields:
        raise ValueError('the machine has directives but no scheduler: add "slurm" or "pbs"')
    if "filesystems" in fields and fields["scheduler"] != "pbs":
        raise ValueError("filesystems is for PBS: with Slurm, put the option in directives")
    fields.setdefault("name", default_name)
    return Machine(queues=fields.pop("queue"), **fields)


def _queues(rules: Any, what: str) -> tuple[QueueRule, ...]:
    if not (isinstance(rules, list) and rules and all(isinstance(rule, dict) for rule in rules)):
        raise ValueError(f"{what} is not a list of tables: start each rule with [[queue]]")
    queues = tuple(_queue(rule, number) for number, rule in enumerate(rules, 1))
    for one, other in itertools.pairwise(sorted(queues, key=lambda q: (q.name, q.min_nodes))):
        if one.name == other.name and other.min_nodes <= one.max_nodes:
            raise ValueError(
                f"queue {one.name!r} has two rules for {other.min_nodes} nodes: make its min_nodes "
                "and max_nodes ranges distinct"
            )
    return queues


def _queue(rule: dict[str, Any], number: int) -> QueueRule:
    where = f"queue {rule['name']!r}" if "name" in rule else f"queue {number}"
    required = "name", "max_nodes", "max_walltime"
    fields = _read(rule, _QUEUE_FIELDS, required, where, f" of {where}")
    for least, most in ("min_nodes", "max_nodes"), ("min_walltime", "max_walltime"):
        if fields.get(least, 0) > fields[most]:
            raise ValueError(
                f"{least} of {where} is {rule[least]}, above its {most} of {rule[most]}: swap them"
            )
    return QueueRule(**fields)


def _read(
    table: dict[str, Any], readers: "_Readers", required: tuple[str, ...], where: str, suffix: str
) -> dict[str, Any]:
    if unknown := [key for key in table if key not in readers]:
        known = ", ".join(readers)
        raise ValueError(f"{where} has an unknown field {unknown[0]!r}: the fields are {known}")
    if missing := [key for key in required if key not in table]:
        raise ValueError(f"{where} has no {missing[0]}: add it")
    return {key: readers[key](value, key + suffix) for key, value in table.items()}


def _flag(value: Any, what: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{what} is {value!r}: write true or false")
    return value


def _walltime(value: Any, what: str) -> float:
    return checks.walltime(str(value), what)


def _directives(lines: Any, what: str) -> tuple[str, ...]:
    for line in (lines := lines if isinstance(lines, list) else [lines]):
        if not (isinstance(line, str) and line.startswith("-") and line.isprintable()):
            raise ValueError(f'{what} holds {line!r:.80}: give options, such as ["--qos=normal"]')
    return tuple(lines)


_Readers = dict[str, Callable[[Any, str], Any]]
_MACHINE_FIELDS: _Readers = {
    **dict.fromkeys(("name", "source", "date", "node_launcher"), lambda value, _: str(value)),
    **dict.fromkeys(
        ("cores_per_node", "workers_per_node", "threads_per_core", "max_array"), checks.count
    ),
    **dict.fromkeys(("gpus_per_node", "reserved_cores"), partial(checks.count, least=0)),
    **dict.fromkeys(("whole_nodes", "needs_account"), _flag),
    "memory_per_node": lambda value, what: memory_size(str(value), what),
    "scheduler": lambda value, what: checks.choice(value, SCHEDULERS, what),
    "filesystems": plain_name,
    "directives": _directives,
    "queue": _queues,
}
_QUEUE_FIELDS: _Readers = {
    "name": plain_name,
    **dict.fromkeys(("min_nodes", "max_nodes", "max_running", "max_queued"), checks.count),
    **dict.fromkeys(("min_walltime", "max_walltime"), _walltime),
    "production": _flag,
}
