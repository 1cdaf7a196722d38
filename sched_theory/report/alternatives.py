"""Replays: the same tasks on a perfect queue, in another order or on other workers."""

from dataclasses import dataclass

import numpy as np

from .._core.checks import Floats, Ints
from ..montecarlo import schedule

_SCALES = (0.25, 0.5, 1, 2, 4)


@dataclass(frozen=True)
class LaunchOrder:
    """Tasks in the order of their launch."""

    durations: Floats
    size: Ints | None
    """The workers that each task holds, if not one."""

    @property
    def largest(self) -> int:
        return 1 if self.size is None else int(self.size.max())

    @property
    def mean_size(self) -> float:
        """Over the time that tasks run."""
        return 1.0 if self.size is None else float(np.average(self.size, weights=self.durations))

    def ordered(self, order: Ints) -> "LaunchOrder":
        return LaunchOrder(self.durations[order], None if self.size is None else self.size[order])

    def replay(self, workers: int) -> tuple[Floats, Floats]:
        """Each task's start and end."""
        if self.size is None:
            run = schedule(self.durations, workers)
            return run.start, run.end
        from ..kernels.packing import starts_in_turn  # loads numba

        start = starts_in_turn(self.durations, self.size, workers)
        return start, start + self.durations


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


def alternatives(queue: LaunchOrder, workers: int, per_node: int) -> tuple[Alternative, ...]:
    """Both orders, on these workers and on fewer and more whole nodes."""
    least, most = (-(-queue.largest * tasks // per_node) for tasks in (1, len(queue.durations)))
    nodes = {min(max(round(scale * workers / per_node), least), most) for scale in _SCALES}
    orders = {"as run": queue, "longest-first": queue.ordered(np.argsort(-queue.durations))}
    return tuple(
        Alternative(count, policy, float(order.replay(count)[1].max()))
        for count in sorted({workers, *(size * per_node for size in nodes)})
        for policy, order in orders.items()
    )
