"""Tasks as they come."""

import numpy as np

from ..._core.checks import Floats
from ..workloads import Drawn, Workload
from .base import Lineup, Policy


class Unordered(Policy):
    name = "unordered"
    is_runnable = True

    def prioritise(self, drawn: Drawn) -> tuple[Floats, Floats]:
        totals = drawn.times.sum(axis=0, keepdims=True)
        return totals, np.zeros_like(totals)

    def line_up(self, workload: Workload, rng: np.random.Generator, runs: int) -> Lineup:
        return Lineup(workload.shuffled(rng, runs)[None], None)

    def has_theory(self, workload: Workload) -> bool:
        return True

    def turn(self, stage: int, previous: float, prediction: float) -> float:
        """A pipeline that has begun goes on before another begins, so it runs as one piece."""
        return -np.inf if stage else 0.0
