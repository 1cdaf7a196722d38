"""What a log, or a simulated trace, says about its tasks."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.checks import Floats, Ints
from .._core.display import Result, Rows, Summary, as_rows, counted
from .._core.units import format_duration
from ..shell.runlog import Run
from .kinds import differ_widely, kind_table, name_pattern, unknown_name

ANOTHER_NAME = "another name"
RUN_AGAIN = "stopped, and its task was run again"
CACHED = "cached from an earlier run"
MEASURES = (
    *("held", "submit", "exit_code", "memory", "peak_memory", "busy_cores"),
    *("time_limit", "gpus", "nodes"),
)
_PER_TASK = (
    *("elapsed", "outcome", "start", "end", "worker", "kind", "pipeline", "host", "cores"),
    *("running", "inferred", "running_id", "task", "number", "name", *MEASURES),
    *("cached", "run_again", "run"),
)
Columns = Mapping[str, NDArray[Any]]


class Deferred(Columns):
    """Columns that are read when they are first used."""

    def __init__(self, read: Callable[[], Columns]) -> None:
        self._read = read

    @cached_property
    def _columns(self) -> Columns:
        return self._read()

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return repr(self._columns)


class _OnFirstUse:
    """A field that may be given as a call, which is made when the field is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, log: object, owner: type) -> Any:
        value = None if log is None else vars(log)[self._name]
        if callable(value):
            value = vars(log)[self._name] = value()
        return value

    def __set__(self, log: object, value: Any) -> None:
        vars(log)[self._name] = value


def _kept(columns: Columns, keep: NDArray[np.bool_]) -> Columns:
    return {name: values[keep] for name, values in columns.items()}


class Outcome(IntEnum):
    """How a task ended."""

    COMPLETED = 0
    CENSORED = 1
    """Killed or still running: its run time is longer than the one logged."""
    FAILED = 2


@dataclass(frozen=True, eq=False, repr=False)
class TaskLog(Result):
    """One entry a task, in the order of the file. Times are seconds, and None is not logged.

    Attributes
    ----------
    elapsed, outcome
        Each task's run time and its `Outcome`. With no outcomes, all completed.
    durations, censored, failed
        The run times of the tasks that completed, that were killed or still run, and that failed.
    start, end, submit
        From any one origin. NaN marks a task whose row does not say.
    worker, worker_names
        The slot that ran each task, as an index into the names where there are any.
    host, host_names
        The machine, which may hold many workers, as an index into the names.
    kind, kinds
        Each task's name or stage, as an index into `kinds`.
    is_mixed
        Whether the completed tasks are of kinds with very different run times.
    name
        Each task's own name or tag, as an array of strings.
    task
        The same number, from 0, for all attempts at one task.
    number
        Its place in the queue, from 1, where the file counts its tasks. NaN if it is not known.
    pipeline
        Tasks with the same number are stages of one pipeline.
    dependencies
        Where the file lists any: rows of (parent, child), as numbers in `task`.
    held, holding
        How long each task held its worker. `held` is None unless that differs from `elapsed`.
    running
        In flight when the log was written. Such a task is censored, and `elapsed` is its age.
    inferred, running_id
        Whether it is running though the file has no row for it; and the scheduler's id of each
        running task, with None for the others.
    waiting, hides_waiting
        The number of tasks that the file shows as not yet started, and whether there may be more.
    workers, slots
        The number of workers: as a simulated trace knows it, and as it was used to infer the tasks
        in flight.
    cores, counts_threads
        How many each task held, or 1 where its row does not say; and whether they are a scheduler's
        CPUs, which may be hardware threads.
    memory, peak_memory
        The bytes that each task asked for on all its nodes, and the most that it used. Here and in
        the next two entries, NaN marks a row that does not say.
    time_limit, gpus, nodes
        What else each task asked for.
    busy_cores
        The cores that each task kept busy on average: its CPU time over its run time.
    host_cores, host_memory
        The cores and the bytes of the largest host, where the file states them.
    whole, cached, run_again
        `whole` is the log with all the work that its run needed, or None if this one has it all.
        It adds the tasks that were `cached` from an earlier run, with their times in that run, and
        the attempts that were stopped and then `run_again`.
    exit_code
        A signal s is 128 + s.
    extra
        A table's columns other than its times and outcomes, by their own names: floats with NaN, or
        else text with None.
    others
        The start and the end of each task that a choice of names left out, and of each attempt that
        was stopped and made again: one row each.
    source, format, column
        The file, its format, and its column of run times.
    skipped, notes
        The number of rows left out, by reason; and what the reader assumed or passed over.
    zoneless
        Whether its dates named no zone, so that they were read as UTC.
    stated_makespan
        The length of the whole run, where the file states it.
    run, runs
        Of the runner's log: each task's run, counted from 0; and what the file says of each run,
        such as its `tasks`, `workers`, `order` and `walltime`.
    is_selected
        Whether its tasks were chosen by name, so that they count as independent.
    is_random
        Whether the file says that its tasks were drawn at random, as that of `run --pilot` does.
    """

    elapsed: Floats
    outcome: NDArray[np.int8] | None = None
    start: Floats | None = None
    end: Floats | None = None
    worker: Ints | None = None
    kind: Ints | None = None
    kinds: tuple[str, ...] = ()
    pipeline: Ints | None = None
    source: str = "a log"
    column: str | None = None
    skipped: dict[str, int] = field(default_factory=dict)
    worker_names: tuple[str, ...] = ()
    host: Ints | None = None
    host_names: tuple[str, ...] = ()
    cores: Ints | None = None
    notes: tuple[str, ...] = ()
    others: Floats | None = None
    held: Floats | None = None
    running: NDArray[np.bool_] | None = None
    inferred: NDArray[np.bool_] | None = None
    running_id: NDArray[np.object_] | None = None
    task: Ints | None = None
    number: Floats | None = None
    name: _OnFirstUse = _OnFirstUse()
    submit: Floats | None = None
    exit_code: Floats | None = None
    memory: Floats | None = None
    peak_memory: Floats | None = None
    time_limit: Floats | None = None
    gpus: Floats | None = None
    nodes: Floats | None = None
    extra: Columns = field(default_factory=dict)
    dependencies: Ints | None = None
    waiting: int = 0
    slots: int | None = None
    zoneless: bool = False
    stated_makespan: float | None = None
    is_random: bool = False
    busy_cores: Floats | None = None
    host_cores: int | None = None
    host_memory: float | None = None
    whole: "TaskLog | None" = None
    cached: NDArray[np.bool_] | None = None
    run_again: NDArray[np.bool_] | None = None
    format: str | None = None
    is_selected: bool = False
    hides_waiting: bool = False
    counts_threads: bool = False
    run: Ints | None = None
    runs: tuple[Run, ...] = ()

    @cached_property
    def holding(self) -> Floats:
        """How long each task held its worker: `held` where it is known, and else `elapsed`."""
        if self.held is None:
            return self.elapsed
        return np.where(np.isnan(self.held), self.elapsed, self.held)

    @cached_property
    def durations(self) -> Floats:
        """The run times of the completed tasks."""
        return self._with(Outcome.COMPLETED)

    @cached_property
    def censored(self) -> Floats:
        """How long each killed or running task had run."""
        return self._with(Outcome.CENSORED)

    @cached_property
    def failed(self) -> Floats:
        """How long each failed task ran."""
        return self._with(Outcome.FAILED)

    @property
    def workers(self) -> int | None:
        """How many there were, if that is known: a simulated trace knows, and a file does not."""
        return None

    @cached_property
    def is_mixed(self) -> bool:
        """Whether the completed tasks are of kinds with very different run times."""
        return self.kind is not None and differ_widely(self.durations, self._completed_kinds())

    def has(self, outcome: Outcome) -> NDArray[np.bool_]:
        """For each task, whether it ended so."""
        if self.outcome is None:
            return np.full(len(self.elapsed), outcome == Outcome.COMPLETED)
        return self.outcome == outcome

    def select(self, *names: str) -> "TaskLog":
        """The tasks of these kinds. ``*`` and ``?`` are wildcards."""
        chosen: list[int] = []
        for name in names:
            matches = [k for k, kind in enumerate(self.kinds) if re.match(name_pattern(name), kind)]
            if not matches:
                raise unknown_name(name, self.kinds)
            chosen += matches
        if self.kind is None or not chosen:
            raise ValueError("there is nothing to select by: give a name that the log has")
        keep, others = np.isin(self.kind, chosen), self.others
        if self.start is not None:
            end = self.start + self.elapsed if self.end is None else self.end
            left_out = np.column_stack([self.start, end])[~keep]
            others = left_out if others is None else np.concatenate([others, left_out])
        whole = self.whole and self.whole.select(*names)
        return replace(
            self.subset(keep, ANOTHER_NAME), others=others, whole=whole, is_selected=True
        )

    def with_cached(self) -> "TaskLog":
        """With the tasks that the run took from a cache, since the next run must do them."""
        whole = self.whole
        if whole is None or whole.cached is None:
            return self
        return whole if whole.run_again is None else whole.subset(~whole.run_again, RUN_AGAIN)

    def with_stopped(self) -> "TaskLog":
        """With the attempts that were stopped and made again, since they held workers too."""
        whole = self.whole
        if whole is None or whole.run_again is None:
            return self
        return whole if whole.cached is None else whole.subset(~whole.cached, CACHED)

    def subset(self, keep: NDArray[np.bool_], why: str) -> "TaskLog":
        """The tasks where `keep` is true. The others count as skipped, for the reason `why`."""
        if keep.all():
            return self
        arrays = {name: getattr(self, name) for name in _PER_TASK}
        kept: dict[str, Any] = {name: a[keep] for name, a in arrays.items() if a is not None}
        left_out = self.skipped.get(why, 0) + int(np.sum(~keep))
        kept["extra"] = Deferred(partial(_kept, self.extra, keep))
        return replace(self, **kept, skipped=self.skipped | {why: left_out}, whole=None)

    def columns(self) -> dict[str, NDArray[Any]]:
        """What is known of each task, with names in place of their indices."""
        names = {"worker": self.worker_names, "kind": self.kinds, "host": self.host_names}
        names["outcome"] = tuple(outcome.name.lower() for outcome in Outcome)
        arrays = {name: getattr(self, name) for name in _PER_TASK}
        if self.outcome is None:
            arrays["outcome"] = np.zeros(len(self.elapsed), np.int8)
        fields = {
            name: np.array(names[name], object)[values] if names.get(name) else values
            for name, values in arrays.items()
            if values is not None
        }
        return fields | {name: values for name, values in self.extra.items() if name not in fields}

    def rows(self) -> Rows:
        """One for each task."""
        return as_rows(self.columns())

    def to_pandas(self) -> Any:
        """The `columns` as a pandas DataFrame."""
        return import_module("pandas").DataFrame(self.columns())

    def to_polars(self) -> Any:
        """The `columns` as a polars DataFrame."""
        columns = {n: c.tolist() if c.dtype == object else c for n, c in self.columns().items()}
        return import_module("polars").DataFrame(columns)

    def account(self) -> dict[str, Any]:
        """What became of every row, ready for JSON."""
        return {
            "source": self.source,
            "column": self.column,
            "completed": len(self.durations),
            "completed_seconds": float(self.durations.sum()),
            "censored": len(self.censored),
            "failed": len(self.failed),
            "skipped": self.skipped,
            "kinds": list(self.kinds),
            "mixed": self.is_mixed,
            "stated_makespan": self.stated_makespan,
            "notes": list(self.notes),
        }

    def summary(self) -> Summary:
        column = f" (column {self.column!r})" if self.column else ""
        completed = len(self.durations)
        counts = [f"{self.source}: {counted(completed, 'run time')}{column}"]
        if len(self.censored):
            counts.append(f"{len(self.censored):,} censored (killed or still running)")
        if len(self.failed):
            counts.append(f"{len(self.failed):,} failed")
        skipped = [f"{rows:,} skipped: {why}" for why, rows in self.skipped.items()]
        if self.stated_makespan:
            counts.append(f"the file gives a makespan of {format_duration(self.stated_makespan)}")
        account = "\n".join(["; ".join(counts), *skipped, *self.notes])
        if not self.is_mixed:
            return [account]
        return [
            account,
            "This log mixes very different kinds of task. Choose one with name= or --name.",
            kind_table(self.durations, self._completed_kinds(), self.kinds),
        ]

    def _completed_kinds(self) -> Ints:
        return np.asarray(self.kind)[self.has(Outcome.COMPLETED)]

    def _with(self, outcome: Outcome) -> Floats:
        if self.outcome is None and outcome == Outcome.COMPLETED:
            return self.elapsed
        return self.elapsed[self.has(outcome)]
