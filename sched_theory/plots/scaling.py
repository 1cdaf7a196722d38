"""Time, cost and idle time against the node count."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from ..sizing import Advice


def sizing(advice: Advice, *, ax: Sequence[Axes] | Any = None) -> Sequence[Axes]:
    """Draw the trade-off on three axes, with the queue rules and the choice marked."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(3, sharex=True, figsize=(7, 8), layout="constrained")
    time, cost, idle = ax
    curve = advice.curve()
    nodes = np.array([point.nodes for point in curve])
    time.plot(nodes, [p.walltime / 3600 for p in curve], "k", label="wall time needed")
    time.plot(nodes, [p.makespan / 3600 for p in curve], "k--", label="expected time")
    cost.plot(nodes, [p.node_hours for p in curve], "k")
    idle.plot(nodes, [100 * p.idle_fraction for p in curve], "k")
    _mark_rules(advice, ax, int(nodes[-1]))
    chosen = advice.walltime / 3600, advice.node_hours, 100 * advice.idle_fraction
    for axes, value in zip(ax, chosen, strict=True):
        axes.plot(advice.nodes, value, "o", color="C3", mec="k", label=f"{advice.nodes:,} nodes")
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axes.grid(alpha=0.3)
    each = f", each of {advice.jobs} jobs" * (advice.jobs > 1)
    time.set(ylabel=f"time (h){each}", yscale="log")
    time.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    cost.set(ylabel="cost (node-hours)", ylim=(0, min(cost.get_ylim()[1], 4 * advice.node_hours)))
    idle.set(ylabel="idle (%)", xlabel="nodes", ylim=(0, 100))
    time.legend(fontsize="small")
    return ax


def _mark_rules(advice: Advice, axes: Sequence[Axes], most: int) -> None:
    """A bar for each queue's longest wall time, and hatching where no queue takes the job."""
    allowed_to = 0
    labels = {"limit": "queue's limit", "hole": "no queue"}
    for queue in sorted(advice.machine.queues, key=lambda queue: queue.min_nodes):
        if not queue.name or queue.min_nodes > most:
            continue
        if queue.min_nodes > allowed_to + 1:
            for each in axes:
                span = max(allowed_to, 1), queue.min_nodes
                each.axvspan(*span, fc="0.93", ec="0.75", hatch="//", label=labels.pop("hole", ""))
        hours, last = queue.max_walltime / 3600, min(queue.max_nodes, most)
        axes[0].hlines(hours, queue.min_nodes, last, "C0", lw=3, label=labels.pop("limit", ""))
        if last > 1.5 * queue.min_nodes:
            middle = np.sqrt(queue.min_nodes * last)
            axes[0].annotate(
                queue.name, (middle, hours), (0, 3), textcoords="offset points", ha="center"
            )
        allowed_to = max(allowed_to, queue.max_nodes)
