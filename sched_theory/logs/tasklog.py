"""What a log says about its tasks."""

from dataclasses import dataclass, field

import numpy as np

from ..checks import Floats
from ..results import Result, Summary


@dataclass(frozen=True, eq=False, repr=False)
class TaskLog(Result):
    """Run times in seconds, in the order of the file."""

    durations: Floats
    """Of the completed tasks."""
    censored: Floats = field(default_factory=lambda: np.empty(0))
    """How long each killed task had run."""
    source: str = "a log"
    column: str | None = None
    skipped: dict[str, int] = field(default_factory=dict)
    """The number of rows left out, by reason."""

    def summary(self) -> Summary:
        column = f" (column {self.column!r})" if self.column else ""
        skipped = "".join(f"; {rows:,} skipped: {why}" for why, rows in self.skipped.items())
        return [f"{self.source}: {len(self.durations):,} run times{column}{skipped}"]
