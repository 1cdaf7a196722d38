"""`run`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import click

from ... import runner
from ...runner.agenda import POLICIES
from ..options import Count, Fraction, json_option, read_numbers, read_times
from ..output import print_json
from ..placing import placed, placing_options
from ..status import status_line

_FAILED, _SIGNALLED = 1, 128


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--log", type=click.Path(dir_okay=False), help="Default: FILE's name.tasks.jsonl.")
@click.option("--resume", is_flag=True, help="Go on with the log, without its completed tasks.")
@click.option("--overwrite", is_flag=True, help="Replace a job file's outputs if they exist.")
@click.option("--dry-run", is_flag=True, help="Print the tasks and, with --times, their forecast.")
@click.option("--times", help="A log or a law of the run times, for --dry-run and --advise.")
@click.option("--policy", help=f"One of {', '.join(POLICIES)}. Default: unordered.")
@click.option(
    "--estimates",
    "--predictions",
    type=click.File(encoding="utf-8-sig"),
    help="For longest-first: one number a line, for each pipeline.",
)
@click.option("--pilot", type=Count(), help="Run only this many pipelines, drawn at random.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the pilot's draw.")
@click.option("--stop-at", type=Fraction(), default=1.0, help="Stop when this share has completed.")
@click.option("--retries", type=Count(), default=0, help="For a failed task. Default: 0.")
@click.option("--time-limit", help="For each attempt at a task, as in 2h.")
@click.option(
    "--database",
    envvar="SCHED_THEORY_DATABASE",
    show_envvar=True,
    help="A command that takes a job file's query, and prints one path a line.",
)
@placing_options
@json_option
def run(
    file: Path,
    log: str | None,
    resume: bool,
    dry_run: bool,
    times: str | None,
    policy: str | None,
    estimates: IO[str] | None,
    pilot: int | None,
    seed: int,
    database: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run pipelines of shell commands, or an MPD-Scheduler job file, on Parsl.

    FILE is XML, or has one pipeline a line with tabs between its stages. The exit status is 1 if
    a task failed, and 2 if the input was refused and nothing ran.
    """
    if times and not (dry_run or options["advise"]):
        raise ValueError("--times goes with --dry-run or --advise: add one, or leave it out")
    log = log or f"{file.stem}.tasks.jsonl"
    policy = policy or ("longest-first" if estimates else "unordered")
    rules = {name: options.pop(name) for name in ("stop_at", "retries", "time_limit", "overwrite")}
    law = read_times(times) if times else None
    with status_line("planning"):
        plan = runner.read_plan(file, database=database, resume=resume)
    if estimates:
        plan = plan.with_estimates(read_numbers(estimates))
    order: dict[str, Any] = {"policy": policy, "pilot": pilot, "rng": seed}
    previewed: dict[str, Any] = order | {"resume_from": log if resume else None}
    plan = placed(plan, lambda: runner.preview(plan, **previewed).tasks, law, policy, **options)
    if dry_run:
        _print_preview(runner.preview(plan, law, **previewed), as_json)
        return
    try:
        with status_line("starting") as show:
            report = runner.run(plan, log, resume=resume, progress=show, **order, **rules)
        status = 0 if report.ok else _FAILED
    except runner.Interrupted as stop:
        report, status = stop.report, _SIGNALLED + stop.signal
    if as_json:
        print_json(asdict(report) | {"log": str(report.log)})
    else:
        click.echo(report)
    sys.exit(status)


def _print_preview(preview: runner.Preview, as_json: bool) -> None:
    if not as_json:
        click.echo(preview)
        return
    fields = "name", "job", "stage", "pipeline", "command", "output"
    tasks = [{name: getattr(task, name) for name in fields} for task in preview.tasks]
    ends = preview.ends if preview.forecasts else None
    print_json({"tasks": tasks, "ends": ends, "existing": list(preview.existing)})
