"""The same tasks in another order, or on another number of workers."""

from dataclasses import dataclass

import numpy as np

from ..checks import Floats
from ..montecarlo import schedule

_SCALES = (0.25, 0.5, 1, 2, 4)


@dataclass(frozen=True)
class Alternative:
    """A replay on a perfect queue."""

    workers: int
    policy: str
    """'as run', or 'longest-first', which assumes known run times."""
    makespan: float

    @property
    def cost(self) -> float:
        """Worker-seconds."""
        return self.workers * self.makespan


def alternatives(queue: Floats, workers: int, per_node: int) -> tuple[Alternative, ...]:
    """Both orders, on these workers and on fewer and more whole nodes."""
    most_nodes = -(-len(queue) // per_node)
    nodes = {min(max(round(scale * workers / per_node), 1), most_nodes) for scale in _SCALES}
    orders = {"as run": queue, "longest-first": np.sort(queue)[::-1].copy()}
    return tuple(
        Alternative(count, policy, schedule(order, count).makespan)
        for count in sorted({workers, *(each * per_node for each in nodes)})
        for policy, order in orders.items()
    )
