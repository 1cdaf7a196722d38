"""The choices that settle what a file leaves open."""

from dataclasses import dataclass

from .._core import checks
from .._core.units import SECONDS_PER_UNIT

# Modules of `formats`, in the order in which they are tried.
FORMATS = (
    "parsl",
    "runner",
    "wfformat",
    "htcondor",
    "condor_history",
    "pbs",
    "qacct",
    "swf",
    "parallel",
    "snakemake",
    "nextflow",
    "sacct",
    "table",
)
CLOCKS = ("h:m", "m:s")
DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True)
class Settings:
    """The arguments of `read_log` that readers use, checked. Units are in seconds."""

    column: str | None = None
    fields: tuple[str, ...] = ()
    unit: float | None = None
    stamp_unit: float | None = None
    decimal: str | None = None
    clock: str | None = None
    dates: str | None = None
    timezone: str | None = None
    success: tuple[str, ...] = ()
    steps: bool | None = None
    cached: bool | None = None


def optional_choice(value: str | None, options: tuple[str, ...], what: str) -> str | None:
    """One of the options, or None."""
    return None if value is None else checks.choice(value, options, what)


def optional_unit(name: str | None) -> float | None:
    """The seconds in a unit, or None."""
    if name is not None and str(name).lower() not in SECONDS_PER_UNIT:
        raise ValueError(f"unknown unit {name!r}: use ns, us, ms, s, m, h or d")
    return None if name is None else SECONDS_PER_UNIT[name.lower()]
