"""`run`."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import psutil

from .._core import checks
from ..forecasting.questions import Seed
from ..model.job import rank_of
from ..shell.runlog import Run, path_from
from . import limits
from .backends import Allocation, Cluster, Local
from .journal import History, open_journal
from .plans import Plan
from .reports import Interrupted, Progress, RunReport, overwrite_needed
from .scheduler import Scheduler, checked_policy


def run(
    plan: Plan,
    log: str | os.PathLike[str],
    *,
    policy: str = "unordered",
    retries: int = 0,
    time_limit: float | str | None = None,
    per_pipeline: bool = False,
    stop_at: float = 1.0,
    pilot: int | None = None,
    part: tuple[int, int] | None = None,
    shuffle: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    rng: Seed = 0,
    progress: Callable[[Progress], None] | None = None,
) -> RunReport:
    """Run a plan in the current folder. A failed task skips only what depends on it.

    Parameters
    ----------
    plan
        From `pipelines` or `read_plan`; `plan.on(backend)` says where it runs.
    log
        The task log, which must be new unless the run is resumed.
    policy
        'unordered' runs each pipeline as one piece, in the order given. 'two-stage' runs earlier
        stages first, and later ones by the measured run time of the stage before, longest first.
        'longest-first' follows the plan's estimates.
    retries, time_limit
        How often a task is tried again, and the time after which an attempt is killed.
    per_pipeline
        The limit is for all stages of a pipeline together, and one that reaches it is not tried
        again. That is what a forecast's `time_limit` assumes.
    stop_at
        The share of the pipelines at whose completion the others are stopped.
    pilot
        Run only this many pipelines, drawn at random.
    shuffle, rng
        Take the pipelines in random order, as forecasts and advice assume; and the seed for that
        and for a pilot.
    part
        (k, n): run only every n-th pipeline, from the k-th on.
    resume
        Go on with the log, and leave out the tasks that it shows as completed.
    overwrite
        Replace the outputs that exist and that no task of this log has written.
    progress
        Called about twice a second.

    Returns
    -------
    RunReport
        What completed, what failed and why, and what is left.

    Raises
    ------
    Interrupted
        After SIGINT, SIGTERM or SIGHUP.

    Examples
    --------
    >>> import tempfile
    >>> from sched_theory.runner import Local, pipelines
    >>> plan = pipelines(["true", "true"]).on(Local(1))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     run(plan, f"{folder}/tasks.jsonl").completed
    2
    """
    order = checked_policy(policy, plan)
    retries = checks.count(retries, "retries", least=0, most=limits.MOST_RETRIES)
    limit = None if time_limit is None else limits.time_limit(time_limit, "time limit")
    if per_pipeline and limit is None:
        raise ValueError("per_pipeline says how a time limit counts: give one (--time-limit)")
    lineup = plan.lineup(pilot, rng, part, shuffle)
    target = rank_of(checks.fraction(stop_at, "stop at"), len(lineup or plan.pipeline_sizes))
    if not find_spec("parsl"):
        raise ValueError("running tasks needs Parsl: install sched-theory with its extra, [run]")
    from .dispatch import Dispatcher, Rules
    from .pools import check_backend

    path = Path(log).expanduser()
    _check_log_is_apart(plan, path)
    for backend, tasks in plan.backend_sizes.items():
        check_backend(backend.at_most(tasks))

    def agenda_after(past: History) -> Scheduler:
        scheduler = Scheduler(plan, order, past.done, lineup)
        if not overwrite and (existing := past.in_the_way(scheduler.open_tasks())):
            raise ValueError(overwrite_needed(existing))
        return scheduler

    # A first run that is refused leaves no log behind.
    scheduler = None if resume or path.exists() else agenda_after(History())
    is_random = pilot is not None or (shuffle and not order.needs_predictions)
    with open_journal(path, plan, resume, is_random) as journal:
        rules = Rules(retries, limit, per_pipeline, int(target), overwrite)
        scheduler = scheduler or agenda_after(journal.history)
        about = _about(scheduler, path, order.name)
        if shuffle or pilot:
            seed = rng if type(rng) is int else None
            about = replace(about, order="random", seed=seed, pilot=pilot and int(pilot))
        dispatcher = Dispatcher(scheduler, journal, rules)
        with _signals_to(dispatcher.interrupt):
            report = dispatcher.run(about, progress)
    if dispatcher.signal is not None:
        raise Interrupted(dispatcher.signal, report)
    return report


def _about(scheduler: Scheduler, log: Path, policy: str) -> Run:
    """What the log is to say of this run."""
    source, backends = scheduler.plan.source, +scheduler.open_on
    file = None if source is None else path_from(log, source)
    about = Run(round(time.time(), 6), backends.total(), policy=policy, order="given", file=file)
    match [backend.at_most(tasks) for backend, tasks in backends.items()]:
        case [Local(workers=workers)]:
            return replace(about, workers=workers)
        case [Cluster(batch_jobs=1, workers=workers, walltime=float(walltime))]:
            return replace(about, workers=workers, walltime=walltime)
        case [Allocation(workers=workers, walltime=float(walltime))]:
            # A script ends by becoming the runner, so this process is as old as the job.
            began = min(psutil.Process().create_time(), about.start)
            return replace(about, workers=workers, walltime=walltime, deadline=began + walltime)
        case [Allocation(workers=workers)]:
            return replace(about, workers=workers)
    return about


def _check_log_is_apart(plan: Plan, log: Path) -> None:
    printed_to = filter(None, (job.printed_to for job in plan.jobs))
    for path in chain(printed_to, (path for task in plan.tasks for path in task.writes)):
        if os.path.basename(path) == log.name and Path(path).resolve() == log.resolve():
            raise ValueError(f"the tasks would write to the task log {log}: name another --log")


@contextmanager
def _signals_to(handler: Callable[[int, object], None]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
