"""`run`."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from .._core import checks
from ..forecasting.questions import Seed
from ..model.job import rank_of
from . import limits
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
    stop_at: float = 1.0,
    pilot: int | None = None,
    part: tuple[int, int] | None = None,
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
    stop_at
        The share of the pipelines at whose completion the others are stopped.
    pilot, rng
        Run only this many pipelines, drawn at random with this seed.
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
    chosen = plan.chosen(pilot, rng, part)
    target = rank_of(checks.fraction(stop_at, "stop at"), len(chosen or plan.pipeline_sizes))
    if not find_spec("parsl"):
        raise ValueError("running tasks needs Parsl: install sched-theory with its extra, [run]")
    from .dispatch import Dispatcher, Rules
    from .pools import check_backend

    path = Path(log).expanduser()
    _check_log_is_apart(plan, path)
    for backend, tasks in plan.backend_sizes.items():
        check_backend(backend.at_most(tasks))

    def agenda_after(past: History) -> Scheduler:
        scheduler = Scheduler(plan, order, past.done, chosen)
        if not overwrite and (existing := past.in_the_way(scheduler.open_tasks())):
            raise ValueError(overwrite_needed(existing))
        return scheduler

    # A first run that is refused leaves no log behind.
    scheduler = None if resume or path.exists() else agenda_after(History())
    with open_journal(path, plan, resume, is_pilot=pilot is not None) as journal:
        rules = Rules(retries, limit, int(target), overwrite)
        dispatcher = Dispatcher(scheduler or agenda_after(journal.history), journal, rules)
        with _signals_to(dispatcher.interrupt):
            report = dispatcher.run(progress)
    if dispatcher.signal is not None:
        raise Interrupted(dispatcher.signal, report)
    return report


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
