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
_BAND_POINTS = 16
_NONE_LEFT = 1e-30  # a logarithmic scale has no zero
_LINES = (("#6f9bc9", "-", 3.0), ("#c45500", "--", 1.5), ("black", "-", 0.9), ("#00694d", ":", 2.0))


def remaining_work(shown: Shown, *, confidence: float | None = 0.9, ax: Axes | None = None) -> Axes:
    """The share of the tasks that has yet to end, 1 - p, on a logarithmic scale.

    A line in a band is the median of T_p. A forecast with no band shows the mean share.

    Parameters
    ----------
    shown
        A forecast, a list of them or a mapping from labels; or a post-mortem.
    confidence
        A forecast's band holds T_p in this share of runs. There is no band for None, for the
        paper's equations, or where the runs or the pilot are too few.
    ax
        Where to draw. By default it is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sched_theory import forecast
    >>> f = forecast("exponential:10m", tasks=4000, workers=1000)
    >>> remaining_work(f).get_ylabel()
    'remaining work, 1 - p'
    """
    runs, bands = _labelled(shown), {}
    for name, run in runs.items():
        tasks = run.job.tasks
        left = np.r_[np.geomspace(tasks, 1, 2 * _BAND_POINTS), np.linspace(tasks, 0, _BAND_POINTS)]
        bands[name] = _band(run, confidence, left, 0.5)

    def curve(name: str, t: Floats) -> tuple[Floats, Floats]:
        if (band := bands[name]) is None:
            return t, 1 - runs[name].completed(t)
        # The mean share would stray from the band, as rare late runs rule it.
        return np.r_[0, band[3]], np.r_[1, np.maximum(1 - band[0], _NONE_LEFT)]

    title = f"bands: {percent(confidence or 0)} of runs, about the median"
    ax = _compare(runs, bands, curve, lambda run, p: 1 - p, title, ax)
    tasks = max(run.job.tasks for run in runs.values())
    ax.set(yscale="log", ylim=(0.5 / tasks, 1.3), ylabel="remaining work, 1 - p")
    return ax


def occupancy(shown: Shown, *, confidence: float | None = 0.9, ax: Axes | None = None) -> Axes:
    """The mean share of the workers that is busy, against time.

    Parameters
    ----------
    shown, confidence, ax
        As for `remaining_work`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sched_theory import forecast
    >>> f = forecast("exponential:10m", tasks=4000, workers=1000)
    >>> occupancy(f).get_ylabel()
    'busy workers (% of 1,000)'
    """

    def busy_when_done(run: Run, p: Floats) -> Floats:
        left = np.minimum((1 - p) * run.job.tasks / run.workers, 1)
        return 100 * (
            np.minimum(left, run.busy(run.makespan(p))) if run.job.overheads.gap else left
        )

    def curve(name: str, t: Floats) -> tuple[Floats, Floats]:
        return t, 100 * runs[name].busy(t)

    # The points crowd at the two ends of the drain, where the curve bends.
    runs, drain = _labelled(shown), np.cos(np.linspace(0, np.pi / 2, _BAND_POINTS)) ** 2
    bands = {name: _band(run, confidence, run.job.active * drain) for name, run in runs.items()}
    title = f"bands: {percent(confidence or 0)} of runs"
    ax = _compare(runs, bands, curve, busy_when_done, title, ax)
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
    forecasts = [item for item in listed if isinstance(item, Forecast)]
    if not forecasts or len(forecasts) < len(listed):
        raise ValueError(f"cannot draw a {type(shown).__name__}: give forecasts, or a post-mortem")
    labels = [forecast.job.describe_order() for forecast in forecasts]
    if len(set(labels)) < len(labels):
        labels = [
            f"{n}: {f.policy}, {f.workers:,} workers, {f.method}"
            for n, f in enumerate(forecasts, 1)
        ]
    return dict(zip(labels, forecasts, strict=True))


def _compare(
    runs: Mapping[str, Run],
    bands: Mapping[str, Floats | None],
    curve: Callable[[str, Floats], tuple[Floats, Floats]],
    at_fraction: Callable[[Run, Floats], Floats],
    title: str,
    ax: Axes | None,
) -> Axes:
    ax = axes(ax)
    # The paper's T_1 may be infinite.
    ends = {name: run.makespan(1 - 1e-3 / run.job.tasks) for name, run in runs.items()}
    late = [min(band[2, -1], 1.5 * ends[name]) for name, band in bands.items() if band is not None]
    longest = 1.05 * max(*ends.values(), *late, 0)
    unit, lines = time_axis(ax, longest, "time"), []
    for (name, run), (colour, dashes, width) in zip(runs.items(), cycle(_LINES), strict=False):
        # The drain can be a sliver of the run, so it gets as many points as the rest.
        drain = np.linspace(run.makespan(0.9), 1.001 * ends[name], _POINTS)
        t, height = curve(name, np.union1d(np.linspace(0, longest, _POINTS), drain))
        lines += ax.plot(t / unit, height, dashes, color=colour, linewidth=width)
        if (band := bands[name]) is not None:
            height = np.maximum(at_fraction(run, band[0]), _NONE_LEFT)
            ax.fill_betweenx(height, *band[1:3] / unit, color=colour, alpha=0.2, linewidth=0)
    legend(ax, lines, list(runs), title if late else "")
    return ax


def _band(run: Run, confidence: float | None, left: Floats, *levels: float) -> Floats | None:
    """For counts of tasks `left`, rows of p, the early and late T_p, and T_p at other `levels`."""
    if confidence is None or not isinstance(run, Forecast):
        return None
    outside, tasks = (1 - checks.confidence(confidence)) / 2, run.tasks
    # The very first ends are too small to see, and their quantiles take the most runs.
    done = np.unique(np.maximum(tasks - left.round(), 1 + tasks // 20))
    levels = outside, 1 - outside, *levels
    try:
        times = [run.makespan(done / tasks, confidence=level) for level in levels]
    except ValueError:  # the paper's equations, too few runs, or too small a pilot
        return None
    # Each end is a step of one task, which shows among the last few.
    return np.vstack([np.c_[done - 1, done].ravel() / tasks, np.repeat(times, 2, axis=1)])
