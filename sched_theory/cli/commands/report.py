"""`report`."""

from pathlib import Path
from typing import Any

import click

from ...logs import read_log
from ...report import PostMortem, postmortem
from ...report.mortem import FRACTIONS
from ..options import Count, Fraction, json_option, log_options
from ..output import Output, plot_option, print_result, progress_bar, save_plot
from ..overwriting import spare_inputs

_NO_STARTS = "The log has no start times. Give --workers for a forecast and a replay."


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option("--workers", "-n", type=Count(), help="Default: inferred from the log.")
@click.option("--workers-per-node", type=Count(), help="Count in nodes and node-hours.")
@click.option(
    "--fraction",
    "fractions",
    type=Fraction(),
    multiple=True,
    default=FRACTIONS,
    help="Share of the tasks done; may be repeated. Default: 90, 99, 99.9, 99.99 and 100%.",
)
@click.option(
    "--run",
    metavar="NUMBER|all",
    help="Which run, if long pauses part the log. Default: the one with the most work.",
)
@click.option(
    "--html", type=Output(".html", ".htm"), help="Write one page, with its pictures in it."
)
@plot_option
@log_options
@json_option
def report(
    logs: tuple[str, ...],
    workers: int | None,
    workers_per_node: int | None,
    fractions: tuple[float, ...],
    run: str | None,
    html: Path | None,
    plot: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Say where the time of a real run went, and why it differs from the forecast.

    LOG is what a scheduler or workflow engine wrote. Several files, or a folder, make one log.
    """
    spare_inputs(logs, html, plot)
    with progress_bar("Reading the run"):
        log = read_log(logs, **reading)
        if log.start is None and workers is None and not (html or plot):
            document, summary = {"log": log.account()}, [*log.summary(), _NO_STARTS]
        else:
            result = postmortem(
                log,
                workers=workers,
                workers_per_node=workers_per_node,
                p=fractions,
                run=int(run) if run and run.isdecimal() else run,
            )
            _write(result, html, plot)
            document, summary = result.as_dict(), result.summary()
    print_result(document if as_json else summary)


def _write(result: PostMortem, html: Path | None, plot: Path | None) -> None:
    save_plot(plot, lambda plots: plots.report_figure(result))
    if html:
        from ...pages import report_page

        html.write_text(report_page(result), encoding="utf-8", errors="replace")
