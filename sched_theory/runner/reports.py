"""What a run says while it goes on, and when it has ended."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .._core.display import Result, Rows, Summary, counted
from .._core.units import format_duration

_MOST_NAMED = 10


@dataclass(frozen=True)
class Progress:
    """A run so far, in tasks.

    Attributes
    ----------
    settled, total, failed
        The tasks whose fate is known, all tasks, and those that failed.
    workers
        Those that are connected.
    remaining
        The forecast of the seconds to the finish, once there are workers and run times.
    """

    settled: int
    total: int
    failed: int
    workers: int
    remaining: float | None

    def __str__(self) -> str:
        parts = [f"{self.settled:,} of {self.total:,} tasks"]
        if self.failed:
            parts.append(f"{self.failed:,} failed")
        if not self.workers:
            parts.append("waiting for workers")
        if self.remaining is not None:
            parts.append(f"about {format_duration(self.remaining)} to go")
        return ", ".join(parts)


def overwrite_needed(existing: Sequence[str]) -> str:
    """Why tasks that would replace these files do not run."""
    more = f" and {len(existing) - 1:,} more exist" if existing[1:] else " exists"
    return f"the output {existing[0]!r}{more}: name other outputs, or replace them with --overwrite"


@dataclass(frozen=True, repr=False)
class RunReport(Result):
    """How a run ended, in tasks.

    Attributes
    ----------
    ok
        Whether nothing went wrong. A pilot or `stop_at` still has tasks `left`.
    log
        The path of the task log.
    completed, resumed
        All completed tasks, and those of them that earlier runs completed.
    failures
        The cause for each task that failed its last attempt.
    skipped, left
        The tasks that depend on one that failed; and those not run, or not to their end.
    makespan
        The seconds from this run's first start to its last end.
    fault
        What went wrong with the workers, or with the files that the run writes; or None.
    """

    log: Path
    completed: int
    resumed: int
    failures: dict[str, str]
    skipped: int
    left: int
    makespan: float
    fault: str | None = None

    @property
    def ok(self) -> bool:
        """Whether nothing went wrong. A pilot or `stop_at` still has tasks `left`."""
        return not self.failures and self.fault is None

    def rows(self) -> Rows:
        return [asdict(self) | {"log": str(self.log)}]

    def summary(self) -> Summary:
        counts = {
            "of them earlier": self.resumed,
            "failed": len(self.failures),
            "skipped after a failure": self.skipped,
            "left": self.left,
        }
        account = [f"{counted(self.completed, 'task')} completed"]
        account += [f"{count:,} {what}" for what, count in counts.items() if count]
        named = [f"{name}: {cause}" for name, cause in list(self.failures.items())[:_MOST_NAMED]]
        advice = " --resume runs the rest." if self.left or self.failures else ""
        return [
            f"{', '.join(account)}. Makespan {format_duration(self.makespan)}.",
            "\n".join(named),
            self.fault or "",
            f"The task log is {self.log}.{advice}",
        ]


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run. Its processes have ended, and its log is whole.

    Attributes
    ----------
    signal, report
        The signal's number, and the `RunReport` up to then.
    """

    def __init__(self, signal: int, report: RunReport) -> None:
        super().__init__(f"stopped by signal {signal}")
        self.signal = signal
        self.report = report
