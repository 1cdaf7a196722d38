"""Pipelines: the run times of stages that go together."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import checks
from ..checks import Floats
from ..logs import TaskLog
from ..results import Summary
from ..units import format_duration
from . import coupling
from .empirical import from_pilot
from .law import Law
from .sources import Times, is_sample, opened, runtimes
from .stage_logs import stages_in_log
from .usage import Usage, usage_of

_MOST_LAWS = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pipeline(Law):
    """Stages that run in turn. As a `Law`, it is the run time of a whole pipeline."""

    stages: tuple[Law, ...]
    correlations: tuple[float, ...]
    """The rank correlation of each stage with the next."""
    pairs: Floats | None = None
    """The pipelines that were observed: one row each, and one column a stage."""

    @property
    def as_sampled(self) -> "Pipeline":
        return replace(self, **_law_fields(super().as_sampled))

    def summary(self) -> Summary:
        means = " + ".join(format_duration(stage.mean()) for stage in self.stages)
        correlations = ", ".join(f"{value:.3g}" for value in self.correlations)
        return [f"{super().summary()[0]}\nStages: {means}; rank correlation {correlations}"]


def pipeline(
    *stages: Times, correlation: float | None = None, order: Sequence[str] | None = None
) -> Pipeline:
    """Pair the run times of two or more stages.

    Parameters
    ----------
    stages
        One array a stage, with one entry a pipeline; or one law a stage; or a single log whose
        tasks have a pipeline id and a stage.
    correlation
        Spearman's rank correlation of each stage with the next, which laws need. Arrays are
        paired anew to match it, and 1 pairs them in sorted order, as the paper does.
    order
        For a log: the names of the stages to use, first to last.

    Examples
    --------
    >>> pipeline([1, 2, 3], [10, 30, 20]).correlations
    (0.5,)
    >>> round(pipeline("gamma:mean=5m,sd=2m", "gamma:mean=30m,sd=9m", correlation=0.9).mean())
    2100
    """
    if correlation is not None:
        value = checks.numbers(correlation, "correlation")
        if value.ndim or not -1 <= value <= 1:
            raise ValueError(f"correlation is {correlation}: give a number from -1 to 1")
    if len(stages) == 1:
        log = _as_log(stages[0])
        table, unfinished, names = stages_in_log(log, order)
        source = f" ({', '.join(names)}) from {log.source}"
        return replace(_observed(table, correlation, unfinished, source), usage=usage_of(log))
    if order is not None:
        raise ValueError("order goes with a log: give the stages themselves first to last")
    if all(map(is_sample, stages)):
        return _observed(stage_table(stages), correlation)
    if correlation is None:
        raise ValueError(
            "laws do not say how stages go together: give their rank correlation= (--correlation), "
            "such as 0.9, or give arrays of paired run times"
        )
    checks.count(len(stages), "the number of stages given as laws", most=_MOST_LAWS)
    laws = tuple(map(runtimes, stages))
    usage = Usage(*map(max, *(law.usage for law in laws)))
    if any(law.pilot for law in laws):
        return replace(_from_pilots(laws, correlation), usage=usage)
    description = " then ".join(law.description for law in laws)
    total = replace(coupling.total(laws, correlation), description=description, usage=usage)
    correlations = (float(correlation),) * (len(laws) - 1)
    return Pipeline(**_law_fields(total), stages=laws, correlations=correlations)


def stage_table(stages: Sequence[ArrayLike]) -> Floats:
    """Paired run times, one row a pipeline, from one array a stage."""
    if not stages:
        raise ValueError("there are no stages: give one array of run times for each")
    if any(map(np.ma.is_masked, stages)):
        raise ValueError("a stage has masked run times: remove those pipelines from every stage")
    columns = [checks.durations(stage) for stage in stages]
    if len({len(column) for column in columns}) > 1:
        lengths = " and ".join(f"{len(column):,}" for column in columns)
        raise ValueError(
            f"the stages have {lengths} run times: give each stage one for every pipeline, "
            "in the same order"
        )
    return np.column_stack(columns)


def _as_log(given: Any) -> TaskLog:
    if not isinstance(given := opened(given), TaskLog):
        raise ValueError(
            "these run times have no stages: give pipeline(first, second) (on the command line, "
            "FIRST --then SECOND), or a log with a pipeline id and a stage for each task"
        )
    return given


def _observed(
    table: Floats, correlation: float | None, unfinished: ArrayLike = (), source: str = ""
) -> Pipeline:
    if correlation is not None:
        table = coupling.paired_anew(table, correlation)
    total = runtimes(from_pilot(table.sum(axis=1), unfinished))
    more = f" and {np.size(unfinished):,} unfinished" if np.size(unfinished) else ""
    return Pipeline(
        **_law_fields(replace(total, description=f"{len(table):,} pipelines{more}{source}")),
        stages=tuple(map(from_pilot, table.T)),
        correlations=coupling.rank_correlations(table),
        pairs=table,
    )


def _from_pilots(laws: Sequence[Law], correlation: float) -> Pipeline:
    """Stages that were sampled apart are known as well as the smallest of the samples."""
    size = min(len(law.pilot.completed) for law in laws if law.pilot)
    levels = (np.arange(size) + 0.5) / size
    paired = _observed(np.column_stack([law.as_sampled.isf(levels) for law in laws]), correlation)
    if all(law.observed is not None and len(law.observed) == size for law in laws):
        return paired
    return replace(paired, observed=None)


def _law_fields(law: Law) -> dict[str, Any]:
    return {field.name: getattr(law, field.name) for field in fields(Law)}
