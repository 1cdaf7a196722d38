"""From what a running job has shown so far, to the workload that is left."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.checks import Floats, Ints
from .._core.display import counted
from ..laws import Law, from_knots
from ..logs import Outcome
from ..model.workloads import Remainder
from ..timeline.occupancy import resolution
from ..timeline.snapshots import Snapshot
from .evidence import Evidence
from .observations import Mask, Observations, Sampling, pooled
from .samples import Sample, observations_like
from .stages import sample_of
from .trends import Trend, trend_of
from .usage import Usage

LEAST_ENDED = 10
_LAWS = 250
_BODY = np.r_[np.linspace(1, 0.05, 58), np.geomspace(0.04, 1e-6, 40)]
_BEYOND_LONGEST = np.geomspace(1e-4, 1e3, 70)
_WORTH_OF_A_LAW = 1000
"""An earlier law counts as a pilot of this many tasks, so that the log can still correct it."""


class TooEarly(ValueError):
    """Too few tasks have ended to show their run times."""


@dataclass(frozen=True, eq=False)
class _Scales:
    """The factors on the run times of the waiting tasks. See `Remainder.scales`."""

    trend: Trend
    started: int
    attempts: float
    estimates: Floats | None

    def __call__(self, edges: Ints) -> tuple[Floats, Floats]:
        places = self.started + edges
        level = self.attempts * self.trend((places[1:] + places[:-1] - 1) / 2)
        if self.estimates is None or len(edges) < 2:
            return level, level
        estimates, sizes = self.estimates[: places[-1]], np.diff(places)
        # A higher mean, since the longest of a stretch is likely to have a high estimate.
        usual, top = (
            (np.add.reduceat(estimates**k, places[:-1]) / sizes) ** (1 / k) for k in (1, 3)
        )
        return level * usual, level * top


@dataclass(frozen=True, eq=False)
class SoFar(Sample):
    """A running job as its own pilot, with the trend and any estimates divided out of its times."""

    state: Snapshot
    trend: Trend
    estimates: Floats | None
    """One for each task of the whole job."""

    def require(self, confidence: float, spared: float = 0.0, limit: float = np.inf) -> None:
        """A young job has mostly unfinished tasks. Those widen its laws, and are not refused."""

    @property
    def _pace_error(self) -> float:
        return self.trend.error

    def workload(self, tasks: int | None) -> Remainder:
        state, estimates = self.state, self.estimates
        attempts = max(np.sum(~state.running) / max(state.done, 1), 1.0)
        scales = _Scales(self.trend, state.started, attempts, estimates)
        running = state.place[state.running]
        running_scales = self.trend(running) * (1 if estimates is None else estimates[running])
        whole_queue = np.array([0, state.waiting])
        typical = scales(whole_queue)[0][0] if state.waiting else running_scales.mean()
        laws, paces = self._possible()
        return Remainder(
            replace(self.law, times=self.law.times * typical),
            len(running) + state.waiting,
            best_law=self.law,
            laws=laws,
            ages=state.ages,
            running_scales=running_scales,
            waiting=state.waiting,
            scales=scales,
            paces=paces,
            delay=state.delay * attempts,
            limit=state.limit * attempts,
        )

    def _possible(self) -> tuple[tuple[Law, ...], list[float]]:
        """Laws of the posterior, read off at shared times and stretched to their means; paces."""
        reach, pace = (values[:_LAWS] for values in self.luck)
        possible, longest = self.laws(reach, np.ones(_LAWS)), float(self.seen.times.max())
        body = self.law.isf(_BODY).clip(max=longest)
        times = np.unique(np.r_[body[0] * (1 - 1e-9), body, longest * (1 + _BEYOND_LONGEST)])
        survival, capped = possible(np.tile(times, (_LAWS, 1)).T)
        laws = [from_knots(times, column) for column in survival.T]
        stretched = (
            replace(law, times=law.times * (mean / law.mean()))
            for law, mean in zip(laws, capped[-1], strict=True)
        )
        return tuple(stretched), pace.tolist()


def evidence_so_far(state: Snapshot, earlier: Evidence | None, estimates: Floats | None) -> SoFar:
    """With `estimates`, one a task, the pilots are of true over estimated times.

    A failed or killed attempt counts as ended: it freed its worker, as later ones will.
    """
    ended = ~state.running
    if earlier is None and (ended.sum() < LEAST_ENDED or not state.times[ended].any()):
        raise TooEarly(
            f"{counted(int(np.sum(ended & (state.times > 0))), 'task')} of the job ran to an end, "
            f"too few to show their run times: wait for {LEAST_ENDED}, or give an earlier pilot "
            "with pilot= or --pilot"
        )
    times = _unrounded(state.times) / (1 if estimates is None else estimates[state.place])
    trend = trend_of(times, state.running, state.place, state.tasks)
    seen = _with_earlier(times / trend(state.place), ended, earlier)
    # The trend has taken what the order shows, and the runs allow for failures themselves.
    seen = replace(seen, drawn=Sampling.AT_RANDOM, usage=Usage())
    return SoFar(
        seen, state, trend, estimates, as_logged=state.times[ended] if ended.any() else None
    )


def _unrounded(times: Floats) -> Floats:
    """A pilot takes rounded times as cut down, but those between rounded stamps are not."""
    step = resolution(times) if len(times) else 0.0
    return np.abs(times + step * (np.random.default_rng(0).random(len(times)) - 0.5))


def _with_earlier(times: Floats, ended: Mask, earlier: Evidence | None) -> Observations:
    outcome = np.where(ended, Outcome.COMPLETED, Outcome.CENSORED)
    so_far = Observations.of(times, outcome, source=" so far")
    if earlier is None:
        return so_far
    if sample := sample_of(earlier):
        before = sample.seen
    else:
        size = earlier.posterior.size if earlier.posterior else np.inf
        before = observations_like(earlier, min(size, _WORTH_OF_A_LAW))
    if (known := before.count(before.is_completed) + ended.sum()) < LEAST_ENDED:
        raise TooEarly(
            f"the pilot and the job have {known} run times in all: wait for {LEAST_ENDED}, or give "
            "a larger pilot"
        )
    pace = _pace(so_far, before) if ended.sum() >= LEAST_ENDED else 1.0
    return pooled([so_far, before.scaled(pace)], " so far and earlier")


def _pace(so_far: Observations, before: Observations) -> float:
    """How much slower the job is than the earlier pilot, if it clearly differs."""
    law, earlier_law = (Sample(seen).exact.law for seen in (so_far, before))
    share = float(law.cdf(np.median(so_far.times[so_far.is_completed])).clip(max=0.5))
    now, then = float(law.ppf(share)), float(earlier_law.ppf(share))
    chance = np.sqrt(share * (1 - share) * (1 / so_far.size + 1 / before.size))
    return now / then if then and abs(earlier_law.cdf(now) - share) > 3 * chance else 1.0
