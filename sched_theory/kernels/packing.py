"""A perfect queue whose tasks need several workers each."""

import heapq

import numpy as np

from .._core.checks import Floats, Ints
from .._core.compiling import compiled


@compiled
def starts_in_turn(durations: Floats, size: Ints, workers: int) -> Floats:
    """Each task starts once enough workers are free, and not before the task ahead of it."""
    start, now, free = np.empty_like(durations), 0.0, workers
    running = [(0.0, 0)]
    for task in range(len(durations)):
        while free < size[task]:
            now, freed = heapq.heappop(running)
            free += freed
        start[task], free = now, free - size[task]
        heapq.heappush(running, (now + durations[task], size[task]))
    return start
