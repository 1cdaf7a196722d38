"""`run`."""

import math
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from .. import checks
from ..forecasting import Seed
from .agenda import Agenda, checked_policy
from .journal import open_journal
from .plans import Plan
from .reports import Interrupted, Progress, RunReport

_LONGEST_LIMIT = 1000 * 86400


def run(
    plan: Plan,
    log: str | os.PathLike[str],
    *,
    policy: str = "unordered",
    retries: int = 0,
    time_limit: float | str | None = None,
    stop_at: float = 1.0,
    pilot: int | None = None,
    resume: bool = False,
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
    resume
        Go on with the log, and leave out the tasks that it shows as completed.
    progress
        Called about twice a second.

    Raises
    ------
    Interrupted
        After SIGINT, SIGTERM or SIGHUP.
    """
    policy = checked_policy(policy, plan)
    retries = checks.count(retries, "retries", least=0)
    limit = None if time_limit is None else checks.walltime(time_limit, "time limit")
    if limit and limit > _LONGEST_LIMIT:
        raise ValueError(f"time limit is {time_limit}: give at most 1000d, or none")
    chosen = None if pilot is None else plan.pilot(pilot, rng)
    share = checks.fraction(stop_at, "stop at")
    # Rounded, so that 0.07 x 100 is 7 pipelines and not 8.
    target = round(share * len(chosen or plan.pipeline_sizes), 9) if share < 1 else math.inf
    if not find_spec("parsl"):
        raise ValueError("running tasks needs Parsl: install sched-theory with its extra, [run]")
    from .dispatch import Dispatcher
    from .pools import check_backend

    path = Path(log).expanduser()
    for job in plan.jobs:
        check_backend(job.backend)
        if job.printed_to and Path(job.printed_to).resolve() == path.resolve():
            raise ValueError(f"job {job.name!r} prints to the task log {path}: name another log")
    with open_journal(path, plan, resume) as journal:
        agenda = Agenda(plan, policy, journal.done, chosen)
        dispatcher = Dispatcher(agenda, journal, retries, limit, target)
        with _signals_to(dispatcher.interrupt):
            report = dispatcher.run(progress)
    if dispatcher.signal is not None:
        raise Interrupted(dispatcher.signal, report)
    return report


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
