"""`Evidence`: whatever is known about the run times."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, Unpack, final

import numpy as np

from .._core.checks import Floats
from ..laws import Law, curves
from ..laws.empirical import mixture
from ..model.workloads import Draws, Workload
from .observations import Observations, Reading, Sampling
from .posterior import Posterior
from .usage import Usage, largest


class Evidence(ABC):
    """A best guess at the law, the laws that are left open, and what they cannot support.

    Every kind answers each abstract member itself, so none can be forgotten.
    """

    @property
    @abstractmethod
    def records(self) -> tuple[Observations, ...]:
        """All that was seen. A law that was only stated has none."""

    @property
    @abstractmethod
    def law(self) -> Law:
        """The best guess, for expected values."""

    @property
    @abstractmethod
    def posterior(self) -> Posterior | None:
        """None if the law is exact."""

    @abstractmethod
    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        """Refuse a confidence that the evidence cannot support.

        The share `spared` of the tasks need not end, and any task is stopped at `limit`.
        """

    @abstractmethod
    def revised(self, **reading: Unpack[Reading]) -> Self:
        """The same evidence, with each of its records taken in another way."""

    @abstractmethod
    def workload(self, tasks: int | None) -> Workload:
        """This many tasks like those that were seen; or else the evidence's own tasks."""

    @abstractmethod
    def describe(self) -> str:
        """In one line, for people."""

    @final
    @cached_property
    def exact(self) -> Self:
        """With what was seen taken for the law itself."""
        return self.revised(is_exact=True)

    @final
    @property
    def is_exact(self) -> bool:
        return all(record.is_exact for record in self.records)

    @final
    @property
    def usage(self) -> Usage:
        return largest(record.usage for record in self.records)


@dataclass(frozen=True, eq=False)
class KnownLaw(Evidence):
    given: Law

    @property
    def records(self) -> tuple[Observations, ...]:
        return ()

    @property
    def law(self) -> Law:
        return self.given

    @property
    def posterior(self) -> None:
        return None

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        """It supports any."""

    def revised(self, **reading: Unpack[Reading]) -> Self:
        return self

    def workload(self, tasks: int | None) -> Workload:
        return draws_from(self.law, tasks)

    def describe(self) -> str:
        return str(self.law)


@dataclass(frozen=True, eq=False)
class Restated(Evidence):
    """A law as it was given, such as a histogram, that is as uncertain as some other evidence."""

    given: Law
    basis: Evidence
    has_size: bool = True
    """False for shares, which do not say how many tasks were seen."""

    @property
    def records(self) -> tuple[Observations, ...]:
        return self.basis.records

    @property
    def law(self) -> Law:
        return self.given

    @cached_property
    def posterior(self) -> Posterior | None:
        if not (posterior := self.basis.posterior):
            return None
        return replace(
            posterior,
            draws=partial(curves.rescaled, posterior.draws, 0.0, self._pace),
            longest=self._pace * posterior.longest,
        )

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        if not (self.has_size or self.is_exact):
            raise ValueError(
                f"the {self.law.description} has shares, which do not say how many tasks were "
                "seen: give whole counts, or take it as the exact law with tail=None"
            )
        self.basis.require(confidence, spared, limit / self._pace)

    def revised(self, **reading: Unpack[Reading]) -> Self:
        return replace(self, basis=self.basis.revised(**reading))

    def workload(self, tasks: int | None) -> Workload:
        return draws_from(self.law, tasks)

    def describe(self) -> str:
        return str(self.law)

    @cached_property
    def _pace(self) -> float:
        return self.law.mean() / (self.basis.law.mean() or self.law.mean())


@dataclass(frozen=True, eq=False)
class InParts:
    """For evidence that is made of others: it keeps the records and the refusals of them all."""

    parts: tuple[Evidence, ...]

    @property
    def records(self) -> tuple[Observations, ...]:
        return tuple(record for part in self.parts for record in part.records)

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        for part in self.parts:
            part.require(confidence, spared, limit)

    def revised(self, **reading: Unpack[Reading]) -> Self:
        return replace(self, parts=tuple(part.revised(**reading) for part in self.parts))


@dataclass(frozen=True, eq=False)
class Mixture(InParts, Evidence):
    """Kinds of task in known shares, with evidence for each."""

    shares: Floats

    @cached_property
    def law(self) -> Law:
        return mixture([part.law for part in self.parts], self.shares)

    @cached_property
    def posterior(self) -> Posterior | None:
        if self.is_exact:
            return None
        parts = [part.posterior or _certain(part.law) for part in self.parts]
        return Posterior(
            partial(curves.mixed, [part.draws for part in parts], self.shares),
            # A pilot of n leaves about 1 / n of its own kind unseen.
            size=float(1 / (self.shares @ [1 / part.size for part in parts])),
            longest=max(part.longest for part in parts),
            unfinished=float(self.shares @ [part.unfinished for part in parts]),
            has_hangs=any(part.has_hangs for part in parts),
            drawn=Sampling.worst(part.drawn for part in parts),
        )

    def workload(self, tasks: int | None) -> Workload:
        return draws_from(self.law, tasks)

    def describe(self) -> str:
        return str(self.law)


def draws_from(law: Law, tasks: int | None) -> Draws:
    if tasks is None:
        raise ValueError(f"{law.description} is no list of tasks: give the number of tasks")
    return Draws(law, tasks)


def _certain(law: Law) -> Posterior:
    return Posterior(partial(curves.of_law, law), size=np.inf, longest=0.0)
