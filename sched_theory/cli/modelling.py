"""Options that describe the run times and the overheads."""

from typing import Any

import click

from ..laws import Law, runtimes
from ..logs import TaskLog
from ..overheads import LAUNCHERS, OverheadOptions
from ..results import Summary
from .options import Count, Fraction, read_times, several

tail_option = click.option(
    "--tail/--no-tail", default=True, help="Take a log as a pilot (default), or as the exact law."
)
correlation_option = click.option(
    "--correlation", type=float, help="Between predicted and true run times, for a sorted queue."
)
overhead_options = several(
    click.option("--startup", help="Time from the job's start to its first task, as in 2m."),
    click.option("--overhead", help="Time added to each task, as in 0.5s."),
    click.option("--launcher", help=f"Tasks a second, or one of {', '.join(LAUNCHERS)}."),
    click.option("--failure", type=Fraction(), help="The chance that an attempt fails."),
    click.option("--retries", type=Count(), help="Retries for a failed task. Default: 3."),
)


def take_model_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the overheads and the correlation from `options`, and return those given."""
    taken = {name: options.pop(name) for name in (*OverheadOptions.__annotations__, "correlation")}
    return {name: value for name, value in taken.items() if value is not None}


def read_law(times: Any, tail: bool, reading: dict[str, Any]) -> tuple[Law, Summary]:
    """The law that the first argument gives, and what there is to say of its log."""
    source = read_times(times, **reading)
    law = runtimes(source, tail="auto" if tail else None)
    return law, source.summary() if isinstance(source, TaskLog) else []
