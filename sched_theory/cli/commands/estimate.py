"""`estimate`."""

from pathlib import Path

from ... import pilots
from ..._core import checks
from ..options import LogOptions, OutputOptions, feature_option
from ..output import Output, print_result, progress_bar, save_plot, spare_inputs
from ..parsing import CountOrTable, Fraction, Options, argument, command, option


class EstimateRequest(Options):
    history: tuple[str, ...] = argument(nargs=-1, required=True)
    tasks: int | Path = option(
        "--tasks",
        "-m",
        type=CountOrTable(),
        default=1,
        help="The tasks to come: a table of their features, or just their number.",
    )
    features: tuple[str, ...] = feature_option()
    confidence: float = option(
        "--confidence", type=Fraction(), default=0.95, help="How often a limit holds. Default: 95%."
    )
    out: Path | None = option(
        "--out", type=Output(".csv"), help="Write the table of tasks here, with the estimates."
    )
    reading: LogOptions
    output: OutputOptions


@command
def estimate(request: EstimateRequest) -> None:
    """Give each task a run time, a limit and a place in the queue.

    HISTORY is a log of tasks that have run. Its columns that the table of tasks has too, such as
    the size of the input, are what the estimates are learnt from.
    """
    level = checks.confidence(request.confidence)
    spare_inputs([*request.history, str(request.tasks)], request.out, request.output.plot)
    with progress_bar("Learning"):
        history = request.reading.read(request.history)
        estimates = pilots.estimate(
            history,
            tasks=request.tasks,
            features=request.features or None,
            decimal=request.reading.decimal,
        )
        estimates.fit.ratio_at(level)  # a confidence that the history cannot support is an error
        if request.out:
            estimates.write(request.out, level)
        save_plot(request.output.plot, lambda plots: plots.estimates_figure(estimates, level))
        totals = "features", "left_out", "explained", "extrapolated", "novel", "reruns", "reserved"
        output = (
            {name: getattr(estimates, name) for name in totals} | {"tasks": estimates.rows(level)}
            if request.output.as_json
            else estimates.summary(level)
        )
    print_result(output)
