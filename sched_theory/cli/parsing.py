"""From a command's words to one frozen request.

A request is a dataclass whose fields are made by `option` and `argument`, or are dataclasses of
options that several commands share.
"""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, dataclass_transform, get_type_hints

import click


def option(*spellings: str, **settings: Any) -> Any:
    """The arguments are those of `click.Option`."""
    return field(metadata={"make": lambda name: click.Option([*spellings, name], **settings)})


def argument(**settings: Any) -> Any:
    return field(metadata={"make": lambda name: click.Argument([name], **settings)})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Options:
    """A group of options, or a whole request."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these fields, or of all, that the user set."""
        values = {name: getattr(self, name) for name in names or vars(self)}
        return {name: value for name, value in values.items() if value not in (None, ())}


def command(answer: Callable[[Any], None]) -> click.Command:
    """A command named as this function, whose options are the fields of its `request`."""
    kind = get_type_hints(answer)["request"]
    return click.Command(
        answer.__name__,
        params=list(_parameters(kind)),
        callback=lambda **values: answer(_filled(kind, values)),
        help=answer.__doc__,
    )


def flag(name: str) -> str:
    """How a field is spelled on the command line."""
    return f"--{name.replace('_', '-')}"


def _parameters(kind: Any) -> Iterator[click.Parameter]:
    """Its own options come before those of its groups."""
    yield from (member.metadata["make"](member.name) for member in fields(kind) if member.metadata)
    for group in (member.type for member in fields(kind) if is_dataclass(member.type)):
        yield from _parameters(group)


def _filled(kind: Any, values: dict[str, Any]) -> Any:
    members = {
        f.name: values[f.name] if f.metadata else _filled(f.type, values) for f in fields(kind)
    }
    return kind(**members)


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


class CountOrTable(Count):
    """A count, or else the path of a table."""

    name = "count|table"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return super().convert(value, param, ctx)
        except click.BadParameter:
            if not os.path.exists(os.path.expanduser(value)):
                self.fail(
                    f"{value!r} is not a number, such as 104448 or 1e6, or a file", param, ctx
                )
        return Path(value)


class Fraction(click.ParamType):  # type: ignore[type-arg]
    """A share, written 0.99 or 99%."""

    name = "fraction"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = str(value).strip()
        try:
            return float(f"{text[:-1]}e-2" if text.endswith("%") else text)
        except ValueError:
            self.fail(f"{value!r} is not a fraction: write it like 0.99 or 99%", param, ctx)
