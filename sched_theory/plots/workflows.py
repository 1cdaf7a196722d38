"""The stages of a workflow on a timeline."""

from typing import TYPE_CHECKING, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from .._core.display import counted, percent
from ..forecasting import Forecast
from ..timeline.occupancy import Occupancy
from .style import LOOKS, axes, legend, time_axis

if TYPE_CHECKING:
    from ..workflows.runs import WorkflowRuns

_BINS, _MOST_ROWS = 500, 30


def stage_timeline(forecast: Forecast, *, ax: Axes | None = None) -> Axes:
    """Draw when each stage of a workflow runs, and how much of the nodes it takes.

    Parameters
    ----------
    forecast
        Of a workflow. Of more than 30 stages, the longest and the heaviest are drawn.
    ax
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import sched_theory as st
    >>> len(stage_timeline(st.forecast("examples/trace.txt")).get_yticks())
    7
    """
    from ..dag.stage_tables import stage_labels  # loads numba

    block, startup = _runs_of(forecast).first_block, forecast.job.overheads.startup
    packing, (run,) = block.packing, block.runs()
    start, end, names = run.start + startup, run.end + startup, packing.table.kinds.values
    weight = np.bincount(packing.stage, packing.work) / forecast.nodes
    np.maximum.at(weight, packing.stage, run.cost)
    shown = np.sort(np.argsort(weight, kind="stable")[-_MOST_ROWS:])
    labels = stage_labels([names[stage] for stage in shown])
    ax, edges = axes(ax), np.linspace(0, end.max(), _BINS + 1)
    unit, awaited = time_axis(ax, 1.01 * end.max(), "time"), packing.awaited_stages
    busy, barrier = LOOKS[0].colour, LOOKS[1].colour
    for row, stage in enumerate(shown):
        tasks = packing.tasks_of(stage)
        first, last = start[tasks].min() / unit, end[tasks].max() / unit
        held = np.diff(Occupancy(start[tasks], end[tasks]).work(edges)) / edges[1]
        half = np.pad(held, (0, 1)) * packing.share[tasks].mean() / forecast.nodes
        half = 0.45 * np.minimum(half, 1)
        ax.fill_between(edges / unit, row - half, row + half, step="post", fc=busy, lw=0)
        ax.plot([first, last], [row, row], c=busy, lw=1.2, solid_capstyle="projecting")
        if stage in awaited and len(tasks) > 1:
            ax.plot([last, last], [row - 0.45, row + 0.45], c=barrier, lw=2)
    ax.set_yticks(range(len(shown)), labels, size="small", parse_math=False)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.3)
    ax.set_axisbelow(True)
    handles = [Patch(fc=busy), Line2D([], [], c=barrier, ls="", marker="|", mew=2, ms=10)]
    whole = f"a full row is all {forecast.nodes:,} {forecast.job.cluster.node_noun}s"
    hidden = len(names) - len(shown)
    legend(ax, handles, [whole, "barrier"], f"{hidden} short stages are left out" * bool(hidden))
    return ax


def time_against_nodes(forecast: Forecast, *, ax: Axes | None = None) -> Axes:
    """Draw a workflow's time on other numbers of nodes, down to its critical path.

    Parameters
    ----------
    forecast
        Of a workflow.
    ax
        By default, those of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import sched_theory as st
    >>> time_against_nodes(st.forecast("examples/trace.txt")).get_xlabel()
    'nodes'
    """
    job, limit, ax = _runs_of(forecast).job, forecast.limit, axes(ax)
    assert limit
    most = max(job.workload.useful_nodes(job.cluster), forecast.nodes, 2)
    nodes = np.unique(np.r_[np.geomspace(1, most, 24).round(), forecast.nodes].astype(int))
    others = list(map(forecast.on, nodes))
    if confidence := forecast.usual_view()[1]:
        held = [other.makespan(confidence=confidence) / 3600 for other in others]
        ax.loglog(nodes, held, "k", label=f"with {percent(confidence)} confidence")
    ax.loglog(nodes, [other.makespan() / 3600 for other in others], "k--", label="expected time")
    ax.axhline(limit.critical_path / 3600, c="C0", ls=":", label="critical path")
    ax.axvline(limit.useful_nodes, c="C1", ls="-.", label="more would save under 10%")
    chosen = counted(forecast.nodes, forecast.job.cluster.node_noun)
    ax.plot(forecast.nodes, forecast.makespan() / 3600, "o", c="C3", mec="k", label=chosen)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(NullFormatter())
    ax.set(xlabel=f"{forecast.job.cluster.node_noun}s", ylabel="time (h)")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax


def _runs_of(forecast: Forecast) -> "WorkflowRuns":
    if not forecast.workflow:
        raise ValueError("this picture is of a workflow: give the forecast of a log with stages")
    return cast("WorkflowRuns", forecast.solution)
