"""What advice pays for what is not known: the order of the tasks, and all but a small pilot."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._core.display import LEAST_SAVING, counted, rough
from .._core.units import format_duration, rounded_up
from ..pilots import Evidence
from ..pilots.observations import Sampling
from ..pilots.samples import Sample, observations_like
from .campaigns import Campaign, Option

_GROWTHS = (3, 10, 32)
_LARGEST_PILOT = 0.25
"""A pilot of more than this share of the campaign is not worth suggesting."""


@dataclass(frozen=True)
class OrderSaving:
    """The same nodes, with the longest tasks first."""

    correlation: float | None
    """None: as if run times were known, which supports no wall time."""
    walltime: float | None
    node_hours: float
    saving: float

    def describe(self) -> str:
        if (share := self.saving / (self.saving + self.node_hours)) < LEAST_SAVING:
            return ""
        saved = f"{rough(self.saving)} node-hours ({share:.0%})"
        if self.walltime is None:
            return (
                f"Longest-first would save {saved} if run times were known. For its wall time, say "
                "how well you can predict them, with --correlation."
            )
        return (
            f"Longest-first, on predictions of correlation {self.correlation:.3g}, would save "
            f"{saved}, with a wall time of {format_duration(self.walltime)}."
        )


@dataclass(frozen=True)
class PilotMargin:
    """Times are seconds."""

    size: int
    longest: float
    total_margin: float
    """The wall time that is asked for, less the expected time."""
    margin: float
    """The part of that which a known law would not need."""
    size_to_halve: int | None
    """A random pilot of about this size would halve `margin`; None if it would take too many."""
    may_exceed: int
    """With the advice's confidence, at most this many tasks outlast `longest`, for any law.

    That holds only for a random pilot.
    """
    drawn: str
    """'random' or 'in-a-row'; 'sorted' or 'unknown' where the pilot is taken to be random."""
    walltime_if_random: float | None
    """For a stretch: what the same run times would need, had they been drawn at random."""

    def describe(self, walltime: float) -> str:
        if self.walltime_if_random is not None:
            return (
                "The pilot seems to be a stretch of a list. Had it been drawn at random, the wall "
                "time would be "
                f"{format_duration(self.walltime_if_random)}."
            )
        words = (
            f"Up to {counted(self.may_exceed, 'task')} may outlast the pilot's longest, "
            f"{format_duration(self.longest)}."
        )
        if self.margin < LEAST_SAVING * walltime:
            return words
        halved = self.size_to_halve and f"; one of about {self.size_to_halve:,} would halve that"
        return (
            f"The wall time allows {format_duration(self.margin)} for what a pilot of only "
            f"{self.size:,} can miss{halved or ''}. {words}"
        )


def pilot_margin(campaign: Campaign, option: Option) -> PilotMargin | None:
    """None if the run times are no one pilot: a known law, or a workflow's many stages."""
    evidence, limit = campaign.evidence, campaign.whole.workload.limit
    if not (campaign.is_divisible and (posterior := evidence.posterior)):
        return None

    def walltime(given: Evidence) -> float:
        return replace(campaign, evidence=given).walltime(option.nodes)

    seen, law, drawn = round(posterior.size), campaign.with_known_law.evidence, posterior.drawn
    known, is_stretch = walltime(law), drawn is Sampling.IN_A_ROW
    sizes = [seen * growth for growth in _GROWTHS if seen * growth <= campaign.whole.tasks]
    pilots = [evidence, *(Sample(observations_like(law, size)) for size in sizes)]
    margins = np.minimum.accumulate([walltime(pilot) - known for pilot in pilots])
    halving = np.exp(np.interp(-margins[0] / 2, -margins, np.log([seen, *sizes]), right=np.inf))
    is_worthwhile = margins[0] > 0 and halving <= _LARGEST_PILOT * campaign.whole.tasks
    beyond = posterior.share_beyond_longest(campaign.confidence) * (posterior.longest < limit)
    return PilotMargin(
        seen,
        min(posterior.longest, limit),
        max(option.walltime - option.makespan, 0.0),
        max(float(margins[0]), 0.0),
        int(float(f"{halving:.2g}")) if is_worthwhile else None,
        math.ceil(campaign.whole.tasks * beyond),
        drawn.value,
        rounded_up(walltime(evidence.revised(drawn=Sampling.AT_RANDOM))) if is_stretch else None,
    )
