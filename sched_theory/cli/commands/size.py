"""`size`."""

from pathlib import Path
from typing import Any

import click

from ... import checks
from ...jobs import POLICIES
from ...results import as_text
from ...sizing import Advice, ArrayAdvice, advise, advise_array
from ...sizing.scripts import SYSTEMS
from ..modelling import (
    order_options,
    overhead_options,
    read_law,
    tail_option,
    take_model_options,
)
from ..options import Count, Fraction, json_option, log_options
from ..output import plot_option, print_result, progress_bar, save_plot

_FOR_BOTH = ("tasks", "machine", "queue", "fraction", "confidence", "max_walltime")
_FOR_NODES = ("workers_per_node", "max_nodes", "deadline", "budget", "max_idle", "policy")


@click.command()
@click.argument("times", nargs=-1, required=True)
@click.option("--tasks", "-m", type=Count(), help="Tasks in the campaign. Default: the log's.")
@click.option("--machine", help="aurora, polaris, frontier, or a TOML file of queue rules.")
@click.option("--queue", help="Keep to this queue. Default: any production queue.")
@click.option("--workers-per-node", type=Count(), help="Default: what fits a node, or 1.")
@click.option("--fraction", type=Fraction(), help="Share of the tasks that must finish.")
@click.option("--confidence", type=Fraction(), help="How surely they must. Default: 95%.")
@click.option("--max-walltime", help="Longest wall time for one job, as in 6h.")
@click.option("--deadline", help="Longest time for all jobs in a row, as in 2d.")
@click.option("--budget", help="Most expected node-hours.")
@click.option("--max-idle", type=Fraction(), help="Largest idle share, as in 10%.")
@click.option("--max-nodes", type=Count(), help="Most nodes.")
@click.option("--policy", help="unordered (default), two-stage, or a sorted queue.")
@order_options
@overhead_options
@click.option("--array", is_flag=True, help="Size a job array, with a limit for each task.")
@click.option("--throttle", type=Count(), help="Array tasks that run at once. Default: all.")
@click.option("--script", type=click.Choice(SYSTEMS, False), help="Print only the job's header.")
@plot_option
@tail_option
@log_options
@json_option
def size(
    times: tuple[str, ...],
    array: bool,
    script: str | None,
    plot: Path | None,
    tail: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Choose nodes, queue and wall time for a campaign.

    TIMES is a pilot's log, or a law such as gamma:mean=37m,sd=12m. Unless told otherwise, the
    advice allows for 2 minutes of start-up, a launcher of 150 tasks a second, and the failures
    that the log shows.
    """
    asked = {name: options.pop(name) for name in (*_FOR_BOTH, *_FOR_NODES, "throttle")}
    asked = {k: v for k, v in asked.items() if v is not None} | take_model_options(options)
    misplaced = (*_FOR_NODES, "correlation", "predictions", "plot") if array else ("throttle",)
    for name in misplaced:
        if name in asked or (name == "plot" and plot):
            advice_for = "does not go with" if array else "needs"
            raise ValueError(f"--{name.replace('_', '-')} {advice_for} --array: leave it out")
    policy = checks.choice(asked.get("policy", "unordered"), POLICIES, "policy")
    with progress_bar("Sizing"):
        law, log = read_law(times, tail, options, asked, [policy])
        advice: Advice | ArrayAdvice = (advise_array if array else advise)(law, **asked)
        save_plot(plot, lambda plots: plots.advice_figure(advice))
        header = {"script": advice.script(script)} if script else {}
        output = advice.as_dict() | header if as_json else [*log, *advice.summary()]
    if header and isinstance(output, list):
        # The header alone goes to standard output, so that it can be redirected to a file.
        click.echo(as_text(output) + "\n", err=True)
        click.echo(header["script"])
    else:
        print_result(output)
