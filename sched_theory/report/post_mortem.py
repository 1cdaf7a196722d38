"""`postmortem` and its result."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from .._core.display import Result, Summary
from ..forecasting.questions import forecast
from ..logs import TaskLog
from ..timeline import as_log
from ..timeline.barriers import barriers
from ..timeline.occupancy import arrivals, number_runs
from ..timeline.snapshots import latest_run
from . import wording
from .alternatives import LaunchOrder, alternatives
from .assumptions import check_assumptions
from .findings import Findings
from .outcomes import failure_groups, in_flight, resource_use
from .timeline import Timeline, other_spans, sizes, timed
from .verdicts import Verdict, verdict_of
from .workers import idle_while_waiting, launch_rate, lent_workers, split_idle

FRACTIONS = (0.9, 0.99, 0.999, 0.9999, 1.0)
_IN_CORES = "its tasks differ in size, so give the number of cores"


class PostMortem(Findings, Result):
    """A run beside what the model expects of it. Times are seconds.

    Attributes
    ----------
    verdict
        The biggest loss, its cause, and what to change.
    log, in_progress
        The tasks that were examined, and whether the log stops while tasks run or wait.
    workers, workers_inferred, workers_per_node
        N, whether it was inferred from the log, and the number on a node if that was given.
    by_cores
        Whether tasks held different numbers of cores, so that a worker is a core.
    fractions, of_started
        The shares at which the runs are compared: of all tasks, and of those that have started. A
        job in progress has only those that it has reached.
    measured, idle
        The run as it happened, and its idle time by cause. Both are None for a log with no starts.
    forecast, replay
        The same tasks on a perfect queue: in random order, and in the order of their starts.
    runs
        The measured run, the forecast and the replay, by name.
    alternatives, has_dependencies
        What other sizes and orders would have given. They take the tasks as independent, so heed
        them less if the log shows dependencies.
    checks
        Each assumption of the model, and whether the run met it.
    waited
        The idle worker-seconds in which a task waited to start, if the log can tell.
    launch_rate
        Tasks a second, where the launcher held them back.
    barriers, failures, resources
        Where all waited for one stage; the failed tasks, in groups; and the use of what was asked
        for.
    """

    @property
    def verdict(self) -> Verdict:
        """The biggest loss, its cause, and what to change."""
        return verdict_of(self)

    def as_dict(self) -> dict[str, Any]:
        return {"verdict": self.verdict._asdict()} | super().as_dict()

    def sections(self) -> dict[str, Summary]:
        """The summary, under headings."""
        return {"Verdict": [self.verdict.text()], **wording.sections(self)}

    def summary(self) -> Summary:
        return [part for section in self.sections().values() for part in section]


def postmortem(
    log: TaskLog | str | os.PathLike[str],
    *,
    workers: int | None = None,
    workers_per_node: int | None = None,
    p: ArrayLike = FRACTIONS,
    run: int | str | None = None,
) -> PostMortem:
    """Say where the time of a run went, and why it differs from the forecast.

    Parameters
    ----------
    log
        A real log, its path, or a simulated trace. Failed and censored tasks count: they held
        workers too.
    workers
        N. By default it is inferred from the start and end times; a log with none needs it.
    workers_per_node
        With this, costs are node-hours and the other sizes that are tried are whole nodes.
    p
        The fractions of the tasks at which to compare.
    run
        Where long pauses part a log into runs: the number of one, from 1, or ``"all"``.
        By default it is the run with the most work. A pause in which nothing runs is long if it
        exceeds 10 minutes, the longest task, and either 6 hours or all the log's busy time. The
        runner's log states its runs, and one that has not ended goes first.

    Returns
    -------
    PostMortem
        Print it for the report. Its `verdict` names the biggest loss.

    Examples
    --------
    >>> start, end = np.array([0.0, 0, 2, 3]), np.array([3.0, 1, 4, 9])
    >>> report = postmortem(TaskLog(end - start, start=start, end=end))
    >>> report.workers, report.idle
    (2, IdleSplit(startup=0.0, gaps=1.0, drain=5.0, unused=0.0))
    """
    log = as_log(log).with_stopped()
    fractions = np.unique(checks.fractions(p))
    given = log.workers if workers is None else checks.count(workers, "workers")
    if workers_per_node is not None:
        workers_per_node = checks.count(workers_per_node, "workers per node")
    log = _one_run(log, run)
    given = given or (None if run == "all" else latest_run(log).workers)
    queue, came = _launched(log)
    if given is None and came is None:
        raise ValueError(
            f"{log.source} has no start times, so its workers cannot be counted: "
            "give workers= or --workers"
        )
    count = given or len(np.asarray(came))
    if count < queue.largest:
        raise ValueError(
            f"workers is {count}, and a task held {queue.largest:,} cores: {_IN_CORES}"
        )
    expected = forecast(queue.durations, workers=max(round(count / queue.mean_size), 1))
    replay = Timeline(*queue.replay(count), expected.job, count, queue.size)
    measured = idle = waited = None
    if came is not None:
        log, start, end = timed(log)
        lent = lent_workers(start, end, sizes(log), other_spans(log), min(count, len(came)))
        measured = Timeline(start, end, expected.job, count, sizes(log), lent)
        _check_capacity(measured, len(came))
        idle = split_idle(measured, came)
        waited = idle_while_waiting(log, measured, idle)
    stops = barriers(log, measured.load, count) if measured else ()
    is_whole = not (log.waiting or in_flight(log).any())
    return PostMortem(
        log=log,
        workers=count,
        workers_inferred=given is None,
        workers_per_node=workers_per_node,
        fractions=fractions if is_whole else _reached(log, fractions),
        measured=measured,
        forecast=expected,
        replay=replay,
        idle=idle,
        alternatives=alternatives(queue, count, workers_per_node or 1) if is_whole else (),
        checks=check_assumptions(log, measured, idle, waited, stops),
        waited=waited,
        launch_rate=launch_rate(log),
        barriers=stops,
        failures=failure_groups(log),
        resources=resource_use(log),
    )


def _reached(log: TaskLog, fractions: Floats) -> Floats:
    """Those that are done, and the latest. With inferred tasks, the whole is not known."""
    done = np.sum(~in_flight(log)) / (len(log.elapsed) + log.waiting)
    if log.inferred is not None or not done:
        return fractions[:0]
    return np.r_[fractions[fractions < done], done]


def _one_run(log: TaskLog, run: int | str | None) -> TaskLog:
    """The run with this number, from 1; or 'all'; by default, the one with the most work."""
    if run == "all":
        return log
    number = np.zeros(len(log.elapsed), np.int64)
    is_pilot = np.zeros(1, bool)
    if log.run is not None:
        used, number = np.unique(log.run, return_inverse=True)
        is_pilot = np.array([bool(log.runs[index].pilot) for index in used])
    elif log.start is not None and log.workers is None:  # a simulated trace is one run
        log, start, end = timed(log)
        other_start, other_end = other_spans(log).T
        number = number_runs(np.r_[start, other_start], np.r_[end, other_end])[: len(start)]
        number = np.unique(number, return_inverse=True)[1]
    work = np.bincount(number, log.elapsed)
    if run is not None:
        chosen, why = checks.count(run, "run", most=len(work)), ""
    elif log.run is not None and in_flight(log)[number == number.max()].any():
        chosen, why = len(work), ", which has not ended"
    else:
        is_passed_over = is_pilot & ~is_pilot.all()
        chosen = int(np.where(is_passed_over, -1, work).argmax()) + 1
        why = ", which has the most work" + " after the pilot" * bool(is_passed_over.any())
    if len(work) == 1:
        return log
    parted = ", with long pauses between them" * (log.run is None)
    note = (
        f"The log holds {len(work):,} runs{parted}. This is run {chosen:,}{why}; --run takes "
        "another number, or 'all'."
    )
    log = replace(log, notes=(*log.notes, note), waiting=log.waiting * (chosen == len(work)))
    return log.subset(number == chosen - 1, "another run")


def _launched(log: TaskLog) -> tuple[LaunchOrder, Floats | None]:
    """The tasks in the order in which they started and, if the log tells, when each worker came."""
    if log.start is None:
        queue, came = LaunchOrder(log.elapsed, sizes(log)), None
    else:
        log, start, end = timed(log)
        queue = LaunchOrder(end - start, sizes(log)).ordered(np.argsort(start, kind="stable"))
        came = arrivals(start, end, log.worker, sizes(log))
    if not (queue.durations.any() and log.elapsed.any()):
        raise ValueError(f"no task in {log.source} took any time: give a log with finer times")
    return queue, came


def _check_capacity(run: Timeline, most_at_once: int) -> None:
    makespan = run.makespan()
    if run.workers < most_at_once and run.work(makespan) > 1.01 * run.workers * makespan:
        remedy = "give more, or leave it out" if run.size is None else _IN_CORES
        raise ValueError(
            f"workers is {run.workers}, too few for the work in the log, which shows "
            f"{most_at_once:,} at once: {remedy}"
        )
