"""A replay must reproduce its own log. This finds the nodes and the engine with which it does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import Floats, Ints
from ..model.machines import Machine
from ..timeline.engines import Engine, engine_in, most_possible, stalls, usual_waits
from ..timeline.gaps import even_gap
from ..timeline.links import Link
from ..timeline.stages import StageGraph
from ..timeline.widths import crowding_cores, held_cores
from .like_nodes import Packing
from .logged_nodes import logged_nodes, needs_in
from .scaling import Copies
from .task_table import TaskTable

_CLOSE = 0.01
"""A replay whose times are within this share of the run is left as it is."""
_CLEARLY_BETTER, _NEARLY_AS_GOOD = 0.8, 1.5
_CAUSES = ("gap", "handover", "lag")
_TIMED_WORK, _LONGEST_FIRST_WAIT = 0.98, 600.0


class Account(NamedTuple):
    """One way to explain a log."""

    needs: Floats
    """The cores, bytes and GPUs that each of its rows held."""
    engine: Engine
    node: Machine | None = None
    """With their number. None if the log does not show them."""
    makespan: float = np.nan
    misfit: float = 0.0
    """How far the ends of the replay's tasks are from the log's, as a share of its run."""


@dataclass(frozen=True, eq=False)
class Match:
    """How well the replay of a log matches it. Times are seconds.

    Attributes
    ----------
    logged, replayed
        The length of the log's run, and of its replay. Both are None if the log does not show it.
    bare
        That of a replay with nothing between the tasks.
    misfit
        How far the ends of the replay's tasks are from the log's on average, as a share of its run.
    best, rivals
        The account of the log that forecasts use, and others that explain it about as well.
    stalls
        For each row of the log, the pause before it in which nothing ran.
    """

    best: Account
    stalls: Floats
    logged: float | None = None
    bare: float | None = None
    rivals: tuple[Account, ...] = ()

    @property
    def replayed(self) -> float | None:
        return self.logged and self.best.makespan

    @property
    def misfit(self) -> float:
        return self.best.misfit

    @property
    def unexplained(self) -> float:
        """The greater of the misfit and the error in the length."""
        error = abs(np.log(self.best.makespan / self.logged)) if self.logged else 0.0
        return max(float(error), self.misfit)


def match_of(graph: StageGraph) -> Match:
    """The timeline gives a first engine. Where that is not enough, each cause is tried in turn."""
    log, engine = graph.log, engine_in(graph)
    stalled = stalls(graph, engine)
    needs = needs_in(log, graph.stage, held_cores(graph))
    nodes = list(logged_nodes(log, needs))
    if not (nodes and log.holding.any() and (logged := _length(graph))):
        return Match(Account(needs, engine, next(iter(nodes), None)), stalled)
    replay = _Replay(_as_it_ran(graph), needs, stalled, logged, engine, most_possible(graph))
    accounts = list(replay.accounts(nodes))
    if log.cores is None and log.start is not None and accounts[0].misfit > _CLOSE:
        ready = np.nan_to_num(graph.released, nan=np.nanmin(log.start))
        cores = crowding_cores(graph, needs[:, 0], ready + 3 * (engine.handover + engine.lag))
        if (cores != needs[:, 0]).any():
            wider = replace(replay, needs=needs_in(log, graph.stage, cores))
            accounts += wider.accounts(list(logged_nodes(log, wider.needs)))
    best = _simplest(accounts)
    is_rival = _NEARLY_AS_GOOD * best.misfit + _CLOSE / 2
    rivals = _extremes([best, *(one for one in accounts if one.misfit <= is_rival)])
    bare = replace(replay, needs=best.needs, stalled=0 * stalled).run(best.node, Engine())
    return Match(best, stalled, logged, bare.makespan, tuple(rivals))


def _simplest(accounts: list[Account]) -> Account:
    """The first, unless another is clearly better."""
    best = min(accounts, key=lambda account: account.misfit)
    return best if best.misfit < _CLEARLY_BETTER * accounts[0].misfit - _CLOSE / 5 else accounts[0]


def _extremes(accounts: list[Account]) -> list[Account]:
    """Those with clearly more of some cause than the first, which may take longer elsewhere."""
    amounts = [[*(getattr(a.engine, c) for c in _CAUSES), a.needs[:, 0].sum()] for a in accounts]
    most = np.argmax(np.array(amounts) * np.c_[[1.1] + [1] * (len(accounts) - 1)], axis=0)
    return [accounts[number] for number in np.unique(most) if number]


def _length(graph: StageGraph) -> float | None:
    log = graph.log
    if log.start is None:
        return log.stated_makespan
    if log.holding[np.isfinite(log.start)].sum() < _TIMED_WORK * log.holding.sum():
        return None
    return float(np.nanmax(log.start + log.holding) - _origin(graph))


def _origin(graph: StageGraph) -> float:
    """The run begins with its first submission, unless that waited long in a cluster's queue."""
    log = graph.log
    first = float(np.fmin.reduce(np.asarray(log.start)))
    submit = first if log.submit is None else float(np.fmin.reduce(log.submit, initial=first))
    return submit if first - submit < _LONGEST_FIRST_WAIT else first


def _as_it_ran(graph: StageGraph) -> StageGraph:
    """Without a user's links that the log's run did not keep to: they ask about another run."""
    if (start := graph.log.start) is None:
        return graph
    end = start + graph.log.holding - 0.01 * (np.nanmax(start) - np.nanmin(start)) - 1

    def held(link: Link) -> bool:
        if link.how != "all":
            return not (end[link.pairs[:, 0]] > start[link.pairs[:, 1]]).any()
        last = np.fmax.reduce(end[graph.stage == link.earlier])
        return not (start[graph.stage == link.later] < last).any()

    links = tuple(filter(held, graph.links))
    return graph if len(links) == len(graph.links) else replace(graph, links=links)


@dataclass(frozen=True, eq=False)
class _Replay:
    graph: StageGraph
    needs: Floats
    stalled: Floats
    logged: float
    seen: Engine
    most: Engine
    """What the timeline shows of the engine, and the greatest gaps that it allows."""

    def accounts(self, nodes: list[Machine]) -> Iterator[Account]:
        """The first is the one to prefer."""
        first = self.run(nodes[0], self.seen)
        if first.misfit > _CLOSE:
            first = _simplest([first, *(self.run(node, self.seen) for node in nodes[1:])])
        if first.misfit <= _CLOSE:
            yield first
        elif self.graph.log.start is None:
            # Only the length is known. Half of what is missing is taken to grow with the tasks.
            half = self._closing(first, "lag", (first.makespan + self.logged) / 2)
            yield self._closing(half, "gap", self.logged)
            yield from (self._closing(first, cause, self.logged) for cause in _CAUSES)
        else:
            closed = [self._closing(first, cause, self.logged) for cause in _CAUSES]
            yield first
            yield from closed
            if (best := min([first, *closed], key=lambda account: account.misfit)).misfit > _CLOSE:
                yield self._polished(best)

    def run(self, node: Machine | None, engine: Engine) -> Account:
        assert node
        if (key := replace(node, nodes=1)) not in self._packings:
            table, resources, cost, stall = self._parts
            self._packings[key] = Packing(table, resources, np.arange(table.size), cost, key, stall)
        packing = self._packings[key]
        cost = packing.usual_cost + engine.handover * packing.is_task
        end = packing.run(cost, node.nodes, engine).end
        misfit = abs(end.max() - self.logged)
        if self._ends is not None:
            rows, ends = self._ends
            misfit = (misfit + np.abs(end[rows] - ends).mean()) / 2
        return Account(self.needs, engine, node, float(end.max()), float(misfit / self.logged))

    def _closing(self, account: Account, cause: str, makespan: float) -> Account:
        """With as much of one cause as makes the replay this long."""
        amount, most = getattr(account.engine, cause), getattr(self.most, cause)
        low, high = (0.0, amount) if account.makespan > makespan else (amount, max(amount, most))
        step = abs(makespan - account.makespan) / len(self.needs)
        tried = [account]
        while abs(tried[-1].makespan / makespan - 1) > _CLOSE / 5 and high - low > 0.001 * low:
            amount, step = min(low + step, (low + high) / 2), 4 * step
            tried.append(self._with(account, **{cause: amount}))
            low, high = (amount, high) if tried[-1].makespan < makespan else (low, amount)
            if high < 0.001:
                break
        return min(tried, key=lambda one: abs(one.makespan - makespan))

    def _polished(self, account: Account) -> Account:
        """All three causes at once. One that makes little difference stays as it was seen."""
        from scipy.optimize import minimize

        def with_causes(amounts: Floats) -> Account:
            allowed = np.minimum(np.abs(amounts), most).tolist()
            return self._with(account, **dict(zip(_CAUSES, allowed, strict=True)))

        known = np.array([getattr(account.engine, cause) for cause in _CAUSES])
        most = np.maximum(known, [getattr(self.most, cause) for cause in _CAUSES])
        wait = known[1:].sum() / 2 + 0.002 * self.logged
        steps = np.diag([0.3 * self.logged / len(self.needs), wait, wait])
        options = {"initial_simplex": np.vstack([known, known + steps]), "maxfev": 60}
        best = minimize(
            lambda x: with_causes(x).misfit, known, method="Nelder-Mead", options=options
        )
        polished = with_causes(best.x)
        for cause in _CAUSES:
            plainer = self._with(polished, **{cause: getattr(self.seen, cause)})
            polished = _simplest([plainer, polished])
        return polished

    def _with(self, account: Account, **amounts: Any) -> Account:
        """An even launch gap and a task's whole wait are measured well, so neither is made less."""
        engine, (gap, wait) = replace(account.engine, **amounts), self._least
        lag = max(engine.lag, wait - engine.handover)
        return self.run(account.node, replace(engine, gap=max(engine.gap, gap), lag=lag))

    @cached_property
    def _least(self) -> tuple[float, float]:
        if (log := self.graph.log).start is None:
            return 0.0, 0.0
        return even_gap(log), usual_waits(self.graph)[1]

    @cached_property
    def _packings(self) -> dict[Machine, Packing]:
        return {}

    @cached_property
    def _parts(self) -> tuple[TaskTable, Floats, Floats, Floats]:
        workflow = Copies.of(self.graph, 1).workflow(self.graph, self.graph.log.holding, self.needs)
        stall = self.stalled[self.graph.order]
        return TaskTable([workflow]), workflow.resource_rows, workflow.compute_cost[0], stall

    @cached_property
    def _ends(self) -> tuple[Ints, Floats] | None:
        """The replay's tasks that have times in the log, and their ends there."""
        log = self.graph.log
        if log.start is None:
            return None
        ends = (log.start + log.holding - _origin(self.graph))[self.graph.order]
        return np.flatnonzero(np.isfinite(ends)), ends[np.isfinite(ends)]
