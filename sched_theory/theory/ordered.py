"""Finite-size theory for longest-first and shortest-first, with M > N.

Sorted run times are fixed by how many tasks fall in each narrow class of run time, and those
counts are multinomial. A fixed set of count vectors is scheduled as a fluid. The k-th shortest
run time X_(k), which carries any heavy tail, is then given its exact law:

    T_k = G + max(X_(k) - C, 0).

For longest-first, C is the last end of a task that had to queue and G = min(T_k, C): past C only
tasks that started at 0 remain. For shortest-first, C = 0 and G is the k-th task's start.
"""

import math
from functools import cached_property, lru_cache, partial

import numpy as np

from .._core.checks import Floats, Ints
from ..laws import Law, from_knots
from ..model.job import Job
from ..model.solution import is_vague
from ..model.workloads import Workload
from .fluid import flow
from .ranked import Completion, RankedTheory

_FIRST_SCENARIOS, _MOST_CANDIDATES = (4, 16), 256
_MOST_EVENTS = 10**7
_QUANTILE_SCENARIOS = {16: 0.015, 64: 0.06, 256: math.inf, 1024: math.inf}
"""And the relative range of G that so many can describe. A few could miss a rare jump."""
_TARGET_ERROR = 1.2e-3
_QUANTILE_POINTS = 4096
_WATCHED = np.r_[np.linspace(0.5, 0.95, 10), 0.99, 0.999, 1.0]


class _Scenarios:
    """Some vectors of counts, scheduled with run times that give the expected work."""

    def __init__(self, job: Job, counts: Ints) -> None:
        self._job, (values, chances) = job, _classes(job.workload)
        capped = np.minimum(values, job.tasks * job.law.mean() / job.workers)
        self._work = counts @ capped
        if not job.workload.is_fixed:
            values = values * (job.tasks * chances @ capped / (self._work.mean() or 1))
        self._values, self._below = values, np.cumsum(counts, axis=1)
        direction = 1 if job.sortedness < 0 else -1
        in_order = values[::direction].copy()
        self.flows = [flow(in_order, row, job.workers) for row in counts[:, ::direction].copy()]

    def read(self, ranks: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """T_k, G, C and X_(k)'s place among the classes, by scenario and rank."""
        time = np.array([at[done.searchsorted(ranks)] for at, done, _ in self.flows])
        kind = np.array([below.searchsorted(ranks) for below in self._below])
        depth = kind + 1 / (2 + np.take_along_axis(self._below, kind, 1) - ranks)
        if self._job.sortedness < 0:
            return time, np.maximum(time - self._values[kind], 0), 0 * time, depth
        crowd = np.array([[crowd] for *_, crowd in self.flows]) + 0 * time
        return time, np.minimum(time, crowd), crowd, depth

    def slices(self, rank: int) -> tuple[Floats, Floats, Floats]:
        """T_k, G and C. Each scenario takes an equal slice of X_(k)'s law, longest first."""
        time, base, crowd, depth = (part[:, 0] for part in self.read(np.array([rank])))
        order = np.argsort(-depth, kind="stable")
        return time[order], base[order], crowd[order]

    def idle(self, rank: int) -> float:
        """Up to the k-th completion."""
        total, bulk = 0.0, self._job.bulk
        for at, done, _ in self.flows:
            first, last = done.searchsorted([min(bulk, rank), rank])
            total += float(np.diff(at[first : last + 1]) @ (done[first:last] - bulk))
        return total / len(self.flows)

    def enough(self) -> int:
        """Scenarios for the means, from the spread that neither X_(k) nor the work accounts for."""
        time, base, *_ = self.read(self._job.ranks(_WATCHED))
        work = np.maximum(self._work / (self._work.mean() or 1), 1e-9)[:, None]
        spread = np.minimum(base.std(axis=0), (base / work).std(axis=0))
        relative = min(np.max(spread / np.maximum(time.mean(axis=0), 1e-300)), 1)
        most = _MOST_EVENTS // len(self.flows[0][0])
        return min(math.ceil((relative / _TARGET_ERROR) ** 2), most)


class SortedTheory(RankedTheory):
    """The run times are known in advance, and the queue is sorted by them."""

    def __init__(self, job: Job, most_scenarios: int) -> None:
        super().__init__(job)
        self._most_scenarios = most_scenarios
        self._by_count: dict[int, _Scenarios] = {}

    def completion(self, rank: int) -> Completion:
        job, (time, base, crowd) = self.job, self._scenarios.slices(rank)
        longest, edges = job.workload.order_statistic(rank), np.linspace(0, 1, len(base) + 1)
        past = np.clip(longest.sf(crowd), edges[:-1], edges[1:])
        low, high = longest.top_work(np.array([edges[:-1], past]))
        mean = float(base.mean() + np.sum(high - low - crowd * (past - edges[:-1])))
        idle = self._scenarios.idle(rank) + max(rank - job.bulk - 1, 0) * (mean - time.mean())
        return Completion(mean, float(idle), partial(self._time, rank))

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        done, busy = np.zeros((2, len(t)))
        for at, ended, _ in (flows := self._scenarios.flows):
            finished = np.maximum(ended[np.searchsorted(at, t, "right") - 1], 0)
            done += finished
            busy += np.minimum(self.job.tasks - finished, self.job.workers)
        return done / len(flows), busy / len(flows)

    @cached_property
    def _scenarios(self) -> _Scenarios:
        """Enough for the means."""
        job = self.job
        if job.workload.is_fixed:
            return _Scenarios(job, np.rint(_classes(job.workload)[1][None] * job.tasks).astype(int))
        for count in _FIRST_SCENARIOS:
            if (enough := self._scheduled(count).enough()) <= 1.5 * count:
                return self._scheduled(count)
        return self._scheduled(1 << round(math.log2(enough)))

    def _scheduled(self, count: int) -> _Scenarios:
        if (count := min(count, self._most_scenarios)) not in self._by_count:
            self._by_count[count] = _Scenarios(self.job, _counts(self.job.workload, count))
        return self._by_count[count]

    def _time(self, rank: int, near: float) -> Law:
        """A quantile needs more scenarios than a mean, and most of all at a jump."""
        job, scenarios = self.job, self._scenarios
        for count, widest in _QUANTILE_SCENARIOS.items():
            if count > len(scenarios.flows) and not job.workload.is_fixed:
                scenarios = self._scheduled(count)
            _, base, crowd = scenarios.slices(rank)
            law = _law_of(base, crowd, job.workload.order_statistic(rank))
            spread = np.ptp(base) / max(float(law.isf(1 - near)), 1e-300)
            is_steady = spread < 0.02 or job.tasks > 200 * job.workers
            if spread < widest and (is_steady or not is_vague(law, near, len(base))):
                break
        return law


def _law_of(base: Floats, crowd: Floats, longest: Law) -> Law:
    """Of G + max(X_(k) - C, 0), from each slice's G and C."""
    points = len(base) * -(-_QUANTILE_POINTS // len(base))
    levels = (np.arange(points) + 0.5) / points
    beyond = np.maximum(longest.isf(levels).reshape(len(base), -1) - crowd[:, None], 0)
    far = levels[0] * np.geomspace(0.5, 1e-6, 20)
    times = np.r_[np.sort(base[:, None] + beyond, axis=None), longest.isf(far)]
    return from_knots(times, np.r_[levels[::-1], far])


@lru_cache(maxsize=8)
def _counts(workload: Workload, scenarios: int) -> Ints:
    """The tasks in each class. A few scenarios are picked from many, evenly by their work.

    The very first include the extremes, which show whether chance can add a wave.
    """
    values, chances = _classes(workload)
    candidates = max(min(max(4 * scenarios, 64), _MOST_CANDIDATES), scenarios)
    # The seed is part of the rule, as a quadrature's points are.
    counts = np.random.default_rng(0).multinomial(workload.tasks, chances, candidates)
    work = counts @ np.minimum(values, workload.law.isf(1 / workload.tasks))
    levels = (np.arange(scenarios) + 0.5) / scenarios
    if scenarios == _FIRST_SCENARIOS[0]:
        levels = np.linspace(0.01, 0.99, scenarios)
    return counts[np.argsort(work, kind="stable")[(levels * candidates).astype(int)]]


@lru_cache(maxsize=4)
def _classes(workload: Workload) -> tuple[Floats, Floats]:
    """The rising mean run times of narrow classes, and the chance of each."""
    law, tasks = workload.law, workload.tasks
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
