"""What a reader makes of a file."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from ..shell.runlog import Run
from .tasklog import Outcome

NEVER_STARTED = "never started"
STRAY_DELIMITER = "delimiter inside a field"
LISTED_TWICE = "listed twice"
CUT_OFF = "last line cut off"


@dataclass
class Records:
    """The rows that may be tasks, and an account of those that are not.

    `rows` has `line`, and those of these columns that the file gives:

    - `elapsed`, `start` and `end`: text at first, and seconds after `values.read_times`;
    - `submit`: likewise;
    - `outcome`: an `Outcome`; and the flags `running`, `inferred` and `cached`;
    - `name`, `stage`, `worker`, `host` and `pipeline`: text;
    - `cores` and `tasklog.MEASURES`: numbers, or their text;
    - `task`: a label that all attempts at one task share;
    - `key` and `parents`: a task's label, and a list of the labels of those that it waits for;
    - `run`: the start of the run that it belongs to;
    - `id`: with `start`, the same in every file that lists this run of the task.
    """

    rows: pl.DataFrame
    column: str | None = None
    """The file's own name for the run time."""
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    sheets: list[tuple[int, Callable[[], pl.DataFrame]]] = field(default_factory=list)
    """For each table, what was added to its `line`, and a call that reads its other columns."""
    waiting: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The labels of the rows that have yet to start, and the `tasks` that each stands for."""
    cached: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The rows of tasks that an earlier run did, with their times in that run."""
    numbers: pl.Series | None = None
    """Where tasks are counted as they are launched: every `number`, even of skipped rows."""
    runs: list[Run] = field(default_factory=list)
    """Those that the file describes, in turn."""
    lists_all: bool = False
    """Whether the file is known to list every task that started."""
    hides_waiting: bool = False
    """Whether more tasks may be waiting than the file shows."""
    counts_threads: bool = False
    """Whether `cores` are a scheduler's CPUs, which may be hardware threads."""
    hides_kills: bool = False
    """Whether a task that was killed at its limit would look like one that completed."""
    slots: int | None = None
    zoneless: bool = False
    makespan: float | None = None
    host_cores: int | None = None
    host_memory: float | None = None
    format: str | None = None

    def __contains__(self, column: str) -> bool:
        return column in self.rows.columns

    def set(self, **columns: pl.Expr | pl.Series) -> None:
        """Add or replace columns."""
        self.rows = self.rows.with_columns(**columns)

    def mark(self, where: pl.Expr, outcome: Outcome) -> None:
        """Give some rows an outcome, and leave the others' as it is."""
        so_far = pl.col("outcome") if "outcome" in self else None
        self.set(outcome=pl.when(where).then(outcome).otherwise(so_far))

    def mark_running(self, where: pl.Expr) -> None:
        """Some rows are tasks in flight."""
        self.set(running=where | pl.col("running") if "running" in self else where)
        self.mark(pl.col("running"), Outcome.CENSORED)

    def skip_waiting(self, where: pl.Expr) -> None:
        """Leave out rows that have yet to start, and keep count of them."""
        labels = [name for name in ("id", "name", "stage") if name in self]
        if len(rows := self.rows.filter(where).select("line", *labels)):
            rows = rows.with_columns(tasks=pl.lit(1, pl.Int64))
            self.waiting = pl.concat([self.waiting, rows], how="diagonal")
            self.skip(where, NEVER_STARTED)

    def skip(self, where: pl.Expr | pl.Series, why: str) -> None:
        """Leave rows out, and count them."""
        chosen = self.rows.select(where).to_series().fill_null(False)
        if count := int(chosen.sum()):
            self.skipped[why] += count
            self.rows = self.rows.filter(~chosen)
