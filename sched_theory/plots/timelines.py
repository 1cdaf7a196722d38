"""A run from its own log, as in Fig. 4 of Wester, Tummalapalli and Simpson."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.units import axis_unit
from ..logs import Outcome, TaskLog
from ..report.timeline import sizes, timed
from ..timeline import as_log
from ..timeline.occupancy import Occupancy, arrivals
from ..timeline.reading import Place
from .style import LOOKS, axes, legend, shown_kinds, time_axis

_BINS = 600
_SHADES = (0.4, 0.55, 0.7, 0.85, 1.0)
_MOST_POINTS = 20_000
_LONGEST_SHOWN = 200
_MEDIANS = 40
_LEAST_FOR_A_MEDIAN = 15


def occupancy_timeline(
    log: TaskLog | Place, *, workers: int | None = None, ax: Axes | None = None
) -> Axes:
    """The share of the workers that is busy, stacked by kind of task and shaded by wave.

    A task's wave is the number of its kind that its worker has run before. Where the log names no
    workers, each N tasks of a kind are a wave. The shades repeat after five waves.

    Parameters
    ----------
    log
        A log with start times, or its path.
    workers
        N. By default it is what the log states or shows.
    ax
        Where to draw. By default it is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> occupancy_timeline("examples/joblog.tsv", workers=16).get_ylabel()
    'busy workers (% of 16)'
    """
    log, start, end = timed(as_log(log))
    if workers is None:
        workers = log.workers or len(arrivals(start, end, log.worker, sizes(log)))
    workers = checks.count(workers, "workers")
    kind, labels = shown_kinds(log)
    wave = _waves(start, kind, log.worker, workers)
    per_shade = 1 + int(wave.max()) // (4 * len(_SHADES))  # more bands would be a blur
    band = wave // per_shade
    bands = int(band.max()) + 1
    edges = np.linspace(0, end.max() or 1, _BINS + 1)
    layers, size = kind * bands + band, sizes(log)

    ax = axes(ax)
    x, floor = edges / time_axis(ax, end.max()), np.zeros_like(edges)
    for layer in np.flatnonzero(np.bincount(layers, end - start)):
        in_layer = layers == layer
        work = Occupancy(
            start[in_layer], end[in_layer], None if size is None else size[in_layer]
        ).work(edges)
        look, shade = LOOKS[layer // bands], _SHADES[layer % bands % len(_SHADES)]
        colour = 1 - shade * (1 - np.array(to_rgb(look.colour)))
        top = floor + np.pad(np.diff(work) / edges[1] * 100 / workers, (0, 1), "edge")
        ax.fill_between(x, floor, top, step="post", fc=colour, hatch=look.hatch, ec="w", lw=0)
        floor = top
    ax.set(ylabel=f"busy workers (% of {workers:,})", ylim=(0, 102))
    handles = [Patch(fc=look.colour, hatch=look.hatch, ec="w") for look in LOOKS[: len(labels)]]
    waves = "wave" if per_shade == 1 else f"{per_shade:,} waves"
    legend(ax, handles, labels, title=f"a new shade for each {waves}")
    return ax


def runtime_by_start(log: TaskLog | Place, *, ax: Axes | None = None) -> Axes:
    """Each task's run time against its start, with a running median for each kind.

    Of a large log it draws a sample of the tasks, and the longest.

    Parameters
    ----------
    log
        A log with start times, or its path.
    ax
        Where to draw. By default it is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> runtime_by_start("examples/joblog.tsv").get_ylabel()
    'run time (s)'
    """
    log, start, end = timed(as_log(log))
    kind, labels = shown_kinds(log)
    ax = axes(ax)
    x = start / time_axis(ax, end.max(), "start time")
    unit, unit_name = axis_unit(log.elapsed.max())
    y = log.elapsed / unit
    drawn, completed = _thinned(y), log.has(Outcome.COMPLETED)
    size = float(np.clip(8000 / drawn.sum(), 1.5, 16))
    handles = []
    for k, look in enumerate(LOOKS[: len(labels)]):
        mine = completed & (kind == k)
        points = x[mine & drawn], y[mine & drawn]
        ax.scatter(*points, size, look.colour, marker=look.marker, alpha=0.5, lw=0, rasterized=True)
        halo = [withStroke(linewidth=3.5, foreground="white")]
        ax.plot(*_medians(x[mine], y[mine]), look.dashes, c="black", lw=1.3, path_effects=halo)
        handles.append(Line2D([], [], c="k", ls=look.dashes, marker=look.marker, mfc=look.colour))
    if (others := drawn & ~completed).any():
        ax.scatter(x[others], y[others], size + 6, "#b00020", marker="x", lw=0.7, rasterized=True)
        handles.append(Line2D([], [], c="#b00020", ls="", marker="x"))
        labels.append("failed or censored")
    if y.max() > 30 * np.median(y) > 0:
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
    ax.set_ylabel(f"run time ({unit_name})")
    legend(ax, handles, labels, title="lines are running medians")
    return ax


def _waves(start: Floats, kind: Ints, worker: Ints | None, workers: int) -> Ints:
    group = kind if worker is None else worker * len(LOOKS) + kind
    order = np.lexsort((start, group))
    sizes = np.bincount(group)
    earlier = np.empty_like(order)
    earlier[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return earlier // workers if worker is None else earlier


def _thinned(durations: Floats) -> NDArray[np.bool_]:
    if len(durations) <= _MOST_POINTS:
        return np.full(len(durations), True)
    # A fixed stride could keep step with the stages of a pipeline; the golden ratio cannot.
    drawn = np.arange(len(durations)) * (5**0.5 - 1) / 2 % 1 < _MOST_POINTS / len(durations)
    drawn[np.argpartition(durations, -_LONGEST_SHOWN)[-_LONGEST_SHOWN:]] = True
    return drawn


def _medians(x: Floats, y: Floats) -> tuple[list[float], list[float]]:
    if not (count := min(len(x) // _LEAST_FOR_A_MEDIAN, _MEDIANS)):
        return [], []
    windows = np.array_split(np.argsort(x, kind="stable"), count)
    return [float(np.median(x[w])) for w in windows], [float(np.median(y[w])) for w in windows]
