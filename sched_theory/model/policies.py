"""The order of the queue. A new policy is a subclass of `Policy` that has a `name`."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import ClassVar, NamedTuple

import numpy as np

from .._core import checks
from .._core.checks import Floats
from .workloads import Drawn, Workload

POLICIES: dict[str, "Policy"] = {}


class Order(Enum):
    """What a policy makes of a workload's queue. Every order but `OTHER` has a theory."""

    RANDOM = auto()
    LONGEST_FIRST = auto()
    SHORTEST_FIRST = auto()
    ROUGH = auto()
    """Sorted by predictions whose normal scores have normal errors."""
    OTHER = auto()

    @property
    def is_sorted(self) -> bool:
        """By the true run times."""
        return self in (Order.LONGEST_FIRST, Order.SHORTEST_FIRST)


class Lineup(NamedTuple):
    """Tasks ready for a kernel, by stage, run and task. Earlier stages go first."""

    times: Floats
    priority: Floats | None
    """Within a stage, the highest goes first. None: one stage, already in the order of launch."""


class Policy(ABC):
    """`name` and `prioritise` are enough for a policy to be simulated, at any size."""

    name: ClassVar[str]
    needs_predictions: ClassVar[bool] = False
    """Whether it must be told which tasks are long."""
    needs_stages: ClassVar[bool] = False
    """Whether it launches each stage of a pipeline apart."""
    is_bound: ClassVar[bool] = False
    """Whether it uses what no real scheduler can know, so that it only shows what is possible."""
    is_runnable: ClassVar[bool] = False
    """Whether it has a `turn`, so that it can run real tasks."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            POLICIES[cls.name] = cls()

    @abstractmethod
    def prioritise(self, drawn: Drawn) -> tuple[Floats, Floats]:
        """The run times and the priorities of a `Lineup`."""

    def line_up(self, workload: Workload, rng: np.random.Generator, runs: int) -> Lineup:
        return Lineup(*self.prioritise(workload.draw(rng, runs)))

    def order(self, workload: Workload) -> Order:
        return Order.OTHER

    def sortedness(self, workload: Workload) -> float:
        """The correlation of the normal scores of priority and run time: 1 is longest-first."""
        return 0.0

    def accuracy(self, workload: Workload) -> float | None:
        """The rank correlation of its guess at a run time with the real one; None with no guess."""
        return None

    def describe(self, workload: Workload) -> str:
        """The policy, and what it assumes."""
        return self.name

    def turn(self, stage: int, previous: float, prediction: float) -> float:
        """For a real run: a ready task's place in the queue, where the lowest goes first.

        `stage` counts from 0, and `previous` is the run time of the stage before.
        """
        raise NotImplementedError


def policy_named(name: str) -> Policy:
    return POLICIES[checks.choice(name, tuple(POLICIES), "policy")]


class ByPrediction(Policy):
    """Tasks sorted by their predicted run times."""

    needs_predictions = True
    direction: ClassVar[int]

    def prioritise(self, drawn: Drawn) -> tuple[Floats, Floats]:
        totals = drawn.times.sum(axis=0, keepdims=True)
        predicted = totals if drawn.predictions is None else drawn.predictions[None]
        return totals, self.direction * predicted

    def line_up(self, workload: Workload, rng: np.random.Generator, runs: int) -> Lineup:
        times = workload.ranked(rng, runs)[None, :, :: self.direction]
        return Lineup(np.ascontiguousarray(times), None)

    def order(self, workload: Workload) -> Order:
        if not workload.has_normal_errors:
            return Order.OTHER
        exact = {1.0: Order.LONGEST_FIRST, 0.0: Order.RANDOM, -1.0: Order.SHORTEST_FIRST}
        return exact.get(self.sortedness(workload), Order.ROUGH)

    def sortedness(self, workload: Workload) -> float:
        return self.direction * workload.predictability

    def accuracy(self, workload: Workload) -> float:
        return 1.0 if workload.correlation is None else workload.correlation

    def describe(self, workload: Workload) -> str:
        if workload.correlation is None:
            return f"{self.name}, if run times were known"
        return f"{self.name}, on predictions of correlation {workload.correlation:.3g}"


class LongestFirst(ByPrediction):
    name, direction = "longest-first", 1
    is_runnable = True

    def turn(self, stage: int, previous: float, prediction: float) -> float:
        return -np.inf if stage else -prediction


class ShortestFirst(ByPrediction):
    name, direction = "shortest-first", -1


class TwoStage(Policy):
    """All first stages go first, and their run times order the second stages.

    That is the real run of Wester, Tummalapalli and Simpson.
    """

    name = "two-stage"
    needs_stages = is_runnable = True

    def prioritise(self, drawn: Drawn) -> tuple[Floats, Floats]:
        return drawn.times, np.concatenate([np.zeros_like(drawn.times[:1]), drawn.seen[:-1]])

    def accuracy(self, workload: Workload) -> float:
        return workload.stage_correlation

    def describe(self, workload: Workload) -> str:
        return f"{self.name}, each stage ordered by the run time of the one before"

    def turn(self, stage: int, previous: float, prediction: float) -> float:
        return stage + 1 / (2 + previous)


class TwoStageOracle(Policy):
    """As in their simulator, where a later stage's priority is its own run time."""

    name = "two-stage-oracle"
    needs_stages = is_bound = True

    def prioritise(self, drawn: Drawn) -> tuple[Floats, Floats]:
        return drawn.times, np.concatenate([np.zeros_like(drawn.times[:1]), drawn.times[1:]])

    def accuracy(self, workload: Workload) -> float:
        return 1.0

    def describe(self, workload: Workload) -> str:
        return f"{self.name}, if run times were known"


class Unordered(Policy):
    """Tasks as they come."""

    name = "unordered"
    is_runnable = True

    def prioritise(self, drawn: Drawn) -> tuple[Floats, Floats]:
        totals = drawn.times.sum(axis=0, keepdims=True)
        return totals, np.zeros_like(totals)

    def line_up(self, workload: Workload, rng: np.random.Generator, runs: int) -> Lineup:
        return Lineup(workload.shuffled(rng, runs)[None], None)

    def order(self, workload: Workload) -> Order:
        return Order.RANDOM

    def turn(self, stage: int, previous: float, prediction: float) -> float:
        """A pipeline that has begun goes on before another begins, so it runs as one piece."""
        return -np.inf if stage else 0.0
