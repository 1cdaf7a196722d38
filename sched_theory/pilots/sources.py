"""`runtimes`: turn whatever describes run times into a law."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.display import Summary, counted
from .._core.units import format_duration
from ..laws import Law
from ..laws.empirical import checked_weights, from_histogram, from_weighted
from ..laws.named import parse_law
from ..laws.scipy_laws import from_distribution, is_distribution
from ..logs import TaskLog
from ..timeline import read_log
from ..timeline.stages import workflow_in
from .evidence import Evidence, KnownLaw, Mixture, Restated
from .from_logs import observations_in
from .observations import Observations, Sampling, are_counts, pooled
from .samples import LEAST_PILOT, Sample, observations_like
from .stages import correlations_of, sample_of, stages_of

Times = Any
"""Anything that `runtimes` takes."""
WAYS_TO_DRAW = (Sampling.AT_RANDOM.value, Sampling.IN_A_ROW.value)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EstimatedLaw(Law):
    """A best guess as users hold it. Given back, it stands for its evidence; no method sees it."""

    _origin: Evidence

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        law = evidence.law
        return cls(law.times, law.survival, law.description, law.tail_shape, _origin=evidence)

    @cached_property
    def evidence(self) -> Evidence:
        """`dataclasses.replace` can make another law of this one, which is then as uncertain."""
        best = self._origin.law
        if np.array_equal(self.times, best.times) and np.array_equal(self.survival, best.survival):
            return self._origin
        law = Law(self.times, self.survival, self.description, self.tail_shape)
        return Restated(law, self._origin)

    def summary(self) -> Summary:
        return [self.evidence.describe()]


@dataclass(frozen=True, eq=False, repr=False)
class Pipeline(EstimatedLaw):
    """Stages that run in turn. As a `Law`, it is the run time of a whole pipeline.

    Attributes
    ----------
    stages
        The `Law` of each stage.
    correlations
        The rank correlation of each stage with the next.
    pairs
        The pipelines that were observed, with one column a stage; or None.
    evidence
        What is known of the run times, from which a confidence takes its margin.
    """

    @property
    def stages(self) -> tuple[Law, ...]:
        return tuple(map(as_law, stages_of(self.evidence)))

    @property
    def correlations(self) -> tuple[float, ...]:
        """The rank correlation of each stage with the next."""
        return correlations_of(self.evidence)

    @property
    def pairs(self) -> checks.Floats | None:
        """The pipelines that were observed: one row each, and one column a stage."""
        sample = sample_of(self.evidence)
        return sample.completed_stages if sample else None

    def summary(self) -> Summary:
        means = " + ".join(
            format_duration(stage.exact.law.mean()) for stage in stages_of(self.evidence)
        )
        correlations = ", ".join(f"{value:.3g}" for value in self.correlations)
        return [f"{self.evidence.describe()}\nStages: {means}; rank correlation {correlations}"]


def runtimes(
    times: Times,
    *,
    weights: ArrayLike | None = None,
    tail: str | None = "auto",
    drawn: str | None = None,
) -> Law:
    """Make a law of run times, in seconds.

    Parameters
    ----------
    times
        A sample (numbers, timedeltas or strings with units); a `TaskLog` or the path of a log;
        a law string; a scipy distribution; a histogram as ``(counts, edges)``; or a list of these.
        A list of pilots is pooled into one, unless it has `weights`; any other list is mixed.
    weights
        One for each value of a sample, each task of a log, or each law of a mixture. Whole weights
        count tasks.
    tail
        By default a sample is a pilot: longer tasks than any seen will turn up, and a confidence
        allows for its small size. ``None`` takes it as the exact law.
    drawn
        How a pilot was taken from its campaign: ``'random'``, or ``'in-a-row'`` for a stretch of a
        list or an earlier campaign. By default it is inferred from the order of its tasks.

    Returns
    -------
    Law
        With `mean`, `cdf`, `ppf` and `sample`, much as a scipy distribution has.

    Examples
    --------
    >>> runtimes("gamma:mean=37m,sd=12m")
    gamma:mean=37m,sd=12m (mean 37m, sd 12m, median 36m)
    >>> runtimes([10, 20], weights=[3, 1]).mean()
    12.5
    """
    if tail not in (None, "auto"):
        raise ValueError(f"tail is {tail!r}: give 'auto' or None")
    return as_law(taken_as(evidence_of(times, weights), bool(tail), drawn))


def taken_as(evidence: Evidence, is_pilot: bool, drawn: str | None) -> Evidence:
    """As the exact law, or as a pilot that the user may say how they drew."""
    evidence = evidence if is_pilot else evidence.exact
    if drawn is None:
        return evidence
    if evidence.is_exact:
        raise ValueError("drawn (--drawn) is for a pilot, and this is an exact law: leave it out")
    return evidence.revised(drawn=Sampling(checks.choice(drawn, WAYS_TO_DRAW, "drawn")))


def as_law(evidence: Evidence) -> Law:
    return (Pipeline if len(stages_of(evidence)) > 1 else EstimatedLaw).of(evidence)


def evidence_of(times: Times, weights: ArrayLike | None = None) -> Evidence:
    """What the user's `times` say. A pilot's tail is fitted only when it is asked for."""
    if _is_mixture(times) and len(times) == 1 and weights is not None:
        checked_weights(weights, 1, "laws")
        weights = None
    evidence = unchecked_evidence_of(opened(times), weights)
    sample = sample_of(evidence)
    mean = sample.seen.times.mean() if sample else evidence.law.mean()
    if not mean >= checks.SHORTEST_MEAN:
        name = evidence.exact.law.description
        raise ValueError(f"the mean of {name} is {mean:g}: at least some tasks must take time")
    return evidence


def opened(times: Times) -> Times:
    """With each path read as a log, and a list of one thing taken as that thing."""
    if _is_mixture(times):
        parts = list(map(opened, times))
        return parts if len(parts) > 1 else parts[0]
    return read_log(times) if _names_log(times) else times


def refuse_workflows(parts: Times) -> None:
    """Among several opened sources, a workflow would be taken for independent tasks."""
    for part in parts if _is_mixture(parts) else [parts]:
        if _is_mixture(part):
            refuse_workflows(part)
        elif is_workflow(part) or (isinstance(part, TaskLog) and workflow_in(part)):
            name = part.source if isinstance(part, TaskLog) else "one of the run times"
            raise ValueError(
                f"{name} is a workflow, whose stages depend on one another, so it cannot be joined "
                "with other run times: give it alone, or choose one stage with name= (--name)"
            )


def is_workflow(times: Times) -> bool:
    """Whether this is a `dag.Workflow` or a networkx graph, without loading either."""
    return any(hasattr(type(times), name) for name in ("critical_path", "is_directed"))


def is_path(text: str) -> bool:
    """Whether a string names a log rather than a law."""
    return os.path.exists(text) or bool(re.search(r"[/\\]|^[^:*]*\.[A-Za-z]\w*$", text))


def is_sample(times: Times) -> bool:
    """Whether these are run times themselves, rather than a law, a log or a mixture."""
    described = _is_law(times) or isinstance(times, str | os.PathLike) or _is_histogram(times)
    return not (described or _is_mixture(times))


def unchecked_evidence_of(times: Times, weights: ArrayLike | None = None) -> Evidence:
    """`evidence_of` opened `times` that may take no time at all, as one part of a whole may."""
    if is_workflow(times):
        raise ValueError("a workflow has no one law of run times: give it to forecast or advise")
    if isinstance(times, TaskLog):
        return Sample(observations_in(times, weights))
    if _is_mixture(times):
        return _combined([unchecked_evidence_of(part) for part in times], weights)
    if is_sample(times):
        seen = Observations.of(checks.durations(times).copy())
        return Sample(seen) if weights is None else _weighted(seen, weights)
    if weights is not None:
        raise ValueError("weights go with a sample or a list of laws: leave them out")
    if isinstance(known := getattr(times, "evidence", times), Evidence):
        return known
    if isinstance(times, Law | str):
        return KnownLaw(times if isinstance(times, Law) else parse_law(times))
    return KnownLaw(from_distribution(times)) if is_distribution(times) else _histogram(*times)


def _weighted(seen: Observations, weights: ArrayLike) -> Evidence:
    """A few values with shares state a law. Expected values take a tally as it stands."""
    law, sample = from_weighted(seen.times, weights), Sample(seen.weighted(weights))
    is_short = len(seen.times) < LEAST_PILOT
    if is_short and not are_counts(checks.numbers(weights, "weights")):
        return KnownLaw(law)
    is_tally = sample.seen.weight.mean() >= 2
    return Restated(law, sample) if is_tally else sample


def _histogram(counts: ArrayLike, edges: ArrayLike) -> Evidence:
    law, tasks = from_histogram(counts, edges), checks.numbers(counts, "weights")
    has_size = are_counts(tasks)
    seen = observations_like(KnownLaw(law), tasks.sum() if has_size else LEAST_PILOT)
    return Restated(law, Sample(seen), has_size)


def _combined(parts: Sequence[Evidence], weights: ArrayLike | None) -> Evidence:
    """Pilots with no weights are pooled. Anything else is mixed."""
    if weights is None and all(isinstance(part, Sample) and not part.is_exact for part in parts):
        records = [record for part in parts for record in part.records]
        return Sample(pooled(records, f" from {counted(len(parts), 'pilot')}"))
    shares = np.ones(len(parts)) if weights is None else weights
    shares = checked_weights(shares, len(parts), "laws")
    kept = tuple(part for part, share in zip(parts, shares, strict=True) if share)
    return Mixture(kept, shares[shares > 0] / shares.sum()) if kept[1:] else kept[0]


def _is_law(item: object) -> bool:
    named = isinstance(item, str) and re.match(r"([^*]*\*)?\s*[A-Za-z][\w -]*:", item)
    is_evidence = isinstance(item, Law | TaskLog | Evidence) or hasattr(type(item), "evidence")
    return bool(named) or is_evidence or is_distribution(item)


def _is_mixture(item: object) -> bool:
    """A list of laws, logs or samples, unlike a list of run times."""
    if not isinstance(item, list | tuple) or _is_histogram(item):
        return False
    return any(
        _is_law(part)
        or _names_log(part)
        or is_workflow(part)
        or _is_mixture(part)
        or _is_histogram(part)
        or (isinstance(part, np.ndarray) and part.size > 1)
        for part in (*item[:1], *item[-1:])
    )


def _names_log(item: object) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and is_path(item))


def _is_histogram(item: object) -> bool:
    return (
        isinstance(item, tuple)
        and len(item) == 2
        and not any(isinstance(part, Real | str) or np.ndim(part) != 1 for part in item)
    )
