"""`Evidence`: whatever is known about the run times."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from .._core.checks import Floats, Ints
from .._core.units import format_duration
from ..laws import Law, copula
from ..laws.convolution import summed
from ..laws.empirical import mixture
from ..model.workloads import CoupledStages, Draws, Workload
from . import posterior
from .posterior import Posterior
from .usage import Usage


@dataclass(frozen=True, eq=False)
class Evidence(ABC):
    """A best guess at the law, and what is left open. By default nothing is."""

    usage: Usage = field(default=Usage(), kw_only=True)

    @property
    @abstractmethod
    def law(self) -> Law:
        """The best guess, for expected values."""

    @property
    def stages(self) -> tuple["Evidence", ...]:
        """For each stage of a pipeline."""
        return (self,)

    @property
    def correlations(self) -> tuple[float, ...]:
        """Spearman's, of each stage with the next."""
        return ()

    @property
    def posterior(self) -> Posterior | None:
        """None if the law is exact."""
        return None

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:  # noqa: B027
        """Refuse a confidence that the evidence cannot support.

        The share `spared` of the tasks need not end, and any task is stopped at `limit`.
        """

    def attempted(self, attempts: int) -> "Evidence":
        """If a task that ends in a long failure takes that long this many times: 0, 1 or 2."""
        return self

    def share_beyond_longest(self, confidence: float) -> float:
        """With this confidence, at most this share of the tasks is of a kind that was not seen."""
        return 0.0

    @property
    def longest_seen(self) -> float:
        return float(self.law.ppf(1))

    def exact(self) -> "Evidence":
        """With what was seen taken for the law itself."""
        return self

    def grown(self, factor: float) -> "Evidence":
        """What a similar pilot, this many times as large, would say."""
        return self

    def recoupled(self, correlation: float) -> "Evidence":
        """The same stages, going together more or less closely."""
        return self

    def own_tasks(self) -> tuple["Evidence", Workload]:
        """The tasks that were seen, as a job, and what is known of those."""
        raise ValueError(f"{self.law.description} is no list of tasks: give the number of tasks")

    def workload(self, tasks: int) -> Workload:
        """This many tasks like those that were seen."""
        return Draws(self.law, tasks)

    def predicted(self, workload: Workload, predictions: ArrayLike) -> Workload:
        """Such a workload, given what was predicted for each task that was seen."""
        raise ValueError(
            f"{self.law.description} is no list of completed tasks: give one run time for each "
            "prediction, or state their correlation instead"
        )

    @property
    def expected(self) -> Floats | None:
        """The expected time of each task to come, if they can be told apart."""
        return None

    def classes(self) -> list[tuple[Ints, "Evidence"]]:
        """The numbers of the tasks that should share a limit; no classes if all are alike."""
        return []

    def describe(self) -> str:
        return str(self.law)

    def capped(self, limit: float) -> "Evidence":
        """For tasks that are stopped at a time limit."""
        law = replace(
            self.law.capped(limit),
            description=f"{self.law.description}, stopped at {format_duration(limit)}",
        )
        return _Derived(law, self, posterior.capped, (limit,), limit, usage=self.usage)

    def bundled(self, count: int) -> "Evidence":
        """For jobs that each run this many tasks in turn."""
        if count == 1:
            return self
        return _Derived(summed(self.law, count), self, posterior.bundled, (count,), np.inf)

    def left_over(self, law: Law, share: float) -> "Evidence":
        """For the `share` of the tasks that a stop leaves, whose best guess is `law`.

        They are taken as some of the longest and a fair sample, in the proportion that has that
        law's mean. So the longest task of all is as uncertain as before.
        """
        long = np.geomspace(1e-6, 1, 200)
        means = (1 - long) * self.law.mean() + self.law.top_work(long * share) / share
        long_share = float(np.interp(law.mean(), means, long))
        threshold = float(self.law.isf(long_share * share))
        outlasting = max(float(self.law.sf(threshold)), long_share * share)
        how = threshold, 1 - long_share, long_share / outlasting
        return _Derived(law, self, posterior.enriched, how, np.inf)


@dataclass(frozen=True, eq=False)
class KnownLaw(Evidence):
    given: Law

    @property
    def law(self) -> Law:
        return self.given


@dataclass(frozen=True, eq=False)
class KnownStages(Evidence):
    """A known law for each stage, and a Gaussian copula."""

    parts: tuple[Evidence, ...]
    correlation: float

    @cached_property
    def law(self) -> Law:
        laws = [part.law for part in self.parts]
        description = " then ".join(law.description for law in laws)
        return replace(copula.total(laws, self.correlation), description=description)

    @property
    def stages(self) -> tuple[Evidence, ...]:
        return self.parts

    @property
    def correlations(self) -> tuple[float, ...]:
        return (self.correlation,) * (len(self.parts) - 1)

    def recoupled(self, correlation: float) -> Evidence:
        return replace(self, correlation=correlation)

    def workload(self, tasks: int) -> Workload:
        laws = tuple(part.law for part in self.parts)
        return CoupledStages(self.law, tasks, laws=laws, coupling=self.correlation)


@dataclass(frozen=True, eq=False)
class Mixture(Evidence):
    """Kinds of task in known shares, with evidence for each."""

    parts: tuple[Evidence, ...]
    shares: Floats

    @cached_property
    def law(self) -> Law:
        return mixture([part.law for part in self.parts], self.shares)

    @cached_property
    def posterior(self) -> Posterior | None:
        known = [partial(posterior.of_law, part.law) for part in self.parts]
        each = [
            part.posterior or Posterior(curves, curves, np.inf)
            for part, curves in zip(self.parts, known, strict=True)
        ]
        size = min(one.size / share for one, share in zip(each, self.shares, strict=True))
        if size == np.inf:
            return None
        best = partial(posterior.mixed, [one.best for one in each], self.shares)
        draws = partial(posterior.mixed, [one.draws for one in each], self.shares)
        return Posterior(best, draws, size, any(one.has_hangs for one in each))

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        for part in self.parts:
            part.require(confidence, spared, limit)

    def attempted(self, attempts: int) -> Evidence:
        return replace(self, parts=tuple(part.attempted(attempts) for part in self.parts))

    def share_beyond_longest(self, confidence: float) -> float:
        return float(self.shares @ [part.share_beyond_longest(confidence) for part in self.parts])

    @property
    def longest_seen(self) -> float:
        return max(part.longest_seen for part in self.parts if part.posterior)

    def exact(self) -> Evidence:
        return replace(self, parts=tuple(part.exact() for part in self.parts))

    def grown(self, factor: float) -> Evidence:
        return replace(self, parts=tuple(part.grown(factor) for part in self.parts))


@dataclass(frozen=True, eq=False)
class _Derived(KnownLaw):
    """A law that follows from other evidence, and is as uncertain as that."""

    source: Evidence
    change: Callable[..., tuple[Floats, Floats]]
    how: tuple[float, ...]
    limit: float

    @property
    def posterior(self) -> Posterior | None:
        return self.source.posterior and self.source.posterior.changed(self.change, *self.how)

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        # The tasks left over by a stop are those that the source could not promise.
        self.source.require(
            confidence, 1.0 if self.limit == np.inf else spared, min(limit, self.limit)
        )

    def share_beyond_longest(self, confidence: float) -> float:
        return self.source.share_beyond_longest(confidence) * (self.longest_seen < self.limit)

    @property
    def longest_seen(self) -> float:
        return min(self.source.longest_seen, self.limit)

    @property
    def expected(self) -> Floats | None:
        return self.source.expected if self.limit < np.inf else None

    def grown(self, factor: float) -> Evidence:
        return replace(self, source=self.source.grown(factor))
