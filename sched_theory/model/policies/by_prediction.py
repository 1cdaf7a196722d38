"""Tasks sorted by their predicted run times."""

from typing import ClassVar

import numpy as np

from ..._core.checks import Floats
from ..workloads import Drawn, Workload
from .base import Lineup, Policy


class ByPrediction(Policy):
    needs_predictions = True
    direction: ClassVar[int]

    def prioritise(self, drawn: Drawn) -> tuple[Floats, Floats]:
        totals = drawn.times.sum(axis=0, keepdims=True)
        predicted = totals if drawn.predictions is None else drawn.predictions[None]
        return totals, self.direction * predicted

    def line_up(self, workload: Workload, rng: np.random.Generator, runs: int) -> Lineup:
        times = workload.ranked(rng, runs)[None, :, :: self.direction]
        return Lineup(np.ascontiguousarray(times), None)

    def has_theory(self, workload: Workload) -> bool:
        return workload.has_normal_errors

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
