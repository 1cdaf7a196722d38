"""`eta`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from time import process_time, sleep

import click

from ...forecasting import in_progress
from ...pilots import Times
from ...pilots.so_far import TooEarly
from ...pilots.sources import opened
from ...timeline.snapshots import JobFinished
from ..options import LogOptions, OutputOptions, StageOptions
from ..output import print_result, progress_bar, save_plot, spare_inputs
from ..parsing import Count, Fraction, Options, argument, command, option

_POLL_SECONDS = 2.0
_RESTS = 10
"""After each forecast, --watch rests for this many times as long as it took."""


class EtaRequest(Options):
    logs: tuple[str, ...] = argument(metavar="LOG...", nargs=-1, required=True)
    tasks: int | None = option(
        "--tasks", "-m", type=Count(), help="In the whole job. Default: those in the log."
    )
    workers: int | None = option(
        "--workers", "-n", type=Count(), help="Default: inferred from the log."
    )
    walltime: str | None = option("--walltime", help="The job's limit, from its start, as in 8h.")
    now: str | None = option("--now", help="A date, or 'now'. Default: the log's last time.")
    confidence: float = option(
        "--confidence", type=Fraction(), default=0.95, help="Of the late end. Default: 95%."
    )
    pilot: str | None = option(
        "--pilot", metavar="TIMES", help="An earlier log or a law; for a workflow, an earlier run."
    )
    estimates: str | None = option(
        "--estimates", metavar="FILE", help="A time for each task, in the order of the queue."
    )
    runs: int | None = option("--runs", type=Count(), help="Simulations. Default: up to 1,000.")
    watch: bool = option("--watch", is_flag=True, help="Answer again whenever the log grows.")
    output: OutputOptions
    stages: StageOptions
    reading: LogOptions


@command
def eta(request: EtaRequest) -> None:
    """Say when a running job will end, and whether it will make its wall time.

    LOG is what its scheduler or workflow engine has written so far.
    """
    others = request.pilot, request.estimates, request.stages.dag
    spare_inputs([*request.logs, *others], request.output.plot)
    try:
        (_follow if request.watch else _answer)(request, _pilot(request))
    except JobFinished as finished:
        click.echo(json.dumps({"finished": True}) if request.output.as_json else finished)


def _pilot(request: EtaRequest) -> Times | None:
    """Read once, however often the answer is given. --scale is left to `eta`."""
    pilot = None if request.pilot is None else opened(request.pilot)
    return replace(request.stages, scale=None).corrected(pilot)


def _answer(request: EtaRequest, pilot: Times | None) -> None:
    options = request.given("tasks", "workers", "walltime", "now", "estimates", "runs")
    options |= {"pilot": pilot, "scale": request.stages.scale}
    with progress_bar("Forecasting"):
        left = in_progress.eta(request.reading.read(request.logs), **options)
        result = (left.as_dict if request.output.as_json else left.summary)(request.confidence)
        save_plot(request.output.plot, lambda plots: plots.eta_figure(left))
    if request.watch and request.output.as_json:
        click.echo(json.dumps(result))  # one line each, for a script that follows
    else:
        print_result(result)


def _follow(request: EtaRequest, pilot: Times | None) -> None:
    """Until the job has finished. A log that is being rewritten may be unreadable for a moment."""
    has_answered = False
    while True:
        seen, began = _sizes(request.logs), process_time()
        try:
            _answer(request, pilot)
            has_answered = True
            click.echo("" if request.output.as_json else "\n", nl=False)
        except ValueError as error:
            if isinstance(error, JobFinished) or not (has_answered or isinstance(error, TooEarly)):
                raise
            click.echo(f"Waiting: {error}", err=True)
        sleep(max(_RESTS * (process_time() - began), _POLL_SECONDS))
        while _sizes(request.logs) == seen:
            sleep(_POLL_SECONDS)


def _sizes(logs: Sequence[str]) -> list[tuple[int, int]]:
    paths = [Path(log).expanduser() for log in logs]
    states = [file.stat() for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return [(state.st_size, state.st_mtime_ns) for state in states]
