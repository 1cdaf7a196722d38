"""A sample as a pilot: what it says, and leaves open, about the law behind it.

What is exact for any law is here: Kaplan and Meier's estimate, and the Bayesian bootstrap, with one
more weight for the tasks longer than any seen. How long those take, and how far the pace may differ
from the pilot's, is fitted: see `calibration`.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self, Unpack

import numpy as np
from scipy.special import log_ndtr

from .._core.checks import Floats
from .._core.display import counted
from .._core.memory import require_memory
from .._core.units import format_duration, whole_minutes
from ..laws.copula import quasi_random_scores
from ..laws.curves import Curves, repeated, rescaled
from ..laws.law import Law, from_knots, from_steps, mean_sd_median
from ..logs import Outcome
from ..model.workloads import GivenTasks, ResampledTasks, Workload
from . import calibration
from .counts import Counts, Rounding, kaplan_meier, wholeness
from .evidence import Evidence
from .observations import Observations, Reading
from .orders import PilotOrder, order_of
from .posterior import DRAWS, Posterior, TailedLaws, pace_factors, share_beyond_longest, tail_shape

LEAST_PILOT = 20
"""Fewer tasks than this say nothing of a tail."""
_UNSEEN = math.exp(-np.euler_gamma)
"""On average, the log of the share beyond the longest of n is that of this many tasks in n."""
_MOST_UNFINISHED = 0.2
_HUNG = 10
"""A killed task that outlasts the longest completed one by this factor is taken to hang."""
_MOST_ROWS = 100_000
"""A table that stands for weighted tasks, or for a law, has no more."""
_TAIL_LEVELS = np.exp(-np.r_[np.arange(0, 25, 0.04), np.arange(25, 45, 0.25)])


@dataclass(frozen=True, eq=False)
class Sample(Evidence):
    """One record of observations: as a pilot or, if the record says so, as the exact law."""

    seen: Observations
    order_from: Observations | None = field(default=None, kw_only=True)
    """The record whose order tells how this one was drawn, such as what features leave of it."""
    as_logged: Floats | None = field(default=None, kw_only=True)
    """Where its times were rescaled: those of the log, which show its clock."""

    @property
    def records(self) -> tuple[Observations, ...]:
        return (self.seen,)

    @cached_property
    def law(self) -> Law:
        """A pilot's has a tail. Where no task was killed, it has the sample's mean."""
        return self._finished(self._counts.law() if self.is_exact else self._with_tail())

    @cached_property
    def posterior(self) -> Posterior | None:
        if self.is_exact:
            return None
        draws = self.laws(*self.luck)
        if self._hangs_from is not None:
            draws = partial(repeated, draws, self._hangs_from, self.seen.hang_attempts)
        has_hangs = bool(self.seen.hang_attempts and self.seen.is_hung.any())
        seen = self._size, self._longest_ended, self._unfinished, has_hangs, self.order.drawn
        return Posterior(draws, *seen)

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        needed = max(math.ceil(2 / (1 - confidence) - 1e-6), LEAST_PILOT)
        if (completed := self.seen.count(self.seen.is_completed)) < needed and not self.is_exact:
            raise ValueError(
                f"a pilot of {completed:,} completed tasks is too small for a confidence "
                f"of {confidence:g}: run a pilot of at least {needed:,}, lower the confidence, "
                "or take the sample as the exact law with tail=None (--no-tail)"
            )
        self.require_endings(confidence, spared, limit)

    def require_endings(self, confidence: float, spared: float | None, limit: float) -> None:
        """The part of `require` that refuses killed tasks which leave too much open.

        `spared` is None where no task can be left out, as others wait for it.
        """
        seen = self.seen
        if not seen.is_killed.any():
            return
        killed, completed = seen.times[seen.is_killed], seen.count(seen.is_completed)
        if self.is_exact:
            at_the_top = killed[killed >= 0.9 * seen.times[seen.is_completed].max()]
            if len(at_the_top) and at_the_top.min() < limit:
                raise ValueError(
                    f"{len(at_the_top):,} of {len(seen.times):,} tasks were killed before they "
                    "showed how long they take, so the sample is no exact law: leave out "
                    "tail=None (--no-tail), or give a time_limit (--time-limit) of at most "
                    f"{format_duration(at_the_top.min())}"
                )
            return
        hides_the_top = self._unfinished > _MOST_UNFINISHED + 1e-9
        reaches_the_limit = self._longest >= limit - self.rounding.step
        cut_short = seen.count(seen.is_killed & (seen.times < limit))
        if (hides_the_top and not reaches_the_limit) or cut_short > completed:
            raise ValueError(
                f"{seen.count(seen.is_killed):,} of the pilot's {round(self._size):,} tasks were "
                f"killed or still running, too many for a confidence of {confidence:g}: rerun the "
                f"pilot with a longer time limit, so that at least {1 - _MOST_UNFINISHED:.0%} of "
                "it finishes"
            )
        hung = killed[killed > _HUNG * self._longest_ended]
        unseen = share_beyond_longest(self._size, self._unfinished, confidence)
        if len(hung) and limit > hung.max() and (spared is None or spared < unseen):
            share = math.floor(200 * (1 - unseen)) / 200
            or_else = f", or a fraction (--fraction) of at most {share:g}" * (spared is not None)
            raise ValueError(
                f"{counted(len(hung), 'task')} of the pilot ran for up to "
                f"{format_duration(hung.max())} without ending, where the longest that completed "
                f"took {format_duration(self._longest_ended)}, so nothing shows when such tasks "
                "end: give the time_limit (--time-limit) at which you will stop a task, such as "
                f"{whole_minutes(3 * self._longest_ended) / 60:.0f}m{or_else}"
            )

    def revised(self, **reading: Unpack[Reading]) -> Self:
        seen = self.seen.revised(**reading)
        return self if seen is self.seen else replace(self, seen=seen)

    def workload(self, tasks: int | None) -> Workload:
        seen = self.seen
        count = max(round(self._size), 1) if tasks is None else tasks
        if tasks is None and not (seen.is_killed.any() or seen.is_hung.any() * seen.hang_attempts):
            require_memory(64 * count, f"a list of {count:,} tasks", "give the number of tasks")
            table = seen.select(seen.is_completed).one_row_a_task(count).stage_times
            return GivenTasks(self._finished(self._counts.compacted().law()), count, table=table)
        # Where some run times are unknown, even the sample's own tasks are all drawn.
        table = self.completed_stages
        # Whether the longest seen was well predicted is luck, so longer ones follow several.
        longest_rows = 1 if self.is_exact else int(np.clip(len(table) // 8, 1, 20))
        return ResampledTasks(self.law, count, table=table, longest_rows=longest_rows)

    def needing(self, memory: float) -> Self:
        """Where the largest task to come needs these bytes, whatever those that were seen did."""
        return replace(self, seen=replace(self.seen, usage=self.seen.usage._replace(memory=memory)))

    def describe(self) -> str:
        if self.is_exact:
            return str(self.law)
        law, tail = self.law, "with a fitted tail"
        if (guessed := law.excess(self._longest) / law.mean()) > 0.1:
            tail += f" that holds {guessed:.0%} of that mean"
        return f"{law.description} {mean_sd_median(law.mean(), self._smooth.law())}, {tail}"

    @cached_property
    def completed_stages(self) -> Floats:
        """One row for each completed task, and one column a stage."""
        return self.seen.select(self.seen.is_completed).one_row_a_task(_MOST_ROWS).stage_times

    @cached_property
    def rounding(self) -> Rounding:
        return self._counts.rounding()

    @cached_property
    def unrounded(self) -> "Sample":
        """With tied rows spread over their step, for a use that would hide the rounding."""
        if self.is_exact or not self.rounding.is_seen:
            return self
        seen = self.seen.one_row_a_task(_MOST_ROWS)
        _, tie, tied = np.unique(seen.times, return_inverse=True, return_counts=True)
        rising = np.lexsort((np.random.default_rng(0).random(len(tie)), tie))
        place = (rising.argsort() - (tied.cumsum() - tied)[tie] + 0.5) / tied[tie]
        shift = self.rounding.step * (np.where(seen.is_killed, 1, place) - 0.5)
        return Sample(seen.scaled(1 + shift / np.where(seen.times > 0, seen.times, np.inf)))

    @cached_property
    def order(self) -> PilotOrder:
        return order_of(self.order_from or self.seen)

    @cached_property
    def traits(self) -> calibration.Traits:
        ended = self._counts.times[self._counts.ended > 0]
        logged = ended if self.as_logged is None else self.as_logged
        return calibration.traits_of(self._smooth, self.order, wholeness(logged))

    @cached_property
    def luck(self) -> tuple[Floats, Floats]:
        """The reach and the pace of each draw of the posterior."""
        reach, pace = self._reach_and_pace(quasi_random_scores(3, DRAWS)[1])
        return reach, pace * pace_factors(self._pace_error, np.random.default_rng(1))

    def laws(self, reach: Floats, pace: Floats) -> Curves:
        """One draw of the Bayesian bootstrap for each pace, with that reach and pace."""
        times, ended, killed = self._smooth.grouped()
        rng = np.random.default_rng(0)  # fixed, so that a pilot always gives the same answer
        # A time stands for the gap below it too, so half of the longest task belongs lower down.
        ended = np.r_[ended[:-1], max(ended[-1] - 0.5, ended[-1] / 2)]
        unseen = -log_ndtr(quasi_random_scores(3, len(pace))[2, :, None])
        # Rounded times may have been cut down, by half a step on average.
        delay = self.rounding.step * (0.5 + self.rounding.crowding * rng.random(len(pace)))
        weights = np.zeros((2, len(pace), len(times)))
        for drawn, counts in zip(weights, (ended, killed), strict=True):
            some = counts > 0
            # numpy changes its algorithm at a shape of 1, so rounding error must not cross that.
            drawn[:, some] = rng.standard_gamma(counts[some].round(9), drawn[:, some].shape)
        laws = TailedLaws(times, kaplan_meier(weights[0], weights[1], unseen), reach)
        return partial(rescaled, laws, delay, pace)

    def _reach_and_pace(self, scores: Floats) -> tuple[Floats, Floats]:
        *_, outputs = calibration.layers(np.array(self.traits), calibration.parameters())
        return calibration.reach_and_pace(outputs, self.traits, scores)

    def _with_tail(self) -> Law:
        (times, ended, killed), plain = self._smooth, self._smooth.law()
        if len(times) == 1:
            return plain
        # Part of the longest task is moved into the tail, unless a killed task is there already.
        unseen = 0.0 if killed[-1] else _UNSEEN * min(ended[-1], 1)
        survival = kaplan_meier(np.r_[ended[:-1], ended[-1] - unseen], killed, unseen)
        (reach,), _ = self._reach_and_pace(np.zeros(1))
        shape = float(tail_shape(reach))
        tail = self._longest * (1 + reach * np.expm1(-shape * np.log(_TAIL_LEVELS)) / shape)
        body = from_steps(times, survival)
        law = from_knots(
            np.r_[body.times[:-1], tail],
            np.r_[body.survival[:-1], survival[-1] * _TAIL_LEVELS],
            tail_shape=shape,
        )
        if killed.any():
            return law
        # The sample's mean is unbiased, so the top values make room for the tail.
        threshold = min(float(plain.isf(0.125 + 1e-9)), float(times[-2]))
        kept = 1 - (law.mean() - plain.mean()) / law.excess(threshold)
        past = np.arange(len(law.times)) >= np.searchsorted(law.times, threshold, "right") - 1
        return replace(law, survival=np.where(past, kept * law.survival, law.survival))

    def _finished(self, law: Law) -> Law:
        """With its description, and with all the attempts that a hang takes."""
        if self._hangs_from is not None:
            attempts = np.where(law.times > self._hangs_from, self.seen.hang_attempts, 1)
            law = replace(law, times=law.times * attempts)
        return replace(law, description=self.seen.describe())

    @cached_property
    def _counts(self) -> Counts:
        """A hang ends like any task. `_hangs_from` is where its further attempts come in."""
        seen = self.seen if self.seen.hang_attempts else self.seen.select(~self.seen.is_hung)
        return Counts.of(seen.times, seen.weight * ~seen.is_killed, seen.weight * seen.is_killed)

    @cached_property
    def _hangs_from(self) -> float | None:
        """A time that only hangs outlast, if they are attempted more than once."""
        seen = self.seen
        if seen.hang_attempts < 2 or not seen.is_hung.any():
            return None
        shortest = float(seen.times[seen.is_hung].min()) * (1 - 1e-9)
        return (min(float(seen.times[seen.is_completed].max()), shortest) + shortest) / 2

    @cached_property
    def _smooth(self) -> Counts:
        """With rounded times spread around their values, as ties would hide the gaps at the top."""
        step, is_seen, _ = self.rounding
        return (self._counts.unrounded(step) if is_seen else self._counts).compacted()

    @property
    def _pace_error(self) -> float:
        """The sd of the log of the pace, beyond what is fitted: retries were seen only so often."""
        return self.seen.usage.failure_error * (self.seen.hang_attempts > 1)

    @property
    def _size(self) -> float:
        return self._counts.size

    @property
    def _longest(self) -> float:
        """Of any task, killed or not."""
        return float(self._smooth.times[-1])

    @cached_property
    def _longest_ended(self) -> float:
        seen = self.seen
        has_ended = seen.is_completed | (seen.is_hung & (seen.hang_attempts > 0))
        return float(seen.times[has_ended].max())

    @cached_property
    def _unfinished(self) -> float:
        """The estimated share of the tasks that outlast every completed one."""
        return float(kaplan_meier(self._smooth.ended, self._smooth.killed)[-1])


def observations_like(
    evidence: Evidence, size: float, most_rows: float = _MOST_ROWS
) -> Observations:
    """A record of this many tasks at evenly spaced levels of the evidence's law, in no order.

    It has the same share of unfinished tasks, and at least one if the evidence has any.
    """
    rows = int(np.clip(round(size), 1, most_rows))
    times = evidence.exact.law.isf((np.arange(rows) + 0.5) / rows)
    has_kills = any(record.is_killed.any() for record in evidence.records)
    unfinished = evidence.posterior.unfinished if has_kills and evidence.posterior else 0.0
    is_killed = np.arange(rows) < min(unfinished * rows - 1e-9, rows - 1)
    return Observations.of(
        times,
        np.where(is_killed, Outcome.CENSORED, Outcome.COMPLETED),
        weight=np.full(rows, max(size / most_rows, 1)),
        turn=np.full(rows, np.nan),
        usage=evidence.usage,
    )
