"""Options that describe the run times and the overheads."""

from collections.abc import Iterable
from typing import Any

import click

from ..jobs import STAGED
from ..laws import Law, pipeline, runtimes
from ..logs import TaskLog
from ..overheads import LAUNCHERS, OverheadOptions
from ..results import Summary
from .options import Count, Fraction, read_numbers, read_times, several

tail_option = click.option(
    "--tail/--no-tail", default=True, help="Take a log as a pilot (default), or as the exact law."
)
order_options = several(
    click.option(
        "--then", multiple=True, metavar="TIMES", help="A pipeline's next stage; may be repeated."
    ),
    click.option(
        "--correlation",
        type=float,
        help="Between predicted and true run times or, with --then, between the stages.",
    ),
    click.option(
        "--predictions",
        type=click.File(encoding="utf-8-sig"),
        help="For a sorted queue: one number a line, for each completed task of the log.",
    ),
)
overhead_options = several(
    click.option("--startup", help="Time from the job's start to its first task, as in 2m."),
    click.option("--overhead", help="Time added to each task, as in 0.5s."),
    click.option("--launcher", help=f"Tasks a second, or one of {', '.join(LAUNCHERS)}."),
    click.option("--failure", type=Fraction(), help="The chance that an attempt fails."),
    click.option("--retries", type=Count(), help="Retries for a failed task. Default: 3."),
)


def take_model_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the overheads and what the order follows from `options`, and return those given."""
    names = *OverheadOptions.__annotations__, "correlation", "predictions"
    taken = {name: options.pop(name) for name in names}
    if file := taken["predictions"]:
        taken["predictions"] = read_numbers(file)
    return {name: value for name, value in taken.items() if value is not None}


def read_law(
    times: tuple[str, ...],
    tail: bool,
    reading: dict[str, Any],
    model: dict[str, Any],
    policies: Iterable[str],
) -> tuple[Law, Summary]:
    """The law that the arguments give, and what there is to say of their logs.

    With --then the correlation is that of the stages, and is taken out of `model`.
    """
    later = reading.pop("then")
    sources = [read_times(stage, **reading) for stage in (times, *later)]
    if later or set(policies) & set(STAGED):
        between = model.pop("correlation", None) if later else None
        law: Law = pipeline(*sources, correlation=between)
        # A log of stages is meant to mix kinds of task.
        logs = [log.summary()[0] for log in sources if isinstance(log, TaskLog)]
    else:
        law, logs = sources[0], sources[0].summary() if isinstance(sources[0], TaskLog) else []
    return runtimes(law, tail="auto" if tail else None), logs
