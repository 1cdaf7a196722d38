"""What the methods may ask of any policy."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from ..._core.checks import Floats
from ..workloads import Drawn, Workload

POLICIES: dict[str, "Policy"] = {}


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

    def has_theory(self, workload: Workload) -> bool:
        """Whether `sortedness` says all there is to say about the order."""
        return False

    def sortedness(self, workload: Workload) -> float:
        """The correlation of the normal scores of priority and run time: 1 is longest-first."""
        return 0.0

    def accuracy(self, workload: Workload) -> float | None:
        """The rank correlation of what it takes for a run time with the real one, if it does."""
        return None

    def describe(self, workload: Workload) -> str:
        """The policy, and what it assumes."""
        return self.name

    def turn(self, stage: int, previous: float, prediction: float) -> float:
        """For a real run: a ready task's place in the queue, where the lowest goes first.

        `stage` counts from 0, and `previous` is the run time of the stage before.
        """
        raise NotImplementedError
