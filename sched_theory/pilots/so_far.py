"""From what a running job has shown so far, to the workload that is left."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.checks import Floats, Ints
from .._core.display import counted
from ..model.workloads.remainder import Remainder
from ..timeline.occupancy import resolution
from ..timeline.snapshots import Snapshot
from .evidence import Evidence
from .pilot import Pilot
from .predictive import possible_laws
from .samples import Sample
from .trends import Trend, trend_of

LEAST_ENDED = 10
_LAWS = 250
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
        own, sizes = self.estimates[: places[-1]], np.diff(places)
        # A higher mean, since the longest of a stretch is likely to have a high estimate.
        usual, top = ((np.add.reduceat(own**k, places[:-1]) / sizes) ** (1 / k) for k in (1, 3))
        return level * usual, level * top


def remainder_of(
    state: Snapshot, earlier: Evidence | None, estimates: Floats | None
) -> tuple[Remainder, Pilot, Trend]:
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
    own = np.ones(len(ended)) if estimates is None else estimates[state.place]
    times = _unrounded(state.times) / own
    trend = trend_of(times, state.running, state.place, state.tasks)
    level = trend(state.place)
    pilot = _pooled(times / level, ended, earlier)
    attempts = max(ended.sum() / max(state.done, 1), 1.0)
    scales = _Scales(trend, state.started, attempts, estimates)
    running_scales = (own * level)[state.running]
    typical = scales(np.array([0, state.waiting]))[0][0] if state.waiting else running_scales.mean()
    remainder = Remainder(
        replace(pilot.law, times=pilot.law.times * typical),
        len(state.ages) + state.waiting,
        laws=possible_laws(pilot, _LAWS),
        ages=state.ages,
        running_scales=running_scales,
        waiting=state.waiting,
        scales=scales,
        pace_error=trend.error,
        delay=state.delay * attempts,
        limit=state.limit * attempts,
    )
    return remainder, pilot, trend


def _unrounded(times: Floats) -> Floats:
    """A pilot takes rounded times as cut down, but those between rounded stamps are not."""
    step = resolution(times) if len(times) else 0.0
    return np.abs(times + step * (np.random.default_rng(0).random(len(times)) - 0.5))


def _pooled(times: Floats, ended: np.typing.NDArray[np.bool_], earlier: Evidence | None) -> Pilot:
    """The order of the times is left out, as the trend has taken what it shows."""
    own = Pilot(times[ended, None], times[~ended], " so far", in_turn=np.empty(0))
    if earlier is None:
        return own
    if isinstance(earlier, Sample):
        completed, censored = earlier.completed, earlier.censored
    else:
        size = (
            int(min(earlier.posterior.size if earlier.posterior else np.inf, _WORTH_OF_A_LAW)) + 1
        )
        completed, censored = earlier.law.isf((np.arange(size) + 0.5) / size), np.empty(0)
    pace = _pace(own, earlier, len(completed)) if ended.sum() >= LEAST_ENDED else 1.0
    if len(completed) + ended.sum() < LEAST_ENDED:
        raise TooEarly(
            f"the pilot and the job have {len(completed) + ended.sum()} run times in all: wait for "
            f"{LEAST_ENDED}, or give a larger pilot"
        )
    return replace(
        own,
        table=np.r_[own.completed, pace * completed][:, None],
        censored=np.r_[own.censored, pace * censored],
        source=" so far and earlier",
    )


def _pace(own: Pilot, earlier: Evidence, size: int) -> float:
    """How much slower the job is than the earlier pilot, if it clearly differs."""
    law, before = own.exact().law, earlier.exact().law
    share = float(law.cdf(np.median(own.completed)).clip(max=0.5))
    now, then = float(law.ppf(share)), float(before.ppf(share))
    chance = np.sqrt(share * (1 - share) * (1 / own.size + 1 / size))
    return now / then if then and abs(before.cdf(now) - share) > 3 * chance else 1.0
