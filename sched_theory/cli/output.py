"""Printing: tables for people, JSON for scripts, pictures, and progress on a terminal."""

import json
import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from .._core.display import Summary, as_text

_SECONDS_BETWEEN_LINES = 60
_PICTURE = rb"(?i)\x89PNG|%PDF|\s*(<\?xml[^>]*>\s*)?<(!DOCTYPE )?(svg|html)"


def print_json(document: dict[str, Any]) -> None:
    """JSON has no infinity, so that becomes null."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        return None if isinstance(value, float) and math.isinf(value) else value

    click.echo(json.dumps(finite(document), indent=2, allow_nan=False))


def print_result(result: Summary | dict[str, Any]) -> None:
    """A summary as text, or a document as JSON."""
    if isinstance(result, dict):
        print_json(result)
    else:
        click.echo(as_text(result))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """A callback for (done, total), or None where standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


class Output(click.Path):
    """A file to write. Its ending is checked before any work, which also protects the input."""

    def __init__(self, *endings: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self.endings = endings

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if Path(value).suffix.lower() not in self.endings:
            self.fail(f"{str(value)!r} must end in {' or '.join(self.endings)}", param, ctx)
        if not Path(value).parent.is_dir():
            self.fail(f"there is no folder {str(Path(value).parent)!r}: make it first", param, ctx)
        return super().convert(value, param, ctx)


def save_plot(path: Path | None, figure: Callable[[Any], Any]) -> None:
    """Save `figure(plots)`. matplotlib is loaded only if there is a path."""
    if path:
        from .. import plots

        figure(plots).savefig(path, dpi=150)


def spare_inputs(inputs: Iterable[str | None], *outputs: Path | None) -> None:
    """Refuse to write to an input, or to a file in an input folder, under any name or link."""
    paths = [Path(given).expanduser() for given in inputs if given]
    for output in (path for path in outputs if path and path.exists()):
        for path in filter(os.path.exists, paths):
            if output.samefile(path):
                raise ValueError(
                    f"{str(output)!r} is the input {str(path)!r}: write to another file"
                )
            if path.is_dir() and _holds(path, output) and not _is_picture(output):
                raise ValueError(
                    f"{str(output)!r} is a file of the input folder {str(path)!r}: write to a "
                    "file outside it"
                )


def _holds(folder: Path, file: Path) -> bool:
    above = *Path(os.path.abspath(file)).parents, *file.resolve().parents
    return any(map(folder.samefile, filter(os.path.exists, above))) or any(
        map(file.samefile, filter(os.path.exists, folder.rglob("*")))
    )


def _is_picture(file: Path) -> bool:
    """Or a page. By its content, since a log may have any name."""
    with file.open("rb") as stream:
        return bool(re.match(_PICTURE, stream.read(200)))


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
