"""What a log, or a simulated trace, says about its tasks."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..checks import Floats, Ints
from ..results import Result, Summary


class Outcome(IntEnum):
    """How a task ended."""

    COMPLETED = 0
    CENSORED = 1
    """Killed or still running: its run time is longer than the one logged."""
    FAILED = 2


@dataclass(frozen=True, eq=False, repr=False)
class TaskLog(Result):
    """One entry a task, in the order of the file. Times are seconds, and None is not logged."""

    elapsed: Floats
    outcome: NDArray[np.int8] | None = None
    """Each task's `Outcome`. With None, all completed."""
    start: Floats | None = None
    end: Floats | None = None
    worker: Ints | None = None
    kind: Ints | None = None
    """Each task's name or stage, as an index into `kinds`."""
    kinds: tuple[str, ...] = ()
    pipeline: Ints | None = None
    """Tasks with the same number are stages of one pipeline."""
    source: str = "a log"
    column: str | None = None
    skipped: dict[str, int] = field(default_factory=dict)
    """The number of rows left out, by reason."""

    @cached_property
    def durations(self) -> Floats:
        """The run times of the completed tasks."""
        return self._with(Outcome.COMPLETED)

    @cached_property
    def censored(self) -> Floats:
        """How long each killed or running task had run."""
        return self._with(Outcome.CENSORED)

    @cached_property
    def failed(self) -> Floats:
        """How long each failed task ran."""
        return self._with(Outcome.FAILED)

    def summary(self) -> Summary:
        column = f" (column {self.column!r})" if self.column else ""
        skipped = "".join(f"; {rows:,} skipped: {why}" for why, rows in self.skipped.items())
        return [f"{self.source}: {len(self.durations):,} run times{column}{skipped}"]

    def _with(self, outcome: Outcome) -> Floats:
        if self.outcome is None:
            return self.elapsed if outcome == Outcome.COMPLETED else np.empty(0)
        return self.elapsed[self.outcome == outcome]
