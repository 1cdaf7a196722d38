"""The job that is asked about, and what any way of answering must provide."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from . import checks
from .checks import Floats, Ints
from .laws import Law, Times, runtimes

POLICIES = ("unordered", "longest-first", "shortest-first")


@dataclass(frozen=True, eq=False)
class Job:
    """M tasks on N workers that share one queue."""

    law: Law
    tasks: int
    workers: int
    policy: str = "unordered"
    durations: Floats | None = None
    """The run times themselves, when the job is exactly these tasks rather than draws."""

    @property
    def active(self) -> int:
        """The workers that ever get a task."""
        return min(self.tasks, self.workers)

    @property
    def bulk(self) -> int:
        """The completions it takes to empty the queue: M - N."""
        return self.tasks - self.active

    @property
    def is_certain(self) -> bool:
        """Whether every run finishes its tasks at the same times."""
        in_fixed_order = self.policy != "unordered" or self.bulk == 0
        equal = bool(self.law.times[0] == self.law.times[-1])
        return equal or (self.durations is not None and in_fixed_order)

    def ranks(self, p: Floats) -> Ints:
        """k = ceil(pM), without letting the rounding of 0.07 x 100 make it 8."""
        return np.maximum(np.ceil(p * self.tasks * (1 - 1e-15)), 1).astype(np.int64)


def make_job(times: Times, tasks: int | None, workers: int, policy: str) -> Job:
    """Check a user's description of a job."""
    workers = checks.count(workers, "workers")
    policy = checks.choice(policy, POLICIES, "policy")
    law = runtimes(times)
    if tasks is not None:
        return Job(law, checks.count(tasks, "tasks"), workers, policy)
    if law.observed is None:
        raise ValueError(
            f"{law.description} is a law, not a list of tasks: give the number of tasks"
        )
    return Job(law, len(law.observed), workers, policy, law.observed)


class Model(Protocol):
    """One way to answer for a job. Arguments are checked vectors of rising values."""

    def makespan(self, p: Floats) -> Floats:
        """Expected T_p."""

    def quantile(self, p: Floats, confidence: float) -> Floats:
        """The time that T_p stays within with this probability."""

    def idle(self, p: Floats) -> Floats:
        """Expected worker-seconds with no task up to T_p."""

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        """Expected numbers of tasks done and of workers busy at times t >= 0."""


def is_vague(law: Law, level: float, draws: int) -> bool:
    """Whether a law made from this many draws leaves its quantile open by over 5%."""
    doubt = 3 * np.sqrt(level * (1 - level) / draws)
    low, middle, high = law.isf(np.clip(1 - level + doubt * np.array([1, 0, -1]), 0.5 / draws, 1))
    return bool(high - low > 0.05 * middle)
