"""The time that passed between a log's tasks: a launcher's pace, hand-overs and pauses."""

import numpy as np

from .._core.checks import Floats
from ..logs import TaskLog
from .occupancy import Occupancy, most_at_once
from .stages import StageGraph

_SLOWEST_UNEVEN_LAUNCH = 3.0
_FULL, _LEAST_WAVES = 0.8, 2
_LONGEST_HANDOVER, _LONGEST_PAUSE = 60.0, 600.0
"""A longer wait is taken for the queue's."""


def launch_gap(log: TaskLog) -> float:
    """The seconds between launches while the workers first filled.

    It is 0 unless the launcher held those tasks back: no starts may ever have come much faster.
    """
    if log.start is None or (timed := ~np.isnan(log.start)).sum() < 5:
        return 0.0
    running = Occupancy(log.start[timed], (log.start + log.holding)[timed])
    start = np.sort(running.start)
    gaps, step = np.diff(start), float(not (start % 1).any())
    between = running.at(start[:-1] + gaps / 2)
    is_full = between >= max(0.95 * between.max(), 1)
    ramp = gaps[: np.argmax(np.r_[is_full, True])]
    if len(ramp) < 4 or ramp.sum() < max(3 * step, 0.02):
        return 0.0
    gap = float(ramp.mean())
    # Uneven and slow starts are a queue's, or wait for dependencies.
    if ramp.std() > 0.3 * gap and (len(ramp) < 10 or gap > _SLOWEST_UNEVEN_LAUNCH):
        return 0.0
    window = min(max(10, round(3 * step / gap)), len(ramp))
    fastest = min(np.min(start[window:] - start[:-window] + step) / window, ramp[:4].mean() + step)
    return float(f"{gap:.3g}") if gap <= 4 * fastest else 0.0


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
        in_stage = timed & (graph.stage == stage)
        starts, ends = np.sort(start[in_stage]), np.sort(end[in_stage])
        width = int(most_at_once(start[in_stage], end[in_stage]))
        if not len(starts) > _LEAST_WAVES * width > 0:
            continue
        gap = float(np.median(starts[width:] - ends[:-width]))
        is_full = log.holding[in_stage].sum() > _FULL * width * (ends[-1] - starts[0])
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
    log, waited = graph.log, np.zeros(len(graph.stage))
    if log.start is not None:
        rows = graph.order[np.isfinite(log.start[graph.order])]
        start = log.start[rows]
        pause = start[1:] - np.maximum.accumulate(start + log.holding[rows])[:-1]
        for first in np.flatnonzero((pause > 2 * usual + 1) & (pause <= _LONGEST_PAUSE)) + 1:
            last = start.searchsorted(start[first] + usual, "right")
            waited[rows[first:last]] = pause[first - 1] - usual
    return waited
