"""Arguments and options that commands share."""

import functools
import re
from collections.abc import Callable
from typing import IO, Any

import click

from ..laws import Times, is_path
from ..logs import CLOCKS, DATE_ORDERS, FORMATS, read_log

Command = Callable[..., Any]


class Count(click.ParamType):  # type: ignore[type-arg]
    """A whole number, also written 104,448 or 1e9."""

    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = re.sub(r",(?=\d{3}(,|$))", "", str(value))
        try:
            number = float(text)
        except ValueError:
            self.fail(f"{value!r} is not a number: write it like 104448 or 1e6", param, ctx)
        return int(number) if number.is_integer() else number


class Fraction(click.ParamType):  # type: ignore[type-arg]
    """A share, written 0.99 or 99%."""

    name = "fraction"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = str(value).strip()
        try:
            return float(f"{text[:-1]}e-2" if text.endswith("%") else text)
        except ValueError:
            self.fail(f"{value!r} is not a fraction: write it like 0.99 or 99%", param, ctx)


def several(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator that applies these, so that they are listed in this order."""
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


log_options = several(
    click.option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        help="The log's format. Default: recognised from its content.",
    ),
    click.option(
        "--name",
        "--stage",
        multiple=True,
        metavar="PATTERN",
        help="Keep the log's tasks with this name or stage; * is a wildcard. May be repeated.",
    ),
    click.option("--column", help="The log's column of run times."),
    click.option("--unit", help="The unit of the log's run times, such as ms or h."),
    click.option("--stamp-unit", help="The unit of its start and end times, if they are numbers."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The log's decimal mark."),
    click.option("--clock", type=click.Choice(CLOCKS), help="How to read 1:30 in the log."),
    click.option("--dates", type=click.Choice(DATE_ORDERS), help="How to read 01/02/2024 in it."),
    click.option("--timezone", help="The zone of its dates, such as Europe/Berlin or UTC."),
    click.option(
        "--success",
        multiple=True,
        metavar="STATUS",
        help="A status in the log that means completed. May be repeated.",
    ),
    click.option("--steps/--jobs", default=None, help="For sacct: which of these are the tasks."),
    click.option("--cached", is_flag=True, help="For Nextflow: count cached tasks too."),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, in seconds.")


def read_times(argument: str | tuple[str, ...], **reading: Any) -> Times:
    """A command's arguments: the files and folders of one log, or else one law string."""
    arguments = (argument,) if isinstance(argument, str) else argument
    if len(arguments) != 1 or is_path(arguments[0]):
        return read_log(arguments, **reading)
    if given := [name.replace("_", "-") for name, value in reading.items() if value]:
        raise ValueError(f"--{given[0]} is for a log, and there is no file {arguments[0]!r}")
    return arguments[0]


def read_numbers(file: IO[str]) -> list[float]:
    """A file of one number a line."""
    try:
        return [float(line) for line in file if line.strip()]
    except ValueError as error:
        raise ValueError(f"{file.name}: {error}; give one number a line") from None
