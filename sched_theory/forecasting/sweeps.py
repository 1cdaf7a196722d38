"""`Sweep`: one job at many sizes, of which a long sweep solves only as many as it needs."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from .._core.display import Result, Rows, Summary, Table, as_rows
from ..model.policies import Order
from .forecasts import Forecast, Value, cells_of, describe_run_times, elementwise

Answer = TypeVar("Answer", bound=Forecast)
_LONG, _WIDEST_SPAN = 48, 3.5
"""The forecasts in a long sweep, and the log of the ratio of sizes that one curve may span."""
_TOLERANCE = 3e-3
"""For a parabola, at two more points. The curve through all five is far closer."""


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Result, Sequence[Answer]):
    """One forecast for each size of a job. Index it or loop over it, as a list.

    Attributes
    ----------
    forecasts
        In the order in which the workers, nodes or tasks were given.
    """

    forecasts: tuple[Answer, ...]

    def __getitem__(self, index: Any) -> Any:
        return self.forecasts[index]

    def __len__(self) -> int:
        return len(self.forecasts)

    def rows(self, p: ArrayLike = 1.0, confidence: float | None = None) -> Rows:
        """The answers for each size and each fraction."""
        sizes = zip(self._sizes(), self, strict=True)
        return [size | row for size, f in sizes for row in f.rows(p, confidence)]

    def summary(self) -> Summary:
        first, sizes = self.forecasts[0], self._sizes()
        confidence = first.usual_view()[1]
        shown = [
            {name: f"{count:,}" for name, count in size.items()}
            | cells_of(f, as_rows(Forecast._columns(f, np.ones(1), confidence))[0], confidence)
            for size, f in zip(sizes, self, strict=True)
        ]
        notes = [f"{first.job.describe_order()}.", *[first.solution.caveat] * (confidence is None)]
        title = f"{first.tasks:,} tasks\n" * ("tasks" not in sizes[0])
        title += describe_run_times(first.evidence, first.job)
        return [title, Table.of(shown), "\n".join(notes), *first.explanation()[1:-1]]

    def _sizes(self) -> list[dict[str, int]]:
        first = self.forecasts[0]
        names = ["tasks"] * any(f.tasks != first.tasks for f in self)
        names += ["nodes"] * bool(first.workflow or first.job.cluster.has_hardware)
        return [{name: getattr(f, name) for name in (*names, "workers")} for f in self]


def sweep_of(forecasts: Sequence[Answer]) -> Sweep[Any]:
    """In random order, theory is smooth in the size. So a long sweep of one size reads a curve."""
    smooth = {
        (f.tasks, f.workers): f
        for f in forecasts
        if f.method == "finite" and f.job.order is Order.RANDOM and f.job.bulk
        if not f.job.law.is_constant
    }
    if len(smooth) < _LONG or min(len(set(sizes)) for sizes in zip(*smooth, strict=True)) > 1:
        return Sweep(tuple(forecasts))
    curve = _Curve(sorted(smooth.values(), key=lambda f: f.tasks / f.workers))
    read = {
        (f.tasks, f.workers): _OnCurve(f.job, f.evidence, f.solution, curve, place)
        for place, f in enumerate(curve.solved)
    }
    return Sweep(tuple(read.get((f.tasks, f.workers), f) for f in forecasts))


class _Curve:
    """Answers by the number of waves. Each is solved, or lies on a curve that was checked there."""

    def __init__(self, solved: Sequence[Forecast]) -> None:
        self.solved, self._waves = solved, np.array([f.tasks / f.workers for f in solved])
        self._answers: dict[Hashable, tuple[dict[int, Floats], dict[int, Floats]]] = {}

    def at(self, place: int, question: Hashable, ask: Callable[[Forecast], Floats]) -> Floats:
        """`ask` gives positive values. The result does not depend on what was asked before."""
        exact, read = self._answers.setdefault(question, ({}, {}))
        low, high = 0, len(self.solved) - 1

        def solve(n: int) -> Floats:
            if n not in exact:
                exact[n] = np.log(np.maximum(ask(self.solved[n]), 1e-300))
            return exact[n]

        while place not in read:
            if high - low < 6:
                return np.exp(solve(place))
            middle = (low + high) // 2
            if self._could_be_smooth(low, high):
                known = [low, (low + middle) // 2, middle, (middle + high) // 2, high]
                x, y = np.log(self._waves), np.array([solve(n) for n in known])
                if np.abs(_through(x[known[::2]], y[::2], x[known]) - y).max() < _TOLERANCE:
                    values = _through(x[known], y, x[low : high + 1])
                    read.update(zip(range(low, high + 1), values, strict=True))
            low, high = (low, middle) if place < middle else (middle, high)
        return np.exp(read[place])

    def _could_be_smooth(self, low: int, high: int) -> bool:
        """Whether five points would show any wave of tasks that is left in this range."""
        fewest, most, job = self._waves[low], self._waves[high], self.solved[low].job
        if np.log(most / fewest) > _WIDEST_SPAN:
            return False
        nodes = np.array([job.workers])
        waves = job.ideal.workload.wave_amplitude(job.ideal.cluster, nodes, job.bulk)
        return bool(most - fewest < 1 or waves[0] < _TOLERANCE * fewest * job.ideal.law.mean())


def _through(x: Floats, y: Floats, at: Floats) -> Floats:
    """The polynomials through these points, one for each column of `y`."""
    powers, wanted = (np.vander((values - x[0]) / np.ptp(x), len(x)) for values in (x, at))
    return wanted @ np.linalg.solve(powers, y)


@dataclass(frozen=True, eq=False, repr=False)
class _OnCurve(Forecast):
    """Its times and idle times are read from the curve. Any other question solves the job."""

    curve: _Curve = field(repr=False)
    place: int

    def makespan(self, p: ArrayLike = 1.0, *, confidence: float | None = None) -> Value:
        level = None if confidence is None else checks.confidence(confidence)
        return self._read(p, ("makespan", level), lambda f, p: f.makespan(p, confidence=level))

    def idle(self, p: ArrayLike = 1.0) -> Value:
        occupancy = np.minimum(self._read(p, "occupancy", Forecast.occupancy), 1)
        return self.workers * self.makespan(p) * (1 - occupancy)

    def _read(
        self, p: ArrayLike, name: Hashable, ask: Callable[[Forecast, Floats], Floats]
    ) -> Value:
        def from_curve(rising: Floats) -> Floats:
            return self.curve.at(self.place, (name, rising.tobytes()), lambda f: ask(f, rising))

        return elementwise(from_curve, checks.fractions(p))
