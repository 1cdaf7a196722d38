"""A sample as a pilot: what it says, and leaves open, about the law behind it.

The data stand as they are, by Kaplan and Meier's estimate where tasks were killed. Beyond the
longest time lies a generalised Pareto tail, fitted to the top values. The posterior draws the
body by the Bayesian bootstrap, with one more weight for the tasks longer than any seen.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import betaincinv, ndtri

from .._core.checks import Floats
from .._core.display import counted
from .._core.units import format_duration, whole_minutes
from ..laws.law import Law, from_knots, from_steps, mean_sd_median
from ..model.workloads import ResampledTasks, Workload
from . import fitted
from .drift import drift_of
from .evidence import Evidence
from .posterior import DRAWS, Curves, Posterior, TailedLaws, repeated, rescaled
from .rounding import Rounding, rounding_of, spread
from .samples import Counts, Sample, as_sampled, compacted, kaplan_meier, merged
from .tail_forms import tasks_at_risk
from .tails import TailFit, excess_quantile

# On average, the log of the share beyond the longest of n is that of this many tasks in n.
_UNSEEN = math.exp(-np.euler_gamma)
_LARGEST_EXPECTED_SHAPE = 0.45
_MOST_UNFINISHED = 0.2
# A task that outlasts the longest completed one by this factor is taken to hang.
_HUNG = 10
_MOST_DONORS = 20
_TAIL_LEVELS = np.exp(-np.r_[np.arange(0, 25, 0.04), np.arange(25, 45, 0.25)])


@dataclass(frozen=True, eq=False)
class Pilot(Sample):
    growth: float = 1.0
    """The posterior is that of a similar pilot, this many times as large."""

    @property
    def longest_seen(self) -> float:
        return float(self.overlong.max(initial=self.completed.max()))

    @cached_property
    def law(self) -> Law:
        """With a tail. Where no task was killed, it has the sample's mean."""
        return self._named(self._with_tail())

    @cached_property
    def posterior(self) -> Posterior:
        rng = np.random.default_rng(0)  # fixed, so that a pilot always gives the same answer
        times, ended, killed = self._groups
        # A time stands for the gap below it too, so half of the longest task belongs lower down.
        ended = np.r_[ended[:-1], max(ended[-1] - 0.5, 0)]
        weights = np.zeros((2, DRAWS, len(times)))
        for drawn, counts in zip(weights, (ended, killed), strict=True):
            seen = counts > 0
            drawn[:, seen] = rng.standard_gamma(self.growth * counts[seen], drawn[:, seen].shape)
        unseen = rng.standard_gamma(1 + _UNSEEN * (self.growth - 1), (DRAWS, 1))
        tails = self._fit.draw(rng, DRAWS, self.growth)
        draws = TailedLaws(times, kaplan_meier(weights[0], weights[1], unseen), *tails)
        step, _, crowding = self._rounding
        # Rounded times may have been cut down, by half a step on average.
        delay = step * (0.5 + crowding * rng.random(DRAWS))
        drift = fitted.DRIFT * drift_of(self.completed if self.in_turn is None else self.in_turn)
        sd = math.hypot(min(drift, fitted.MOST_DRIFT), self.usage.failure_error / self.growth**0.5)
        pace = np.exp(sd * ndtri((rng.permutation(DRAWS) + 0.5) / DRAWS))
        widened: Curves = partial(rescaled, draws, delay, pace) if step or sd else draws
        laws = Posterior(self._best, widened, self.growth * self.size, bool(len(self.overlong)))
        return (
            laws.changed(repeated, self._overlong_from, self.attempts)
            if self.attempts > 1
            else laws
        )

    def exact(self) -> Evidence:
        return self._as_it_is

    def attempted(self, attempts: int) -> Evidence:
        usage = self.usage if attempts > 1 else self.usage._replace(failure_error=0.0)
        changed = super().attempted(attempts)
        return changed if usage == self.usage else replace(changed, usage=usage)

    def grown(self, factor: float) -> Evidence:
        return self if factor == 1 else replace(self, growth=factor)

    def workload(self, tasks: int) -> Workload:
        # Whether the longest seen was well predicted is luck, so longer ones follow several.
        donors = int(np.clip(len(self.table) // 8, 1, _MOST_DONORS))
        return ResampledTasks(self.law, tasks, table=self.table, donors=donors)

    def describe(self) -> str:
        law, tail = self.law, "with a fitted tail"
        if (guessed := law.excess(self._longest) / law.mean()) > 0.1:
            tail += f" that holds {guessed:.0%} of that mean"
        return f"{law.description} {mean_sd_median(law.mean(), self._compact)}, {tail}"

    def share_beyond_longest(self, confidence: float) -> float:
        """With this confidence, at most this share of any law exceeds the longest completed time.

        It is 3 / n at 95% when no task was killed.
        """
        unfinished = self._unfinished * self.size
        return float(betaincinv(unfinished + 1, self.size - unfinished, confidence))

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        needed = max(math.ceil(2 / (1 - confidence) - 1e-6), 20)
        if len(self.completed) < needed:
            raise ValueError(
                f"a pilot of {len(self.completed):,} completed tasks is too small for a confidence "
                f"of {confidence:g}: run a pilot of at least {needed:,}, lower the confidence, "
                "or take the sample as the exact law with tail=None (--no-tail)"
            )
        cut_short = self.censored[self.censored < limit]
        if (
            self._unfinished > _MOST_UNFINISHED and self._longest < limit - self._rounding.step
        ) or len(cut_short) > len(self.completed):
            raise ValueError(
                f"{len(self.censored):,} of the pilot's {self.size:,} tasks were killed or still "
                f"running, too many for a confidence of {confidence:g}: rerun the pilot with a "
                f"longer time limit, so that at least {1 - _MOST_UNFINISHED:.0%} of it finishes"
            )
        hung = self.censored[self.censored > _HUNG * self.longest_seen]
        unseen = self.share_beyond_longest(confidence)
        if len(hung) and limit > hung.max() and spared < unseen:
            share = math.floor(200 * (1 - unseen)) / 200
            raise ValueError(
                f"{counted(len(hung), 'task')} of the pilot ran for up to "
                f"{format_duration(hung.max())} without ending, where the longest that completed "
                f"took {format_duration(self.longest_seen)}, so nothing shows when such tasks end: "
                "give the time_limit (--time-limit) at which you will stop a task, such as "
                f"{whole_minutes(3 * self.longest_seen) / 60:.0f}m, or a fraction (--fraction) "
                f"of at most {share:g}"
            )

    def _with_tail(self) -> Law:
        times, best, plain = self._counts[0], self._best, self._compact
        if not best.scale[0]:
            return plain
        survival = self._best_survival(*self._counts[1:])
        shape = float(best.shape[0])
        tail = self._longest + best.scale[0] * excess_quantile(_TAIL_LEVELS, shape)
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
    def _best(self) -> TailedLaws:
        """The single best guess, in the form that the draws have."""
        times, ended, killed = self._groups
        # A scale above the time itself is the start of a power tail with no mean.
        shape, scale = self._fit.typical(_LARGEST_EXPECTED_SHAPE, self._longest)
        return TailedLaws(times, self._best_survival(ended, killed)[None], shape, scale, times[-1:])

    @cached_property
    def _as_it_is(self) -> Sample:
        return self.taken_as(Sample)

    @cached_property
    def _rounding(self) -> Rounding:
        times, ended, _ = self._every_count
        return rounding_of(times[ended > 0], ended[ended > 0])

    @cached_property
    def _counts(self) -> Counts:
        """With rounded times spread around their values, as ties would mislead the tail's fit."""
        times, ended, killed = self._every_count
        if not self._rounding.is_seen:
            return compacted(times, ended, killed)
        step, ends, cuts = self._rounding.step, ended > 0, killed > 0
        at, tasks = spread(times[ends], ended[ends], np.where(times[ends] > 0, step, 0.0))
        distinct, which = np.unique(np.r_[at, times[cuts] + step / 2], return_inverse=True)
        ended = np.bincount(which[: len(at)], tasks, len(distinct)).astype(float)
        return compacted(
            distinct,
            ended,
            np.bincount(which[len(at) :], killed[cuts], len(distinct)).astype(float),
        )

    @cached_property
    def _compact(self) -> Law:
        return as_sampled(*self._counts)

    @property
    def _longest(self) -> float:
        """Of any task, killed or not."""
        return float(self._counts[0][-1])

    @cached_property
    def _unfinished(self) -> float:
        """The estimated share of the tasks that outlast every completed one."""
        return float(kaplan_meier(*self._counts[1:], 0.0)[-1])

    @cached_property
    def _groups(self) -> Counts:
        """`_counts` in about a hundred groups: by mass, but singly at the top."""
        above = tasks_at_risk(*self._counts[1:])
        return merged(*self._counts, np.floor(9 * np.log(above)) + np.floor(48 * above / above[0]))

    @cached_property
    def _fit(self) -> TailFit:
        return TailFit.of(*self._counts, self._best_survival(*self._counts[1:]))

    @staticmethod
    def _best_survival(ended: Floats, killed: Floats) -> Floats:
        unseen = _UNSEEN if ended[-1] and not killed[-1] else 0.0
        return kaplan_meier(np.r_[ended[:-1], ended[-1] - unseen], killed, unseen)
