"""Time, cost and idle time against the node count."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from .._core.display import percent
from ..forecasting.jobs import evidence_for
from ..forecasting.questions import forecast, options_for
from ..pilots import Times
from ..sizing import Advice
from .style import LOOKS


def sizing(advice: Advice, *, ax: Sequence[Axes] | Any = None) -> Sequence[Axes]:
    """Draw the trade-off on three axes, with the queue rules and the choice marked.

    Parameters
    ----------
    advice
        The result of `advise`.
    ax
        Three axes. By default they are those of a new figure.

    Returns
    -------
    sequence of Axes
        Time, cost and idle share.

    Examples
    --------
    >>> from sched_theory import advise
    >>> advice = advise("uniform:min=10m,max=20m", tasks=2000, machine="polaris")
    >>> time, cost, idle = sizing(advice)
    >>> cost.get_ylabel()
    'cost (node-hours)'
    """
    time, cost, idle = ax = _stacked(3, ax)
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
    several = f", each of {advice.jobs} jobs" * (advice.jobs > 1)
    time.set(ylabel=f"time (h){several}", yscale="log")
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
            for panel in axes:
                span = max(allowed_to, 1), queue.min_nodes
                panel.axvspan(*span, fc="0.93", ec="0.75", hatch="//", label=labels.pop("hole", ""))
        hours, last = queue.max_walltime / 3600, min(queue.max_nodes, most)
        axes[0].hlines(hours, queue.min_nodes, last, "C0", lw=3, label=labels.pop("limit", ""))
        if last > 1.5 * queue.min_nodes:
            middle = queue.min_nodes**0.25 * last**0.75
            axes[0].annotate(
                queue.name, (middle, hours), (0, 3), textcoords="offset points", ha="center"
            )
        allowed_to = max(allowed_to, queue.max_nodes)


def strong_scaling(
    times: Times,
    *,
    tasks: int | None = None,
    nodes: Sequence[int],
    workers_per_node: int = 1,
    policies: Sequence[str] = ("unordered", "longest-first"),
    p: float = 1.0,
    ax: Sequence[Axes] | Any = None,
    **options: Any,
) -> Sequence[Axes]:
    """Draw T_p and occupancy against nodes on two axes, for one job.

    Parameters
    ----------
    times, tasks
        As for `forecast`.
    nodes, workers_per_node
        The node counts to try, and the workers on each node.
    policies
        The orders to compare, with a line for each.
    p
        The fraction of the tasks that must end.
    ax
        Two axes. By default they are those of a new figure.
    options
        Other keywords of `forecast`.

    Returns
    -------
    sequence of Axes
        Time and occupancy.

    Examples
    --------
    >>> time, _ = strong_scaling("constant:1h", tasks=8, nodes=[1, 2, 4])
    >>> time.lines[0].get_ydata().round().tolist()
    [8.0, 4.0, 2.0]
    """
    time, occupied = ax = _stacked(2, ax)
    evidence = evidence_for(times)
    for policy, look in zip(policies, cycle(LOOKS), strict=False):
        job = options_for(policy, policies, options)
        forecasts = forecast(
            evidence, tasks=tasks, workers=[n * workers_per_node for n in nodes], **job
        )
        style: dict[str, Any] = {"c": look.colour, "ls": look.dashes, "marker": look.marker}
        label = forecasts[0].job.describe_order()
        time.plot(nodes, [f.makespan(p) / 3600 for f in forecasts], label=label, **style)
        occupied.plot(nodes, [100 * f.occupancy(p) for f in forecasts], **style)
    time.set(ylabel=f"time to {percent(p)} done (h)", ylim=(0, None))
    occupied.set(ylabel="occupancy (%)", xlabel="nodes", ylim=(0, 102))
    time.legend(fontsize="small")
    return ax


def _stacked(rows: int, ax: Sequence[Axes] | None) -> Sequence[Axes]:
    """Axes over a logarithmic node count: those given, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(rows, sharex=True, figsize=(7, 2.7 * rows), layout="constrained")
    if np.size(np.array(ax, dtype=object)) != rows:
        raise ValueError(f"this picture has {rows} panels: give ax= a list of {rows} axes")
    for axes in ax:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    return ax
