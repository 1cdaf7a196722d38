"""`report`."""

from pathlib import Path

from ...report import postmortem
from ...report.post_mortem import FRACTIONS
from ..options import LogOptions, OutputOptions
from ..output import Output, print_result, progress_bar, save_plot, spare_inputs
from ..parsing import Count, Fraction, Options, argument, command, option

_NO_STARTS = "The log has no start times. Give --workers for a forecast and a replay."


class ReportRequest(Options):
    logs: tuple[str, ...] = argument(metavar="LOG...", nargs=-1, required=True)
    workers: int | None = option(
        "--workers", "-n", type=Count(), help="Default: inferred from the log."
    )
    workers_per_node: int | None = option(
        "--workers-per-node", type=Count(), help="Count in nodes and node-hours."
    )
    p: tuple[float, ...] = option(
        "--fraction",
        type=Fraction(),
        multiple=True,
        default=FRACTIONS,
        help="Share of the tasks done; may be repeated. Default: 90, 99, 99.9, 99.99 and 100%.",
    )
    run: str | None = option(
        "--run",
        metavar="NUMBER|all",
        help="Which run, if the log has several. Default: the one with the most work.",
    )
    html: Path | None = option(
        "--html", type=Output(".html", ".htm"), help="Write one page, with its pictures in it."
    )
    output: OutputOptions
    reading: LogOptions


@command
def report(request: ReportRequest) -> None:
    """Say where the time of a real run went, and why it differs from the forecast.

    LOG is what a scheduler or workflow engine wrote. Several files, or a folder, make one log.
    """
    html, plot, run = request.html, request.output.plot, request.run
    spare_inputs(request.logs, html, plot)
    with progress_bar("Reading the run"):
        log = request.reading.read(request.logs)
        if log.start is None and request.workers is None and not (html or plot):
            document, summary = {"log": log.account()}, [*log.summary(), _NO_STARTS]
        else:
            chosen = int(run) if run and run.isdecimal() else run
            result = postmortem(
                log, run=chosen, **request.given("workers", "workers_per_node", "p")
            )
            save_plot(plot, lambda plots: plots.report_figure(result))
            if html:
                from ...plots.sheets import report_page

                html.write_text(report_page(result), encoding="utf-8", errors="replace")
            document, summary = result.as_dict(), result.summary()
    print_result(document if request.output.as_json else summary)
