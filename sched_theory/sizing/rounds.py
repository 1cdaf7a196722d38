"""How the elements are dealt into arrays, so that a throttle and the queue's room both hold.

Arrays that run together must share the throttle. Where they cannot, they go in rounds: each starts
when the one before has ended.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from .bundles import Bundles

_UNUSED_PLACES = 0.02
"""The share of a throttle that may be lost in splitting it evenly."""
_MEAN_OF_A_MAXIMUM = 0.57
"""The level of the mean in Gumbel's law, which the latest of several arrays' ends follows."""


@dataclass(frozen=True)
class Deal:
    """The arrays of one class of tasks."""

    bundles: Bundles
    abreast: int
    """The arrays in a round."""
    size: int
    """The elements in each."""
    places: int
    """The elements of the class that may run at once."""
    is_throttled: bool
    """Whether the scripts see to that. If not, the queue does, or all run at once."""

    @classmethod
    def of(cls, bundles: Bundles, places: int, is_throttled: bool, rounds: int) -> "Deal":
        machine = bundles.campaign.machine
        abreast = -(-bundles.elements // (rounds * machine.largest_array(machine.terms)))
        size = -(-bundles.elements // (rounds * abreast))
        is_held_back = places < min(abreast * size, bundles.elements)
        return cls(bundles, abreast, size, places, is_throttled and is_held_back)

    @property
    def arrays(self) -> int:
        return -(-self.bundles.elements // self.size)

    @property
    def rounds(self) -> int:
        return -(-self.arrays // self.abreast)

    @property
    def throttle(self) -> int | None:
        """Of each array."""
        return self.places // self.abreast if self.is_throttled else None

    @property
    def at_once(self) -> int:
        if self.throttle:
            return self.throttle * self.abreast
        return min(self.places, self.abreast * self.size)

    @property
    def splits_evenly(self) -> bool:
        return not self.is_throttled or self.places % self.abreast <= _UNUSED_PLACES * self.places

    def round_times(self) -> tuple[float, float]:
        """The expected time of a round, and that within which all end with the confidence."""
        pools = self.abreast if self.throttle else 1
        campaign = self.bundles.stopped.in_jobs(self.arrays if self.throttle else self.rounds)
        workers = self.throttle or self.at_once
        forecast = campaign.with_known_law.forecast(workers)
        level = None if pools == 1 else _MEAN_OF_A_MAXIMUM ** (1 / pools)
        return forecast.makespan(confidence=level), campaign.walltime(workers)


def deal(classes: Sequence[Bundles], at_once: int, is_asked_for: bool) -> list[Deal]:
    """In the fewest rounds. `at_once` is the user's throttle if `is_asked_for`, or the queue's."""
    machine = classes[0].campaign.machine
    room, is_throttled = machine.most_queued(machine.terms), is_asked_for or len(classes) > 1
    places = _places(classes, at_once)
    for rounds in count(-(-sum(one.elements for one in classes) // room)):
        deals = [Deal.of(*pair, is_throttled, rounds) for pair in zip(classes, places, strict=True)]
        if sum(d.abreast * d.size for d in deals) <= room and all(d.splits_evenly for d in deals):
            break
    return deals


def times_of(deals: Sequence[Deal]) -> tuple[float, float]:
    """For all rounds: the expected time, and that with the confidence."""
    times = [(one.rounds, *one.round_times()) for one in deals]
    rounds = range(max(one.rounds for one in deals))
    expected, late = (
        sum(max(row[column] for row in times if row[0] > turn) for turn in rounds)
        for column in (1, 2)
    )
    return expected, late


def _places(classes: Sequence[Bundles], at_once: int) -> list[int]:
    """Each further place goes to the class that has the most work for each of its own."""
    if len(classes) == 1 or at_once >= sum(one.elements for one in classes):
        return [min(one.elements, at_once) for one in classes]
    places, hours = [1] * len(classes), [one.hours for one in classes]
    wanting = [(-hours[n], n) for n, one in enumerate(classes) if one.elements > 1]
    heapq.heapify(wanting)
    for _ in range(at_once - len(classes)):
        n = heapq.heappop(wanting)[1]
        places[n] += 1
        if places[n] < classes[n].elements:
            heapq.heappush(wanting, (-hours[n] / places[n], n))
    return places
