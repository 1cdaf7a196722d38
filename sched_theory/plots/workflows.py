"""The stages of a workflow on a timeline."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from .._core.display import counted
from ..timeline.occupancy import Occupancy
from .style import LOOKS, axes, legend, time_axis

if TYPE_CHECKING:
    from ..forecasting.workflow_forecasts import WorkflowForecast

_BINS, _MOST_ROWS = 500, 30


def stage_timeline(forecast: "WorkflowForecast", *, ax: Axes | None = None) -> Axes:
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

    if not hasattr(forecast, "workflow"):
        raise ValueError("this picture is of a workflow: give the forecast of a log with stages")
    model, graph = forecast.solution.model, forecast.workflow.stage_graph
    run, labels = model.run(forecast.nodes), stage_labels(graph.names)
    start, end = (times + model.overheads.startup for times in (run.start, run.end))
    weight = [max(run.cost[t].max(), model.work[t].sum() / forecast.nodes) for t in model.stages]
    shown = np.sort(np.argsort(weight, kind="stable")[-_MOST_ROWS:])
    ax, edges = axes(ax), np.linspace(0, end.max(), _BINS + 1)
    unit, awaited = time_axis(ax, 1.01 * end.max(), "time"), {k.earlier for k in graph.barriers}
    busy, barrier = LOOKS[0].colour, LOOKS[1].colour
    for row, stage in enumerate(shown):
        tasks = model.stages[stage]
        first, last = start[tasks].min() / unit, end[tasks].max() / unit
        held = np.diff(Occupancy(start[tasks], end[tasks]).work(edges)) / edges[1]
        half = np.pad(held, (0, 1)) * model.share[tasks].mean() / forecast.nodes
        half = 0.45 * np.minimum(half, 1)
        ax.fill_between(edges / unit, row - half, row + half, step="post", fc=busy, lw=0)
        ax.plot([first, last], [row, row], c=busy, lw=1.2, solid_capstyle="projecting")
        if stage in awaited and len(tasks) > 1:
            ax.plot([last, last], [row - 0.45, row + 0.45], c=barrier, lw=2)
    ax.set_yticks(range(len(shown)), [labels[k] for k in shown], size="small", parse_math=False)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.grid(axis="x", alpha=0.3)
    ax.set_axisbelow(True)
    handles = [Patch(fc=busy), Line2D([], [], c=barrier, ls="", marker="|", mew=2, ms=10)]
    whole = f"a full row is all {forecast.nodes:,} {model.size.noun}s"
    hidden = len(labels) - len(shown)
    legend(ax, handles, [whole, "barrier"], f"{hidden} short stages are left out" * bool(hidden))
    return ax


def time_against_nodes(forecast: "WorkflowForecast", *, ax: Axes | None = None) -> Axes:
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
    model, limit, ax = forecast.solution.model, forecast.limit, axes(ax)
    most = max(model.most_nodes, forecast.nodes, 2)
    nodes = np.unique(np.r_[np.geomspace(1, most, 24).round(), forecast.nodes].astype(int))
    times = [(f.makespan(confidence=0.95), f.makespan()) for f in map(forecast.on, nodes)]
    held, expected = np.transpose(times) / 3600
    ax.loglog(nodes, held, "k", label="with 95% confidence")
    ax.loglog(nodes, expected, "k--", label="expected time")
    ax.axhline(limit.critical_path / 3600, c="C0", ls=":", label="critical path")
    ax.axvline(limit.useful_nodes, c="C1", ls="-.", label="more would save under 10%")
    chosen = counted(forecast.nodes, model.size.noun)
    ax.plot(forecast.nodes, forecast.makespan() / 3600, "o", c="C3", mec="k", label=chosen)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(NullFormatter())
    ax.set(xlabel=f"{model.size.noun}s", ylabel="time (h)")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax
