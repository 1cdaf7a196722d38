"""`pipeline`: pair the run times of stages that go together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from ..logs import TaskLog
from .evidence import Evidence
from .from_logs import pipelines_in
from .observations import Observations
from .samples import Sample
from .sources import (
    Pipeline,
    Times,
    evidence_of,
    is_sample,
    opened,
    refuse_workflows,
    unchecked_evidence_of,
)
from .stages import CoupledEvidence, recoupled

_MOST_LAWS = 20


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

    Returns
    -------
    Pipeline
        For `forecast`, `simulate` and `advise`, where it allows the policy 'two-stage'.

    Examples
    --------
    >>> pipeline([1, 2, 3], [10, 30, 20]).correlations
    (0.5,)
    >>> round(pipeline("gamma:mean=5m,sd=2m", "gamma:mean=30m,sd=9m", correlation=0.9).mean())
    2100
    """
    if correlation is not None:
        correlation = checks.correlation(correlation, least=-1)
    if len(stages) == 1:
        evidence = _from_log(stages[0], order)
    elif order is not None:
        raise ValueError("order goes with a log: give the stages themselves first to last")
    elif all(map(is_sample, stages)):
        evidence = Sample(Observations.of(stage_table(stages)))
    elif correlation is None:
        raise ValueError(
            "laws do not say how stages go together: give their rank correlation= (--correlation), "
            "such as 0.9, or give arrays of paired run times"
        )
    else:
        checks.count(len(stages), "the number of stages given as laws", most=_MOST_LAWS)
        sources = list(map(opened, stages))
        for source in sources:
            refuse_workflows(source)
        evidence = CoupledEvidence(tuple(map(unchecked_evidence_of, sources)), correlation)
    coupled = evidence if correlation is None else recoupled(evidence, correlation)
    return Pipeline.of(evidence_of(coupled))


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


def _from_log(given: Times, order: Sequence[str] | None) -> Evidence:
    if not isinstance(log := opened(given), TaskLog):
        raise ValueError(
            "these run times have no stages: give pipeline(first, second) (on the command line, "
            "FIRST --then SECOND), or a log with a pipeline id and a stage for each task"
        )
    return Sample(pipelines_in(log, order))
