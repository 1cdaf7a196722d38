"""Schedule classes of equal tasks on groups of workers, at a cost free of M and N."""

from heapq import heappop, heappush

import numpy as np

from .._core.checks import Floats, Ints
from .._core.tiers import compiled_when_busy

RESOLUTION = 4e-4
"""Workers that are free within this share of the elapsed time move on as one group."""


@compiled_when_busy
def flow(values: Floats, counts: Ints, workers: int) -> tuple[Floats, Ints, float]:
    """Run counts[i] tasks of length values[i], in that order.

    Returns rising times, the tasks done by each, and the last end of a task that had to queue.
    """
    groups = [(0.0, workers)]
    # The first N workers to take a task have finished none.
    at, done, total, latest, crowd = [0.0], [-workers], -workers, 0.0, 0.0
    for kind in range(len(values)):
        left, duration = int(counts[kind]), float(values[kind])
        while left:
            limit, group, time = groups[0][0] * (1 + RESOLUTION), 0, 0.0
            while len(groups) and groups[0][0] <= limit and group < left:
                free, size = groups[0]
                if size > left - group:
                    groups[0], size = (free, size - left + group), left - group
                else:
                    heappop(groups)
                group, time = group + size, time + size * free
            time /= group
            # Tasks shorter than the resolution go several rounds at a time.
            rounds = left // group
            if duration > 0:
                rounds = max(int(min(rounds, RESOLUTION * time / duration)), 1)
            left, total, latest = left - rounds * group, total + rounds * group, max(latest, time)
            at.append(latest)
            done.append(total)
            heappush(groups, (time + rounds * duration, group))
            if total > 0:
                crowd = max(crowd, time + rounds * duration)
    while len(groups):
        time, size = heappop(groups)
        total += size
        at.append(max(latest, time))
        done.append(total)
    return np.array(at), np.array(done), crowd
