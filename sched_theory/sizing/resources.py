"""What a task needs, from the user or else from the log."""

from .._core import checks
from ..model.machines import Machine
from ..model.needs import Needs, memory_size
from ..pilots.usage import Usage


def needs_of(
    usage: Usage,
    machine: Machine,
    cores: float | None,
    memory: float | str | None,
    gpus: float | None,
) -> Needs:
    """A log that counts hardware threads can show more cores than a node has: that is all of it."""
    threads = (machine.cores_per_node + machine.reserved_cores) * machine.threads_per_core
    is_whole = cores is None and machine.cores_per_node < usage.cores <= threads
    logged = machine.cores_per_node if is_whole else max(usage.cores, 1)
    spans = int(usage.nodes) if usage.nodes > 1 and machine.name and cores is None else 0
    return Needs(
        logged if cores is None else cores,
        min(usage.memory, machine.memory_per_node if is_whole else checks.MAX_COUNT**2)
        if memory is None
        else memory_size(memory),
        usage.gpus if gpus is None else gpus,
        spans or int(is_whole),
    )
