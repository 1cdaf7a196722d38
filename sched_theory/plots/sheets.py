"""Whole figures, as the commands draw them, and a post-mortem as a page."""

import io
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from importlib.resources import files
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._core.display import as_html
from ..forecasting import Backtest, Forecast
from ..logs import TaskLog
from ..pilots import Estimates
from ..report import PostMortem
from ..sizing import Advice
from .laws import residual_law, runtime_law
from .predictions import backtest_margins, predicted_against_true
from .progress import occupancy, remaining_work
from .scaling import sizing
from .timelines import occupancy_timeline, runtime_by_start
from .workflows import stage_timeline, time_against_nodes

PANEL_INCHES = (6.4, 4.0)
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""


def panels(report: PostMortem) -> dict[str, Callable[..., Axes]]:
    """By caption, a function of `ax=` for each picture that the log allows."""
    of_the_log: dict[str, Callable[..., Axes]] = {
        "Occupancy by kind of task and wave": partial(
            occupancy_timeline, report.log, workers=report.workers
        ),
        "Run time against start time": partial(runtime_by_start, report.log),
    }
    if report.measured and report.in_progress:  # the curves would seem to reach the end
        return of_the_log
    return (of_the_log if report.measured else {}) | {
        "Remaining work against time": partial(remaining_work, report),
        "Occupancy against time": partial(occupancy, report),
    }


def report_figure(report: PostMortem) -> Figure:
    """One figure, with the run itself on the left and the comparison on the right.

    Parameters
    ----------
    report
        The result of `postmortem`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from sched_theory import postmortem
    >>> len(report_figure(postmortem("examples/joblog.tsv")).axes)
    4
    """
    return _sheet(list(panels(report).values()))


def forecast_figure(forecasts: Sequence[Forecast]) -> Figure:
    """The run times on the left, and the forecasts of one job on the right.

    Parameters
    ----------
    forecasts
        Forecasts of the same run times, such as one for each policy. A workflow gets its
        `workflow_figure`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from sched_theory import forecast
    >>> f = forecast("exponential:10m", tasks=4000, workers=1000)
    >>> len(forecast_figure([f]).axes)
    4
    """
    if forecasts[0].workflow:
        return workflow_figure(forecasts[0])
    of_the_law = [partial(draw, forecasts[0].evidence) for draw in (runtime_law, residual_law)]
    return _sheet(of_the_law + [partial(draw, forecasts) for draw in (remaining_work, occupancy)])


def trace_figure(trace: TaskLog, workers: int | None = None) -> Figure:
    """One run's occupancy, above its run times.

    Parameters
    ----------
    trace
        The log of a real or simulated run, with start times.
    workers
        N. By default it is what the log states or shows.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from sched_theory import read_log
    >>> len(trace_figure(read_log("examples/joblog.tsv")).axes)
    2
    """
    timeline = partial(occupancy_timeline, trace, workers=workers)
    return _sheet([timeline, partial(runtime_by_start, trace)])


def advice_figure(advice: Advice) -> Figure:
    """The three panels of `sizing` and, for a workflow, its stages beside them.

    Parameters
    ----------
    advice
        The result of `advise`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from sched_theory import advise
    >>> advice = advise("uniform:min=10m,max=20m", tasks=2000, machine="polaris")
    >>> len(advice_figure(advice).axes)
    3
    """
    is_staged = advice.workflow is not None
    figure = Figure((7 + 8 * is_staged, 8), layout="constrained")
    left: Any = figure
    if is_staged:
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(7, 8))[0]
        stage_timeline(advice.forecast, ax=right.subplots())
    sizing(advice, ax=left.subplots(3, sharex=True))
    return figure


def workflow_figure(forecast: Forecast) -> Figure:
    """A workflow's stages on a timeline, beside its time against nodes.

    Parameters
    ----------
    forecast
        Of a workflow.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from sched_theory import forecast
    >>> len(workflow_figure(forecast("examples/trace.txt")).axes)
    2
    """
    figure = Figure((13, 6), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    stage_timeline(forecast, ax=left)
    time_against_nodes(forecast, ax=right)
    return figure


def estimates_figure(estimates: Estimates, confidence: float = 0.95) -> Figure:
    """`predicted_against_true` alone.

    Parameters
    ----------
    estimates
        The result of `estimate`.
    confidence
        The share of tasks that should end within their limits.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from sched_theory import estimate
    >>> e = estimate("examples/history.csv", tasks="examples/new.csv")
    >>> len(estimates_figure(e).axes)
    1
    """
    figure = Figure(PANEL_INCHES, layout="constrained")
    predicted_against_true(estimates, confidence, ax=figure.subplots())
    return figure


def backtest_figure(backtest: Backtest) -> Figure:
    """`backtest_margins` alone.

    Parameters
    ----------
    backtest
        The result of `backtest`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from sched_theory import backtest
    >>> len(backtest_figure(backtest("examples/pilot.csv", workers=32, trials=3)).axes)
    1
    """
    figure = Figure(PANEL_INCHES, layout="constrained")
    backtest_margins(backtest, ax=figure.subplots())
    return figure


def _sheet(drawers: Sequence[Callable[..., Axes]]) -> Figure:
    """Two rows, filled column by column."""
    columns, (width, height) = len(drawers) // 2, PANEL_INCHES
    figure = Figure((columns * width, 2 * height), layout="constrained")
    for draw, ax in zip(drawers, figure.subplots(2, columns, squeeze=False).T.flat, strict=True):
        draw(ax=ax)
    return figure


def report_page(report: PostMortem) -> str:
    """The post-mortem's text, tables and pictures. Names from the log stay text."""
    sections = [_section(title, as_html(parts)) for title, parts in report.sections().items()]
    figures = "\n".join(_figure(caption, draw) for caption, draw in panels(report).items())
    sections.insert(3, _section("Pictures", f'<div class="figures">\n{figures}\n</div>'))
    return _PAGE.format(
        title=escape(f"Post-mortem of {report.log.source}"),
        style=files(__package__).joinpath("page.css").read_text(encoding="utf-8"),
        body="\n".join(sections),
    )


def _section(title: str, html: str) -> str:
    return f"<section>\n<h2>{escape(title)}</h2>\n{html}\n</section>"


def _figure(caption: str, draw: Callable[..., object]) -> str:
    figure, png = Figure(PANEL_INCHES, layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(png, format="png", dpi=170, metadata={"Software": None})
    image = (
        f'<img alt="{caption}" src="data:image/png;base64,{b64encode(png.getvalue()).decode()}">'
    )
    return f"<figure><figcaption>{caption}</figcaption>{image}</figure>"
