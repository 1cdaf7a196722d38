"""The picture of estimates against the times that the history's tasks took."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from .._core.display import percent
from .._core.units import axis_unit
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
