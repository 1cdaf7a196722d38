"""The biggest loss of a run, its cause, and what to change."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.display import LEAST_SAVING, counted, rough
from .._core.units import format_duration
from .findings import Findings
from .outcomes import in_flight, is_lost

_LEAST_LOSS = 0.03
_REMEDIES = {
    137: "ask for more memory for those tasks, or rule out another cause of the kill",
    124: "give those tasks a longer time limit",
    126: "make the command executable",
    127: "put the command on the PATH of the workers",
}


class Verdict(NamedTuple):
    """In words."""

    loss: str
    cause: str
    change: str

    def text(self) -> str:
        return f"Biggest loss: {self.loss}.\nCause: {self.cause}.\nChange: {self.change}."


Losses = Iterator[tuple[float, Verdict]]


def verdict_of(report: Findings) -> Verdict:
    """Time in which no task is known to have waited is no loss: nobody may have paid for it."""
    losses = [*_failures(report), *_launches(report), *_barriers(report), *_drain(report)]
    share, verdict = max(losses, default=(0, None), key=lambda loss: loss[0])
    if verdict and (share >= _LEAST_LOSS or _lost_share(report) >= _LEAST_LOSS):
        return verdict
    busy = float((report.measured or report.replay).occupancy())
    cause = f"the workers were busy for {busy:.0%} of the time"
    if busy < 1 - 3 * _LEAST_LOSS and not report.in_progress:
        cause += ", and the log shows no task that waited for the rest"
    return Verdict(f"none that the log shows above {_LEAST_LOSS:.0%}", cause, "nothing")


def _held(report: Findings) -> np.ndarray:
    return report.log.holding * (
        1 if report.log.cores is None or not report.by_cores else report.log.cores
    )


def _lost_share(report: Findings) -> float:
    """Of the work."""
    return float(np.average(is_lost(report.log), weights=_held(report)))


def _failures(report: Findings) -> Losses:
    if not report.failures:
        return
    seconds, tasks = Counter[str](), Counter[str]()
    for group in report.failures:
        seconds[group.how] += round(1e3 * group.seconds)
        tasks[group.how] += group.tasks
    how = seconds.most_common(1)[0][0]
    worst, total = next(group for group in report.failures if group.how == how), tasks.total()
    is_named = bool(worst.exit_code or worst.timed_out)
    unnamed = "were killed" if worst.killed else "failed, with no exit code logged"
    cause = f"{tasks[how]:,} of the {total:,} {f'ended with {how}' if is_named else unnamed}"
    if worst.kind and len(report.log.kinds) > 1:
        cause += f"; those of {worst.kind!r} took longest"
    usual = "read the error output of one of them, and test the mend on a small pilot"
    if worst.killed:
        usual = "unless they were cancelled, raise their time limit, or let them checkpoint"
    if worst.timed_out:
        usual = "give those tasks a longer time limit from their first attempt"
    share, retried = _lost_share(report), sum(group.retried for group in report.failures)
    lost = "timed out" if all(group.timed_out for group in report.failures) else ""
    lost = lost or f"failed or {'was' if total == 1 else 'were'} killed"
    retries = f", and {retried:,} had to be retried" * bool(retried)
    yield (
        share * float((report.measured or report.replay).occupancy()),
        Verdict(
            f"{counted(total, 'task')} that {lost} took {share:.0%} of the work{retries}",
            cause,
            _REMEDIES.get(worst.exit_code or 0, usual),
        ),
    )


def _launches(report: Findings) -> Losses:
    if not (report.measured and report.waited):
        return
    share = report.waited / float(report.measured.available())
    per_task = format_duration(report.waited / len(report.log.elapsed))
    cause = (
        f"a free worker waited {per_task} a task: for the launcher, a shared queue or a dependency"
    )
    change = "bundle tasks so that fewer are launched, or run them inside one allocation"
    if report.launch_rate:
        cause = f"the launcher started about {rough(report.launch_rate)} tasks a second"
        change = (
            "bundle tasks so that fewer are launched, or use a faster launcher or fewer workers"
        )
    yield (
        share,
        Verdict(f"{share:.0%} of the workers' time passed while tasks waited", cause, change),
    )


def _barriers(report: Findings) -> Losses:
    if not (report.measured and report.barriers):
        return
    share = sum(barrier.idle for barrier in report.barriers) / float(report.measured.available())
    worst = max(report.barriers, key=lambda barrier: barrier.idle)
    yield (
        share,
        Verdict(
            f"{share:.0%} of the workers' time was idle at the ends of stages",
            f"{worst.after!r} began only when all of {worst.before!r} had ended, after "
            f"{format_duration(worst.time)}",
            "let each task start when its own inputs are ready, or start a stage's longest first",
        ),
    )


def _drain(report: Findings) -> Losses:
    """With no start times, the replay stands for the run."""
    run = report.measured or report.replay
    if report.in_progress and not in_flight(report.log).any():
        return
    last_start, makespan = float(run.start.max()), float(run.makespan())
    unused = report.idle.unused if report.idle else 0.0
    idle = report.idle.drain if report.idle else float(run.idle())
    if unused > idle:
        used = round(report.workers - unused / makespan)
        share = unused / float(run.available())
        loss = f"{share:.0%} of the workers' time went to workers that had no task"
        yield share, Verdict(loss, f"at most {used:,} were used at once", f"ask for {used:,}")
    share, longest = idle / float(run.available()), float((run.end - run.start)[run.end.argmax()])
    where = "" if report.measured else ", in a replay"
    yield (
        share,
        Verdict(
            f"{share:.0%} of the workers' time was idle after the last start{where}",
            f"the run went on for {format_duration(makespan - last_start)} more, and its last task "
            f"took {format_duration(longest)}",
            _shorter_drain(report),
        ),
    )


def _shorter_drain(report: Findings) -> str:
    if report.in_progress:
        return "release the idle workers, if the scheduler allows it"
    base = float(report.replay.makespan())
    replayed = [
        replay.makespan for replay in report.alternatives if replay.workers == report.workers
    ]
    if (saving := 1 - min(replayed) / base) > LEAST_SAVING:
        condition = " and no task waits for another" * report.has_dependencies
        return (
            f"start the longest tasks first, which saves {saving:.0%} if they are known{condition}"
        )
    fewer = [e for e in report.alternatives if e.workers < report.workers and e.policy == "as run"]
    if not fewer:
        return "split the longest tasks"
    half = fewer[-1]
    size = counted(half.workers, "core" if report.by_cores else "worker")
    time, cost = half.makespan / base - 1, half.cost / (base * report.workers) - 1
    return f"split the longest tasks, or use {size}: {time:+.0%} in time and {cost:+.0%} in cost"
