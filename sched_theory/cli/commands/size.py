"""`size`."""

import click

from ..._core.display import as_text
from ...model.machines import SCHEDULERS
from ...sizing import Advice, ArrayAdvice, advise, advise_array
from ..options import OutputOptions, TaskOptions
from ..output import print_result, progress_bar, save_plot
from ..parsing import Count, Fraction, Options, command, flag, option


class Terms(Options):
    """The keywords that `advise` and `advise_array` share."""

    machine: str | None = option(
        "--machine", help="aurora, polaris, frontier, or a TOML file of queue rules."
    )
    queue: str | None = option("--queue", help="Keep to this queue. Default: any production queue.")
    fraction: float | None = option(
        "--fraction", type=Fraction(), help="Share of the tasks that must finish."
    )
    confidence: float | None = option(
        "--confidence", type=Fraction(), help="How surely they must. Default: 95%."
    )
    max_walltime: str | None = option(
        "--max-walltime", help="Longest wall time for one job, as in 6h."
    )


class BlockTerms(Options):
    workers_per_node: int | None = option(
        "--workers-per-node", type=Count(), help="Default: what fits a node, or 1."
    )
    deadline: str | None = option(
        "--deadline", help="Longest time for all jobs in a row, as in 2d."
    )
    budget: str | None = option("--budget", help="Most expected node-hours.")
    max_idle: float | None = option(
        "--max-idle", type=Fraction(), help="Largest idle share, as in 10%."
    )
    max_nodes: int | None = option("--max-nodes", type=Count(), help="Most nodes.")
    policy: str | None = option(
        "--policy", help="unordered (default), two-stage, or a sorted queue."
    )


class SizeRequest(Options):
    array: bool = option(
        "--array", is_flag=True, help="Size a job array, with a limit for each task."
    )
    throttle: int | None = option(
        "--throttle", type=Count(), help="Array tasks that run at once. Default: all."
    )
    script: str | None = option(
        "--script", type=click.Choice(SCHEDULERS, False), help="Print only the job's header."
    )
    terms: Terms
    block: BlockTerms
    tasks: TaskOptions
    output: OutputOptions


@command
def size(request: SizeRequest) -> None:
    """Choose nodes, queue and wall time for a campaign.

    TIMES is a pilot's log, or a law such as gamma:mean=37m,sd=12m. Unless told otherwise, the
    advice allows for 2 minutes of start-up, a launcher of 150 tasks a second, and the failures
    that the log shows.
    """
    tasks, for_array = request.tasks, request.given("throttle")
    for_block = request.block.given() | tasks.order()
    for name in for_block | request.output.given("plot") if request.array else for_array:
        goes = "does not go with" if request.array else "needs"
        raise ValueError(f"{flag(name)} {goes} --array: leave it out")
    terms = request.terms.given() | tasks.overheads.given() | for_block | for_array
    with progress_bar("Sizing"):
        evidence, log = tasks.evidence([request.block.policy or "unordered"])
        advisor = advise_array if request.array else advise
        advice: Advice | ArrayAdvice = advisor(evidence, tasks=tasks.count, **terms)
        save_plot(request.output.plot, lambda plots: plots.advice_figure(advice))
        header = {"script": advice.script(request.script)} if request.script else {}
        output = advice.as_dict() | header if request.output.as_json else [*log, *advice.summary()]
    if header and isinstance(output, list):
        # The header alone goes to standard output, so that it can be redirected to a file.
        click.echo(as_text(output) + "\n", err=True)
        click.echo(header["script"])
    else:
        print_result(output)
