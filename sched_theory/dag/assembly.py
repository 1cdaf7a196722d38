"""A workflow from columns of named tasks, which every source but arrays provides."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from .._core.checks import Ints
from .graphs import make_graph
from .workflows import Labels, Workflow, amounts

CPU = frozenset(["cpu"])
Edge = tuple[Hashable, Hashable, float | None]
"""A parent, its child, and the bytes between them; None for the parent's whole output."""


def assemble(
    names: Sequence[Hashable],
    edges: Iterable[Edge],
    *,
    compute_cost: Sequence[Any],
    data_size: Sequence[Any],
    runs_on: Sequence[frozenset[str]],
    kinds: Sequence[Any],
) -> Workflow:
    """Check the columns. A kind of None stands for the task's name."""
    if not names:
        raise ValueError("the workflow has no tasks: give at least one")
    number = dict(zip(names, range(len(names)), strict=True))
    if len(number) < len(names):
        repeated = next(name for index, name in enumerate(names) if number[name] != index)
        raise ValueError(f"two tasks are named {repeated!r}: give each its own name")
    listed = list(edges)
    parents, children, sent = ([edge[part] for edge in listed] for part in range(3))
    parent = _numbered(parents, number, "parent", of=children)
    child = _numbered(children, number, "child", of=parents)
    amounts([size or 0 for size in sent], (len(sent),), children, "an input")
    shown = (name if kind is None else kind for name, kind in zip(names, kinds, strict=True))
    return Workflow(
        names,
        make_graph(names, parent, child, np.array(sent, float)),
        amounts([compute_cost], (1, len(names)), names, "compute_cost"),
        amounts([data_size], (1, len(names)), names, "data_size"),
        Labels.of(runs_on),
        Labels.of(list(map(str, shown))),
    )


def _numbered(ends: list[Any], number: dict[Hashable, int], role: str, *, of: list[Any]) -> Ints:
    """The tasks' numbers at one end of the edges. `of` names those at the other end."""
    try:
        return np.fromiter(map(number.__getitem__, ends), np.int64)
    except KeyError as error:
        (stray,) = error.args
        raise ValueError(
            f"task {of[ends.index(stray)]!r} has the {role} {stray!r}, which is not in the "
            "workflow: add that task, or correct the name"
        ) from None
