"""Runs of what is left of a job. Each is kept as the times of some of its completions."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from .._core.checks import Floats, Ints
from ..laws.law import Law, from_runs
from ..model.job import Job
from ..model.solution import Solution
from ..model.workloads.remainder import Remainder

_BUDGET = 2e6
"""The tasks to simulate."""
_RUN_COST = 2000
"""A run costs as much to set up as this many tasks."""
_RUNS = (40, 1000)
_MOST_NEEDED = 1000


class RemainderRuns(Solution):
    """Expected times take the best guess. Chances and curves take all that the log leaves open."""

    method, words = "monte-carlo", "Monte Carlo"

    def __init__(self, job: Job, seed: int, runs: int | None = None) -> None:
        left = job.workload
        assert isinstance(left, Remainder)
        self.job, self.left, self.seed = job, left, seed
        self._small = left.bundled(job.workers)
        self.runs = runs or int(np.clip(_BUDGET / (self._small.tasks + _RUN_COST), *_RUNS))
        # Completions are told apart one by one at both ends, and where the queue empties.
        tasks, steps = left.tasks, np.geomspace(1, left.tasks, 50).round()
        last = tasks + 1 - np.r_[steps, np.arange(1, 12), np.linspace(1, self.job.active + 1, 20)]
        ranks = np.r_[0, steps, np.linspace(0, tasks, 40), last, self._first_exact]
        self._ranks = np.unique(ranks.clip(0, tasks).astype(np.int64))

    @property
    def most_confidence(self) -> float:
        return 1 - 1 / _MOST_NEEDED

    def makespan(self, p: Floats) -> Floats:
        return np.interp(self.job.ranks(p), self._ranks, self._expected)

    def idle(self, p: Floats) -> Floats:
        """Between the k-th completion and the next, the tasks that are left hold a worker each."""
        job, between = self.job, (self._ranks[1:] + self._ranks[:-1] - 1) / 2
        free = job.workers - np.minimum(job.tasks - between, job.workers)
        idle = np.cumulative_sum(free * np.diff(self._expected), include_initial=True)
        return np.interp(job.ranks(p), self._ranks, idle)

    def distributions(self, p: Floats, near: float) -> list[Law]:
        if (needed := round(1 / min(near, 1 - near))) > _MOST_NEEDED:
            raise ValueError(
                f"a confidence of {near:g} takes too many runs: give at most {self.most_confidence}"
            )
        if needed > self.runs:
            return self._longer.distributions(p, near)
        ranks = self.job.ranks(p)
        times = np.array([np.interp(ranks, self._ranks, run) for run in self._possible])
        return [from_runs(column) for column in times.T]

    def progress(self, t: Floats) -> tuple[Floats, Floats]:
        done = np.floor([np.interp(t, run, self._ranks) for run in self._possible])
        return done.mean(axis=0), np.minimum(self.job.tasks - done, self.job.workers).mean(axis=0)

    @cached_property
    def _longer(self) -> "RemainderRuns":
        return RemainderRuns(self.job, self.seed, 5 * self.runs)

    @cached_property
    def _possible(self) -> Floats:
        return self._simulate(self._small)

    @cached_property
    def _expected(self) -> Floats:
        best_guess = replace(self._small, laws=(self.left.best_law,), paces=(1.0,))
        return self._simulate(best_guess).mean(axis=0)

    @property
    def _first_exact(self) -> int:
        """The first rank that comes well after the bundles."""
        return 1 if self._small is self.left else self.left.tasks - self._small.singles // 2

    def _simulate(self, small: Remainder) -> Floats:
        """One row a run, and one column for each of `_ranks`."""
        from .replications import Replications  # loads numba

        exact = self._ranks >= self._first_exact
        runs = Replications(replace(self.job, workload=small), self.runs, self.seed)
        times = runs.outcomes(self._ranks[exact] - (self.left.tasks - small.tasks)).makespan
        return np.c_[times[:, :1] * self._work_shares(self._ranks[: np.argmax(exact) + 1]), times]

    def _work_shares(self, ranks: Ints) -> Floats:
        """Among the bundles, time passes in proportion to the work: its share up to each rank."""
        if len(ranks) == 2:
            return np.zeros(1)
        work = np.cumsum(self.left.scales(ranks)[0] * np.diff(ranks))
        return np.r_[0, work[:-1]] / work[-1]
