"""A sample of tasks, taken as it is."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from .._core.display import counted
from .._core.units import format_duration
from ..laws import Law, copula
from ..laws.law import from_steps
from ..model.workloads import GivenTasks, ResampledTasks, Workload
from .evidence import Evidence
from .tail_forms import tasks_at_risk

_MOST_TIMES, _FINE_STEPS = 2**14, 2**10
Counts = tuple[Floats, Floats, Floats]
Kind = TypeVar("Kind", bound="Sample")


@dataclass(frozen=True, eq=False)
class Sample(Evidence):
    """Its law is Kaplan and Meier's estimate. The tasks that were killed last end there."""

    table: Floats
    """The completed tasks: one row each, and one column a stage."""
    censored: Floats = field(default_factory=lambda: np.empty(0))
    """How long each of the others had run."""
    source: str = ""
    """Words to follow the count of tasks."""
    overlong: Floats = field(default_factory=lambda: np.empty(0))
    """Failed attempts that outlasted every completed task. They held their workers all the same."""
    in_turn: Floats | None = None
    """Run times in the order of their launch, if that is not the table's."""
    attempts: int = 1
    """How many times over an `overlong` time is spent."""

    @cached_property
    def completed(self) -> Floats:
        return self.table.sum(axis=1)

    @property
    def size(self) -> int:
        return len(self.table) + len(self.censored) + len(self.overlong)

    @cached_property
    def law(self) -> Law:
        return self._named(as_sampled(*self._every_count))

    @cached_property
    def stages(self) -> tuple[Evidence, ...]:
        if self.table.shape[1] == 1:
            return (self,)
        return tuple(type(self)(column[:, None]) for column in self.table.T)

    @cached_property
    def correlations(self) -> tuple[float, ...]:
        return copula.rank_correlations(self.table)

    def taken_as(self, kind: type[Kind]) -> Kind:
        return kind(**{each.name: getattr(self, each.name) for each in fields(Sample)})

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        cut_short = self.censored[self.censored >= 0.9 * self.completed.max()]
        if len(cut_short) and cut_short.min() < limit:
            raise ValueError(
                f"{len(cut_short):,} of {self.size:,} tasks were killed before they showed how "
                "long they take, so the sample is no exact law: leave out tail=None (--no-tail), "
                f"or give a time_limit (--time-limit) of at most {format_duration(cut_short.min())}"
            )

    def attempted(self, attempts: int) -> Evidence:
        if not len(self.overlong):
            return self
        return replace(self, attempts=attempts) if attempts else replace(self, overlong=np.empty(0))

    def recoupled(self, correlation: float) -> Evidence:
        return replace(self, table=copula.paired_anew(self.table, correlation))

    def own_tasks(self) -> tuple[Evidence, Workload]:
        if self.size > len(self.table):  # their run times are unknown, so all are drawn
            return self, self.workload(self.size)
        law = self._named(as_sampled(*compacted(*self._every_count)))
        return self.exact(), GivenTasks(law, self.size, table=self.table)

    def workload(self, tasks: int) -> Workload:
        return ResampledTasks(self.law, tasks, table=self.table)

    def predicted(self, workload: Workload, predictions: ArrayLike) -> Workload:
        if len(self.censored):
            return super().predicted(workload, predictions)
        values = checks.predictions(predictions, len(self.table))
        correlation = copula.rank_correlation(values, self.completed)
        return replace(workload, predictions=values, correlation=correlation)  # type: ignore[call-arg]

    @property
    def _overlong_from(self) -> float:
        return float(self.completed.max() + self.overlong.min()) / 2

    def _named(self, law: Law) -> Law:
        """With its description, and with the attempts that a long failure takes."""
        if self.attempts > 1:
            repeats = np.where(law.times > self._overlong_from, self.attempts, 1)
            law = replace(law, times=law.times * repeats)
        what, rest = (
            ("run times", "killed") if self.table.shape[1] == 1 else ("pipelines", "unfinished")
        )
        more = f" and {len(self.censored):,} {rest}" if len(self.censored) else ""
        more += f" and {counted(len(self.overlong), 'long failure')}" if len(self.overlong) else ""
        return replace(law, description=f"{len(self.table):,} {what}{more}{self.source}")

    @cached_property
    def _every_count(self) -> Counts:
        """Distinct times, and how many tasks ended and were killed at each."""
        times, tasks = np.unique(
            np.r_[self.completed, self.overlong, self.censored], return_counts=True
        )
        cut, count = np.unique(self.censored, return_counts=True)
        killed = np.zeros(len(times))
        killed[times.searchsorted(cut)] = count
        return times, tasks - killed, killed


def compacted(times: Floats, ended: Floats, killed: Floats) -> Counts:
    """With near neighbours merged in a large sample, but not at either end."""
    if len(times) <= _MOST_TIMES:
        return times, ended, killed
    below, above = np.cumsum(ended + killed), tasks_at_risk(ended, killed)
    depth, height = (np.floor(_FINE_STEPS * np.log(tasks)) for tasks in (above, below))
    return merged(times, ended, killed, depth - height)


def merged(times: Floats, ended: Floats, killed: Floats, label: Floats) -> Counts:
    """Merge the neighbours that share a label, at their mean. The longest time stays alone."""
    first = np.unique(np.r_[0, np.flatnonzero(label[1:] != label[:-1]) + 1, len(times) - 1])
    weight = ended + 1e-9 * killed
    centre = np.add.reduceat(times * weight, first) / np.add.reduceat(weight, first)
    return centre, np.add.reduceat(ended, first), np.add.reduceat(killed, first)


def as_sampled(times: Floats, ended: Floats, killed: Floats) -> Law:
    survival = kaplan_meier(ended, killed, 0.0)
    survival[-1] = 0
    return from_steps(times, survival)


def kaplan_meier(ended: Floats, killed: Floats, unseen: Floats | float) -> Floats:
    """Kaplan and Meier's product, along the last axis, with `unseen` outlasting every time."""
    return np.cumprod(1 - ended / (tasks_at_risk(ended, killed) + unseen), axis=-1, dtype=float)
