"""How one stage waits for another, as far as its tasks' items and times show.

A link must hold for every task: none became ready before what it is said to wait for had ended.
Of the links that hold, those are kept that explain when the tasks became ready.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from .items import Items
from .occupancy import Occupancy, resolution

_POLL, _POLL_SHARE = 30.0, 0.02
"""Whatever else a log shows, a task that is ready within 30 s, and 2% of the run, may have been set
off at once."""
_LAGS, _SHARE_OF_HOLD = 3.0, 0.2
"""So may one that is ready within three of the engine's usual lags, or within a fifth of the time
for which it was held."""
_MOST_DISORDER, _LEAST_CAP = 0.05, 5
_MOST_EDGES_A_TASK = 100
_MOST_CANDIDATES = 16
_NO_PAIRS = np.empty((0, 2), np.int64)
Parents = Mapping[int, Sequence[int]]
"""For some stages, the earlier ones that the engine's own graph says they wait for."""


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
    is_doubtful
        Whether the times only allow it, and do not show it.
    """

    earlier: int
    later: int
    how: Literal["all", "item", "ended", "listed"]
    pairs: Ints = field(default_factory=lambda: _NO_PAIRS)
    is_firm: bool = True
    is_doubtful: bool = False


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


def links_in_order(stages: Sequence[Ints], items: Items, stated: Parents) -> Iterator[Link]:
    """With no times: a stage follows the last that has its items, and waits for any in between."""
    for later, later_stage in enumerate(stages):
        is_firm = items.is_stated or later in stated
        for earlier in stated.get(later, reversed(range(later))):
            pairs = item_pairs(items, stages[earlier], later_stage)
            if pairs is None:
                yield Link(earlier, later, "all", is_firm=is_firm)
            else:
                yield Link(earlier, later, "item", pairs, is_firm)
                if later not in stated:
                    break


class _Suspect(NamedTuple):
    """A link by items that the times allow."""

    earlier: int
    pairs: Ints
    lets_go: Floats
    """For each task of the later stage, when its parents had ended."""
    lag: Floats


@dataclass(frozen=True, eq=False)
class Timing:
    """The tasks of stages that are numbered as they first became ready."""

    stages: Sequence[Ints]
    names: Sequence[str]
    grows: Sequence[bool]
    """Whether each runs for every item."""
    items: Items
    ready: Floats
    """Infinite for a task with no times, whose `end` is minus infinity."""
    end: Floats
    is_submitted: bool
    """Whether `ready` is the submission. Else it is the start, which waits for a worker too."""
    number: Floats | None
    """Nextflow numbers its tasks as their parents end, however long it then holds them back."""

    def links(self, stated: Parents) -> Iterator[Link]:
        """Stage by stage."""
        is_setup: list[bool] = []
        for later, grows in enumerate(self.grows):
            if later in stated:
                links = self._among(later, stated[later])
            else:
                links = self._unstated(later, is_setup)
            shown = (link for link in links if not link.is_doubtful)
            is_setup.append(not grows and all(is_setup[link.earlier] for link in shown))
            yield from links

    def _among(self, later: int, parents: Sequence[int]) -> list[Link]:
        """How a stage waits for each of its known parents."""
        suspects, ended = self._suspects(later, parents), self._ended_before(later)
        links = {s.earlier: Link(s.earlier, later, "item", s.pairs) for s in suspects}
        bound = np.max([s.lets_go for s in suspects], axis=0) if suspects else np.full(1, -np.inf)
        for earlier in parents:
            if earlier in ended and (earlier not in links or self._is_held(later, earlier, bound)):
                links[earlier] = Link(earlier, later, "all")
            elif earlier not in links and (by_time := self._by_time(later, [earlier], False)):
                links[earlier] = replace(by_time[0], is_firm=True)
        return list(links.values())

    def _unstated(self, later: int, is_setup: list[bool]) -> list[Link]:
        """Of the stages that were over when this one began, only the one that set it off is shown
        to be awaited. The last stage of a run is taken to gather them all."""
        links, bound = self._by_item(later)
        ended = allowed = self._ended_before(later)
        if ended and is_setup[ended[-1]]:  # that says nothing of the items' own stages
            ended = [stage for stage in ended if is_setup[stage]]
        trigger = self._trigger(later, ended, links) if ended else None
        is_held = trigger is not None and self._is_held(later, trigger, bound)
        if not links and self.is_submitted:
            links = self._by_time(
                later, [k for k in self._recent(later) if k not in ended], is_held
            )
        is_last = later == len(self.stages) - 1 and not self.grows[later]
        awaited = ended if is_last else [trigger] * (is_held or not links)
        return [link for link in links if link.earlier not in awaited] + [
            Link(k, later, "all", is_firm=is_held and k in ended, is_doubtful=k not in awaited)
            for k in allowed
        ]

    def _trigger(self, later: int, ended: list[int], links: list[Link]) -> int:
        """Of the stages that ended just before: one with its items, or in its subworkflow."""
        last = self._last_done[ended[-1]]
        since = -np.inf if self.is_submitted and self._is_at_cap(last) else last - self._lag
        with_items, parts = {link.earlier for link in links}, self.names[later].split(":")[:-1]

        def nearness(stage: int) -> tuple[bool, int]:
            return stage in with_items, sum(map(str.__eq__, parts, self.names[stage].split(":")))

        return max((k for k in reversed(ended) if self._last_done[k] >= since), key=nearness)

    @cached_property
    def _span(self) -> float:
        return float(self.end.max() - self.ready.min())

    @cached_property
    def _lag(self) -> float:
        """The longest that the engine usually takes to follow a task with the next of its item."""
        lags = [suspects[0].lag for suspects in self._recent_suspects if suspects] or [np.zeros(1)]
        # A barrier or a cap holds up most of a stage's tasks, but not all of them.
        least, usual = np.quantile([[x.min(), np.median(x)] for x in lags], 0.25, 0, method="lower")
        return _LAGS * max(min(usual, least + _POLL / _LAGS), 0) + 2 * self._slack

    @cached_property
    def _prompt(self) -> float:
        return max(min(_POLL, _POLL_SHARE * self._span), self._lag)

    @cached_property
    def _recent_suspects(self) -> list[list[_Suspect]]:
        stages = enumerate(self.grows)
        return [self._suspects(k, self._recent(k) if grows else []) for k, grows in stages]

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
        return [stage for stage in order if -np.inf < self._last_done[stage] <= first]

    def _suspects(self, later: int, candidates: Sequence[int]) -> list[_Suspect]:
        """From the one that the stage follows most closely."""
        later_stage, suspects = self.stages[later], []
        for earlier in candidates:
            pairs = item_pairs(self.items, self.stages[earlier], later_stage)
            if pairs is not None and (self._done[pairs[:, 0]] <= self.ready[pairs[:, 1]]).all():
                lets_go = np.full(len(later_stage), -np.inf)
                np.maximum.at(lets_go, later_stage.searchsorted(pairs[:, 1]), self.end[pairs[:, 0]])
                lag = np.minimum(self.ready[later_stage] - lets_go, self._span)
                suspects.append(_Suspect(earlier, pairs, lets_go, lag))
        return sorted(suspects, key=lambda suspect: suspect.lag.mean())

    def _likeliest_first(self, later: int) -> list[_Suspect]:
        """Where tasks waited for room, a sibling may have ended last. Their order still follows
        the ends of their true parents."""
        suspects, tasks = self._recent_suspects[later], self.stages[later]
        if len(suspects) < 2 or len(tasks) < 4:
            return suspects
        turns = [self.ready[tasks], *([] if self.number is None else [self.number[tasks]])]

        def disorder(suspect: _Suspect) -> float:
            in_turn = (suspect.lets_go[np.lexsort((suspect.lets_go, turn))] for turn in turns)
            return float(min(np.mean(t + self._slack < np.maximum.accumulate(t)) for t in in_turn))

        return sorted(suspects, key=lambda suspect: disorder(suspect) > _MOST_DISORDER)

    def _by_item(self, later: int) -> tuple[list[Link], Floats]:
        """The links, and the time from which they let each of the stage's tasks go."""
        later_stage = self.stages[later]
        links, bound = list[Link](), np.full(len(later_stage), -np.inf)
        is_telling = self.items.is_telling[later_stage].all()
        for earlier, pairs, lets_go, lag in self._likeliest_first(later):
            within = self._lag if links and self.is_submitted else self._prompt
            explains = (lets_go > bound + self._slack) & (lag <= within)
            is_firm = bool(is_telling or (self.is_submitted and explains.mean() > 0.5))
            if explains.mean() > 0.1 or (not links and (is_telling or len(later_stage) > 1)):
                links.append(Link(earlier, later, "item", pairs, is_firm))
                bound = np.maximum(bound, lets_go)
        return links, bound

    def _is_held(self, later: int, earlier: int, bound: Floats) -> bool:
        """Whether the end of a stage set off tasks that their own items had let go long before."""
        later_stage, theirs = self.stages[later], self.stages[earlier]
        barrier = self.end[theirs].max()
        lag, held = self.ready[later_stage] - barrier, barrier - bound
        # With no items, the wait is held against the time for which the stage was draining.
        patience = np.where(np.isfinite(held), held, barrier - np.median(self.end[theirs]))
        prompt = np.maximum(self._prompt, _SHARE_OF_HOLD * patience * self.is_submitted)
        if not ((lag <= prompt) & (held > self._prompt)).any():
            return False
        if self.is_submitted:
            return not self._is_at_cap(barrier)
        # Tasks in a queue start at an end anyway. A barrier leaves workers idle before it.
        wait = self._slack + 2 * max(lag.min(), 0)
        before = max(barrier - wait, self.ready[theirs].max())
        times: Floats = np.r_[
            before, self.ready[theirs].max(), self.ready[later_stage].min() + wait
        ]
        running = self._occupancy.at(times)
        return bool(running[0] < running[1:].max())

    def _is_at_cap(self, time: float) -> bool:
        """An engine at its cap submits a task at any end, so that shows no link."""
        most = self._occupancy.level.max()
        return bool(self._occupancy.at(time - 2 * self._slack) >= max(0.9 * most, _LEAST_CAP))

    def _by_time(self, later: int, candidates: list[int], is_held: bool) -> list[Link]:
        """The stage whose ends set this one's tasks off one by one, where no item says so."""
        later_stage = self.stages[later]
        later_stage = later_stage[np.isfinite(self.ready[later_stage])]
        ready, best = self.ready[later_stage], list[tuple[float, Link]]()
        for earlier in candidates:
            theirs, done = self._in_turn[earlier]
            theirs, done = theirs[np.isfinite(done)], done[np.isfinite(done)]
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
