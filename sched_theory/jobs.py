"""The job that is asked about, and what any way of answering must provide."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .checks import Floats, Ints
from .laws import Law, Pilot, Pipeline, Times, coupling, pipeline
from .laws.sources import law_of
from .overheads import Overheads

SORTED = ("longest-first", "shortest-first")
STAGED = ("two-stage", "two-stage-oracle")
POLICIES = ("unordered", *SORTED, *STAGED)


@dataclass(frozen=True, eq=False)
class Job:
    """M tasks on N workers that share one queue."""

    law: Law
    tasks: int
    workers: int
    policy: str = "unordered"
    durations: Floats | None = None
    """The run times themselves, when the job is exactly these tasks rather than draws."""
    overheads: Overheads = field(default_factory=Overheads)
    correlation: float | None = None
    """Between the normal scores of predicted and true run times. None takes them as known."""
    predictions: Floats | None = None
    """One for each run time that the law observed. `correlation` is then measured from them."""

    @property
    def is_staged(self) -> bool:
        """Whether each task is a pipeline whose stages are scheduled apart."""
        return self.policy in STAGED

    @property
    def stages(self) -> int:
        """The launches that a task takes."""
        return len(self.law.stages) if self.is_staged and isinstance(self.law, Pipeline) else 1

    @property
    def is_paired(self) -> bool:
        """Whether the order follows values that come with the run times, which no theory covers."""
        return self.is_staged or (self.predictions is not None and self.is_mispredicted)

    @property
    def knows_run_times(self) -> bool:
        """Whether the order needs the true run times in advance."""
        return self.policy not in ("unordered", "two-stage") and not self.is_mispredicted

    @property
    def active(self) -> int:
        """The workers that ever get a task."""
        return min(self.tasks, self.workers)

    @property
    def bulk(self) -> int:
        """The completions it takes to empty the queue: M - N."""
        return self.tasks - self.active

    @property
    def pilot(self) -> Pilot | None:
        """The pilot whose uncertainty a confidence must include."""
        return self.law.pilot if self.durations is None else None

    @property
    def is_mispredicted(self) -> bool:
        """Whether the order follows a prediction that can be wrong."""
        return self.policy in SORTED and self.correlation not in (None, 1)

    @property
    def is_certain(self) -> bool:
        """Whether every run finishes its tasks at the same times."""
        if self.is_staged and isinstance(self.law, Pipeline):
            return all(law.is_constant for law in self.law.stages) and not self.overheads.failure
        all_at_once = self.bulk == 0 and not self.overheads.gap
        in_fixed_order = all_at_once or not (self.policy == "unordered" or self.is_mispredicted)
        known = self.law.is_constant or (self.durations is not None and in_fixed_order)
        return known and not self.overheads.failure

    @property
    def is_launcher_bound(self) -> bool:
        """Whether the launcher is too slow to keep every worker busy."""
        return self.active * self.stages * self.overheads.gap > self.ideal.law.mean()

    @cached_property
    def ideal(self) -> "Job":
        """The job on a perfect queue, with the overheads of each task in its run time."""
        overheads = replace(self.overheads, overhead=self.stages * self.overheads.overhead)
        given = self.durations is not None and not overheads.failure
        durations = np.add(self.durations, overheads.overhead) if given else None  # type: ignore[arg-type]
        law = overheads.applied_to(self.law)
        return replace(self, law=law, durations=durations, overheads=Overheads())

    def ranks(self, p: Floats) -> Ints:
        """The completions that make up these fractions of the job."""
        return rank_of(p, self.tasks)

    def describe_order(self) -> str:
        """The policy, and what it assumes."""
        if self.policy == "unordered":
            return self.policy
        if self.policy == "two-stage":
            return f"{self.policy}, each stage ordered by the run time of the one before"
        if self.is_staged or self.correlation is None:
            return f"{self.policy}, if run times were known"
        return f"{self.policy}, on predictions of correlation {self.correlation:.3g}"


def rank_of(p: Floats | float, tasks: int) -> Ints:
    """k = ceil(pM), without letting the rounding of 0.07 x 100 make it 8."""
    return np.maximum(np.ceil(p * tasks * (1 - 1e-15)), 1).astype(np.int64)


def make_job(
    times: Times,
    tasks: int | None,
    workers: int,
    policy: str,
    overheads: Overheads,
    correlation: float | None,
    predictions: ArrayLike | None = None,
) -> Job:
    """Check a user's description of a job."""
    workers = checks.count(workers, "workers")
    policy = checks.choice(policy, POLICIES, "policy")
    if correlation is not None:
        value = checks.numbers(correlation, "correlation")
        if value.ndim or not 0 <= value <= 1:
            raise ValueError(f"correlation is {correlation}: give a number from 0 to 1")
        correlation = float(value)
    if policy in STAGED:
        if correlation is not None or predictions is not None:
            raise ValueError(
                f"{policy} predicts from the first stage: leave out predictions, and give a "
                "correlation only to pipeline(first, second), or with --then"
            )
        times = times if isinstance(times, Pipeline) else pipeline(times)
    law = law_of(times, "job" if tasks is None else "pilot")
    durations = predicted = None
    if predictions is not None:
        if correlation is not None:
            raise ValueError("predictions have a correlation of their own: leave correlation out")
        if law.observed is None:
            raise ValueError(
                f"{law.description} is no list of completed tasks: give one run time for each "
                "prediction, or state their correlation instead"
            )
        predicted = checked_predictions(predictions, len(law.observed))
        correlation = coupling.score_correlation(predicted, law.observed)
    if tasks is not None:
        tasks = checks.count(tasks, "tasks")
    elif law.observed is not None:
        tasks, durations = len(law.observed), law.observed
    elif law.pilot:  # the killed tasks' run times are unknown, so all are drawn
        tasks = law.pilot.size
    else:
        raise ValueError(f"{law.description} is no list of tasks: give the number of tasks")
    return Job(law, tasks, workers, policy, durations, overheads, correlation, predicted)


def checked_predictions(values: ArrayLike, tasks: int) -> Floats:
    """Return one number a task. Only their order matters, so any unit will do."""
    array = checks.as_array(values, "prediction")
    read = checks.times(array, "prediction") if array.dtype.kind in "mOUT" else array
    predicted = checks.numbers(read, "predictions").flatten()
    if len(predicted) != tasks:
        raise ValueError(
            f"there are {len(predicted):,} predictions for {tasks:,} run times: give one each"
        )
    return predicted


class Model(Protocol):
    """One way to answer for a job. Its clock starts after the job's start-up.

    Arguments are checked vectors of rising values.
    """

    def makespan(self, p: Floats) -> Floats:
        """Expected T_p."""

    def distributions(self, p: Floats, near: float) -> list[Law]:
        """The law of each T_p, which must be sharp at the level `near`."""

    def idle(self, p: Floats) -> Floats:
        """Expected worker-seconds with no task up to T_p."""

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        """Expected numbers of tasks done and of workers busy at times t >= 0."""


def is_vague(law: Law, level: float, draws: int) -> bool:
    """Whether a law made from this many draws leaves its quantile open by over 5%."""
    doubt = 3 * math.sqrt(level * (1 - level) / draws)
    low, middle, high = law.isf(np.clip(1 - level + doubt * np.array([1, 0, -1]), 0.5 / draws, 1))
    return bool(high - low > 0.05 * middle)
