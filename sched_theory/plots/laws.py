"""Pictures of run times."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ..laws import Law
from ..pilots import Pipeline, Times, evidence_of
from ..pilots.samples import Sample
from ..theory.residuals import residual
from .style import axes, legend, time_axis

_BINS = 120
_SHOWN = 0.999


def runtime_law(times: Times, *, ax: Axes | None = None) -> Axes:
    """The density of the run times, q, and of those in progress at the drain, q_drain.

    Parameters
    ----------
    times
        Anything that `runtimes` takes.
    ax
        Where to draw. By default it is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> runtime_law("gamma:mean=20m,sd=5m").get_xlabel()
    'run time (min)'
    """
    evidence, ax = evidence_of(times).exact, axes(ax)
    law = evidence.law
    edges, unit = _bins(law, evidence.seen.size if isinstance(evidence, Sample) else np.inf, ax)
    curves = (
        (law.cdf, {"fill": True, "color": "#9ab8d8"}),
        (residual(law).drain_cdf, {"color": "k"}),
    )
    handles = [
        # The first bin takes in the tasks of no length.
        ax.stairs(np.diff(cdf(edges[1:]), prepend=0) / np.diff(edges) * unit, edges / unit, **look)
        for cdf, look in curves
    ]
    ax.set_ylabel(f"density (per {_unit_name(ax)})")
    legend(ax, handles, ["all tasks", "tasks in progress"])
    return ax


def residual_law(times: Times, *, ax: Axes | None = None) -> Axes:
    """R, the share of the tasks in progress that end within a time, beside Q for fresh tasks.

    Parameters
    ----------
    times
        Anything that `runtimes` takes.
    ax
        Where to draw. By default it is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> residual_law("gamma:mean=20m,sd=5m").get_xlabel()
    'time still to run (min)'
    """
    r, ax = residual(times), axes(ax)
    longest = 1.05 * max(float(r.ppf(0.99)), float(r.law.ppf(0.99)))
    t, unit = np.linspace(0, longest, 1000), time_axis(ax, longest, "time still to run")
    lines = ax.plot(t / unit, 100 * r.cdf(t), "k-", t / unit, 100 * r.law.cdf(t), "C0--")
    ax.set(ylabel="tasks ended (%)", ylim=(0, 102))
    legend(ax, lines, ["in progress, R", "fresh, Q"])
    return ax


def stage_correlation(stages: Pipeline, *, first: int = 0, ax: Axes | None = None) -> Axes:
    """How often each pair of run times occurs, for one stage and the next.

    Parameters
    ----------
    stages
        A `pipeline` of arrays or of a log.
    first
        The stage on the x axis, counted from 0.
    ax
        Where to draw. By default it is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sched_theory import pipeline
    >>> stage_correlation(pipeline([1, 2, 3], [10, 30, 20])).get_title("left")
    'rank correlation 0.50'
    """
    if not isinstance(stages, Pipeline) or stages.pairs is None:
        raise ValueError("there are no observed pairs: give st.pipeline(...) of arrays or of a log")
    if not 0 <= first < len(stages.stages) - 1:
        raise ValueError(f"first is {first}: give a stage from 0 to {len(stages.stages) - 2}")
    ax, pairs = axes(ax), stages.pairs[:, first : first + 2].T
    reach = [1.05 * float(np.quantile(times, _SHOWN)) or 1.0 for times in pairs]
    unit = time_axis(ax, reach[0], f"run time of stage {first + 1}")
    bins = int(np.clip(np.sqrt(pairs.shape[1]), 15, 240))
    counts, x, y = np.histogram2d(pairs[0], pairs[1], bins, [(0, longest) for longest in reach])
    scale = LogNorm(0.5, max(counts.max(), 2))
    image = ax.pcolormesh(x / unit, y / unit, counts.T, norm=scale, cmap="Greys", rasterized=True)
    ax.figure.colorbar(image, ax=ax, label="pipelines")
    ax.set_ylabel(f"run time of stage {first + 2} ({_unit_name(ax)})")
    ax.set_title(f"rank correlation {stages.correlations[first]:.2f}", loc="left", fontsize="small")
    return ax


def _bins(law: Law, tasks: float, ax: Axes) -> tuple[np.ndarray, float]:
    """Up to the 99.9th percentile, or less where a long tail would squeeze the rest."""
    longest = 1.05 * min(float(law.ppf(_SHOWN)), 8 * max(float(law.ppf(0.9)), law.mean()))
    bins = int(np.clip(np.sqrt(tasks), 10, _BINS))
    return np.linspace(0, longest, bins + 1), time_axis(ax, longest, "run time")


def _unit_name(ax: Axes) -> str:
    return ax.get_xlabel().rpartition("(")[2].rstrip(")")
