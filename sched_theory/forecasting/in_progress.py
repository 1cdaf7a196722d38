"""`eta`: from the log of a running job to the time that it has left."""

import os
import re
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import counted
from ..logs import TaskLog, read_table
from ..logs.kinds import log_times
from ..model.job import Job
from ..model.machines import Machine
from ..pilots import Evidence, Times, evidence_of
from ..pilots.estimates import Estimates
from ..pilots.so_far import LEAST_ENDED, evidence_so_far
from ..pilots.sources import opened
from ..shell.runlog import Run
from ..timeline import as_log, read_log
from ..timeline.gaps import launch_gap
from ..timeline.items import items_of
from ..timeline.snapshots import Snapshot, latest_run, snapshot_of
from ..timeline.stages import workflow_in
from .jobs import workflow_evidence
from .queue_left import QueueLeft, time_left_on
from .time_left import TimeLeft

if TYPE_CHECKING:
    from ..dag import LoggedWorkflow

_MOST_RUNS = 100_000
_NOISE = 1.2
"""A launcher that seems able to feed only this many times the workers is at its limit."""


def eta(
    log: TaskLog | str | os.PathLike[str],
    *,
    tasks: int | None = None,
    workers: int | None = None,
    now: datetime | float | str | None = None,
    walltime: float | str | None = None,
    pilot: Times | None = None,
    scale: float | None = None,
    estimates: Any = None,
    runs: int | None = None,
) -> TimeLeft:
    """Forecast the rest of a job from its log so far.

    Parameters
    ----------
    log
        The job's log, or its path.
    tasks
        M, with the tasks that are done. A log that lists the waiting ones does not need it.
    workers
        N. By default it is inferred from the starts and ends.
    now
        A date, ``"now"``, or seconds on the log's clock. By default it is the log's last time.
    walltime
        The job's limit, counted from its first start. The runner's log may have it.
    pilot
        Earlier run times of such tasks: anything that `runtimes` takes. For a workflow it is the
        log of an earlier run, or what `dag.from_log` makes of that.
    scale
        For a workflow: this run's items, over the earlier run's. By default it follows from
        `tasks`, or from the stages that are over, or else it is 1.
    estimates
        One predicted time for each task, in the order of the queue: numbers, a file of them, or
        the result of `estimate`. The log shows how far off they are, and whether the queue was
        sorted longest first. For the runner's log they are in the order of the commands file.
    runs
        How often the rest is simulated. By default it is 40 to 1,000 times, by its size.

    Returns
    -------
    TimeLeft
        A `Forecast` of the running and waiting tasks, whose clock starts now. For
        independent tasks it is a `QueueLeft`, and for a workflow a `WorkflowLeft`.

    Examples
    --------
    >>> left = eta("examples/running.txt")
    >>> left.state.done, len(left.state.ages), left.state.waiting, left.workers
    (200, 24, 176, 24)
    >>> round(left.makespan(confidence=0.5) / 3600, 1)
    2.7
    """
    limit = None if walltime is None else checks.walltime(walltime, "walltime")
    count = None if runs is None else checks.count(runs, "runs", least=20, most=_MOST_RUNS)
    if pilot is not None and estimates is not None:
        raise ValueError("estimates already say what an earlier pilot would: give only one of them")
    log, pilot = as_log(log), None if pilot is None else opened(pilot)
    limit = limit or latest_run(log).walltime
    if log.is_selected and isinstance(pilot, TaskLog) and workflow_in(pilot):
        pilot = pilot.select(*(log.kinds[kind] for kind in np.unique(np.asarray(log.kind))))
    if workflow := _earlier_run(pilot):
        from .workflow_left import workflow_left  # loads the simulator

        if scale is not None and (tasks is not None or workflow.scale != 1):
            raise ValueError("the run's size is given twice: give only one scale, or only tasks")
        scale = workflow.scale if scale is None and workflow.scale != 1 else scale
        tasks = None if tasks is None else checks.count(tasks, "tasks")
        workers = None if workers is None else checks.count(workers, "workers")
        return workflow_left(log, workflow, scale, tasks, workers, now, limit, count)
    if scale is not None:
        raise ValueError("scale is for a workflow: give an earlier run of it as pilot= (--pilot)")
    if estimates is not None:
        if isinstance(estimates, Estimates):
            pilot, estimates = estimates.fit.ratios, estimates.fit.laws.scale
        estimates = _predicted(estimates)
        if tasks is not None and tasks != len(estimates):
            raise ValueError(
                f"there are {len(estimates):,} estimates for {tasks:,} tasks: give one for each "
                "task of the whole job"
            )
        tasks = len(estimates)
    state = snapshot_of(log, tasks, workers, now)
    if estimates is None:
        _refuse_unseen_stages(log, state, pilot is not None)
    elif (rows := _rows_in_file(log, state, len(estimates))) is not None:
        estimates = _as_run(estimates, rows, latest_run(log))
    else:
        estimates = _as_queued(estimates, state)
    earlier = None if pilot is None else evidence_of(pilot)
    return time_left(state, earlier, estimates, limit, count, launch_gap(log))


def time_left(
    state: Snapshot,
    earlier: Evidence | None = None,
    estimates: Floats | None = None,
    walltime: float | None = None,
    runs: int | None = None,
    gap: float = 0.0,
) -> QueueLeft:
    """`gap` is the time between launches, where the launcher was seen to hold tasks back."""
    evidence = evidence_so_far(state, earlier, estimates)
    left = evidence.workload(None)
    fed = (left.law.mean() + left.delay) / gap if gap else np.inf
    fed = int(np.clip(fed, 1, checks.MAX_COUNT))
    fed = state.most_at_once if fed < _NOISE * state.most_at_once else fed
    return time_left_on(
        Job(left, Machine(nodes=min(state.workers, fed))), evidence, fed, walltime, runs
    )


def _earlier_run(pilot: Times | None) -> "LoggedWorkflow | None":
    if not (evidence := workflow_evidence(pilot)):
        return None
    if not evidence.logged:
        raise ValueError(
            "this workflow comes from no log: give that of an earlier run as the pilot"
        )
    return evidence.logged


def _refuse_unseen_stages(log: TaskLog, state: Snapshot, has_pilot: bool) -> None:
    """An engine's log may have one stage so far, and the tasks to come be of others.

    Tasks that are only numbered, and not tagged with a sample, are taken for a plain sweep.
    """
    is_open = log.format in ("nextflow", "snakemake") and not (log.is_selected or has_pilot)
    is_sweep = len(log.kinds) <= 1 and not (is_open and items_of(log, np.arange(1)).is_telling[0])
    if (is_open and state.waiting and not is_sweep) or workflow_in(log):
        first = log.kinds[np.asarray(log.kind)[0]] if log.kinds else "*"
        raise ValueError(
            f"{log.source} is the log of a workflow, with {counted(state.done, 'task')} done, and "
            "says nothing of the stages to come: give an earlier run of it as pilot= (--pilot); or "
            f"for one stage alone, choose it with name= (--name {first!r:.100})"
        )


def _rows_in_file(log: TaskLog, state: Snapshot, commands: int) -> Ints | None:
    """Of the tasks so far, in the order of the queue. The runner names each by its line."""
    if log.task is None or log.name is None or not latest_run(log).policy:
        return None
    names = dict(zip(log.task.tolist(), log.name.tolist(), strict=True))
    lines = [re.fullmatch(r"([1-9]\d{0,8})/stage1", str(names[task])) for task in state.queue]
    rows = np.array([int(line[1]) - 1 for line in lines if line], np.int64)
    return rows if len(np.unique(rows[rows < commands])) == len(lines) else None


def _as_run(estimates: Floats, started: Ints, run: Run) -> Floats:
    """Those of the tasks so far, and then the others in the order of the run."""
    waiting = np.delete(estimates, started)
    if run.policy == "longest-first":
        waiting = np.sort(waiting)[::-1]
    elif run.order == "random":
        waiting = np.random.default_rng(0).permutation(waiting)
    return np.r_[estimates[started], waiting]


def _as_queued(estimates: Floats, state: Snapshot) -> Floats:
    """As given, or longest first if the tasks that have ended agree better with that."""
    ended = ~state.running
    if ended.sum() < LEAST_ENDED:
        return estimates
    logs, place = log_times(state.times[ended]), state.place[ended]
    orders = estimates, np.sort(estimates)[::-1]
    given, falling = (np.var(logs - np.log(order[place])) for order in orders)
    return orders[int(falling < given / 2)]


def _predicted(estimates: Any) -> Floats:
    if isinstance(estimates, str | os.PathLike):
        table = read_table(estimates)
        estimates = table["median_s"] if "median_s" in table else read_log(estimates).elapsed
    median = getattr(estimates, "median", None)  # that of a data frame's column is a method
    times = checks.durations(estimates if median is None or callable(median) else median)
    if not times.all():
        raise ValueError(f"estimate {np.argmin(times) + 1:,} is 0: give times above zero")
    return times
