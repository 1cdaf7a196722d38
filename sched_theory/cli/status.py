"""The line that shows how a run is getting on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_SECONDS_BETWEEN_LINES = 60


@contextmanager
def status_line(first: str) -> Iterator[Callable[[object], None]]:
    """Shows a state on standard error: in place on a terminal, and otherwise once a minute."""
    if sys.stderr.isatty():
        from rich.console import Console

        with Console(stderr=True).status(first) as status:
            yield lambda state: status.update(str(state))
        return
    shown_at = time.monotonic()

    def show(state: object) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= _SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            click.echo(state, err=True)

    yield show
