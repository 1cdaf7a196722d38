"""A sample as a pilot: what it says, and leaves open, about the law behind it.

The data stand as they are, by Kaplan and Meier's estimate where tasks were killed. Beyond the
longest time lies a generalised Pareto tail, fitted to the top values. The posterior draws the
body by the Bayesian bootstrap, with one more weight for the tasks longer than any seen.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaincinv

from ..checks import Floats
from .law import Law, from_knots, from_steps
from .tails import TailedLaws, TailFit, excess_quantile, tasks_at_risk

DRAWS = 2000
# On average, the log of the share beyond the longest of n is that of this many tasks in n.
_UNSEEN = math.exp(-np.euler_gamma)
_LARGEST_EXPECTED_SHAPE = 0.45
_MOST_UNFINISHED = 0.2
_TAIL_LEVELS = np.exp(-np.r_[np.arange(0, 25, 0.04), np.arange(25, 45, 0.25)])
_MOST_TIMES, _FINE_STEPS = 2**14, 2**10
Counts = tuple[Floats, Floats, Floats]


@dataclass(frozen=True, eq=False)
class Pilot:
    """The run times of the completed tasks, and how long the killed ones had run."""

    completed: Floats
    censored: Floats

    @property
    def size(self) -> int:
        return len(self.completed) + len(self.censored)

    @property
    def longest(self) -> float:
        return float(self._counts[0][-1])

    @cached_property
    def plain(self) -> Law:
        """The sample as it is. Tasks killed after the last completion end when the last was."""
        return _as_sampled(*self._every_count)

    @cached_property
    def compact(self) -> Law:
        """`plain`, on a bounded number of knots."""
        return _as_sampled(*self._counts)

    @cached_property
    def law(self) -> Law:
        """One law with a tail, for expected values. With none killed, it has the sample's mean."""
        times, best, plain = self._counts[0], self.best, self.compact
        if not best.scale[0]:
            return plain
        survival = self._best_survival(*self._counts[1:])
        shape = float(best.shape[0])
        tail = self.longest + best.scale[0] * excess_quantile(_TAIL_LEVELS, shape)
        body = from_steps(times, survival)
        law = from_knots(
            np.r_[body.times[:-1], tail],
            np.r_[body.survival[:-1], survival[-1] * _TAIL_LEVELS],
            tail_shape=shape if shape >= 0 else None,
        )
        if len(self.censored):
            return law
        # The sample's mean is unbiased, so the top values make room for the tail.
        threshold = min(float(plain.isf(0.125)), float(times[-2]))
        kept = 1 - (law.mean() - plain.mean()) / law.excess(threshold)
        past = np.arange(len(law.times)) >= np.searchsorted(law.times, threshold, "right") - 1
        return replace(law, survival=np.where(past, kept * law.survival, law.survival))

    @cached_property
    def best(self) -> TailedLaws:
        """The single best guess, in the form that the draws have."""
        times, ended, killed = self._groups
        # A scale above the time itself is the start of a power tail with no mean.
        shape, scale = self._fit.typical(_LARGEST_EXPECTED_SHAPE, self.longest)
        return TailedLaws(times, self._best_survival(ended, killed)[None], scale, shape)

    @cached_property
    def posterior(self) -> TailedLaws:
        """Laws that the pilot might have come from."""
        return self.posterior_if(1.0)

    def posterior_if(self, growth: float) -> TailedLaws:
        """The posterior that a similar pilot, `growth` times as large, would leave."""
        rng = np.random.default_rng(0)  # fixed, so that a pilot always gives the same answer
        times, ended, killed = self._groups
        weights = np.zeros((2, DRAWS, len(times)))
        for drawn, counts in zip(weights, (ended, killed), strict=True):
            drawn[:, counts > 0] = rng.standard_gamma(
                growth * counts[counts > 0], drawn[:, counts > 0].shape
            )
        unseen = rng.standard_gamma(1 + _UNSEEN * (growth - 1), (DRAWS, 1))
        shape, scale = self._fit.draw(rng, DRAWS, growth)
        return TailedLaws(times, _survival(weights[0], weights[1], unseen), scale, shape)

    def share_beyond_longest(self, confidence: float) -> float:
        """With this confidence, at most this share of any law exceeds the longest completed time.

        It is 3 / n at 95% when no task was killed.
        """
        unfinished = self._unfinished * self.size
        return float(betaincinv(unfinished + 1, self.size - unfinished, confidence))

    def require(self, confidence: float) -> None:
        """Refuse a confidence that this pilot cannot support."""
        needed = max(math.ceil(2 / (1 - confidence) - 1e-6), 20)
        if len(self.completed) < needed:
            raise ValueError(
                f"a pilot of {len(self.completed):,} completed tasks is too small for a confidence "
                f"of {confidence:g}: run a pilot of at least {needed:,}, lower the confidence, "
                "or take the sample as the exact law with tail=None (--no-tail)"
            )
        if self._unfinished > _MOST_UNFINISHED or len(self.censored) > len(self.completed):
            raise ValueError(
                f"{len(self.censored):,} of the pilot's {self.size:,} tasks were killed or still "
                f"running, too many for a confidence of {confidence:g}: rerun the pilot with a "
                f"longer time limit, so that at least {1 - _MOST_UNFINISHED:.0%} of it finishes"
            )

    @cached_property
    def _unfinished(self) -> float:
        """The estimated share of the tasks that outlast every completed one."""
        return float(_survival(*self._counts[1:], 0.0)[-1])

    @cached_property
    def _every_count(self) -> Counts:
        """Distinct times, and how many tasks ended and were killed at each."""
        times, tasks = np.unique(np.r_[self.completed, self.censored], return_counts=True)
        cut, count = np.unique(self.censored, return_counts=True)
        killed = np.zeros(len(times))
        killed[times.searchsorted(cut)] = count
        return times, tasks - killed, killed

    @cached_property
    def _counts(self) -> Counts:
        """`_every_count`, with near neighbours merged in a large sample, but not at either end."""
        times, ended, killed = counts = self._every_count
        if len(times) <= _MOST_TIMES:
            return counts
        below, above = np.cumsum(ended + killed), tasks_at_risk(ended, killed)
        depth, height = (np.floor(_FINE_STEPS * np.log(tasks)) for tasks in (above, below))
        return _merged(*counts, depth - height)

    @cached_property
    def _groups(self) -> Counts:
        """`_counts` in about a hundred groups: by mass, but singly at the top."""
        above = tasks_at_risk(*self._counts[1:])
        return _merged(*self._counts, np.floor(9 * np.log(above)) + np.floor(48 * above / above[0]))

    @cached_property
    def _fit(self) -> TailFit:
        return TailFit.of(*self._counts, self._best_survival(*self._counts[1:]))

    @staticmethod
    def _best_survival(ended: Floats, killed: Floats) -> Floats:
        unseen = _UNSEEN if ended[-1] and not killed[-1] else 0.0
        return _survival(np.r_[ended[:-1], ended[-1] - unseen], killed, unseen)


def _merged(times: Floats, ended: Floats, killed: Floats, label: Floats) -> Counts:
    """Merge the neighbours that share a label, at their mean. The longest time stays alone."""
    first = np.unique(np.r_[0, np.flatnonzero(label[1:] != label[:-1]) + 1, len(times) - 1])
    weight = ended + 1e-9 * killed
    centre = np.add.reduceat(times * weight, first) / np.add.reduceat(weight, first)
    return centre, np.add.reduceat(ended, first), np.add.reduceat(killed, first)


def _as_sampled(times: Floats, ended: Floats, killed: Floats) -> Law:
    survival = _survival(ended, killed, 0.0)
    survival[-1] = 0
    return from_steps(times, survival)


def _survival(ended: Floats, killed: Floats, unseen: Floats | float) -> Floats:
    """Kaplan and Meier's product, along the last axis, with `unseen` outlasting every time."""
    return np.cumprod(1 - ended / (tasks_at_risk(ended, killed) + unseen), axis=-1, dtype=float)
