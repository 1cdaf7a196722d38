"""`stage_graph`: the stages of a log and their links, from the file, its times or the user."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from .._core.checks import Floats, Ints
from ..logs.kinds import name_pattern, unknown_name
from ..logs.tasklog import ANOTHER_NAME, TaskLog
from .items import Items, items_of
from .links import Link, Timing, item_pairs, links_in_order
from .occupancy import number_runs

MOST_STAGES = 400
_IN_FLIGHT = "still running"
_LINKED_WORK, _LINKED_STAGES = 0.8, 0.5
"""In a workflow, firm links touch these shares of the work and of the stages."""
Names = str | Collection[str]


@dataclass(frozen=True, eq=False)
class StageGraph:
    """The stages of a log, numbered as they began.

    Attributes
    ----------
    log
        The one run that was examined. Tasks are its rows.
    names, grows
        For each stage, its name and whether it runs for each item, rather than once.
    stage, order
        Each row's stage, and the rows in the order in which they ran.
    links
        How the stages wait for one another.
    retries
        The pairs of rows that are one attempt at a task and the next.
    basis
        What the links rest on, in words.
    """

    log: TaskLog
    names: tuple[str, ...]
    grows: tuple[bool, ...]
    stage: Ints
    order: Ints
    links: tuple[Link, ...]
    retries: Ints
    basis: str

    @property
    def is_workflow(self) -> bool:
        """Whether the stages depend on one another, unlike unrelated jobs."""
        firm = [(link.earlier, link.later) for link in self.links if link.is_firm]
        linked = np.isin(np.arange(len(self.names)), firm)
        work = np.bincount(self.stage, self.log.holding)
        is_most = linked.mean() > _LINKED_STAGES
        return bool(is_most and work[linked].sum() >= _LINKED_WORK * work.sum())

    @property
    def is_chains(self) -> bool:
        """Whether it holds only pipelines that are numbered, and whose stages run in turn."""
        steps = [(link.earlier + 1 - link.later, link.how) for link in self.links]
        is_in_turn = steps == [(0, "item")] * (len(self.names) - 1)
        return self.log.pipeline is not None and all(self.grows) and is_in_turn

    @property
    def is_unfinished(self) -> bool:
        """Whether the log stops while tasks run or wait."""
        return bool(self.log.waiting) or _IN_FLIGHT in self.log.skipped

    @property
    def barriers(self) -> list[Link]:
        """The links at which a stage waits for all of another, but for those that others imply."""
        return [link for link in self.direct_links if link.how == "all"]

    @cached_property
    def direct_links(self) -> list[Link]:
        """Without the links to a stage that is over before another awaited stage begins."""
        over: list[set[int]] = [set() for _ in self.names]
        implied: list[set[int]] = [set() for _ in self.names]
        feeds: list[set[int]] = [set() for _ in self.names]
        counts = np.bincount(np.delete(self.stage, self.retries[:, 0]))
        for link in sorted(self.links, key=lambda link: link.later):
            earlier, later = link.earlier, link.later
            parents, children = (len(np.unique(tasks)) for tasks in link.pairs.T)
            if link.how == "all":
                implied[later] |= over[earlier] | feeds[earlier]
                over[later] |= implied[later] | {earlier}
            elif earlier != later:
                if children == counts[later]:
                    implied[later] |= over[earlier]
                    over[later] |= over[earlier]
                if parents == counts[earlier]:  # the end of this stage is then that of the other
                    feeds[later] |= feeds[earlier] | {earlier}
        return [link for link in self.links if link.earlier not in implied[link.later]]

    def matching(self, names: Names) -> list[int]:
        """The stages with these names, or with these last parts of a name such as 'a:b:c'."""
        chosen = []
        for name in [names] if isinstance(names, str) else map(str, names):
            patterns = name_pattern(name), name_pattern(f"*:{name}")
            matches = [
                k
                for k, stage_name in enumerate(self.names)
                if any(re.match(p, stage_name) for p in patterns)
            ]
            chosen += matches
            if not matches:
                raise unknown_name(name, self.names)
        return chosen


def workflow_in(log: TaskLog, takes_chains: bool = False) -> StageGraph | None:
    """The stages of a log, if they depend on one another and no choice of names has cut them.

    Numbered pipelines whose stages simply run in turn count only if it `takes_chains`.
    """
    if log.kind is None or ANOTHER_NAME in log.skipped or log.kind.max() >= MOST_STAGES:
        return None
    is_ordered = takes_chains or log.start is not None or "wildcards" in log.extra
    if log.dependencies is None and not (is_ordered and np.ptp(log.kind)):
        return None
    if (run := _one_run(log)) is None:
        return None
    graph = stage_graph(run)
    return graph if graph.is_workflow and (takes_chains or not graph.is_chains) else None


def stage_graph(
    log: TaskLog,
    waits_for: Mapping[str, Names] | None = None,
    follows: Mapping[str, Names] | None = None,
    once: Names = (),
) -> StageGraph:
    """Find how the stages of a log wait for one another. The rest are a user's corrections."""
    if log.kind is None:
        raise ValueError(f"{log.source} names no stages: give it a column 'stage'")
    if (count := len(np.unique(log.kind))) > MOST_STAGES:
        raise ValueError(
            f"{log.source} has {count:,} kinds of task, and a workflow can have {MOST_STAGES} "
            "stages: give the tasks of a stage one name, in a column 'stage'"
        )
    log = _without_repeats(_one_run(log) or log)
    if log.running is not None and not log.running.all():  # their stages may be guesses
        log = log.subset(~log.running, _IN_FLIGHT)
    tasks, times = _WholeTasks.of(log), [log.start]
    if log.start is not None and log.submit is not None and np.isfinite(log.submit).any():
        times.insert(0, np.fmin(log.submit, log.start))
    # Slurm takes dependent jobs all at once, and then only their starts show the links.
    candidates = (_inferred(log, tasks, ready) for ready in times)
    first = next(candidates)
    graph = first if first.is_workflow else next((g for g in candidates if g.is_workflow), first)
    runs_once = graph.matching(once)
    grows = tuple(does_grow and k not in runs_once for k, does_grow in enumerate(graph.grows))
    return _corrected(replace(graph, grows=grows), tasks, waits_for or {}, follows or {})


@dataclass(frozen=True)
class _WholeTasks:
    """Each task of a log is ready with its first attempt, and ends with its last."""

    first: Ints
    last: Ints
    retries: Ints
    items: Items

    @classmethod
    def of(cls, log: TaskLog) -> "_WholeTasks":
        rows = np.arange(len(log.elapsed))
        task = rows if log.task is None else log.task
        kind = np.asarray(log.kind)
        order = np.lexsort((rows if log.start is None else log.start, kind, task))
        is_next = (np.diff(task[order]) == 0) & (np.diff(kind[order]) == 0)
        first, last = order[np.r_[True, ~is_next]], order[np.r_[~is_next, True]]
        retries = np.column_stack([order[:-1], order[1:]])[is_next]
        return cls(first, last, retries, items_of(log, first))

    def by_stage(self, stage: Ints) -> list[Ints]:
        first_stage = stage[self.first]
        return np.split(
            np.argsort(first_stage, kind="stable"), np.bincount(first_stage).cumsum()[:-1]
        )

    def in_rows(self, link: Link) -> Link:
        parent, child = link.pairs.T
        return replace(link, pairs=np.column_stack([self.last[parent], self.first[child]]))


def _inferred(log: TaskLog, tasks: _WholeTasks, ready: Floats | None) -> StageGraph:
    kinds, kind = np.unique(np.asarray(log.kind), return_inverse=True)
    turn = _turns(log) if ready is None else np.nan_to_num(ready, nan=np.inf)
    began = np.full(len(kinds), np.inf)
    np.minimum.at(began, kind, turn)
    if ready is None and "jobid" in log.extra:  # a rule's place is that of its nearest job
        np.maximum.at(began, kind, turn)
    in_turn = np.argsort(began, kind="stable")
    stage = np.argsort(in_turn)[kind]
    stages = tasks.by_stage(stage)
    grows = _growing(stages, tasks.items, log.holding[tasks.last])
    if log.dependencies is not None:
        links, basis = _listed(log, tasks, stage[tasks.first]), "the dependencies that it lists"
    elif log.start is None:
        links = links_in_order(stages, tasks.items)
        basis = f"its items and {'job ids' if 'jobid' in log.extra else 'rows'}, as it has no times"
    else:
        end = log.start + log.holding if log.end is None else log.end
        end, is_submitted = np.nan_to_num(end, nan=-np.inf), ready is not log.start
        timing = Timing(stages, tasks.items, turn[tasks.first], end[tasks.last], is_submitted)
        links = timing.links(grows)
        basis = f"its items and times of {'submission' if is_submitted else 'start'}"
    return StageGraph(
        log,
        tuple(log.kinds[number] for number in kinds[in_turn]),
        grows,
        stage,
        np.lexsort((turn, stage if log.start is None else log.start)),
        tuple(map(tasks.in_rows, links)),
        tasks.retries,
        basis,
    )


def _turns(log: TaskLog) -> Floats:
    """Snakemake numbers its jobs from the final target backwards."""
    ids = log.extra.get("jobid") if "wildcards" in log.extra else None
    if ids is not None and ids.dtype == float:
        return -np.nan_to_num(ids)
    return np.arange(len(log.elapsed), dtype=float)


def _growing(stages: Sequence[Ints], items: Items, times: Floats) -> tuple[bool, ...]:
    """A stage grows if it has several tasks, or if its one task is for an item of such a stage.

    In the run of a single item, that item is the one to which the most work went.
    """
    label = np.where(items.is_telling, items.codes.max(axis=1), -1)
    several = [tasks for tasks in stages if len(tasks) > 1]
    known = label[np.concatenate(several)] if several else label[:0]
    shared = np.flatnonzero(np.bincount(label + 1)[1:] > 1)
    if not (known >= 0).any() and len(shared):
        known = shared[[np.bincount(label + 1, times)[shared + 1].argmax()]]
    is_item = (label >= 0) & np.isin(label, known)
    return tuple(bool(len(tasks) > 1 or is_item[tasks[0]]) for tasks in stages)


def _listed(log: TaskLog, tasks: _WholeTasks, stage: Ints) -> Iterator[Link]:
    numbers, given = np.asarray(log.task)[tasks.first], np.asarray(log.dependencies)
    pairs = numbers.searchsorted(given[np.isin(given, numbers).all(axis=1)])
    counts, ends = np.bincount(stage), stage[pairs]
    for earlier, later in np.unique(ends, axis=0).tolist():
        between = pairs[(ends == (earlier, later)).all(axis=1)]
        is_all = (
            len(between) == counts[earlier] * counts[later] and max(counts[[earlier, later]]) > 1
        )
        yield Link(earlier, later, "all") if is_all else Link(earlier, later, "listed", between)


def _corrected(graph: StageGraph, tasks: _WholeTasks, waits_for: Any, follows: Any) -> StageGraph:
    """What is said of a stage replaces all that was inferred for it."""
    stages, links, named = tasks.by_stage(graph.stage), list[Link](), set[int]()
    for what, given in ("waits_for", waits_for), ("follows", follows):
        if not isinstance(given, Mapping):
            raise ValueError(f"{what} is {given!r:.60}: give a mapping, as in {{'merge': 'align'}}")
        for later, names in ((k, v) for name, v in given.items() for k in graph.matching(name)):
            named.add(later)
            for earlier in (k for k in graph.matching(names) if k != later):
                if what == "waits_for":
                    links.append(Link(earlier, later, "all"))
                elif (pairs := item_pairs(tasks.items, stages[earlier], stages[later])) is not None:
                    links.append(tasks.in_rows(Link(earlier, later, "item", pairs)))
                else:
                    raise ValueError(
                        f"stage {graph.names[later]!r} shares no items with "
                        f"{graph.names[earlier]!r}, so it cannot follow them: use waits_for "
                        "(--waits-for), or give the log a column 'item'"
                    )
    if not named:
        return graph
    links += [link for link in graph.links if link.later not in named]
    if graph.log.dependencies is None:
        _refuse_cycles(graph.names, links)
    return replace(graph, links=tuple(links), basis=f"your corrections, and {graph.basis}")


def _refuse_cycles(names: Sequence[str], links: Sequence[Link]) -> None:
    sorter = TopologicalSorter[str]()
    for link in links:
        sorter.add(names[link.later], names[link.earlier])
    try:
        sorter.prepare()
    except CycleError as error:
        raise ValueError(
            f"the stages wait in a circle, {' -> '.join(error.args[1])}: correct another of them "
            "too, or give it nothing to wait for"
        ) from None


def _one_run(log: TaskLog) -> TaskLog | None:
    """Of several runs of the same stages, the last. None for runs of different stages."""
    if log.start is None or log.kind is None or log.dependencies is not None:
        return log
    began = log.start if log.submit is None else np.fmin(log.start, log.submit)
    timed = np.isfinite(log.start)
    if not timed.any():
        return None
    run = np.zeros(len(timed), np.int64)
    run[timed] = number_runs(began[timed], (log.start + log.holding)[timed])
    last = ~timed | (run == run.max())
    has_all = np.isin(log.kind, log.kind[last])
    if log.holding[has_all].sum() < _LINKED_WORK * log.holding.sum():
        return None
    return log.subset(last, "in an earlier run")


def _without_repeats(log: TaskLog) -> TaskLog:
    """Snakemake's benchmark of a job has a row for each repeat."""
    if "wildcards" not in log.extra or "jobid" not in log.extra:
        return log
    jobs = list(zip(np.asarray(log.kind).tolist(), log.extra["wildcards"].tolist(), strict=True))
    rows = {job: row for row, job in enumerate(jobs)}
    return log.subset(np.isin(np.arange(len(jobs)), list(rows.values())), "a benchmark's repeat")
