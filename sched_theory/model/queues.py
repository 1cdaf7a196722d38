"""What a queue allows, what it costs, and which nodes it has."""

import math
from dataclasses import dataclass
from typing import Any

from .._core import checks

HARDWARE = {
    "cores_per_node": 0,
    "threads_per_core": 1,
    "memory_per_node": 0.0,
    "gpus_per_node": 0,
    "whole_nodes": False,
}
"""The fields of a machine that a queue may have for itself, each with its default."""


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
    max_cores: int = checks.MAX_COUNT
    max_gpus: int = checks.MAX_COUNT
    """Those that a user's running jobs may hold together."""
    min_gpus: int = 0
    """Those that each job must ask for."""
    qos: str | None = None
    charge: float = 1.0
    """The core-hours that are charged for holding a core for an hour."""
    wait: float = 0.0
    """How long a job usually waits to start; 0 if that is not known."""
    preemptible: bool = False
    """Whether the scheduler may end a job early, to make room for another."""
    cores_per_node: int | None = None
    """None, here and in the rest of `HARDWARE`, is the machine's."""
    threads_per_core: int | None = None
    memory_per_node: float | None = None
    gpus_per_node: int | None = None
    whole_nodes: bool | None = None

    @property
    def label(self) -> str:
        """Its name, with the QOS if it has one."""
        return ":".join(filter(None, (self.name, self.qos)))

    @property
    def terms(self) -> tuple[object, ...]:
        """All that a job's size and cost depend on, apart from its nodes and wall time."""
        caps = self.max_cores, self.max_gpus, self.min_gpus
        return self.qos, self.charge, self.wait, self.preemptible, *caps

    @property
    def hardware(self) -> dict[str, Any]:
        """What it states of its own nodes."""
        return {name: value for name in HARDWARE if (value := getattr(self, name)) is not None}
