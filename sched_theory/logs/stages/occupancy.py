"""What a workflow's run held at once, and the time that passed between its tasks."""

import numpy as np

from ..._core.checks import Floats
from ..runs import resolution
from .stage_graphs import StageGraph

_FULL, _LEAST_WAVES = 0.8, 2
_LONGEST_HANDOVER, _LONGEST_PAUSE = 60.0, 600.0
"""A longer wait is taken for the queue's."""


def most_at_once(start: Floats, end: Floats, amounts: Floats | float = 1.0) -> float:
    """The peak of what tasks held. Rounded times may overlap by a step, which is not counted."""
    timed = np.isfinite(start + end)
    start, end, held = start[timed], end[timed], np.broadcast_to(amounts, timed.shape)[timed]
    if not len(held):
        return 0.0
    end = end - np.minimum(resolution(end - start), 0.5 * (end - start))
    order = np.argsort(np.r_[end, start], kind="stable")
    return float(max(np.r_[-held, held][order].cumsum().max(), held.max()))


def handover(graph: StageGraph) -> float:
    """The usual time from a task's end to the start of the task that takes its place.

    While a stage keeps K tasks running, its i-th end makes room for its (i + K)-th start. Where
    no stage does so, the links that waited least for a worker show it.
    """
    log = graph.log
    if log.start is None:
        return 0.0
    start, end = log.start, log.start + log.holding
    timed = np.isfinite(start)
    for stage in np.argsort(-np.bincount(graph.stage, log.holding)):
        own = timed & (graph.stage == stage)
        starts, ends = np.sort(start[own]), np.sort(end[own])
        width = int(most_at_once(start[own], end[own]))
        if not len(starts) > _LEAST_WAVES * width > 0:
            continue
        gap = float(np.median(starts[width:] - ends[:-width]))
        is_full = log.holding[own].sum() > _FULL * width * (ends[-1] - starts[0])
        if is_full and gap <= _LONGEST_HANDOVER:
            return max(gap, 0.0)
    lags = [
        np.fmin.reduce(start[link.pairs[:, 1]] - end[link.pairs[:, 0]])
        if len(link.pairs)
        else np.fmin.reduce(start[graph.stage == link.later])
        - np.fmax.reduce(end[graph.stage == link.earlier])
        for link in graph.direct_links
    ]
    prompt = [max(lag, 0.0) for lag in lags if lag <= _LONGEST_HANDOVER]
    return float(np.quantile(prompt, 0.25)) if prompt else 0.0


def pauses(graph: StageGraph, usual: float) -> Floats:
    """For each task that ended a pause in which nothing ran, that pause beyond the `usual` gap."""
    log, found = graph.log, np.zeros(len(graph.stage))
    if log.start is not None:
        rows = graph.order[np.isfinite(log.start[graph.order])]
        start = log.start[rows]
        pause = start[1:] - np.maximum.accumulate(start + log.holding[rows])[:-1]
        for first in np.flatnonzero((pause > 2 * usual + 1) & (pause <= _LONGEST_PAUSE)) + 1:
            last = start.searchsorted(start[first] + usual, "right")
            found[rows[first:last]] = pause[first - 1] - usual
    return found
