"""`stage_graph`: the stages of a log and their links, from the file, its times or the user."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.checks import Floats, Ints
from ..logs.tasklog import TaskLog
from .corrections import Awaited, Names, drawn_in, matching, parents_first, refuse_cycles, said_of
from .items import Items, items_of
from .links import Link, Timing, item_pairs, links_in_order
from .one_run import IN_FLIGHT, one_run

MOST_STAGES = 400
_LINKED_WORK, _LINKED_STAGES = 0.8, 0.5
"""In a workflow, firm links touch these shares of the work and of the stages."""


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
    links, doubtful
        How the stages wait for one another, and the further barriers that the times allow.
    fixed
        The stages that the user says are the same for any number of items.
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
    doubtful: tuple[Link, ...] = ()
    fixed: tuple[int, ...] = ()

    @property
    def is_workflow(self) -> bool:
        """Whether the stages depend on one another, unlike unrelated jobs."""
        firm = [(link.earlier, link.later) for link in self.links + self.doubtful if link.is_firm]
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
        return bool(self.log.waiting) or IN_FLIGHT in self.log.skipped

    @cached_property
    def tasks_by_stage(self) -> Ints:
        """However many attempts each took."""
        return np.bincount(np.delete(self.stage, self.retries[:, 0]))

    @property
    def gathering(self) -> list[int]:
        """The stages that run once after one that runs for each item, and so may grow with them."""
        is_fed = list(self.grows)
        for link in sorted(self.links + self.doubtful, key=lambda link: link.later):
            is_fed[link.later] |= is_fed[link.earlier]
        runs_once = (k for k, grows in enumerate(self.grows) if not (grows or k in self.fixed))
        return [stage for stage in runs_once if is_fed[stage]]

    @cached_property
    def cautious(self) -> "StageGraph | None":
        """With the doubtful links too. None if the others imply them all."""
        graph = replace(self, links=self.links + self.doubtful, doubtful=())
        return None if set(graph.direct_links) <= set(self.direct_links) else graph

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
        counts = self.tasks_by_stage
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

    @cached_property
    def released(self) -> Floats:
        """When each task's parents had all ended, in a log with times. NaN for a task with none."""
        end = np.asarray(self.log.start) + self.log.holding
        released = np.full(len(end), np.nan)
        pairs = np.concatenate([self.retries, *(link.pairs for link in self.direct_links)])
        np.fmax.at(released, pairs[:, 1], end[pairs[:, 0]])
        for link in self.barriers:
            last = np.fmax.reduce(end[self.stage == link.earlier])
            np.fmax(released, last, out=released, where=self.stage == link.later)
        return released


def workflow_in(log: TaskLog, takes_chains: bool = False) -> StageGraph | None:
    """The stages of a log, if they depend on one another and no choice of names has cut them.

    Numbered pipelines whose stages simply run in turn count only if it `takes_chains`.
    """
    if log.kind is None or log.is_selected or log.kind.max() >= MOST_STAGES:
        return None
    is_by_rules = log.format == "snakemake" and ("wildcards" in log.extra or log.is_mixed)
    is_ordered = takes_chains or log.start is not None or is_by_rules
    if log.dependencies is None and not (
        is_ordered and np.ptp(np.asarray((log.whole or log).kind))
    ):
        return None
    if (run := one_run(log)) is None:
        return None
    graph = stage_graph(run)
    return graph if graph.is_workflow and (takes_chains or not graph.is_chains) else None


def stage_graph(
    log: TaskLog,
    waits_for: Mapping[str, Names] | None = None,
    follows: Mapping[str, Names] | None = None,
    once: Names = (),
    dag: str | os.PathLike[str] | None = None,
) -> StageGraph:
    """Find how the stages of a log wait for one another. The rest are a user's corrections."""
    if log.kind is None:
        raise ValueError(f"{log.source} names no stages: give it a column 'stage'")
    if (count := len(np.unique(log.kind))) > MOST_STAGES:
        raise ValueError(
            f"{log.source} has {count:,} kinds of task, and a workflow can have {MOST_STAGES} "
            "stages: give the tasks of a stage one name, in a column 'stage'"
        )
    log = one_run(log) or log
    if log.running is not None and not log.running.all():  # their stages may be guesses
        log = log.subset(~log.running, IN_FLIGHT)
    tasks, times = _WholeTasks.of(log), [log.start]
    if log.start is not None and log.submit is not None and np.isfinite(log.submit).any():
        times.insert(0, np.fmin(log.submit, log.start))
    said = {"all": said_of(log, waits_for, "waits_for"), "item": said_of(log, follows, "follows")}
    drawn = drawn_in(log, dag) if dag else {}
    order = drawn | said["all"] | said["item"]
    # Slurm takes dependent jobs all at once, and then only their starts show the links.
    candidates = (_inferred(log, tasks, ready, drawn, order) for ready in times)
    first = next(candidates)
    graph = first if first.is_workflow else next((g for g in candidates if g.is_workflow), first)
    if dag and log.dependencies is None:
        others = f"; for the stages that it lacks, from {graph.basis}"
        is_whole = len(drawn) == len(graph.names)
        graph = replace(graph, basis=os.path.basename(dag) + ("" if is_whole else others))
    fixed = tuple(map(graph.names.index, matching(log, once)))
    grows = tuple(does_grow and k not in fixed for k, does_grow in enumerate(graph.grows))
    return _corrected(replace(graph, grows=grows, fixed=fixed), tasks, said)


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


def _inferred(
    log: TaskLog, tasks: _WholeTasks, ready: Floats | None, drawn: Awaited, order: Awaited
) -> StageGraph:
    """`drawn` is the engine's own graph. Where the log has no times, `order` sorts the stages."""
    kinds, kind = np.unique(np.asarray(log.kind), return_inverse=True)
    turn = _turns(log) if ready is None else np.nan_to_num(ready, nan=np.inf)
    began = np.full(len(kinds), np.inf)
    np.minimum.at(began, kind, turn)
    if ready is None and "jobid" in log.extra:  # a rule's place is that of its nearest job
        np.maximum.at(began, kind, turn)
    elif ready is None and log.format == "snakemake":
        # A rule that runs once must not part the rest.
        began += len(turn) * (np.bincount(kind) == 1)
    names = [log.kinds[number] for number in kinds[np.argsort(began, kind="stable")]]
    names = parents_first(names, order) if ready is None else names
    number = {name: place for place, name in enumerate(names)}
    stage = np.array([number[log.kinds[k]] for k in kinds])[kind]
    stages = tasks.by_stage(stage)
    grows = _growing(stages, tasks.items, log.holding[tasks.last])
    stated = {
        number[later]: [number[name] for name in parents if number[name] < number[later]]
        for later, parents in drawn.items()
    }
    if log.dependencies is not None:
        links, basis = _listed(log, tasks, stage[tasks.first]), "the dependencies that it lists"
    elif log.start is None:
        links = links_in_order(stages, tasks.items, stated)
        basis = f"its items and {'job ids' if 'jobid' in log.extra else 'rows'}, as it has no times"
    else:
        end = log.start + log.holding if log.end is None else log.end
        end, is_submitted = np.nan_to_num(end, nan=-np.inf)[tasks.last], ready is not log.start
        ids = None if log.number is None else log.number[tasks.first]
        timing = Timing(
            stages, names, grows, tasks.items, turn[tasks.first], end, is_submitted, ids
        )
        links = timing.links(stated)
        basis = f"its items and times of {'submission' if is_submitted else 'start'}"
    allowed = list(map(tasks.in_rows, links))
    return StageGraph(
        log,
        tuple(names),
        grows,
        stage,
        np.lexsort((turn, stage if log.start is None else log.start)),
        tuple(link for link in allowed if not link.is_doubtful),
        tasks.retries,
        basis,
        tuple(link for link in allowed if link.is_doubtful),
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


def _corrected(graph: StageGraph, tasks: _WholeTasks, said: dict[str, Awaited]) -> StageGraph:
    """What is said of a stage replaces all that was inferred for it."""
    stages, links, number = tasks.by_stage(graph.stage), list[Link](), graph.names.index
    if not (named := {number(name) for awaited in said.values() for name in awaited}):
        return graph
    for name, parents in said["all"].items():
        links += [Link(number(parent), number(name), "all") for parent in parents]
    for name, parent in ((k, parent) for k, parents in said["item"].items() for parent in parents):
        earlier, later = number(parent), number(name)
        if (pairs := item_pairs(tasks.items, stages[earlier], stages[later])) is None:
            raise ValueError(
                f"stage {name!r} shares no items with {parent!r}, so it cannot follow them: use "
                "waits_for (--waits-for), or give the log a column 'item'"
            )
        links.append(tasks.in_rows(Link(earlier, later, "item", pairs)))
    links += [link for link in graph.links if link.later not in named]
    # A doubtful link must not close a circle with one that goes against the log's order.
    is_in_order = all(link.earlier <= link.later for link in links)
    doubtful = tuple(link for link in graph.doubtful if is_in_order and link.later not in named)
    if graph.log.dependencies is None:
        refuse_cycles(graph.names, links)
    basis = f"your corrections, and {graph.basis}"
    return replace(graph, links=tuple(links), doubtful=doubtful, basis=basis)
