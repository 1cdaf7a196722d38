"""What lay between the tasks of a workflow, as far as its timeline shows it directly."""

from dataclasses import dataclass

import numpy as np

from .._core.checks import Floats
from .gaps import even_gap, launch_gap
from .occupancy import Occupancy, most_at_once, trimmed_ends
from .stages import StageGraph
from .widths import held_cores

_FULL, _LEAST_WAVES = 0.8, 2
_LONGEST_HANDOVER = 60.0
"""Where the nodes were never full, a longer wait is taken for a queue's, which holds no node."""
_BURST, _UNEVEN = 15, 3.0
"""A gap is at most three times that in the quickest burst of starts, or the quickest stages."""
_LEAST_REFILLS = 5
_NEXTFLOW_CAPS = (100, 1000)
"""Its default queueSize: for most executors, and for those of the clouds."""


@dataclass(frozen=True)
class Engine:
    """What a workflow's engine and cluster add to its tasks. Times are seconds.

    Attributes
    ----------
    handover
        For which each task holds its node before it runs, as while a pod starts.
    lag
        From the end of a task's last parent until it asks for a node, as while an engine polls.
    gap
        The least time between two launches.
    in_flight
        The most tasks that it has submitted at once, or 0 for no such cap.
    """

    handover: float = 0.0
    lag: float = 0.0
    gap: float = 0.0
    in_flight: int = 0


def engine_in(graph: StageGraph) -> Engine:
    """From the tasks that waited least, since the others waited for room too."""
    log = graph.log
    if log.start is None:
        return Engine()
    starting, wait = usual_waits(graph)
    handover = _handover_when_full(graph)
    handover = min(starting, _LONGEST_HANDOVER) if handover is None else handover
    if gap := even_gap(log):  # a task that has room then waits for the launcher too
        handover = min(handover, wait)
    gap = gap or launch_gap(log)
    return Engine(handover, max(wait - handover, 0.0), gap, _cap(graph, wait))


def usual_waits(graph: StageGraph) -> tuple[float, float]:
    """With room to spare, from a task's submission to its start, and from its parents' end."""
    start, submit = np.asarray(graph.log.start), graph.log.submit
    if submit is None:
        return (_least_wait(graph, start - graph.released),) * 2
    starting = _least_wait(graph, start - submit)
    return starting, starting + _submission_lag(submit, graph.released)


def most_possible(graph: StageGraph) -> Engine:
    """The greatest gaps that the timeline allows. Any more, and tasks would have started later."""
    log = graph.log
    if log.start is None:
        return Engine(np.inf, np.inf, np.inf)
    since_ready = log.start - graph.released
    waits = since_ready if log.submit is None else log.start - log.submit
    handover = max(float(np.nanquantile(waits, 0.75)), 0) if np.isfinite(waits).any() else 0.0
    starts = np.sort(log.start[np.isfinite(log.start)])
    burst = min(_BURST, len(starts) - 1)
    quickest = (np.min(starts[burst:] - starts[: len(starts) - burst]) + 1) / max(burst, 1)
    return Engine(
        handover, _UNEVEN * _least_wait(graph, since_ready, 0.5), _UNEVEN * float(quickest)
    )


def stalls(graph: StageGraph, engine: Engine) -> Floats:
    """For a task that ended a long pause in which nothing ran, as while files were fetched: the
    part of that pause which the engine's usual gaps do not explain."""
    log, stalled = graph.log, np.zeros(len(graph.stage))
    if log.start is not None:
        rows = graph.order[np.isfinite(log.start[graph.order])]
        pause = log.start[rows][1:] - np.maximum.accumulate((log.start + log.holding)[rows])[:-1]
        usual = engine.handover + engine.lag
        stalled[rows[1:]] = (pause - usual) * (pause > 3 * (usual + engine.gap) + 10)
    return stalled


def _least_wait(graph: StageGraph, waits: Floats, level: float = 0.1) -> float:
    """That quantile of a stage's waits, in the stages that waited little."""
    known = np.isfinite(waits)
    stages = (waits[known & (graph.stage == stage)] for stage in np.unique(graph.stage[known]))
    least = [np.quantile(of_stage, level, method="lower") for of_stage in stages]
    return max(float(np.quantile(least, 0.25, method="lower")), 0.0) if least else 0.0


def _submission_lag(submit: Floats, released: Floats) -> float:
    """Of the tasks that went at the engine's next turn. Others may have waited for room."""
    turns, lag = np.sort(submit), submit - released
    next_turn = turns[turns.searchsorted(released).clip(max=len(turns) - 1)]
    prompt = lag[np.isfinite(lag) & (submit <= next_turn + 1)]
    return max(float(np.median(prompt)), 0.0) if len(prompt) else 0.0


def _handover_when_full(graph: StageGraph) -> float | None:
    """While a stage keeps K tasks running, its i-th end makes room for its (i + K)-th start."""
    log = graph.log
    start = np.asarray(log.start)
    end = start + log.holding
    for stage in np.argsort(-np.bincount(graph.stage, log.holding)):
        in_stage = np.isfinite(start) & (graph.stage == stage)
        starts, ends = np.sort(start[in_stage]), np.sort(end[in_stage])
        width = int(most_at_once(start[in_stage], end[in_stage]))
        if not len(starts) > _LEAST_WAVES * width > 0:
            continue
        gap = float(np.median(starts[width:] - ends[:-width]))
        is_full = log.holding[in_stage].sum() > _FULL * width * (ends[-1] - starts[0])
        if is_full and gap <= _LONGEST_HANDOVER:
            return max(gap, 0.0)
    return None


def _cap(graph: StageGraph, wait: float) -> int:
    """Tasks that were ready were not submitted until one of so many others had ended.

    An engine that runs its tasks itself does that when its node is full, which is no cap.
    """
    log = graph.log
    if log.submit is None or log.start is None:
        return 0
    (rows,) = np.nonzero(np.isfinite(log.submit + log.start))
    if len(rows) <= _LEAST_REFILLS:
        return 0
    start, end = log.start[rows], (log.start + log.holding)[rows]
    submit = np.minimum(log.submit[rows], start)
    flight = Occupancy(submit, trimmed_ends(submit, end))
    most = int(flight.level.max())
    is_held = submit - np.nan_to_num(graph.released[rows], nan=submit.min()) > 3 * wait + 2
    is_refill = is_held & (flight.at(submit) >= 0.95 * most) & (submit >= end.min())
    # Tasks that wait at a barrier which was missed go all at once.
    if len(np.unique(submit[is_refill].round())) < _LEAST_REFILLS or is_refill.sum() < 0.1 * most:
        return 0
    queued = float(np.median((start - submit)[is_refill]))
    needs = [need[rows] for need in (held_cores(graph), log.memory) if need is not None]
    held = [Occupancy(submit, end, np.nan_to_num(need)).at(submit[is_refill]) for need in needs]
    has_room = all(np.quantile(h, 0.25) < 0.7 * h.max() for h in held)
    is_remote = queued > 0 and log.host is not None and np.ptp(log.host) > 0
    is_default = log.format == "nextflow" and most in _NEXTFLOW_CAPS
    is_queued = np.median(Occupancy(start, end).at(submit[is_refill])) < 0.8 * most - 1
    return most * bool(has_room or is_remote or is_default or is_queued)
