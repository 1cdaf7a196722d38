"""What a user, or the engine's own graph, says of how the stages of a log wait for one another."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from ..logs.kinds import name_pattern, unknown_name
from ..logs.tasklog import TaskLog
from .links import Link

Names = str | Collection[str]
Awaited = dict[str, list[str]]
"""For some stages, those that they wait for."""


def matching(log: TaskLog, names: Names) -> list[str]:
    """The stages with these names, with these last parts of a name such as 'a:b:c', or else whose
    tasks have these names but for a number."""
    stages, chosen = [log.kinds[k] for k in np.unique(np.asarray(log.kind))], []
    for name in [names] if isinstance(names, str) else map(str, names):
        patterns = name_pattern(name), name_pattern(f"*:{name}")
        matches = [stage for stage in stages if any(re.match(p, stage) for p in patterns)]
        if not matches and log.name is not None:
            is_named = [re.match(patterns[0], (n or "").rstrip("0123456789")) for n in log.name]
            matches = [
                log.kinds[k] for k in np.unique(np.asarray(log.kind)[np.array(is_named, bool)])
            ]
        if not matches:
            raise unknown_name(name, stages)
        chosen += matches
    return chosen


def drawn_in(log: TaskLog, dag: str | os.PathLike[str]) -> Awaited:
    """What the engine's own graph says."""
    from ..logs.engine_graphs import parents_in  # loads polars

    return parents_in(dag, matching(log, "*"))


def said_of(log: TaskLog, given: Mapping[str, Names] | None, what: str) -> Awaited:
    """What the user's argument of this name says."""
    if not isinstance(given := given or {}, Mapping):
        raise ValueError(f"{what} is {given!r:.60}: give a mapping, as in {{'merge': 'align'}}")
    awaited: Awaited = {}
    for later, names in ((k, v) for name, v in given.items() for k in matching(log, name)):
        awaited.setdefault(later, []).extend(k for k in matching(log, names) if k != later)
    return awaited


def parents_first(names: list[str], awaited: Awaited) -> list[str]:
    """In their order, but for a stage that is awaited by one before it."""
    ordered, met = list[str](), set[str]()

    def place(name: str) -> None:
        if name not in met:
            met.add(name)
            for parent in sorted(awaited.get(name, ()), key=names.index):
                place(parent)
            ordered.append(name)

    for name in names:
        place(name)
    return ordered


def refuse_cycles(names: Sequence[str], links: Sequence[Link]) -> None:
    """With the stages that form one."""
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
