"""`backtest`."""

import click

from ... import forecasting
from ...forecasting.backtests import TRIALS
from ..options import LogOptions, OutputOptions
from ..output import print_result, progress_bar, save_plot, spare_inputs
from ..parsing import Count, Fraction, Options, argument, command, option


class BacktestRequest(Options):
    logs: tuple[str, ...] = argument(metavar="LOG...", nargs=-1, required=True)
    workers: int = option(
        "--workers", "-n", type=Count(), required=True, help="Tasks that run at once."
    )
    pilot: tuple[int, ...] = option(
        "--pilot",
        type=Count(),
        multiple=True,
        help="Its size; may be repeated. Default: 50, 100 and 300.",
    )
    tasks: int | None = option(
        "--tasks", "-m", type=Count(), help="The job's size. Default: all the other tasks."
    )
    fraction: float | None = option(
        "--fraction", type=Fraction(), help="Share of the tasks that must finish."
    )
    confidence: float | None = option(
        "--confidence", type=Fraction(), help="How surely they must. Default: 95%."
    )
    trials: int | None = option(
        "--trials", type=Count(), help=f"For each row of the table. Default: {TRIALS}."
    )
    rng: int | None = option("--seed", type=click.IntRange(min=0), help="For the pilots' draws.")
    output: OutputOptions
    reading: LogOptions


@command
def backtest(request: BacktestRequest) -> None:
    """Test how often a pilot's wall time would have held on a past campaign.

    LOG is that campaign's log. Pilots are cut from it, at random and in a row, and each one's
    wall time is held against a run of the other tasks in their real order.
    """
    spare_inputs(request.logs, request.output.plot)
    terms = request.given("workers", "pilot", "tasks", "fraction", "confidence", "trials", "rng")
    with progress_bar("Testing") as progress:
        log = request.reading.read(request.logs)
        result = forecasting.backtest(log, progress=progress, **terms)
        save_plot(request.output.plot, lambda plots: plots.backtest_figure(result))
    plain = "held", "margin", "workers", "fraction", "confidence", "notes"
    document = {name: getattr(result, name) for name in plain} | {"rows": result.rows()}
    print_result(document if request.output.as_json else result.summary() + log.summary())
