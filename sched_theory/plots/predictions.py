"""Pictures of what was foretold, against what happened."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from .._core.display import percent
from .._core.units import axis_unit
from ..forecasting.backtests import AT_RANDOM, Backtest
from ..pilots import Estimates
from .style import LOOKS, axes, legend

_MOST_POINTS = 5000


def predicted_against_true(
    estimates: Estimates, confidence: float = 0.95, *, ax: Axes | None = None
) -> Axes:
    """Each task of the history, as predicted by a model that had not seen it, with its limit.

    Parameters
    ----------
    estimates
        The result of `estimate`.
    confidence
        The share of tasks that should end within their limits.
    ax
        Where to draw. By default it is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sched_theory import estimate
    >>> e = estimate("examples/history.csv", tasks="examples/new.csv")
    >>> predicted_against_true(e).get_ylabel()
    'true run time (min)'
    """
    fit, ax = estimates.fit, axes(ax)
    limits = fit.held_out.at(fit.ratio_at(confidence))
    medians = fit.held_out.at(fit.held_out.ratio.isf(0.5))
    is_over, (unit, name) = fit.observed > limits, axis_unit(3 * float(np.median(fit.observed)))
    shown = np.zeros(len(limits), bool)
    shown[:: -(-len(limits) // _MOST_POINTS)] = True

    def points(rows: np.ndarray, times: np.ndarray, colour: str, marker: str) -> Artist:
        x, y = medians[rows] / unit, times[rows] / unit
        return ax.scatter(x, y, s=12, color=colour, marker=marker, linewidths=0.7, alpha=0.7)

    handles: list[Artist] = [
        points(shown & ~is_over, fit.observed, LOOKS[0].colour, "."),
        points(shown & is_over, fit.observed, LOOKS[1].colour, "^"),
        points(shown, limits, "#555555", "_"),
    ]
    ax.set(xscale="log", yscale="log")
    ax.set(xlabel=f"predicted median ({name})", ylabel=f"true run time ({name})")
    ends = np.array([medians.min(), medians.max()]) / unit
    handles += ax.plot(ends, ends, "k-", linewidth=0.7)
    over = f"over it ({is_over.mean():.1%})"
    legend(ax, handles, ["within its limit", over, f"{percent(confidence)} limit", "equal"])
    return ax


def backtest_margins(backtest: Backtest, *, ax: Axes | None = None) -> Axes:
    """Each trial's wall time over the real time, under the share that held. Below 1, it failed.

    Parameters
    ----------
    backtest
        The result of `backtest`.
    ax
        Where to draw. By default it is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sched_theory import backtest
    >>> backtest_margins(backtest("examples/pilot.csv", workers=32, trials=3)).get_ylabel()
    '95% wall time over the real time'
    """
    ax, sizes, handles = axes(ax), list(backtest.tasks), {}
    for row, margins in zip(backtest.rows(), backtest.margins.values(), strict=True):
        is_second = row["drawn"] != AT_RANDOM
        look, centre = LOOKS[is_second], sizes.index(row["pilot"]) + 0.4 * is_second - 0.2
        x = centre + np.linspace(-0.13, 0.13, len(margins))
        handles[f"drawn {row['drawn']}"] = ax.scatter(
            x, np.sort(margins), s=12, color=look.colour, marker=look.marker, linewidths=0
        )
        top = ax.get_xaxis_transform()
        ax.text(centre, 0.98, f"{row['held']:.0%}\nheld", transform=top, ha="center", va="top")
    ax.axhline(1, color="k", linewidth=0.7)
    ax.set_yscale("log")
    ax.margins(y=0.2)
    low, high = ax.get_ylim()
    steps = (
        (1,)
        if high > 300 * low
        else (1, 2, 5)
        if high > 5 * low
        else np.arange(1, 10, 0.5).tolist()
    )
    ax.yaxis.set_major_locator(LogLocator(subs=steps))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")
    ax.set_xticks(range(len(sizes)), [f"{size:,}" for size in sizes])
    ax.set(xlabel="tasks in the pilot", xlim=(-0.5, len(sizes) - 0.5))
    ax.set_ylabel(f"{percent(backtest.confidence)} wall time over the real time")
    legend(ax, list(handles.values()), list(handles))
    return ax
