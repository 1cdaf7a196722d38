"""What ordering the queue saves, against how well run times are predicted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from .._core.display import Result, Rows, Summary, Table, as_rows, percent
from .._core.units import format_duration
from ..forecasting.jobs import evidence_for
from ..forecasting.questions import forecast
from ..pilots import Evidence, Times
from ..pilots.stages import recoupled, stages_of
from ..workflows.evidence import require_independent

CORRELATIONS = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class SavingCurve(Result):
    """Expected T_p, in seconds, at each correlation.

    Attributes
    ----------
    policy, fraction
        The order that is held against an unordered queue, and p.
    correlation
        The rank correlations. The arrays below have one entry for each.
    unordered, makespan
        T_p in random order, and under the policy.
    saving
        The share of the unordered time, and so of its cost, that the policy saves.
    """

    policy: str
    fraction: float
    correlation: Floats
    unordered: Floats
    makespan: Floats

    @property
    def saving(self) -> Floats:
        """The share of the unordered time, and so of its cost, that the policy saves."""
        return (self.unordered - self.makespan) / np.maximum(self.unordered, 1e-300)

    def rows(self) -> Rows:
        names = "correlation", "unordered", "makespan", "saving"
        return as_rows({name: getattr(self, name) for name in names})

    def summary(self) -> Summary:
        cells = [
            [
                f"{row['correlation']:g}",
                format_duration(row["unordered"]),
                format_duration(row["makespan"]),
                f"{row['saving']:.1%}",
            ]
            for row in self.rows()
        ]
        title = f"Time until {percent(self.fraction)} are done"
        return [Table(["correlation", "unordered", self.policy, "saving"], cells, title)]


def saving_curve(
    times: Times, *, correlations: ArrayLike = CORRELATIONS, p: float = 1.0, **job: Any
) -> SavingCurve:
    """The saving over an unordered queue, at each correlation.

    Parameters
    ----------
    times
        For a `pipeline` the policy is two-stage. For anything else that `runtimes` takes, it is
        longest-first.
    correlations
        Rank correlations: between a pipeline's stages, or of the predictions with the run times.
    p
        The fraction of the tasks that must finish.
    job
        The keywords of `forecast`, such as `tasks` and `workers`.

    Returns
    -------
    SavingCurve
        The time under each policy, and the `saving`.

    Examples
    --------
    >>> curve = saving_curve("lognormal:median=10m,sigma=0.5", tasks=3000, workers=256)
    >>> bool(curve.saving[0] < 0.01 < 0.1 < curve.saving[-1])
    True
    """
    evidence, p = evidence_for(times), checks.fraction(p, "p")
    require_independent(evidence, "saving_curve")
    for name in job.keys() & {"workers", "nodes"}:
        if np.ndim(job[name]):
            raise ValueError(f"{name} is {job[name]}: give one number, as a curve is for one job")
    values = checks.numbers(correlations, "correlations").ravel()

    def time(of: Evidence, **order: Any) -> float:
        return forecast(of, **job, **order).makespan(p)

    if len(stages_of(evidence)) > 1:
        coupled = [recoupled(evidence, checks.correlation(value, least=-1)) for value in values]
        policy, unordered = "two-stage", [time(stages) for stages in coupled]
        ordered = [time(stages, policy=policy) for stages in coupled]
    else:
        policy, unordered = "longest-first", [time(evidence)] * len(values)
        ordered = [time(evidence, policy=policy, correlation=value) for value in values]
    return SavingCurve(policy, p, values, np.array(unordered), np.array(ordered))
