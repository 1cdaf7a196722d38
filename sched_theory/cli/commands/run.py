"""`run`."""

import re
import sys
from pathlib import Path
from typing import IO, Any

import click

from ... import runner
from ...pilots.sources import opened
from ...runner.scheduler import RUNNABLE
from ...shell.runlog import default_log
from ..options import read_numbers
from ..output import print_json, status_line
from ..parsing import Count, Fraction, Options, argument, command, option
from ..placing import Placing

_FAILED, _SIGNALLED = 1, 128


class RunRequest(Options):
    file: Path = argument(type=click.Path(dir_okay=False, path_type=Path))
    log: str | None = option(
        "--log", type=click.Path(dir_okay=False), help="Default: FILE's name.tasks.jsonl."
    )
    resume: bool = option(
        "--resume", is_flag=True, help="Go on with the log, without its completed tasks."
    )
    overwrite: bool = option(
        "--overwrite", is_flag=True, help="Replace a job file's outputs if they exist."
    )
    dry_run: bool = option(
        "--dry-run", is_flag=True, help="Print the tasks and, with --times, their forecast."
    )
    times: str | None = option(
        "--times", help="A log or a law of the run times, for --dry-run and --advise."
    )
    policy: str | None = option(
        "--policy", help=f"One of {', '.join(RUNNABLE)}. Default: unordered."
    )
    estimates: IO[str] | None = option(
        "--estimates",
        "--predictions",
        type=click.File(encoding="utf-8-sig"),
        help="For longest-first: estimate's --out file, or a number a line for each pipeline.",
    )
    pilot: int | None = option(
        "--pilot", type=Count(), help="Run only this many pipelines, drawn at random."
    )
    part: str | None = option("--part", help="Run only one of several equal parts, as in 2/5.")
    seed: int = option(
        "--seed", type=click.IntRange(min=0), default=0, help="For the pilot and the shuffle."
    )
    shuffle: bool = option(
        "--shuffle", is_flag=True, help="Take the pipelines in random order, as advice assumes."
    )
    stop_at: float = option(
        "--stop-at", type=Fraction(), default=1.0, help="Stop when this share has completed."
    )
    retries: int = option(
        "--retries", type=Count(), default=0, help="For a failed task. Default: 0."
    )
    time_limit: str | None = option("--time-limit", help="For each attempt at a task, as in 2h.")
    per_pipeline: bool = option(
        "--per-pipeline",
        is_flag=True,
        help="That limit is for all stages together, and is not followed by a retry.",
    )
    database: str | None = option(
        "--database",
        envvar="SCHED_THEORY_DATABASE",
        show_envvar=True,
        help="A command that takes a job file's query, and prints one path a line.",
    )
    as_json: bool = option("--json", is_flag=True, help="Print JSON, in seconds.")
    placing: Placing


@command
def run(request: RunRequest) -> None:
    """Run pipelines of shell commands, or an MPD-Scheduler job file, on Parsl.

    FILE is XML, or has one pipeline a line with tabs between its stages. The exit status is 1 if
    a task failed, and 2 if the input was refused and nothing ran.
    """
    if request.times and not (request.dry_run or request.placing.advise):
        raise ValueError("--times goes with --dry-run or --advise: add one, or leave it out")
    log, times = request.log or default_log(request.file), opened(request.times)
    policy = request.policy or ("longest-first" if request.estimates else "unordered")
    with status_line("planning"):
        plan = runner.read_plan(request.file, database=request.database, resume=request.resume)
    if request.estimates:
        plan = plan.with_estimates(read_numbers(request.estimates))
    order: dict[str, Any] = {"policy": policy, "pilot": request.pilot, "rng": request.seed}
    order["part"] = None if request.part is None else _part(request.part)
    order["shuffle"] = request.shuffle or request.placing.advise
    previewed: dict[str, Any] = order | {"resume_from": log if request.resume else None}
    # With the fraction given, advice never adds a second job of its own accord.
    terms = {"fraction": request.stop_at} | request.given("time_limit")
    plan = request.placing.applied(
        plan, lambda: runner.preview(plan, **previewed).tasks, times, policy, terms
    )
    if request.dry_run:
        _print_preview(runner.preview(plan, times, **previewed), request.as_json)
        return
    rules = request.given("resume", "stop_at", "retries", "time_limit", "overwrite")
    is_advised_limit = request.placing.advise and request.time_limit is not None
    rules["per_pipeline"] = request.per_pipeline or is_advised_limit
    try:
        with status_line("starting") as show:
            report = runner.run(plan, log, progress=show, **order, **rules)
        status = 0 if report.ok else _FAILED
    except runner.Interrupted as stop:
        report, status = stop.report, _SIGNALLED + stop.signal
    if request.as_json:
        print_json(report.rows()[0])
    else:
        click.echo(report)
    sys.exit(status)


def _part(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,12})/(\d{1,12})", text.strip())):
        raise ValueError(f"--part is {text!r}: write it like 2/5, for the second of five")
    return int(match[1]), int(match[2])


def _print_preview(preview: runner.Preview, as_json: bool) -> None:
    if as_json:
        ends = preview.ends if preview.forecasts else None
        print_json({"tasks": preview.rows(), "ends": ends, "existing": list(preview.existing)})
    else:
        click.echo(preview)
