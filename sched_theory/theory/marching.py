"""March the expected numbers of starts and completions through time, on a lattice."""

import numpy as np

from .._core.checks import Floats
from .._core.compiling import compiled


@compiled
def march(
    survival: Floats, edges: Floats, workers: float, launches: float, starts: Floats, curves: Floats
) -> float:
    """Start tasks as fast as free workers and `launches` a step allow.

    `survival` has a row for each stretch of the queue, whose places are `edges`. Fills `starts`
    by stretch and step, and the rows of `curves` with the expected number of tasks running and
    the sum of their squared chances. Returns how many starts had to wait for a worker.
    """
    running, squares = curves[0], curves[1]
    steps, stretch, started, waited = len(running), 0, 0.0, 0.0
    for step in range(steps):
        allowed = launches if step else launches / 2
        begun = started
        while stretch < len(survival) and allowed > 0 and running[step] < workers * (1 - 1e-12):
            lasting = survival[stretch]
            room = (workers - running[step]) / max(lasting[0], 1e-200)
            left = edges[stretch + 1] - started
            count = min(room, allowed, left)
            starts[stretch, step] += count
            later, later_squares = running[step:], squares[step:]
            for age in range(steps - step):
                later[age] += count * lasting[age]
                later_squares[age] += count * lasting[age] * lasting[age]
            started, allowed, stretch = started + count, allowed - count, stretch + (count == left)
        if allowed > 0:
            waited += max(started - np.maximum(begun, workers), 0.0)
    return waited
