"""What a real job pays beyond its tasks' own run times."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict

import numpy as np

from .._core import checks
from .._core.checks import Floats
from .._core.display import percent
from .._core.units import format_duration, seconds
from ..laws import Law
from ..laws.curves import Curves
from ..laws.empirical import mixture

LAUNCHERS = {
    "srun": 152.0,
    "gnu-parallel": 100.0,
    "flux": 930.0,
    "dask": 1000.0,
    "parsl": 1181.0,
    "hyperqueue": 10_000.0,
    "none": math.inf,
}
"""Tasks a second, as published; GNU parallel's is the low end of 100 to 330."""


class OverheadOptions(TypedDict, total=False):
    """The keywords that `forecast`, `simulate` and `advise` take for overheads."""

    startup: float | str
    overhead: float | str
    launcher: float | str | None
    failure: float
    retries: int


@dataclass(frozen=True)
class Overheads:
    """The default is the paper's perfect queue."""

    startup: float = 0.0
    """Seconds from the job's start to its first launch. They count as idle."""
    overhead: float = 0.0
    """Seconds that each attempt holds its worker beyond its run time."""
    launcher: float = math.inf
    """The most tasks that start in a second."""
    failure: float = 0.0
    """The chance that an attempt fails, at its end. It is then repeated on the same worker."""
    retries: int = 3

    @property
    def gap(self) -> float:
        """The least time between two launches."""
        return 1 / self.launcher

    @property
    def per_task(self) -> "Overheads":
        """Only those that change the time for which a task holds its worker."""
        return replace(self, startup=0.0, launcher=math.inf)

    @cached_property
    def attempts(self) -> tuple[Floats, Floats]:
        """The numbers of attempts that a task can take, and their chances."""
        reached = self.failure ** np.arange(self.retries + 1.0)
        reached = reached[reached > 1e-13]
        return np.arange(1, len(reached) + 1, dtype=float), -np.diff(reached, append=0)

    def applied_to(self, law: Law) -> Law:
        """The law of the time for which a task holds its worker."""
        if not (self.overhead or self.failure):
            return law
        counts, chances = self.attempts
        parts = [
            Law(n * (law.times + self.overhead), law.survival, "", law.tail_shape) for n in counts
        ]
        return mixture(parts, chances) if self.failure else parts[0]

    def applied_to_curves(self, curves: Curves, t: Floats) -> tuple[Floats, Floats]:
        """`applied_to`, for many laws at once."""
        if not (self.overhead or self.failure):
            return curves(t)
        counts, chances = self.attempts
        if len(counts) > 4:  # the later attempts are pooled
            counts = np.r_[counts[:3], np.average(counts[3:], weights=chances[3:])]
            chances = np.r_[chances[:3], chances[3:].sum()]
        total = np.zeros((2, *t.shape))
        for attempts, chance in zip(counts, chances, strict=True):
            run_time = np.maximum(t / attempts - self.overhead, 0)
            survival, mean = curves(run_time)
            total += chance * np.array([survival, t + attempts * (mean - run_time)])
        return total[0], total[1]

    def add_to(self, times: Floats, rng: np.random.Generator) -> None:
        """Turn drawn run times into the times that tasks hold their workers, in place."""
        if self.overhead:
            times += self.overhead
        if self.failure:
            times *= np.minimum(rng.geometric(1 - self.failure, times.shape), self.retries + 1)

    def updated(self, options: OverheadOptions) -> "Overheads":
        """These overheads, but for the checked values of the user's options."""
        if unknown := options.keys() - OverheadOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        failure = checks.numbers(options.get("failure", self.failure), "failure")
        if failure.ndim or not 0 <= failure < 1:
            raise ValueError(f"failure is {failure}: give a probability below 1, such as 0.02")
        return replace(
            self,
            startup=seconds(options.get("startup", self.startup), "startup"),
            overhead=seconds(options.get("overhead", self.overhead), "overhead"),
            launcher=_rate(options.get("launcher", self.launcher)),
            failure=float(failure),
            retries=checks.count(
                options.get("retries", self.retries), "retries", least=0, most=100
            ),
        )

    def describe(self) -> str:
        """In words; empty for a perfect queue."""
        parts = {
            f"start-up {format_duration(self.startup)}": self.startup,
            f"a launcher of {self.launcher:,g} tasks a second": self.gap,
            f"{format_duration(self.overhead)} more for each task": self.overhead,
            f"{percent(self.failure)} of attempts fail, with {self.retries} retries": self.failure,
        }
        return "; ".join(words for words, value in parts.items() if value)


def _rate(launcher: float | str | None) -> float:
    name = str(launcher).strip().lower().replace(" ", "-").replace("_", "-")
    try:
        rate = LAUNCHERS.get("gnu-parallel" if name == "parallel" else name) or float(
            name.removesuffix("/s")
        )
    except ValueError:
        rate = math.nan
    if not rate > 1e-9:
        raise ValueError(
            f"launcher is {launcher!r}: give tasks a second, or one of {', '.join(LAUNCHERS)}"
        )
    return rate
