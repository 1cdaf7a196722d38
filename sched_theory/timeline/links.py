"""How one stage waits for another, as far as its tasks' items and times show.

A link must hold for every task: none became ready before what it is said to wait for had ended.
Of the links that hold, those are kept that explain when the tasks became ready.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from .._core.checks import Floats, Ints
from .items import Items
from .occupancy import Occupancy, resolution

_PROMPT, _PROMPT_SHARE = 30.0, 0.02
"""An engine polls, so a task that is ready within 30 s, and 2% of the run, was set off at once."""
_MOST_EDGES_A_TASK = 100
_MOST_CANDIDATES = 16
_NO_PAIRS = np.empty((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class Link:
    """Stage `later` waits for stage `earlier`.

    Attributes
    ----------
    how
        'all' is a barrier. Otherwise a task waits for the tasks of its own 'item', for the one
        that 'ended' just before it was submitted, or for those that are 'listed' in the file.
    pairs
        Those tasks: one row of (parent, child) each.
    is_firm
        Whether unrelated jobs would be unlikely to show it.
    """

    earlier: int
    later: int
    how: Literal["all", "item", "ended", "listed"]
    pairs: Ints = field(default_factory=lambda: _NO_PAIRS)
    is_firm: bool = True


def item_pairs(items: Items, earlier: Ints, later: Ints) -> Ints | None:
    """Every two tasks of one item. None unless most of one of the stages find a partner."""
    if (shared := items.shared(earlier, later)) is None:
        return None
    theirs, later_items = shared
    order = np.argsort(theirs, kind="stable")
    first, last = (np.searchsorted(theirs[order], later_items, side) for side in ("left", "right"))
    counts = last - first
    is_common = (counts > 0).mean() > 0.5 or np.isin(theirs, later_items).mean() > 0.5
    if not is_common or counts.sum() > _MOST_EDGES_A_TASK * (len(earlier) + len(later)):
        return None
    places = np.arange(counts.sum()) + np.repeat(last - counts.cumsum(), counts)
    return np.column_stack([earlier[order[places]], np.repeat(later, counts)])


def links_in_order(stages: Sequence[Ints], items: Items) -> Iterator[Link]:
    """With no times: a stage follows the last that has its items, and waits for any in between."""
    for later, later_stage in enumerate(stages):
        for earlier in reversed(range(later)):
            pairs = item_pairs(items, stages[earlier], later_stage)
            if pairs is None:
                yield Link(earlier, later, "all", is_firm=items.is_stated)
            else:
                yield Link(earlier, later, "item", pairs, items.is_stated)
                break


@dataclass(frozen=True, eq=False)
class Timing:
    """The tasks of stages that are numbered as they first became ready."""

    stages: Sequence[Ints]
    items: Items
    ready: Floats
    """Infinite for a task with no times, whose `end` is minus infinity."""
    end: Floats
    is_submitted: bool
    """Whether `ready` is the submission. Else it is the start, which waits for a worker too."""

    def links(self, grows: Sequence[bool]) -> Iterator[Link]:
        """Stage by stage. `grows` says which of them run for each item."""
        is_setup: list[bool] = []
        for later in range(len(self.stages)):
            recent = self._recent(later)
            links, bound = self._by_item(later, recent if grows[later] else [])
            ended = self._ended_before(later)
            if ended and is_setup[ended[-1]]:  # that says nothing of the items' own stages
                ended = [stage for stage in ended if is_setup[stage]]
            is_held = bool(ended) and self._is_held(later, ended[-1], bound)
            if not links and self.is_submitted:
                links = self._by_time(later, [k for k in recent if k not in ended], is_held)
            if is_held or not links:
                links = [link for link in links if link.earlier not in ended]
                links += [Link(earlier, later, "all", is_firm=is_held) for earlier in ended]
            is_setup.append(not grows[later] and all(is_setup[link.earlier] for link in links))
            yield from links

    @cached_property
    def _span(self) -> float:
        return float(self.end.max() - self.ready.min())

    @cached_property
    def _prompt(self) -> float:
        return min(_PROMPT, _PROMPT_SHARE * self._span)

    @cached_property
    def _slack(self) -> float:
        """How far rounding may put an end after what it set off."""
        return max(resolution(self.end[np.isfinite(self.end)]), min(1.0, 0.002 * self._span))

    @cached_property
    def _done(self) -> Floats:
        """The earliest at which each task can really have ended."""
        return np.maximum(self.end - self._slack, np.minimum(self.ready + 1e-3, self.end))

    @cached_property
    def _in_turn(self) -> list[tuple[Ints, Floats]]:
        """For each stage, its tasks in the order of their ends, and those."""
        ordered = (tasks[np.argsort(self._done[tasks], kind="stable")] for tasks in self.stages)
        return [(tasks, self._done[tasks]) for tasks in ordered]

    @cached_property
    def _occupancy(self) -> Occupancy:
        timed = np.isfinite(self.end)
        return Occupancy(self.ready[timed], self.end[timed])

    @cached_property
    def _last_done(self) -> Floats:
        return np.array([done[-1] for _, done in self._in_turn])

    def _recent(self, later: int) -> list[int]:
        """The earlier stages of which a task ended last before this one began."""
        first = self.ready[self.stages[later]].min()
        latest = [
            done[done.searchsorted(first, "right") - 1] if done[0] <= first else -np.inf
            for _, done in self._in_turn[:later]
        ]
        return np.argsort(latest, kind="stable")[: -_MOST_CANDIDATES - 1 : -1].tolist()

    def _ended_before(self, later: int) -> list[int]:
        """The stages that were over when this one began, in the order of their ends."""
        first = self.ready[self.stages[later]].min()
        order = np.argsort(self._last_done[:later], kind="stable").tolist()
        return [stage for stage in order if self._last_done[stage] <= first]

    def _by_item(self, later: int, candidates: list[int]) -> tuple[list[Link], Floats]:
        """The links, and the time from which they let each of the stage's tasks go."""
        later_stage, suspects = self.stages[later], []
        ready = self.ready[later_stage]
        for earlier in candidates:
            pairs = item_pairs(self.items, self.stages[earlier], later_stage)
            if pairs is not None and (self._done[pairs[:, 0]] <= self.ready[pairs[:, 1]]).all():
                lets_go = np.full(len(later_stage), -np.inf)
                np.maximum.at(lets_go, later_stage.searchsorted(pairs[:, 1]), self.end[pairs[:, 0]])
                suspects.append((np.minimum(ready - lets_go, self._span), earlier, pairs, lets_go))
        links, bound = list[Link](), np.full(len(later_stage), -np.inf)
        is_telling = self.items.is_telling[later_stage].all()
        for lag, earlier, pairs, lets_go in sorted(
            suspects, key=lambda candidate: candidate[0].mean()
        ):
            explains = (lets_go > bound + self._slack) & (lag <= self._prompt)
            is_firm = bool(is_telling or (self.is_submitted and explains.mean() > 0.5))
            if explains.mean() > 0.1 or (not links and (is_telling or len(later_stage) > 1)):
                links.append(Link(earlier, later, "item", pairs, is_firm))
                bound = np.maximum(bound, lets_go)
        return links, bound

    def _is_held(self, later: int, earlier: int, bound: Floats) -> bool:
        """Whether the end of a stage set off tasks that their own items had let go long before."""
        later_stage, theirs = self.stages[later], self.stages[earlier]
        barrier = self.end[theirs].max()
        lag = self.ready[later_stage] - barrier
        if not ((lag <= self._prompt) & (barrier - self._prompt > bound)).any():
            return False
        if self.is_submitted:
            return True
        # Tasks in a queue start at an end anyway. A barrier leaves workers idle before it.
        wait = self._slack + 2 * max(lag.min(), 0)
        before = max(barrier - wait, self.ready[theirs].max())
        times: Floats = np.r_[
            before, self.ready[theirs].max(), self.ready[later_stage].min() + wait
        ]
        running = self._occupancy.at(times)
        return bool(running[0] < running[1:].max())

    def _by_time(self, later: int, candidates: list[int], is_held: bool) -> list[Link]:
        """The stage whose ends set this one's tasks off one by one, where no item says so."""
        later_stage = self.stages[later]
        later_stage = later_stage[np.isfinite(self.ready[later_stage])]
        ready, best = self.ready[later_stage], list[tuple[float, Link]]()
        for earlier in candidates:
            theirs, done = self._in_turn[earlier]
            before = done.searchsorted(ready, "right") - 1
            if not len(later_stage) or before.min() < 0 or np.ptp(before) == 0:
                continue
            lag = ready - self.end[theirs[before]]
            # By chance, a submission falls anywhere between one end and the next.
            gap = np.diff(done, append=done[-1])[before]
            is_firm = bool(np.mean(lag < 0.2 * gap) > 0.5 and np.median(lag) <= self._prompt)
            if is_firm or not is_held:
                pairs = np.column_stack([theirs[before], later_stage])
                is_firm &= len(np.unique(before)) > 2
                best.append((float(np.median(lag)), Link(earlier, later, "ended", pairs, is_firm)))
        return [min(best, key=lambda candidate: candidate[0])[1]] if best else []
