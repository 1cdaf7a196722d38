"""What a wall-time limit does to a job."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.checks import Floats
from .._core.display import Result, Rows, Summary
from .._core.units import format_duration
from ..laws import Law, from_knots
from ..model.job import Job
from ..theory.strata import strata


@dataclass(frozen=True, eq=False, repr=False)
class Cutoff(Result):
    """Expected numbers of tasks, when the job is stopped at `walltime` seconds."""

    walltime: float
    finished: float
    killed: float
    never_started: float
    lost: float
    """Worker-seconds that the killed tasks had used."""
    rest: Law | None
    """The run times of the tasks left over, with their overheads. They are no fair sample."""

    def lost_node_hours(self, workers_per_node: int = 1) -> float:
        """The lost work, in node-hours."""
        return self.lost / 3600 / workers_per_node

    def rows(self) -> Rows:
        names = "walltime", "finished", "killed", "never_started", "lost"
        return [{name: getattr(self, name) for name in names}]

    def summary(self) -> Summary:
        return [
            f"At {format_duration(self.walltime)}: {self.finished:,.1f} tasks finished, "
            f"{self.killed:,.1f} killed, {self.never_started:,.1f} never started; "
            f"{self.lost / 3600:,.1f} worker-hours lost in the killed ones."
        ]


def cutoff(
    job: Job, progress: Callable[[Floats], tuple[Floats, Floats]], walltime: float
) -> Cutoff:
    """A task that started at s is killed if it runs longer than the wall time less s."""
    if job.launches > 1:
        raise ValueError(
            f"under {job.policy.name} a wall-time limit leaves pipelines half done, which is not "
            "modelled: ask for the share completed by then, with completed(t), or use another "
            "policy"
        )
    end = walltime - job.overheads.startup
    if end <= 0:
        return Cutoff(walltime, 0, 0, job.tasks, 0, job.ideal.law)
    near = np.geomspace(1e-6, 1, 300)
    t = end * np.unique(np.r_[0, near, 1 - near, np.linspace(0, 1, 300)])
    done, busy = progress(t)
    started = np.minimum(np.maximum.accumulate(done + busy), job.tasks)
    finished, killed = float(done[-1]), float(busy[-1])
    queue = strata(job)
    ages = end - np.r_[0, (t[1:] + t[:-1]) / 2]
    grid = np.unique(np.r_[0, job.ideal.law.isf(np.geomspace(1, 1e-6 / job.tasks, 600)), ages[::4]])
    low, high = queue.edges[:-1, None], queue.edges[1:, None]
    begun = np.c_[low, np.clip(started, low, high)]
    caught = np.sum(np.diff(begun) * queue.sf(ages), axis=0)
    # Left over and longer than x: killed at an age past x, or younger and longer than x.
    older = np.searchsorted(-ages, -grid)
    younger = np.sum((high - begun[:, older]) * queue.sf(grid), axis=0)
    longer = np.r_[0, np.cumsum(caught)][older] + younger
    mean_age = caught @ ages / caught.sum() if caught.any() else 0.0
    rest = from_knots(grid, longer / longer[0], "the tasks left over") if longer[0] > 1e-9 else None
    unstarted = max(job.tasks - finished - killed, 0.0)
    return Cutoff(walltime, finished, killed, unstarted, killed * float(mean_age), rest)
