"""`estimate`: learn a law for each task from a history."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import checks
from .._core.checks import Floats
from ..laws.copula import rank_correlation
from ..logs import Outcome, TaskLog, read_table, write_table
from ..model.workloads import TaskLaws
from ..timeline import read_log
from .estimates import Estimates, Fit
from .features import Columns, Features, shared_features
from .from_logs import observations_in, telling_rows
from .individual import AlikeTasks, EachTask, matching
from .observations import Observations
from .regression import regress, spreads
from .samples import Sample

MOST_TASKS = 10**7
_FEWEST = 20


def estimate(
    history: Any, *, tasks: Any = 1, features: Sequence[str] | None = None, **reading: Any
) -> Estimates:
    """Learn each new task's run time from the tasks that have run.

    Parameters
    ----------
    history
        A log, its path or a DataFrame, with run times and the features of each task.
    tasks
        The tasks to come: a table's path, a DataFrame or a dict of columns. A number stands for
        that many tasks with no features.
    features
        The columns to use. By default, all that both tables have, but for identifiers and what is
        known only after a run.
    reading
        The keywords of `read_log`, for the history. `decimal` holds for the tasks too.

    Returns
    -------
    Estimates
        A run time, a limit and a place in the queue for each task.

    Examples
    --------
    >>> e = estimate("examples/history.csv", tasks="examples/new.csv")
    >>> e.features, e.limit(0.95).shape
    (('input_mb', 'mode'), (2000,))
    """
    log = replace(_as_log(history, reading), pipeline=None)
    pilot = Sample(observations_in(log))
    names = [features] if isinstance(features, str) else features
    new: Columns
    if isinstance(tasks, Real):
        if names:
            raise ValueError("features need a table of tasks: give one in place of their number")
        new, names = {"task": np.arange(1.0, checks.count(tasks, "tasks", most=MOST_TASKS) + 1)}, []
    else:
        new = _as_columns(tasks, reading.get("decimal"))
    count = checks.count(len(next(iter(new.values()), ())), "the number of tasks", most=MOST_TASKS)
    shared = shared_features(_of(log, telling_rows(log)), new, names, log.column)
    if shared.used and (completed := len(log.durations)) < _FEWEST:
        raise ValueError(
            f"{log.source} has {completed} completed tasks, too few to learn from: "
            f"give at least {_FEWEST}"
        )
    fit, beyond = _fitted(shared, pilot, count)
    evidence: EachTask | Sample = AlikeTasks(pilot.seen, count)
    if fit.explained:
        rescaling = matching(pilot, fit.held_out.scale, fit.laws)
        matched = Sample(pilot.seen.scaled(rescaling))
        # Half a task of the job, or of the history if that is larger, outlasts the ceiling.
        ceiling = float(matched.law.isf(0.5 / max(count, pilot.seen.size)))
        fit = replace(fit, laws=replace(fit.laws, ceiling=ceiling))
        correlation = rank_correlation(fit.held_out.scale, fit.observed)
        evidence = EachTask(fit.laws, pilot, fit.ratios, fit.held_out.scale, rescaling, correlation)
    has_memory = log.peak_memory is not None and np.sum(log.peak_memory > 0) >= _FEWEST
    is_file = isinstance(tasks, str | os.PathLike)
    return Estimates(
        evidence,
        fit,
        shared.used,
        shared.left_out,
        int(np.count_nonzero(beyond)),
        int(np.sum(shared.is_novel | shared.is_blank)) * bool(fit.explained),
        partial(_memory_fit, log, new, shared.used, count) if has_memory else None,
        partial(read_table, os.path.abspath(os.path.expanduser(tasks)), text=True)
        if is_file
        else partial(dict, new),
    )


def _fitted(features: Features, plain: Sample, count: int) -> tuple[Fit, Floats]:
    """Also how far each new task lies beyond the history. Useless features give `plain`'s law."""
    values, is_killed = plain.seen.times, plain.seen.is_killed
    seen = len(values)
    # A time of zero is one below the log's resolution.
    logs = np.log(np.maximum(values, values[values > 0].min() / 2))
    if features.used and logs.var():
        centre, _, beyond = regression = regress(features, logs, is_killed)
        errors = logs - centre[:seen]
        explained = 1 - errors[~is_killed].var() / (logs[~is_killed].var() or np.inf)
        # By chance, held-out predictions explain less than this.
        if logs[~is_killed].var() and explained > max(0.02, 4 / seen):
            spread = spreads(regression, logs, plain.traits.likeness)
            ratios = np.exp(errors / spread[:seen])
            pilot = Sample(replace(plain.seen, stage_times=ratios[:, None]))
            usual = max(float(np.log(np.quantile(ratios, 0.95))), 0.02)
            # With a number missing or a new category, a task could be like any of the history's.
            middle, high = np.quantile(logs, [0.5, 0.95])
            centre[seen:][features.is_blank] = middle
            is_unknown = features.is_blank | features.is_novel
            spread[seen:] = np.maximum(spread[seen:], is_unknown * max((high - middle) / usual, 1))
            laws = TaskLaws(np.exp(centre), spread, pilot.law, float(ratios.max()))
            return Fit(laws[seen:], pilot, laws[:seen], values, float(explained)), beyond[seen:]
    laws = TaskLaws(np.ones(seen + count), np.ones(seen + count), plain.law, np.inf)
    return Fit(laws[seen:], plain, laws[:seen], values, 0.0), np.zeros(count)


def _memory_fit(log: TaskLog, new: Columns, names: Sequence[str], count: int) -> Fit:
    """A task that did not complete may have needed more than its peak."""
    peaks = np.asarray(log.peak_memory)
    rows = peaks > 0
    outcome = np.where(log.has(Outcome.COMPLETED), Outcome.COMPLETED, Outcome.CENSORED)
    plain = Sample(Observations.of(peaks[rows], outcome[rows]))
    return _fitted(shared_features(_of(log, rows), new, names, log.column), plain, count)[0]


def _of(log: TaskLog, rows: NDArray[np.bool_]) -> Columns:
    return {name: column[rows] for name, column in log.extra.items()}


def _as_log(history: Any, reading: dict[str, Any]) -> TaskLog:
    if isinstance(history, TaskLog):
        for name in reading.keys() - {"decimal"}:
            raise ValueError(f"{name} is for reading a file, and the history is read: leave it out")
        return history
    if isinstance(history, str | os.PathLike | list | tuple):
        return read_log(history, **reading)
    with tempfile.TemporaryDirectory() as folder:  # so that a table is read by one set of rules
        write_table(_as_columns(history), path := Path(folder) / "history", as_is=True)
        log = read_log(path, **reading)
        return replace(log, source="the history", extra=dict(log.extra))


def _as_columns(table: Any, decimal: str | None = None) -> Columns:
    if isinstance(table, str | os.PathLike):
        return read_table(table, decimal=decimal)
    if isinstance(table, TaskLog):
        return table.extra
    if not (isinstance(table, Mapping) or hasattr(table, "columns")):
        raise ValueError(
            f"a {type(table).__name__} is no table: give a path, a DataFrame or a dict"
        )
    names = table if isinstance(table, Mapping) else table.columns
    columns = {str(name): _as_column(np.asarray(table[name])) for name in names}
    if len(shapes := {column.shape for column in columns.values()}) > 1 or any(
        len(s) != 1 for s in shapes
    ):
        raise ValueError("the table's columns differ in shape: give each one value for every task")
    return columns


def _as_column(values: NDArray[Any]) -> NDArray[Any]:
    """Floats with NaN, or else text with None."""
    if values.dtype.kind in "fium":
        return checks.times(values)
    cells = [None if str(c) in ("", "nan", "None", "<NA>", "NaT") else c for c in values.ravel()]
    if all(c is None or (isinstance(c, Real) and not isinstance(c, bool)) for c in cells):
        return np.array(cells, float).reshape(values.shape)
    return np.array([c if c is None else str(c) for c in cells], object).reshape(values.shape)
