"""The cores that each task held, even where its log does not say."""

import numpy as np

from .._core.checks import Floats
from .occupancy import Occupancy, most_at_once, trimmed_ends
from .stages import StageGraph

_SPARE = 0.2
"""A task of one core can show a little more than 100%, as its helpers run beside it."""
_MOMENTS = 300


def held_cores(graph: StageGraph) -> Floats:
    """As logged. Else what its stage kept busy, where the longer tasks count for more; or one."""
    log = graph.log
    if log.cores is not None:
        return log.cores.astype(float)
    if log.busy_cores is None:
        return np.ones(len(graph.stage))
    known = np.isfinite(log.busy_cores) * log.elapsed
    busy = np.bincount(graph.stage, np.nan_to_num(log.busy_cores) * known)
    mean = busy / np.maximum(np.bincount(graph.stage, known), 1e-100)
    return np.ceil(mean - _SPARE).clip(1, log.host_cores)[graph.stage]


def crowding_cores(graph: StageGraph, least: Floats, waiting_from: Floats) -> Floats:
    """The cores at which the tasks that ran would have left no room for those that waited.

    A task may reserve more than it keeps busy, or fill a node with its memory. So this seeks the
    widths that fill one pool most while tasks wait, and never overfill it.
    """
    from scipy.optimize import linprog

    start = np.asarray(graph.log.start)
    timed = np.isfinite(start)
    start, stage, least = start[timed], graph.stage[timed], least[timed]
    end = trimmed_ends(start, start + graph.log.holding[timed])
    pool = most_at_once(start, end, least)
    stages = [Occupancy(start[stage == k], end[stage == k]) for k in range(len(graph.names))]
    moments = np.linspace(start.min(), end.max(), 4 * _MOMENTS)
    is_waiting = Occupancy(np.fmin(waiting_from[timed], start), start).at(moments) > 0
    while_waiting = np.array([tasks.at(moments) @ is_waiting for tasks in stages])
    fewest = np.ones(len(stages))
    fewest[stage] = least
    # The pool is fullest just after a start. The fullest moments are added until none overfills it.
    widths, moments = fewest + pool * (while_waiting > 0), start[:0]
    for _ in range(10):
        held = Occupancy(start, end, widths[stage]).at(start)
        if held.max() <= 1.01 * pool:
            break
        (over,) = np.nonzero(held > pool)
        over = over[np.argsort(-held[over], kind="stable")]
        moments = np.r_[moments, start[over[:20]], start[over[:: len(over) // _MOMENTS + 1]]]
        running = np.column_stack([tasks.at(moments) for tasks in stages])
        bounds = np.column_stack([fewest, np.where(while_waiting > 0, pool, fewest)])
        room = np.maximum(running @ fewest, pool)
        widths = linprog(-while_waiting, running, room, bounds=bounds).x
    return np.floor(widths + 0.3)[graph.stage]
