"""`size`."""

from pathlib import Path
from typing import Any

import click

from ..._core.display import Summary, as_text
from ...model.machine_files import SCHEDULERS
from ...model.machines import load_machine
from ...sizing import Advice, ArrayAdvice, advise, advise_array
from ...sizing.script_files import SUFFIXES, ScriptFiles
from ..options import OutputOptions, TaskOptions
from ..output import Output, print_result, progress_bar, save_plot, spare_inputs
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
    cores: float | None = option(
        "--cores", type=float, help="For one task. Default: the log's, or 1."
    )
    memory: str | None = option("--memory", help="For one task, as in 16G. Default: the log's.")
    gpus: float | None = option("--gpus", type=float, help="For one task. Default: the log's.")
    commands: str | None = option(
        "--commands", metavar="FILE", help="One task a line. Those that have not run are sized."
    )
    log: str | None = option("--log", metavar="FILE", help="Their task log. Default: the runner's.")
    max_walltime: str | None = option(
        "--max-walltime", help="Longest wall time for one job, as in 6h."
    )


class ScriptOptions(Options):
    system: str | None = option(
        "--script", type=click.Choice(SCHEDULERS, False), help="Print the job's script."
    )
    account: str | None = option("--account", help="The account that it charges.")
    filesystems: str | None = option(
        "--filesystems", help="For PBS: those that the tasks use, as in home:eagle."
    )
    out: Path | None = option(
        "--out",
        type=Output(*SUFFIXES),
        help="Write it to this file, and the scripts of later jobs beside it.",
    )

    def save(
        self, advice: Advice | ArrayAdvice, scripts: list[str], inputs: list[str], as_json: bool
    ) -> list[str]:
        """Write the scripts that are not printed, and say what to do with them."""
        marked = (line for text in scripts for line in text.splitlines())
        notes = [line[2:] for line in dict.fromkeys(marked) if line.startswith("# TODO")]
        if self.out:
            files = ScriptFiles(self.out)
        elif advice.backlog and scripts[1:] and not as_json:
            files = ScriptFiles(Path(f"{Path(advice.backlog.file).stem}.sh"), is_named=False)
        else:
            return notes + ["This is the first job's script; --out writes all."] * bool(scripts[1:])
        # Any other file in the way is kept aside, or else refused.
        spare_inputs([path for path in inputs if not Path(path).is_dir()], self.out)
        return [*advice.save(files, scripts, str(self.system)), *notes]


class BlockTerms(Options):
    workers_per_node: int | None = option(
        "--workers-per-node", type=Count(), help="Default: what fits a node, or 1."
    )
    deadline: str | None = option(
        "--deadline", help="Longest time for all jobs in a row, as in 2d."
    )
    budget: str | None = option("--budget", help="Most node-hours, or as in '9000 core-hours'.")
    max_idle: float | None = option(
        "--max-idle", type=Fraction(), help="Largest idle share, as in 10%."
    )
    max_nodes: int | None = option("--max-nodes", type=Count(), help="Most nodes.")
    policy: str | None = option(
        "--policy",
        help="unordered, two-stage or a sorted queue. Default: unordered, or longest-first "
        "for a table of tasks.",
    )


class SizeRequest(Options):
    array: bool = option(
        "--array", is_flag=True, help="Size a job array, with a limit for each task."
    )
    throttle: int | None = option(
        "--throttle", type=Count(), help="Array tasks that run at once. Default: all."
    )
    script: ScriptOptions
    terms: Terms
    block: BlockTerms
    tasks: TaskOptions
    output: OutputOptions


@command
def size(request: SizeRequest) -> None:
    """Choose nodes, queue and wall time for a campaign.

    TIMES is a pilot's log, or a law such as gamma:mean=37m,sd=12m. Unless told otherwise, the
    advice allows for 2 minutes of start-up, a launcher of 150 tasks a second, and the cores,
    memory, GPUs, failures and launch rate that the log shows.
    """
    tasks, script, for_array = request.tasks, request.script, request.given("throttle")
    order = tasks.order()
    for_both = {name: order.pop(name) for name in order.keys() & {"time_limit"}}
    for_block = request.block.given() | order
    for name in for_block | request.output.given("plot") if request.array else for_array:
        goes = "does not go with" if request.array else "needs"
        raise ValueError(f"{flag(name)} {goes} --array: leave it out")
    for name in () if script.system else script.given():
        raise ValueError(f"{flag(name)} goes with --script: add --script slurm or --script pbs")
    terms = request.terms.given() | tasks.overheads.given() | for_both | for_block | for_array
    if script.system:
        load_machine(request.terms.machine).checked_scheduler(script.system)
    with progress_bar("Sizing"):
        evidence, log = tasks.evidence([request.block.policy or "unordered"])
        advisor = advise_array if request.array else advise
        advice: Advice | ArrayAdvice = advisor(evidence, tasks=tasks.count, **terms)
        save_plot(request.output.plot, lambda plots: plots.advice_figure(advice))
        site = script.given("account", "filesystems")
        scripts = advice.scripts(script.system, **site) if script.system else []
        inputs = [*tasks.inputs, *request.terms.given("commands", "log", "machine").values()]
        notes = script.save(advice, scripts, inputs, request.output.as_json)
        if request.output.as_json:
            texts = {"script": scripts[0], "scripts": scripts} if scripts else {}
            output: Summary | dict[str, Any] = advice.as_dict() | texts
        else:
            answer, *rest = advice.summary()
            output = [answer, "\n".join(notes), *rest, *log]
    if scripts and not script.out and isinstance(output, list):
        # The script alone goes to standard output, so that it can be redirected to a file.
        click.echo(as_text(output) + "\n", err=True)
        click.echo(scripts[0])
    else:
        print_result(output)
