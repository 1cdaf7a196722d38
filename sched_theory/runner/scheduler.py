"""Which task goes next: dependencies and the policy's order. Nothing here runs a task."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from enum import Enum, auto

from .._core import checks
from ..model.policies import POLICIES, Policy, policy_named
from .backends import Backend
from .plans import Plan, ShellTask

RUNNABLE = tuple(name for name, policy in POLICIES.items() if policy.is_runnable)


class State(Enum):
    """Where a task stands."""

    OPEN = auto()
    COMPLETED = auto()
    FAILED = auto()
    SKIPPED = auto()
    """It depends on a task that failed."""
    OMITTED = auto()
    """It is outside the pilot, or the part, that runs."""


def checked_policy(name: str, plan: Plan) -> Policy:
    """A policy that this plan can follow."""
    policy = policy_named(checks.choice(name, RUNNABLE, "policy"))
    has_estimates = plan.tasks[0].estimate is not None
    if policy.needs_predictions and not has_estimates:
        raise ValueError(f"{policy.name} needs estimates: give one for each pipeline")
    if has_estimates and not policy.needs_predictions:
        raise ValueError(f"{policy.name} takes no estimates: choose the policy longest-first")
    return policy


class Scheduler:
    """The state of each task, and a queue of those that are ready for each back end.

    `done` has the run times of the tasks that completed earlier; `lineup` is the plan's.
    """

    def __init__(
        self,
        plan: Plan,
        policy: Policy,
        done: Mapping[int, float],
        lineup: Mapping[str, int] | None,
    ) -> None:
        self.plan = plan
        self.jobs = {job.name: job for job in plan.jobs}
        self.states = [State.OPEN] * len(plan.tasks)
        self.open_on = plan.backend_sizes.copy()
        self.open_in_stage = Counter(task.stage for task in plan.tasks)
        self.completed_pipelines = 0
        """Of the lineup's."""
        self.spent: defaultdict[str, float] = defaultdict(float)
        """The run time so far of each pipeline that is under way."""
        self._policy, self._lineup = policy, lineup
        self._elapsed = dict(done)
        self._ready: dict[Backend, list[tuple[float, int, int]]] = {b: [] for b in self.open_on}
        self._open_in_job = plan.job_sizes.copy()
        self._left_in_pipeline = plan.pipeline_sizes.copy()
        self._incomplete_jobs: dict[str, State] = {}
        self._depths: list[int] = []
        self._blockers: list[int] = []
        self._followers: dict[int | str, list[int]] = defaultdict(list)
        for index, task in enumerate(plan.tasks):
            awaited: tuple[int | str, ...] = (*task.needs, *self.jobs[task.job].after)
            for parent in awaited:
                self._followers[parent].append(index)
            self._blockers.append(len(awaited))
            self._depths.append(max((self._depths[need] + 1 for need in task.needs), default=0))
            if index in done:
                self.states[index] = State.COMPLETED
            elif lineup is not None and task.pipeline not in lineup:
                self.states[index] = State.OMITTED
            elif not awaited:
                self.enqueue(index)
        self._pass_on([i for i, state in enumerate(self.states) if state is not State.OPEN])

    def open_tasks(self) -> tuple[ShellTask, ...]:
        pairs = zip(self.plan.tasks, self.states, strict=True)
        tasks = (task for task, state in pairs if state is State.OPEN)
        return tuple(sorted(tasks, key=lambda task: (-(task.estimate or 0), self._place(task))))

    def has_ready(self, backend: Backend) -> bool:
        return bool(self._ready[backend])

    def take(self, backend: Backend) -> tuple[float, int]:
        """The priority and the index of the next task."""
        priority, _, index = heapq.heappop(self._ready[backend])
        return priority, index

    def enqueue(self, index: int) -> None:
        """Queue a task that is ready, or that is to be tried again."""
        task = self.plan.tasks[index]
        queue = self._ready[self.jobs[task.job].backend]
        heapq.heappush(queue, (self._priority(index), self._place(task), index))

    def settle(self, index: int, state: State, elapsed: float) -> None:
        """A task has completed, or has failed for good."""
        self.states[index], self._elapsed[index] = state, elapsed
        self._pass_on([index])

    def _place(self, task: ShellTask) -> int:
        return self._lineup[task.pipeline] if self._lineup else 0

    def _priority(self, index: int) -> float:
        """The lowest goes first, as in Parsl."""
        task = self.plan.tasks[index]
        previous = max((self._elapsed[need] for need in task.needs), default=0.0)
        return self._policy.turn(self._depths[index], previous, task.estimate or 0.0)

    def _pass_on(self, settled: list[int]) -> None:
        """Count these tasks as settled, and release or skip what waits for them."""
        while settled:
            index = settled.pop()
            task, state = self.plan.tasks[index], self.states[index]
            self.open_on[self.jobs[task.job].backend] -= 1
            self.open_in_stage[task.stage] -= 1
            self._open_in_job[task.job] -= 1
            if state is State.COMPLETED:
                self._left_in_pipeline[task.pipeline] -= 1
                if self._left_in_pipeline[task.pipeline]:
                    self.spent[task.pipeline] += self._elapsed[index]
                if self._lineup is None or task.pipeline in self._lineup:
                    self.completed_pipelines += not self._left_in_pipeline[task.pipeline]
            else:
                self._incomplete_jobs[task.job] = state
            for follower in self._followers.pop(index, ()):
                self._unblock(follower, state, settled)
            if not self._open_in_job[task.job]:
                whole = self._incomplete_jobs.get(task.job, State.COMPLETED)
                for follower in self._followers.pop(task.job, ()):
                    needs_all = task.job in self.plan.tasks[follower].needs_jobs
                    self._unblock(follower, whole if needs_all else State.COMPLETED, settled)

    def _unblock(self, index: int, cause: State, settled: list[int]) -> None:
        if self.states[index] is not State.OPEN:
            return
        if cause is State.COMPLETED:
            self._blockers[index] -= 1
            if not self._blockers[index]:
                self.enqueue(index)
        else:
            self.states[index] = State.OMITTED if cause is State.OMITTED else State.SKIPPED
            settled.append(index)
