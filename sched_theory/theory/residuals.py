"""What is left of the tasks in progress: Eqs. 1 to 4 of Wester, Tummalapalli and Simpson."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.checks import Floats
from .._core.display import Result, Rows, Summary, as_rows
from .._core.units import format_duration
from ..laws import Law
from ..pilots import Times, evidence_of


@dataclass(frozen=True, eq=False, repr=False)
class Residual(Result):
    """The law of the time that a busy worker still needs, long after the job's start.

    Attributes
    ----------
    law
        The law of whole run times from which it is derived.
    """

    law: Law

    def drain_pdf(self, t: ArrayLike) -> Floats:
        """Eq. 1: q_drain(t) = t q(t) / mu, the run times of the tasks in progress."""
        return self._finite(t) * self.law.pdf(t) / self.law.mean()

    def drain_cdf(self, t: ArrayLike) -> Floats:
        """The integral of q_drain, which a sample has too."""
        t = self._finite(t)
        return (self.law.capped_mean(t) - t * self.law.sf(t)) / self.law.mean()

    def pdf(self, tau: ArrayLike) -> Floats:
        """Eq. 3: r(tau) = (1 - Q(tau)) / mu."""
        return self.law.sf(tau) * (checks.instants(tau) >= 0) / self.law.mean()

    def cdf(self, tau: ArrayLike) -> Floats:
        """Eq. 4: R(tau), the integral of r."""
        return np.minimum(self.law.capped_mean(self._finite(tau)) / self.law.mean(), 1)

    def ppf(self, level: ArrayLike) -> Floats:
        """R inverse. It is infinite at 1 for an unbounded law."""
        level = checks.levels(level)
        tau = self.law.excess_inverse((1 - level) * self.law.mean())
        return np.where(level == 1, self.law.ppf(1), np.where(level == 0, 0, tau))[()]

    def mean(self) -> float:
        """mu (1 + cv^2) / 2."""
        return (self.law.mean() + self.law.var() / self.law.mean()) / 2

    def rows(self) -> Rows:
        """r and R at the law's knots."""
        tau = np.unique(np.r_[0, self.law.times])
        return as_rows({"time": tau, "pdf": self.pdf(tau), "cdf": self.cdf(tau)})

    def summary(self) -> Summary:
        mean, median = format_duration(self.mean()), format_duration(float(self.ppf(0.5)))
        return [f"Residual of {self.law.description} (mean {mean}, median {median})"]

    def _finite(self, t: ArrayLike) -> Floats:
        return np.clip(checks.instants(t), 0, self.law.times[-1])


def residual(times: Times) -> Residual:
    """Return r, R and R inverse for a law. For a sample they are exact.

    Parameters
    ----------
    times
        Anything that `runtimes` takes.

    Returns
    -------
    Residual
        Its `pdf`, `cdf` and `ppf` are r, R and R inverse.

    Examples
    --------
    >>> r = residual([1, 3])
    >>> float(r.pdf(2)), float(r.cdf(2)), float(r.ppf(0.75)), r.mean()
    (0.25, 0.75, 2.0, 1.25)
    """
    return Residual(evidence_of(times).exact.law)
