"""Arguments and options that commands share."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

from ..laws import Times, is_path
from ..logs import read_log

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
    click.option("--column", help="The log's column of run times."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The log's decimal mark."),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, in seconds.")


def read_times(argument: str, **reading: Any) -> Times:
    """The first argument of a command: a log file, or else a law string."""
    if is_path(argument):
        return read_log(argument, **reading)
    if given := [name for name, value in reading.items() if value]:
        raise ValueError(f"--{given[0]} is for a log, and there is no file {argument!r}")
    return argument
