"""The elements of an array: the tasks that each runs in turn, and its limit."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property, partial

from .._core.units import format_duration, rounded_up
from ..model.workloads.draws import in_bundles
from .campaigns import Campaign

# Tasks are short, and so are bundled, if an element would take no longer than this on average.
_LONGEST_BUNDLE = 7200.0
_MOST_ARRAYS = 10
"""More are taken only where larger bundles would not fit the longest wall time."""
# In a class of tasks that are known to be short, an element runs about this long.
_SHORTEST_ELEMENT = 600.0


@dataclass(frozen=True)
class Bundles:
    """The elements for a machine's one queue, as a campaign whose tasks they are."""

    campaign: Campaign
    bundle: int
    needed: float
    limit: float

    @classmethod
    def within(cls, singly: Campaign, cap: float, classes: int) -> "Bundles":
        """Bundle short tasks into one array. Long ones go in several, or else in several rounds."""
        job, machine, of_size = singly.whole, singly.machine, partial(cls.of, singly, cap)
        largest = machine.largest_array(machine.terms)
        bundle = -(-job.tasks // largest)
        if classes > 1:
            bundle = min(max(bundle, int(_SHORTEST_ELEMENT / job.law.mean())), job.tasks)
        room = max(machine.most_queued(machine.terms) // classes, 1)
        least = -(-job.tasks // min(room, _MOST_ARRAYS * largest))
        bundle = max(bundle, least)
        are_short = bundle > least and bundle * job.law.mean() <= _LONGEST_BUNDLE
        if are_short and (sizes := of_size(bundle)).shortfall == 1:
            return sizes
        if (sizes := of_size(least)).shortfall == 1 or least == 1:
            return sizes
        return of_size(
            1 + bisect_left(range(2, least), True, key=lambda n: of_size(n).shortfall > 1)
        )

    @classmethod
    def of(cls, singly: Campaign, cap: float, bundle: int) -> "Bundles":
        job, paid, rule = singly.whole, singly.whole.overheads, singly.machine.terms
        # An element tries a failed task again itself, within its own limit.
        tasks = job.workload.with_overheads(paid.per_task) if paid.failure else job.workload
        overhead = paid.startup + bundle * paid.overhead * (not paid.failure)
        job = job.paying(startup=0.0, overhead=overhead, failure=0.0)
        elements = singly.of(replace(job, workload=in_bundles(tasks, bundle)))
        cap, needed = min(cap, rule.max_walltime), elements.least_walltime
        limit = min(max(rounded_up(min(needed, cap)), rule.min_walltime), cap)
        return cls(elements, bundle, needed, limit)

    @cached_property
    def stopped(self) -> Campaign:
        """With every element ending at its limit, if not before."""
        job = self.campaign.whole
        return self.campaign.of(replace(job, workload=job.workload.capped(self.run_limit))).up_to(
            1.0
        )

    @property
    def run_limit(self) -> float:
        if (left := self.limit - self.campaign.whole.overheads.overhead) <= 0:
            limit = format_duration(self.limit)
            raise ValueError(f"a limit of {limit} is used up by start-up: allow more")
        return left

    @property
    def hours(self) -> float:
        return self.elements * self.stopped.whole.ideal.law.mean() / 3600

    @property
    def timeouts(self) -> float:
        return self.elements * float(self.campaign.whole.law.sf(self.run_limit))

    @property
    def elements(self) -> int:
        return self.campaign.whole.tasks

    @property
    def shortfall(self) -> float:
        return max(self.needed / self.limit, 1.0)
