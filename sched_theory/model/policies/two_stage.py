"""All first stages go first, and their run times order the second stages."""

import numpy as np

from ..._core.checks import Floats
from ..workloads import Drawn, Workload
from .base import Policy


class TwoStage(Policy):
    """As in the real run of Wester, Tummalapalli and Simpson."""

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
