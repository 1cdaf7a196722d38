"""What one task holds while it runs."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

from .._core import checks

MEBIBYTE = 2**20
_SIZE = re.compile(r"\s*(\d{1,18}(?:\.\d*)?|\.\d+)\s*(?:([KMGT])(?:i?B)?|B)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Needs:
    """The resources of one task.

    Attributes
    ----------
    cores, gpus
        Either may be a fraction: two tasks of 0.5 GPUs share one.
    memory
        Bytes; 0 if it is unknown. `memory_size` reads it from text.
    nodes
        The whole nodes that it holds; 0 if it can share one.

    Examples
    --------
    >>> print(Needs(cores=8, memory=memory_size("16G"), gpus=1))
    8 cores, 16 GiB and 1 GPU
    """

    cores: float = 1
    memory: float = 0
    gpus: float = 0
    nodes: int = 0

    def __post_init__(self) -> None:
        for name in "cores", "memory", "gpus":
            _amount(getattr(self, name), name)
        if not self.cores:
            raise ValueError("cores is 0: give a number above zero")
        checks.count(self.nodes, "the nodes of a task", least=0)

    @property
    def gpu_share(self) -> Fraction:
        """The GPUs that it takes out of use: whole ones, or an equal share of one."""
        if 0 < self.gpus < 1:
            return Fraction(1, int(min(1 / self.gpus * (1 + 1e-12), checks.MAX_COUNT)))
        return Fraction(whole(self.gpus))

    def __str__(self) -> str:
        parts = [
            *[f"{self.nodes} whole node{'s' * bool(self.nodes > 1)}"] * bool(self.nodes),
            f"{self.cores:g} core{'s' * bool(self.cores != 1)}",
            *[format_memory(self.memory)] * bool(self.memory),
            *[f"{self.gpus:g} GPU{'s' * bool(self.gpus != 1)}"] * bool(self.gpus),
        ]
        return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def memory_size(size: float | str, what: str = "memory") -> float:
    """Read an amount of memory. As in Slurm and PBS, G, GB and GiB all mean 1024^3 bytes.

    Parameters
    ----------
    size
        Text with a unit, or a number of bytes.
    what
        Its name in an error.

    Returns
    -------
    float
        Bytes.

    Examples
    --------
    >>> memory_size("1.5GiB") / 2**20, memory_size("500MB") / 2**20
    (1536.0, 500.0)
    """
    if not isinstance(size, str):
        if 0 < _amount(size, what) < MEBIBYTE:
            raise ValueError(f"{what} is {size} bytes: give a unit, as in '{size}G' or '{size}M'")
        return float(size)
    if match := _SIZE.fullmatch(size):
        return float(match[1]) * 1024.0 ** " KMGT".index((match[2] or " ").upper())
    if (number := size.strip()).replace(".", "", 1).isdigit():
        raise ValueError(f"{what} {size!r:.40} has no unit: write {number:.40}M or {number:.40}G")
    raise ValueError(f"{what} is {size!r:.40}: write it like 500 MB or 4 GB")


def format_memory(size: float) -> str:
    """Write bytes for people, in a form that `memory_size` reads back."""
    return f"{size / 2**30:.4g} GiB" if size >= 2**30 else f"{size / MEBIBYTE:.4g} MiB"


def whole(amount: float) -> int:
    """Round up, but not for an error in the last digits."""
    return math.ceil(amount * (1 - 1e-12))


def _amount(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1e30:
        raise ValueError(f"{what} is {value!r}: give a finite number of zero or more")
    return float(value)
