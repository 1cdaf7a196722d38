"""What a workflow's run held at once, and the time that passed between its tasks."""

import numpy as np

from ..._core.checks import Floats
from ..runs import resolution
from .stage_graphs import StageGraph

_FULL, _LEAST_WAVES = 0.8, 3
_LONGEST_HANDOVER = 60.0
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
    no stage does so for long, it is the usual least time from a task's end to its child's start.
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
        if len(starts) > _LEAST_WAVES * width > 0 and (
            log.holding[own].sum() > _FULL * width * (ends[-1] - starts[0])
        ):
            return float(np.clip(np.median(starts[width:] - ends[:-width]), 0, _LONGEST_HANDOVER))
    lags = [
        np.fmin.reduce(start[link.pairs[:, 1]] - end[link.pairs[:, 0]])
        if len(link.pairs)
        else np.fmin.reduce(start[graph.stage == link.later])
        - np.fmax.reduce(end[graph.stage == link.earlier])
        for link in graph.direct_links
    ]
    prompt = [max(lag, 0.0) for lag in lags if lag <= _LONGEST_HANDOVER]
    return float(np.median(prompt)) if prompt else 0.0
