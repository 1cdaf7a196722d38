"""The two-job plan: stop at a fraction p, and run the rest on few nodes."""

import math
from dataclasses import dataclass, replace

from ..jobs import Job
from ..overheads import Overheads
from ..units import whole_minutes
from .campaigns import Campaign
from .goals import Limits

STOPS = (0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9995, 0.9999)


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
    node_hours: float
    total_node_hours: float
    saving: float
    """Node-hours saved against running every task in the main job. It may be negative."""


def safe_stop(campaign: Campaign) -> float:
    """The largest stop that no unseen kind of task can spoil, whatever its run time."""
    pilot = campaign.whole.pilot
    assert pilot
    seen = 1 - pilot.share_beyond_longest(max(campaign.confidence, 0.99))
    return max((stop for stop in STOPS if stop <= seen), default=math.floor(20 * seen) / 20)


def best_plan(
    campaign: Campaign, nodes: int, limits: Limits, most: float = 1.0
) -> TwoJobPlan | None:
    """The cheapest stop up to `most`, with the main job on these nodes."""
    stops = [stop for stop in STOPS if 0.9 <= stop <= most] or [most]
    cleanups = [(stop, _cleanup(replace(campaign, fraction=stop), nodes, limits)) for stop in stops]
    costs = {
        stop: replace(campaign, fraction=stop).node_hours(nodes) + found[0].node_hours(found[1])
        for stop, found in cleanups
        if found
    }
    best = max((s for s in costs if costs[s] <= _AS_GOOD * min(costs.values())), default=None)
    return None if best is None else plan(replace(campaign, fraction=best), nodes, limits)


def plan(main: Campaign, nodes: int, limits: Limits) -> TwoJobPlan | None:
    """The clean-up after this main job; None if no task is left."""
    if not (found := _cleanup(main, nodes, limits)):
        return None
    rest, few = found
    walltime, main_walltime = rest.walltime(few), main.walltime(nodes)
    if main.whole.pilot:
        # The rest inherits the pilot's doubt about the mean, and about the longest task of all.
        alone = main.of(replace(main.whole, policy="unordered", overheads=_per_task(main.whole)))
        alone = replace(alone, fraction=1.0, jobs=1)
        everyone = -(-main.whole.tasks // main.machine.workers_per_node)
        unseen = alone.walltime(everyone) - alone.walltime(everyone, pilot_growth=None)
        walltime = walltime * main_walltime / main.walltime(nodes, pilot_growth=None) + unseen
    allowed = min(float(main.machine.longest_walltime(few)), limits.max_walltime)
    walltime = min(whole_minutes(walltime), allowed)
    queue = main.machine.queue_for(few, walltime)
    total = main.node_hours(nodes) + rest.node_hours(few)
    return TwoJobPlan(
        main.fraction,
        whole_minutes(main_walltime),
        rest.whole.tasks,
        rest.jobs,
        few,
        queue.name if queue else None,
        walltime,
        rest.node_hours(few),
        total,
        replace(main, fraction=1.0).node_hours(nodes) - total,
    )


def _cleanup(main: Campaign, nodes: int, limits: Limits) -> tuple[Campaign, int] | None:
    """The tasks left over, and few nodes that finish them in about the main jobs' time."""
    forecast, whole, machine = main.forecast(nodes), main.whole, main.machine
    left = main.jobs * (main.tasks_per_job - main.needed)
    stopped = forecast.makespan(main.fraction)
    law = forecast.at_walltime(stopped).rest if left and not whole.is_staged else None
    if law is None:
        return None
    overheads = Overheads(whole.overheads.startup, launcher=whole.overheads.launcher)
    rest = replace(main.of(Job(law, left, 1, overheads=overheads)), fraction=1.0, jobs=1)
    work = left * law.mean() / machine.workers_per_node
    target = min(max(main.jobs * stopped, 2 * float(law.isf(0.5 / left))), limits.deadline / 5)
    patience = min(4 * target, limits.deadline / 2)
    tried = []
    for queue in sorted(machine.queues, key=lambda queue: queue.min_nodes):
        allowed = min(queue.max_walltime, limits.max_walltime)
        few = min(max(math.ceil(work / min(target, allowed / 2)), queue.min_nodes), queue.max_nodes)
        split = replace(rest, jobs=min(max(math.ceil(2 * work / few / allowed), 1), left))
        walltime = split.walltime(few)
        if walltime <= allowed and split.jobs * walltime <= patience:
            return split, few
        tried.append((max(walltime / allowed, 1), split.jobs * walltime, few, split))
    *_, few, split = min(tried, key=lambda attempt: attempt[:3])
    return split, few


def _per_task(job: Job) -> Overheads:
    return replace(job.overheads, startup=0.0, launcher=math.inf)
