"""The two-job plan: stop at a fraction p, and run the rest on few nodes."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from .._core.units import whole_minutes
from ..model.job import Job
from ..model.overheads import Overheads
from ..model.workloads import Draws
from ..pilots import KnownLaw
from .campaigns import Campaign
from .goals import Limits

STOPS = (0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9995, 0.9999)
_EARLIEST_CHOSEN = 0.9
# A later stop leaves less to rerun, so it wins if it costs at most this much more.
_AS_GOOD = 1.01


@dataclass(frozen=True)
class TwoJobPlan:
    """The main job stops at `fraction`. The rest concerns the clean-up, but for the totals."""

    fraction: float
    main_walltime: float
    tasks: int
    jobs: int
    nodes: int
    queue: str | None
    walltime: float
    """Provisional: the main job's log will show how long these tasks had run."""
    needed: float
    """What the confidence calls for. The queue or `max_walltime` may hold `walltime` below it."""
    node_hours: float
    total_node_hours: float
    saving: float
    """Node-hours saved against running every task in the main job. It may be negative."""


class _Cleanup(NamedTuple):
    main: Campaign
    rest: Campaign
    nodes: int
    needed: float


def safe_stop(campaign: Campaign) -> float:
    """The largest stop that no unseen kind of task can spoil, whatever its run time."""
    seen = 1 - campaign.evidence.share_beyond_longest(max(campaign.confidence, 0.99))
    return max((stop for stop in STOPS if stop <= seen), default=math.floor(20 * seen) / 20)


def stops_up_to(most: float) -> list[float]:
    return [stop for stop in STOPS if _EARLIEST_CHOSEN <= stop <= most] or [most]


def best_plan(
    campaign: Campaign, nodes: int, limits: Limits, stops: list[float]
) -> TwoJobPlan | None:
    """The cheapest of these rising stops, with the main job on `nodes`; None if no task is left."""
    if campaign.whole.launches > 1:  # a stop leaves pipelines half done, which is not modelled
        return None
    tried = (_cleanup(replace(campaign, fraction=s), nodes, limits) for s in stops)
    costs = [(c.main.node_hours(nodes) + c.rest.node_hours(c.nodes), c) for c in tried if c]
    if not costs:
        return None
    good = _AS_GOOD * min(cost for cost, _ in costs)
    total, (main, rest, few, needed) = [pair for pair in costs if pair[0] <= good][-1]
    allowed = min(float(main.machine.longest_walltime(few)), limits.max_walltime)
    walltime = min(whole_minutes(needed), allowed)
    queue = main.machine.queue_for(few, walltime)
    return TwoJobPlan(
        main.fraction,
        whole_minutes(main.walltime(nodes)),
        rest.whole.tasks,
        rest.jobs,
        few,
        queue.name if queue else None,
        walltime,
        needed,
        rest.node_hours(few),
        total,
        replace(main, fraction=1.0).node_hours(nodes) - total,
    )


def _cleanup(main: Campaign, nodes: int, limits: Limits) -> _Cleanup | None:
    """The tasks left over, and few nodes that finish them in about the main jobs' time."""
    forecast, whole, machine = main.forecast(nodes), main.whole, main.machine
    left = main.jobs * (main.tasks_per_job - main.needed)
    stopped = forecast.makespan(main.fraction)
    if not left or (law := forecast.at_walltime(stopped).rest) is None:
        return None
    overheads = Overheads(whole.overheads.startup, launcher=whole.overheads.launcher)
    evidence = main.evidence.left_over(law, left / whole.tasks)
    rest = main.of(Job(Draws(law, left), 1, overheads=overheads), evidence)
    rest = replace(rest, fraction=1.0, jobs=1)
    work = left * law.mean() / machine.workers_per_node
    target = min(max(main.jobs * stopped, 2 * float(law.isf(0.5 / left))), limits.deadline / 5)
    patience = min(4 * target, limits.deadline / 2)
    misfits = []
    for queue in sorted(machine.queues, key=lambda queue: queue.min_nodes):
        allowed = min(queue.max_walltime, limits.max_walltime)
        few = min(max(math.ceil(work / min(target, allowed / 2)), queue.min_nodes), queue.max_nodes)
        split = replace(rest, jobs=min(max(math.ceil(2 * work / few / allowed), 1), left))
        known = replace(split, evidence=KnownLaw(law)).walltime(few)
        cleanup = _Cleanup(main, split, few, split.walltime(few))
        too_slow = max(split.jobs * known, patience)
        if cleanup.needed <= allowed and too_slow == patience:
            return cleanup
        # More nodes do not shorten the longest task, so they are worth only a clearly better fit.
        misfits.append(((round(max(cleanup.needed / allowed, 1), 1), too_slow, few), cleanup))
    return min(misfits, key=lambda misfit: misfit[0])[1]
