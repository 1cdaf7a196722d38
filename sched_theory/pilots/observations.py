"""`Observations`: the one record of what was seen. Every conversion carries it whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import counted
from ..laws.empirical import checked_weights
from ..logs import Outcome
from .usage import Usage, largest

_PER_ROW = ("stage_times", "outcome", "weight", "turn", "batch")
Mask = NDArray[np.bool_]


class Sampling(StrEnum):
    """How a pilot was taken from its campaign. Users may state the first two."""

    AT_RANDOM = "random"
    IN_A_ROW = "in-a-row"
    SORTED = "sorted"
    UNKNOWN = "unknown"

    @classmethod
    def worst(cls, ways: Iterable["Sampling"]) -> "Sampling":
        """For evidence that is made of several pilots."""
        return min(ways, key=[cls.IN_A_ROW, cls.SORTED, cls.UNKNOWN, cls.AT_RANDOM].index)


class Reading(TypedDict, total=False):
    """The fields of `Observations` that say how it is to be taken, rather than what was seen."""

    is_exact: bool
    drawn: Sampling
    hang_attempts: int


@dataclass(frozen=True, eq=False)
class Observations:
    """One row for each task that was seen."""

    stage_times: Floats
    """How long the task held its worker, with one column for each stage of a pipeline."""
    outcome: NDArray[np.int8]
    """A failure has a row only if it outlasted every completed task, as a hang does."""
    weight: Floats
    """The tasks that the row stands for."""
    turn: Floats
    """Its place in the order of launch; NaN where that says nothing of the run times."""
    batch: Ints
    """The pilot that it came from, where several were pooled."""
    usage: Usage = field(default_factory=Usage)
    """What the tasks needed, and the time that went to other failures."""
    source: str = ""
    """Words to follow the count of tasks."""
    is_exact: bool = False
    """Whether these tasks are the whole law, and no mere pilot of it."""
    drawn: Sampling = Sampling.UNKNOWN
    """As far as it was stated. `order_of` infers the rest."""
    has_starts: bool = False
    """Whether `turn` is from the tasks' starts, and not just from the order of the rows."""
    hang_attempts: int = 1
    """How often a task that hangs is assumed to hang: 2 if it is retried, and 0 if none will."""

    @classmethod
    def of(cls, times: Floats, outcome: ArrayLike = Outcome.COMPLETED, **known: Any) -> Self:
        """By default, each row is one completed task, and they ran in this order."""
        rows = len(times)
        usual: dict[str, Any] = {
            "weight": np.broadcast_to(1.0, rows),
            "turn": np.arange(rows, dtype=float),
            "batch": np.broadcast_to(np.int64(0), rows),
        }
        outcomes = np.broadcast_to(np.asarray(outcome, np.int8), rows)
        return cls(times[:, None] if times.ndim == 1 else times, outcomes, **usual | known)

    @cached_property
    def times(self) -> Floats:
        """Of whole tasks. That of a killed one is only how long it had run."""
        return self.stage_times[:, 0] if self.stages == 1 else self.stage_times.sum(axis=1)

    @property
    def stages(self) -> int:
        return self.stage_times.shape[1]

    @cached_property
    def is_completed(self) -> Mask:
        return self.outcome == Outcome.COMPLETED

    @cached_property
    def is_killed(self) -> Mask:
        """Or still running."""
        return self.outcome == Outcome.CENSORED

    @cached_property
    def is_hung(self) -> Mask:
        return self.outcome == Outcome.FAILED

    @property
    def size(self) -> float:
        """The tasks that were seen."""
        return float(self.weight.sum())

    def count(self, rows: Mask) -> int:
        """The tasks in these rows, to the nearest whole."""
        return round(float(self.weight[rows].sum()))

    def select(self, rows: Mask | Ints) -> Self:
        if rows.dtype == bool and rows.all():  # spares a large record a copy
            return self
        return replace(self, **{name: getattr(self, name)[rows] for name in _PER_ROW})

    def scaled(self, factor: Floats | float) -> Self:
        """With every time multiplied: by one factor, or by one for each row."""
        return replace(self, stage_times=self.stage_times * np.reshape(factor, (-1, 1)))

    def revised(self, **reading: Unpack[Reading]) -> Self:
        """The same tasks, taken in another way. Where nothing changes, what is cached is kept."""
        is_same = all(getattr(self, name) == value for name, value in reading.items())
        return self if is_same else replace(self, **reading)

    def weighted(self, weights: ArrayLike) -> Self:
        """With a weight for each row, or for each completed one: the others then get their mean.

        Whole weights count tasks. Any others are scaled to add up to Kish's effective size.
        """
        given = checks.numbers(weights, "weights").ravel()
        rows = (
            np.full(len(self.times), True) if len(given) == len(self.times) else self.is_completed
        )
        shares = checked_weights(given, int(rows.sum()), "run times")
        counts = given.round() if are_counts(given) else shares * shares.sum() / (shares @ shares)
        weight = np.full(len(rows), counts.mean())
        weight[rows] = counts
        weight[np.abs(weight - 1) < 1e-12] = 1
        if not weight[self.is_completed].any():
            raise ValueError("every completed task has a weight of 0: give at least one above 0")
        return replace(self, weight=weight).select(weight > 0)

    def one_row_a_task(self, most: int) -> Self:
        """Rows of equal weight. Of over `most` tasks, evenly spaced ones stand for all."""
        if (self.weight == 1).all():
            return self
        rows, rising = max(min(round(self.size), most), 1), np.argsort(self.times, kind="stable")
        places = (np.arange(rows) + 0.5) * self.size / rows
        chosen = self.select(np.sort(rising[self.weight[rising].cumsum().searchsorted(places)]))
        return replace(chosen, weight=np.full(rows, self.size / rows))

    def describe(self) -> str:
        """As in '400 run times and 3 killed from pilot.csv'."""
        done, cut = ("run times", "killed") if self.stages == 1 else ("pipelines", "unfinished")
        weighted = "weighted " * bool((self.weight != 1).any())
        killed, hung = int(self.is_killed.sum()), int(self.is_hung.sum())
        parts = [f"{self.is_completed.sum():,} {weighted}{done}"]
        parts += [f"{killed:,} {cut}"] * (killed > 0) + [counted(hung, "long failure")] * (hung > 0)
        return " and ".join(parts) + self.source


def pooled(records: Sequence[Observations], source: str) -> Observations:
    """One pilot from several, whose order makes no difference."""
    if len({record.stages for record in records}) > 1:
        records = [replace(record, stage_times=record.times[:, None]) for record in records]
    columns = {name: [getattr(record, name) for record in records] for name in _PER_ROW}
    columns["turn"] = [r.turn + (np.nan if r.drawn is Sampling.AT_RANDOM else 0) for r in records]
    firsts = np.cumsum([0, *(batch.max(initial=0) + 1 for batch in columns["batch"][:-1])])
    columns["batch"] = [
        batch + first for batch, first in zip(columns["batch"], firsts, strict=True)
    ]
    joined: dict[str, Any] = {name: np.concatenate(parts) for name, parts in columns.items()}
    return Observations(
        **joined,
        usage=largest(record.usage for record in records),
        source=source,
        drawn=Sampling.worst(record.drawn for record in records),
        has_starts=all(record.has_starts for record in records),
    )


def are_counts(weights: Floats) -> bool:
    """Whether they are whole, but for rounding."""
    is_whole = np.abs(weights - weights.round()) <= 1e-9 * weights
    return bool(weights.max() <= checks.MAX_COUNT and is_whole.all())
