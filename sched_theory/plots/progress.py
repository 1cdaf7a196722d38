"""A run beside its forecast and its replay, as in Fig. 5 of Wester, Tummalapalli and Simpson."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from ..answers import Forecast
from ..checks import Floats
from ..report import PostMortem, Timeline
from .style import axes, legend, time_axis

_POINTS = 300
_LINES = {
    "measured": ("#9ab8d8", "-", 3.5),
    "forecast": ("#c45500", "--", 1.5),
    "replay": ("black", "-", 0.9),
}


def remaining_work(report: PostMortem, *, ax: Axes | None = None) -> Axes:
    """The share of the tasks that has yet to end, 1 - p, on a logarithmic scale."""
    ax = _compare(report, lambda run, t: 1 - run.completed(t), ax)
    ax.set(yscale="log", ylim=(0.5 / report.forecast.tasks, 1.3), ylabel="remaining work, 1 - p")
    return ax


def occupancy(report: PostMortem, *, ax: Axes | None = None) -> Axes:
    """The share of the workers that is busy."""
    ax = _compare(report, lambda run, t: 100 * run.busy(t), ax)
    ax.set(ylim=(0, 104), ylabel=f"busy workers (% of {report.workers:,})")
    return ax


def _compare(
    report: PostMortem, curve: Callable[[Timeline | Forecast, Floats], Floats], ax: Axes | None
) -> Axes:
    ax = axes(ax)
    longest = 1.05 * max(run.makespan() for run in report.runs.values())
    unit = time_axis(ax, longest)
    lines = []
    for name, run in report.runs.items():
        # The drain can be a sliver of the run, so it gets as many points as the rest.
        drain = np.linspace(run.makespan(0.9), 1.001 * run.makespan(), _POINTS)
        t = np.union1d(np.linspace(0, longest, _POINTS), drain)
        colour, dashes, width = _LINES[name]
        lines += ax.plot(t / unit, curve(run, t), dashes, color=colour, linewidth=width)
    legend(ax, lines, list(report.runs))
    return ax
