"""Finite-size theory for longest-first and shortest-first, with M > N.

Sorted run times are fixed by how many tasks fall in each narrow class of run time, and those
counts are multinomial. A fixed set of count vectors is scheduled as a fluid. The k-th shortest
run time X_(k), which carries any heavy tail, is then given its exact law:

    T_k = G + max(X_(k) - C, 0).

For longest-first, C is the last end of a task that had to queue and G = min(T_k, C): past C only
tasks that started at 0 remain. For shortest-first, C = 0 and G is the k-th task's start.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._core.checks import Floats, Ints
from ..laws import Law, from_knots
from ..model.job import Job
from ..model.solution import is_vague
from .fluid import flow
from .ranked import Completion, RankedTheory

_MOST_SCENARIOS = 2048
_MOST_EVENTS = 10**7
_QUANTILE_SCENARIOS = (256, 1024)
_TARGET_ERROR = 8e-4
_QUANTILE_POINTS = 4096


@dataclass(frozen=True)
class _Scenario:
    at: Floats
    done: Ints
    idle: Floats
    crowd: float


class SortedTheory(RankedTheory):
    """The run times are known in advance, and the queue is sorted by them."""

    def __init__(self, job: Job, scenarios: int | None = None) -> None:
        """By default there are enough scenarios for the means."""
        super().__init__(job)
        self._finer: dict[int, SortedTheory] = {}
        self._values, chances = _classes(job.law, job.tasks)
        self._direction = 1 if job.sortedness < 0 else -1
        """In which the rising classes are taken."""
        self._more_scenarios: tuple[int, ...] = _QUANTILE_SCENARIOS
        if job.workload.is_fixed:
            self._more_scenarios = ()
            self._schedule(np.rint(chances * job.tasks).astype(np.int64)[None], self._values)
            return
        # The seed is part of the rule, as a quadrature's points are.
        rng = np.random.default_rng(0)
        # With few waves, chance can add a whole one, and more scenarios are needed to see it.
        fewest = int(np.clip(400 * job.workers / job.tasks, 8, 40))
        counts = rng.multinomial(job.tasks, chances, scenarios or fewest)
        capped = np.minimum(self._values, job.tasks * job.law.mean() / job.workers)

        def work_matched() -> Floats:
            return self._values * (job.tasks * chances @ capped / ((counts @ capped).mean() or 1))

        self._schedule(counts, work_matched())
        most = min(_MOST_SCENARIOS, _MOST_EVENTS // len(self._scenarios[0].at))
        wanted = min(math.ceil((self._spread(np.dot(counts, capped)) / _TARGET_ERROR) ** 2), most)
        if wanted > 1.5 * len(counts) and not scenarios:
            counts = np.r_[counts, rng.multinomial(job.tasks, chances, wanted - len(counts))]
            self._schedule(counts, work_matched())

    def distribution(self, p: float, near: float) -> Law:
        """A quantile needs more scenarios than a mean, and most of all at a jump."""
        law = super().distribution(p, near)
        for scenarios in self._more_scenarios:
            if scenarios > len(self._scenarios):
                if scenarios not in self._finer:
                    self._finer[scenarios] = SortedTheory(self.job, scenarios)
                law = RankedTheory.distribution(self._finer[scenarios], p, near)
            if not is_vague(law, near, scenarios) or self.job.tasks > 200 * self.job.workers:
                break
        return law

    def completion(self, rank: int) -> Completion:
        job = self.job
        time, idle, base, crowd, depth = (row[:, 0] for row in self._read(np.array([rank])))
        longest = job.workload.order_statistic(rank)
        # Each scenario takes the slice of X_(k)'s law that matches its own X_(k), longest first.
        order = np.argsort(-depth, kind="stable")
        base, crowd, slices = base[order], crowd[order], len(order)
        low, high = np.arange(slices) / slices, np.arange(1, slices + 1) / slices
        past = np.clip(longest.sf(crowd), low, high)
        mean = base.mean() + np.sum(
            longest.top_work(past) - longest.top_work(low) - crowd * (past - low)
        )
        per_slice = -(-_QUANTILE_POINTS // slices)
        levels = (np.arange(slices * per_slice) + 0.5) / (slices * per_slice)
        beyond = np.maximum(longest.isf(levels).reshape(slices, per_slice) - crowd[:, None], 0)
        points = np.sort(base[:, None] + beyond, axis=None)
        waiting = max(rank - job.bulk - 1, 0)
        far = levels[0] * np.geomspace(0.5, 1e-6, 20)
        law = from_knots(np.r_[points, longest.isf(far)], np.r_[levels[::-1], far])
        return Completion(law, float(mean), float(idle.mean() + waiting * (mean - time.mean())))

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        done, busy = np.zeros((2, len(t)))
        for scenario in self._scenarios:
            finished = np.maximum(scenario.done[np.searchsorted(scenario.at, t, "right") - 1], 0)
            done += finished
            busy += np.minimum(self.job.tasks - finished, self.job.workers)
        return done / len(self._scenarios), busy / len(self._scenarios)

    def _schedule(self, counts: Ints, values: Floats) -> None:
        job, direction = self.job, self._direction
        self._scheduled, self._below = values, np.cumsum(counts, axis=1)
        self._scenarios = []
        in_order = values[::direction].copy()
        for row in counts:
            at, done, crowd = flow(in_order, row[::direction].copy(), job.workers)
            idle = np.cumsum(np.diff(at) * np.maximum(done[:-1] - job.bulk, 0))
            self._scenarios.append(_Scenario(at, done, np.concatenate([[0.0], idle]), crowd))

    def _read(self, ranks: Ints) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """T_k, idle, G, C and X_(k)'s place among the classes, by scenario and rank."""
        rows = []
        for scenario, below in zip(self._scenarios, self._below, strict=True):
            event, kind = scenario.done.searchsorted(ranks), below.searchsorted(ranks)
            rows.append((scenario.at[event], scenario.idle[event], kind, below[kind] - ranks))
        time, idle, kind, spare = np.array(rows).transpose(1, 0, 2)
        if self._direction < 0:
            crowd = np.array([[scenario.crowd] for scenario in self._scenarios]) + 0 * time
            base = np.minimum(time, crowd)
        else:
            crowd, base = 0 * time, np.maximum(time - self._scheduled[kind.astype(int)], 0)
        return time, idle, base, crowd, kind + 1 / (2 + spare)

    def _spread(self, work: Floats) -> float:
        """The largest relative spread between scenarios that X_(k) does not account for."""
        p = np.r_[np.linspace(0.5, 0.95, 10), 0.99, 0.999, 1.0]
        time, _, base, _, _ = self._read(self.job.ranks(p))
        relative = base.std(axis=0) / np.maximum(np.median(time, axis=0), 1e-300)
        return float(min(max(relative.max(), work.std() / (work.mean() or 1)), 1))


def _classes(law: Law, tasks: int) -> tuple[Floats, Floats]:
    """The rising mean run times of narrow classes, and the chance of each."""
    low, median, high = law.isf([1 - 0.02 / tasks, 0.5, 0.02 / tasks])
    knee = max(median, 1e-3 * law.mean()) / 4
    by_time = knee * np.sinh(np.linspace(np.arcsinh(low / knee), np.arcsinh(high / knee), 512))
    by_chance = law.isf(np.linspace(1, 0, 129)[1:-1])
    above = np.unique(np.r_[0, law.sf(np.r_[by_time, by_chance]), 1])
    above = above[np.r_[True, np.diff(above) > 1e-9 * above[1:]] | (above == 1)]
    chances = np.diff(above)
    values = np.clip(
        np.diff(law.top_work(above)) / chances, law.isf(above[1:]), law.isf(above[:-1])
    )
    return values[::-1].copy(), chances[::-1].copy()
