"""A job in progress: its past, and a fan for its future."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..forecasting import TimeLeft
from .sheets import PANEL_INCHES
from .style import axes, legend, time_axis

_POINTS = 2000
_BANDS = {"90% of cases": (0.05, 0.2), "50%": (0.25, 0.45)}
_BLUE = "#0b5394"


def time_left(left: TimeLeft, *, log: bool = False, ax: Axes | None = None) -> Axes:
    """The tasks that have yet to end: as they were, and as they will be.

    Parameters
    ----------
    left
        The result of `eta`.
    log
        Use a logarithmic scale, which shows the last few tasks.
    ax
        Where to draw. By default it is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sched_theory import eta
    >>> time_left(eta("examples/running.txt"), ax=Figure().subplots()).get_ylabel()
    'tasks that have yet to end'
    """
    ax, state = axes(ax), left.state
    counts = np.r_[np.geomspace(1, left.tasks, 40), np.linspace(1, left.tasks, 40)]
    to_go = np.unique(counts.round())[::-1]

    def reached(confidence: float) -> np.ndarray:
        """When each count falls by one."""
        p = (left.tasks - to_go + 1) / left.tasks
        return state.elapsed + left.makespan(p, confidence=confidence)

    longest = 1.04 * reached(0.95)[-1]
    limit = left.walltime if left.walltime and left.walltime < 2 * longest else None
    unit = time_axis(ax, max(longest, 1.04 * (limit or 0)))
    some = np.unique(np.linspace(0, len(state.ends), _POINTS).astype(int))
    past = np.r_[np.r_[0, state.ends][some], state.elapsed]
    heights = left.tasks + np.r_[len(state.ends) - some, 0]
    shown: dict[str, Artist] = {}
    (shown["so far"],) = ax.step(past / unit, heights, "black", where="post", linewidth=1.2)
    (shown["median"],) = ax.plot(reached(0.5) / unit, to_go, "--", color=_BLUE)
    for name, (outside, alpha) in _BANDS.items():
        early, late = reached(outside) / unit, reached(1 - outside) / unit
        shown[name] = ax.fill_betweenx(to_go, early, late, color=_BLUE, alpha=alpha, linewidth=0)
    shown["now"] = ax.axvline(state.elapsed / unit, color="grey", linestyle=":")
    if limit:
        shown["wall time"] = ax.axvline(limit / unit, color="#c45500", linestyle="-.")
    ax.set(ylabel="tasks that have yet to end", yscale="log" if log else "linear")
    ax.set_ylim(bottom=1 if log else 0)
    legend(ax, list(shown.values()), list(shown))
    return ax


def eta_figure(left: TimeLeft) -> Figure:
    """`time_left` on both scales.

    Parameters
    ----------
    left
        The result of `eta`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from sched_theory import eta
    >>> [ax.get_yscale() for ax in eta_figure(eta("examples/running.txt")).axes]
    ['linear', 'log']
    """
    figure = Figure((PANEL_INCHES[0], 2 * PANEL_INCHES[1]), layout="constrained")
    for ax, log in zip(figure.subplots(2), (False, True), strict=True):
        time_left(left, log=log, ax=ax)
    return figure
