"""What any method must be able to say of a job."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from .._core.checks import Floats
from ..laws import Law
from .job import Job


class Solution(ABC):
    """Its clock starts after the job's start-up. Arguments are checked vectors of rising values."""

    job: Job
    method: ClassVar[str]
    words: ClassVar[str]
    caveat: ClassVar[str] = (
        "Times are means, which many runs exceed: for a wall time, give a confidence."
    )
    error = 0.0
    """The relative standard error of its own times, which a confidence must allow for."""

    @property
    def most_confidence(self) -> float:
        """The highest chance that it can tell from certainty."""
        return 1.0

    @abstractmethod
    def makespan(self, p: Floats) -> Floats:
        """Expected T_p."""

    @abstractmethod
    def distributions(self, p: Floats, near: float) -> list[Law]:
        """The law of each T_p, which must be sharp at the level `near`."""

    @abstractmethod
    def idle(self, p: Floats) -> Floats:
        """Expected worker-seconds with no task up to T_p."""

    @abstractmethod
    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        """Expected numbers of tasks done and of workers busy at times t >= 0."""

    @property
    def drain_start(self) -> float:
        """The expected time at which the queue empties."""
        job = self.job
        emptied = self.makespan(np.array([job.bulk / job.tasks]))[0] if job.bulk else 0.0
        return max(float(emptied), (job.tasks * job.launches - 1) * job.overheads.gap)


def is_vague(law: Law, level: float, draws: int) -> bool:
    """Whether a law made from this many draws leaves its quantile open by over 5%."""
    noise = 3 * math.sqrt(level * (1 - level) / draws)
    low, middle, high = law.isf(np.clip(1 - level + noise * np.array([1, 0, -1]), 0.5 / draws, 1))
    return bool(high - low > 0.05 * middle)
