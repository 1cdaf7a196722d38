"""All the pictures of a post-mortem."""

from collections.abc import Callable
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..report import PostMortem
from .progress import occupancy, remaining_work
from .timelines import occupancy_timeline, runtime_by_start

PANEL_INCHES = (6.4, 4.0)


def panels(report: PostMortem) -> dict[str, Callable[..., Axes]]:
    """By caption, a function of `ax=` for each picture that the log allows."""
    of_the_log: dict[str, Callable[..., Axes]] = {
        "Occupancy by kind of task and wave": partial(
            occupancy_timeline, report.log, workers=report.workers
        ),
        "Run time against start time": partial(runtime_by_start, report.log),
    }
    return (of_the_log if report.measured else {}) | {
        "Remaining work against time": partial(remaining_work, report),
        "Occupancy against time": partial(occupancy, report),
    }


def report_figure(report: PostMortem) -> Figure:
    """One figure, with the run itself on the left and the comparison on the right."""
    drawers = list(panels(report).values())
    columns, (width, height) = len(drawers) // 2, PANEL_INCHES
    figure = Figure((columns * width, 2 * height), layout="constrained")
    for draw, ax in zip(drawers, figure.subplots(2, columns, squeeze=False).T.flat, strict=True):
        draw(ax=ax)
    return figure
