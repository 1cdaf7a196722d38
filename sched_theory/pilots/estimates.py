"""`Estimates`: a run time, a limit and a place in the queue for each task."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import Floats, Ints
from .._core.display import Result, Rows, Summary, Table, as_rows, counted, listed, percent, rough
from .._core.units import format_duration
from ..logs import write_table
from ..model.workloads import TaskLaws
from .evidence import Evidence
from .features import Columns
from .individual import EachTask
from .ladders import Ladders
from .samples import Sample
from .usage import MEMORY_MARGIN


@dataclass(frozen=True, eq=False)
class Fit:
    """A law for each new task, of time or of memory, and the same for the history's held out."""

    laws: TaskLaws
    ratios: Sample
    held_out: TaskLaws
    observed: Floats
    explained: float
    """The share of the variance of the log that the features explain; 0 if they are not used."""

    def ratio_at(self, confidence: float) -> Floats:
        """The split-conformal quantile: a new task is one more among those that were seen."""
        self.ratios.require(level := checks.confidence(confidence), spared=1 - level)
        seen = self.ratios.seen
        beyond = max(1 - level * (1 + 1 / seen.size), 0.0)
        return (self.ratios if seen.is_killed.any() else self.ratios.exact).law.isf(beyond)


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Result):
    """What `estimate` returns. `forecast`, `advise` and `advise_array` take it as their `times`.

    Attributes
    ----------
    expected, median
        Seconds, one for each task.
    order
        The tasks' rows, from 0, with the longest expected time first.
    features, left_out
        The columns that were used, and why each other shared column was not.
    explained
        The share of the variance of log run time that they explain, on held-out rows.
    extrapolated, novel
        The number of tasks that are larger than any in the history, or have a category it lacks.
    reruns, reserved
        With the `ladder`: the expected number of reruns, and the expected sum of all limits.
    tasks, fit
        The number of new tasks, and the fitted law of each.
    evidence
        What is known of the run times, from which a confidence takes its margin.
    """

    _evidence: EachTask | Sample
    fit: Fit
    features: tuple[str, ...]
    left_out: dict[str, str]
    extrapolated: int
    novel: int
    _memory: Callable[[], Fit] | None
    _cells: Callable[[], Columns]

    @cached_property
    def evidence(self) -> Evidence:
        """With the memory of the largest task to come, which may be more than any has used."""
        evidence = self._evidence
        if not (self._memory and self._memory_fit.explained):
            return evidence
        laws = self._memory_fit.laws
        most = max(evidence.usage.memory, float(laws.at(laws.ratio.isf(0.05)).max()))
        if isinstance(evidence, Sample):
            return evidence.needing(most)
        each_task = MEMORY_MARGIN * laws.at(np.array(laws.longest_ratio))
        history = evidence.history.needing(most)
        return replace(evidence, history=history, memory=np.minimum(each_task, most))

    @property
    def tasks(self) -> int:
        return len(self.expected)

    @property
    def expected(self) -> Floats:
        return self.fit.laws.means

    @cached_property
    def median(self) -> Floats:
        return self.fit.laws.at(self.fit.laws.ratio.isf(0.5))

    @cached_property
    def order(self) -> Ints:
        return np.argsort(-self.expected, kind="stable")

    @property
    def explained(self) -> float:
        return self.fit.explained

    @property
    def reruns(self) -> float:
        return self._ladders.reruns

    @property
    def reserved(self) -> float:
        return self._ladders.reserved

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        """As predictions, it stands for `expected`."""
        return np.array(self.expected, dtype)

    def limit(self, confidence: float = 0.95) -> Floats:
        """For each task, the time that it ends within that often."""
        return self.fit.laws.at(self.fit.ratio_at(confidence))

    def memory(self, confidence: float = 0.95) -> Floats:
        """For each task, the bytes that it keeps within that often."""
        if not self._memory:
            raise ValueError("the history has no peak memory: add a column such as MaxRSS")
        return self._memory_fit.laws.at(self._memory_fit.ratio_at(confidence))

    def ladder(self) -> Floats:
        """One row a task: limits for its first attempt and each rerun, which reserve the least."""
        return self._ladders.limits()

    def columns(self, confidence: float = 0.95) -> dict[str, Any]:
        """The estimates by name, with the first three limits of the ladder."""
        columns = {
            "expected_s": self.expected,
            "median_s": self.median,
            "limit_s": self.limit(confidence),
        }
        columns |= {f"attempt_{n}_s": limit for n, limit in enumerate(self._ladders.limits(3).T, 1)}
        columns |= {"memory_bytes": self.memory(confidence)} if self._memory else {}
        return columns | {"place": np.argsort(self.order) + 1}

    def rows(self, confidence: float = 0.95) -> Rows:
        """One for each task."""
        return as_rows(self.columns(confidence))

    def write(self, path: str | os.PathLike[str], confidence: float = 0.95) -> None:
        """Write the table of tasks as CSV, with the `columns` added. Limits are rounded up."""
        table = dict(self._cells())
        for name, values in self.columns(confidence).items():
            while name in table:
                name = f"estimated_{name}"
            digits = 0 if "bytes" in name else 3
            table[name] = (
                values if values.dtype != float else np.ceil(values * 10**digits) / 10**digits
            )
        write_table(table, path)

    def summary(self, confidence: float = 0.95) -> Summary:
        """The features, and the estimates for a short, a middling and a long task."""
        hours = rough(self.expected.sum() / 3600)
        lines = [f"{counted(self.tasks, 'task')}: about {hours} hours of work."]
        if self.explained:
            lines.append(
                f"Features: {listed(self.features)}. On held-out rows they explain "
                f"{self.explained:.0%} of the variance of log run time."
            )
        else:
            tried = f" (tried: {listed(self.features)})" if self.features else ""
            lines.append(f"No feature tells the tasks apart{tried}, so all get one law.")
        lines += [f"Left out: {name}, which is {why}." for name, why in self.left_out.items()]
        odd = {
            "larger than any in the history": self.extrapolated,
            "with a category or an empty cell that it lacks": self.novel,
        }
        lines += [f"Wider limits for {counted(n, 'task')} {what}." for what, n in odd.items() if n]
        places = (
            {"shortest": -1, "middle": self.tasks // 2, "longest": 0}
            if self.explained
            else {"any": 0}
        )
        ladder = self._ladders.limits(3)
        try:
            limits = {f"{percent(confidence)} limit": self.limit(confidence)}
        except ValueError as error:
            limits = {}
            lines.append(f"No limit is given, as {error}.")
        times = {"median": self.median, "expected": self.expected} | limits
        rows = [
            [
                name,
                *(format_duration(column[row]) for column in times.values()),
                ", ".join(map(format_duration, ladder[row])),
            ]
            for name, row in ((name, self.order[place]) for name, place in places.items())
        ]
        return [
            "\n".join(lines),
            Table(["task", *times, "ladder"], rows),
            "The ladder is what to ask for first, and then after each time-out. It reserves "
            f"{rough(self.reserved / 3600)} hours, with about {rough(self.reruns)} reruns.",
        ]

    @cached_property
    def _memory_fit(self) -> Fit:
        assert self._memory
        return self._memory()

    @cached_property
    def _ladders(self) -> Ladders:
        return Ladders.of(self.fit.laws)
