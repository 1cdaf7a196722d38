"""`runtimes`: turn whatever describes run times into a law."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.display import Summary, counted
from .._core.units import format_duration
from ..laws import Law
from ..laws.empirical import checked_weights
from ..laws.named import parse_law
from ..laws.scipy_laws import from_distribution, is_distribution
from ..logs import TaskLog
from ..timeline import read_log
from .evidence import Evidence, KnownLaw, Mixture
from .from_logs import pilot_in
from .pilot import Pilot
from .samples import Sample
from .tallies import histogram, weighted
from .usage import largest

Times = Any
"""Anything that `runtimes` takes."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EstimatedLaw(Law):
    """A best guess as users hold it. Given back, it stands for its evidence; no method sees it."""

    evidence: Evidence

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        law = evidence.law
        return cls(law.times, law.survival, law.description, law.tail_shape, evidence=evidence)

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
        return tuple(map(as_law, self.evidence.stages))

    @property
    def correlations(self) -> tuple[float, ...]:
        """The rank correlation of each stage with the next."""
        return self.evidence.correlations

    @property
    def pairs(self) -> checks.Floats | None:
        """The pipelines that were observed: one row each, and one column a stage."""
        return self.evidence.table if isinstance(self.evidence, Sample) else None

    def summary(self) -> Summary:
        means = " + ".join(
            format_duration(stage.exact().law.mean()) for stage in self.evidence.stages
        )
        correlations = ", ".join(f"{value:.3g}" for value in self.correlations)
        return [f"{self.evidence.describe()}\nStages: {means}; rank correlation {correlations}"]


def runtimes(times: Times, *, weights: ArrayLike | None = None, tail: str | None = "auto") -> Law:
    """Make a law of run times, in seconds.

    Parameters
    ----------
    times
        A sample (numbers, timedeltas or strings with units); a `TaskLog` or the path of a log;
        a law string; a scipy distribution; a histogram as ``(counts, edges)``; or a list of these.
        A list of pilots is pooled into one, unless it has `weights`; any other list is mixed.
    weights
        One for each value of a sample, or for each law of a mixture. Whole weights count tasks.
    tail
        By default a sample is a pilot: longer tasks than any seen will turn up, and a confidence
        allows for its small size. ``None`` takes it as the exact law.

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
    evidence = evidence_of(times, weights)
    return as_law(evidence if tail else evidence.exact())


def as_law(evidence: Evidence) -> Law:
    return (Pipeline if len(evidence.stages) > 1 else EstimatedLaw).of(evidence)


def evidence_of(times: Times, weights: ArrayLike | None = None) -> Evidence:
    """What the user's `times` say. A pilot's tail is fitted only when it is asked for."""
    evidence = _evidence(times, weights)
    mean = evidence.completed.mean() if isinstance(evidence, Sample) else evidence.law.mean()
    if not mean >= checks.SHORTEST_MEAN:
        name = evidence.exact().law.description
        raise ValueError(f"the mean of {name} is {mean:g}: at least some tasks must take time")
    return evidence


def opened(times: Times) -> Times:
    """The log that a path names; anything else as it is."""
    return read_log(times) if _names_log(times) else times


def is_path(text: str) -> bool:
    """Whether a string names a log rather than a law."""
    return os.path.exists(text) or bool(re.search(r"[/\\]|^[^:*]*\.[A-Za-z]\w*$", text))


def is_sample(times: Times) -> bool:
    """Whether these are run times themselves, rather than a law, a log or a mixture."""
    described = (
        _is_law(times)
        or hasattr(times, "evidence")
        or isinstance(times, str | os.PathLike)
        or _is_histogram(times)
    )
    return not (described or _is_mixture(times))


def _evidence(times: Times, weights: ArrayLike | None) -> Evidence:
    times = opened(times)
    if isinstance(known := getattr(times, "evidence", times), Evidence) and weights is None:
        return known
    if isinstance(times, TaskLog):
        pilot = pilot_in(times)
        if weights is None:
            return pilot
        return replace(weighted(pilot.completed, weights), usage=pilot.usage)
    if _is_mixture(times):
        return _combined([_evidence(part, None) for part in times], weights)
    if is_sample(times):
        if weights is not None:
            return weighted(times, weights)
        return Pilot(checks.durations(times)[:, None].copy())
    if weights is not None:
        raise ValueError("weights go with a sample or a list of laws: leave them out")
    if isinstance(times, Law | str):
        return KnownLaw(times if isinstance(times, Law) else parse_law(times))
    return KnownLaw(from_distribution(times)) if is_distribution(times) else histogram(*times)


def _combined(parts: Sequence[Evidence], weights: ArrayLike | None) -> Evidence:
    """Pilots with no weights are pooled. Anything else is mixed."""
    usage, pilots = largest(part.usage for part in parts), [p for p in parts if type(p) is Pilot]
    if weights is None and len(pilots) == len(parts):
        alike = len({pilot.table.shape[1] for pilot in pilots}) == 1
        table = np.concatenate([p.table if alike else p.completed[:, None] for p in pilots])
        censored = np.concatenate([pilot.censored for pilot in pilots])
        overlong = np.concatenate([pilot.overlong for pilot in pilots])
        in_turn = np.concatenate([p.completed if p.in_turn is None else p.in_turn for p in pilots])
        source = f" from {counted(len(parts), 'pilot')}"
        return Pilot(table, censored, source, overlong, in_turn, usage=usage)
    shares = checked_weights(
        np.ones(len(parts)) if weights is None else weights, len(parts), "laws"
    )
    kept = tuple(part for part, share in zip(parts, shares, strict=True) if share)
    return Mixture(kept, shares[shares > 0] / shares.sum(), usage=usage)


def _is_law(item: object) -> bool:
    named = isinstance(item, str) and re.match(r"([^*]*\*)?\s*[A-Za-z][\w -]*:", item)
    return bool(named) or isinstance(item, Law | TaskLog | Evidence) or is_distribution(item)


def _is_mixture(item: object) -> bool:
    """A list of laws, logs or samples, unlike a list of run times."""
    if not isinstance(item, list | tuple) or _is_histogram(item):
        return False
    return any(
        _is_law(part) or _names_log(part) or (isinstance(part, np.ndarray) and part.size > 1)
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
