"""A guard for the files that a command reads."""

from collections.abc import Iterable
from pathlib import Path


def spare_inputs(inputs: Iterable[str], *outputs: Path | None) -> None:
    """Refuse to write to an input, under any name or link."""
    for output in (each for each in outputs if each and each.exists()):
        for path in (Path(each).expanduser() for each in inputs):
            if path.exists() and output.samefile(path):
                raise ValueError(
                    f"{str(output)!r} is the input {str(path)!r}: write to another file"
                )
