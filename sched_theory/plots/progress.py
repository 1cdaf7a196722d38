"""Runs and forecasts side by side, as in Fig. 5 of Wester, Tummalapalli and Simpson."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from .._core import checks
from .._core.checks import Floats
from .._core.display import percent
from ..forecasting.forecasts import Forecast
from ..report import PostMortem, Timeline
from .style import axes, legend, time_axis

Run = Forecast | Timeline
Shown = Forecast | Sequence[Forecast] | Mapping[str, Run] | PostMortem

_POINTS = 300
_BAND_POINTS = 24
_LINES = (("#6f9bc9", "-", 3.0), ("#c45500", "--", 1.5), ("black", "-", 0.9), ("#00694d", ":", 2.0))


def remaining_work(shown: Shown, *, confidence: float | None = 0.9, ax: Axes | None = None) -> Axes:
    """The share of the tasks that has yet to end, 1 - p, on a logarithmic scale.

    `shown` is a forecast, a list of them or a mapping from labels, or a post-mortem. A forecast's
    band holds T_p in the share `confidence` of runs; it is left out where that is not supported.
    """
    runs = _labelled(shown)
    ax = _compare(runs, lambda run, t: 1 - run.completed(t), lambda run, p: 1 - p, confidence, ax)
    tasks = max(run.job.tasks for run in runs.values())
    ax.set(yscale="log", ylim=(0.5 / tasks, 1.3), ylabel="remaining work, 1 - p")
    return ax


def occupancy(shown: Shown, *, confidence: float | None = 0.9, ax: Axes | None = None) -> Axes:
    """The share of the workers that is busy. The arguments are those of `remaining_work`."""

    def busy_when_done(run: Run, p: Floats) -> Floats:
        left = np.minimum((1 - p) * run.job.tasks / run.workers, 1)
        return 100 * (
            np.minimum(left, run.busy(run.makespan(p))) if run.job.overheads.gap else left
        )

    runs = _labelled(shown)
    ax = _compare(runs, lambda run, t: 100 * run.busy(t), busy_when_done, confidence, ax)
    workers = {run.workers for run in runs.values()}
    whole = f" of {workers.pop():,}" if len(workers) == 1 else ""
    ax.set(ylim=(0, 104), ylabel=f"busy workers (%{whole})")
    return ax


def _labelled(shown: Shown) -> Mapping[str, Run]:
    if isinstance(shown, PostMortem):
        return shown.runs
    if isinstance(shown, Mapping) and shown:
        return shown
    listed = list(shown) if isinstance(shown, Sequence) else [shown]
    forecasts = [each for each in listed if isinstance(each, Forecast)]
    if not forecasts or len(forecasts) < len(listed):
        raise ValueError(f"cannot draw a {type(shown).__name__}: give forecasts, or a post-mortem")
    labels = [each.job.describe_order() for each in forecasts]
    if len(set(labels)) < len(labels):
        labels = [
            f"{n}: {f.policy}, {f.workers:,} workers, {f.method}"
            for n, f in enumerate(forecasts, 1)
        ]
    return dict(zip(labels, forecasts, strict=True))


def _compare(
    runs: Mapping[str, Run],
    at_time: Callable[[Run, Floats], Floats],
    at_fraction: Callable[[Run, Floats], Floats],
    confidence: float | None,
    ax: Axes | None,
) -> Axes:
    ax = axes(ax)
    bands = {name: _band(run, confidence) for name, run in runs.items()}
    # The paper's T_1 may be infinite.
    ends = {name: run.makespan(1 - 1e-3 / run.job.tasks) for name, run in runs.items()}
    late = [min(band[2, -1], 1.5 * ends[name]) for name, band in bands.items() if band is not None]
    longest = 1.05 * max(*ends.values(), *late, 0)
    unit, lines = time_axis(ax, longest, "time"), []
    for (name, run), (colour, dashes, width) in zip(runs.items(), cycle(_LINES), strict=False):
        # The drain can be a sliver of the run, so it gets as many points as the rest.
        drain = np.linspace(run.makespan(0.9), 1.001 * ends[name], _POINTS)
        t = np.union1d(np.linspace(0, longest, _POINTS), drain)
        lines += ax.plot(t / unit, at_time(run, t), dashes, color=colour, linewidth=width)
        if (band := bands[name]) is not None:
            height = np.maximum(at_fraction(run, band[0]), 1e-30)
            ax.fill_betweenx(height, *band[1:] / unit, color=colour, alpha=0.2, linewidth=0)
    legend(ax, lines, list(runs), f"bands: {percent(confidence or 0)} of runs" if late else "")
    return ax


def _band(run: Run, confidence: float | None) -> Floats | None:
    """Rows of fractions, and of the early and late times at which they are done."""
    if confidence is None or not isinstance(run, Forecast):
        return None
    outside, tasks = (1 - checks.confidence(confidence)) / 2, run.tasks
    left = np.r_[np.geomspace(tasks, 1, _BAND_POINTS), np.linspace(run.job.active, 0, 8)]
    # The very first ends are too small to see, and their quantiles take the most runs.
    p = np.unique(np.maximum(tasks - left.round(), 1 + tasks // 20)) / tasks
    try:
        return np.array([p, *(run.makespan(p, confidence=c) for c in (outside, 1 - outside))])
    except ValueError:  # the paper's equations, too few runs, or too small a pilot
        return None
