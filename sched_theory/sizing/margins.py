"""What advice pays for what is not known: the order of the tasks, and all but a small pilot."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._core.display import counted, rough
from .._core.units import format_duration
from ..pilots import KnownLaw
from .campaigns import Campaign

_GROWTHS = (1.0, 3.0, 10.0, 32.0)


@dataclass(frozen=True)
class OrderSaving:
    """The same nodes, with the longest tasks first."""

    correlation: float | None
    """None: as if run times were known, which supports no wall time."""
    walltime: float | None
    node_hours: float
    saving: float

    def describe(self) -> str:
        if (share := self.saving / (self.saving + self.node_hours)) < 0.005:
            return "Longest-first would save nothing."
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
    """The wall time less the expected time."""
    margin: float
    """The part of that which a known law would not need."""
    size_to_halve: int
    """A pilot of about this size would halve `margin`."""
    may_exceed: int
    """With the advice's confidence, at most this many tasks outlast `longest`, for any law."""

    def describe(self) -> str:
        roughly = "about" if self.size_to_halve < 0.95 * _GROWTHS[-1] * self.size else "at least"
        halved = f"; to halve that takes a pilot of {roughly} {self.size_to_halve:,}"
        halved *= self.margin >= 1
        return (
            f"The wall time is {format_duration(self.total_margin)} above the expected time. Of "
            f"that, {format_duration(self.margin)} is because the pilot has only {self.size:,} "
            f"tasks{halved}. "
            f"Up to {counted(self.may_exceed, 'task')} may outlast its longest, "
            f"{format_duration(self.longest)}."
        )


def pilot_margin(campaign: Campaign, nodes: int) -> PilotMargin | None:
    """None if the run times are no one pilot: a known law, or a workflow's many stages."""
    evidence, limit = campaign.evidence, campaign.whole.workload.limit
    if not (campaign.is_divisible and (posterior := evidence.posterior)):
        return None
    seen = round(posterior.size)
    known = replace(campaign, evidence=KnownLaw(evidence.law)).walltime(nodes)
    larger = (replace(campaign, evidence=evidence.revised(worth=growth)) for growth in _GROWTHS)
    margins = np.array([grown.walltime(nodes) - known for grown in larger])
    falling = np.minimum.accumulate(margins)
    size = seen * math.exp(np.interp(-margins[0] / 2, -falling, np.log(_GROWTHS)))
    figures = campaign.figures(nodes)
    beyond = posterior.share_beyond_longest(campaign.confidence) * (posterior.longest < limit)
    return PilotMargin(
        seen,
        min(posterior.longest, limit),
        max(figures.walltime - figures.makespan, 0.0),
        float(margins[0]),
        int(float(f"{size:.2g}")),
        math.ceil(campaign.whole.tasks * beyond),
    )
