"""What the pictures of a run share. Every series differs by more than its colour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from .._core.checks import Ints
from .._core.units import axis_unit
from ..logs import TaskLog
from ..logs.kinds import short_label


@dataclass(frozen=True)
class Look:
    """How one kind of task is drawn."""

    colour: str
    hatch: str
    marker: str
    dashes: str


LOOKS = (
    Look("#0b5394", "", "o", "-"),
    Look("#c45500", "///", "^", "--"),
    Look("#00694d", "...", "s", "-."),
    Look("#8e3b76", "\\\\\\", "D", ":"),
    Look("#555555", "xxx", "v", "-"),
)


def axes(ax: Axes | None) -> Axes:
    """The axes that were given, or those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def time_axis(ax: Axes, longest: float, label: str = "time since the first start") -> float:
    """Label the x axis, and return its unit in seconds."""
    unit, name = axis_unit(longest)
    ax.set(xlabel=f"{label} ({name})", xlim=(0, (longest or 1) / unit))
    return unit


def shown_kinds(log: TaskLog) -> tuple[Ints, list[str]]:
    """Each task's index into `LOOKS`, and their labels. The least kinds share the last."""
    if log.kind is None:
        return np.zeros(len(log.elapsed), np.int64), ["tasks"]
    work, present = np.bincount(log.kind, log.elapsed), np.flatnonzero(np.bincount(log.kind))
    if len(present) > len(LOOKS):
        heaviest = np.sort(np.argsort(-work, kind="stable")[: len(LOOKS) - 1])
        rest = [f"{len(present) - len(heaviest):,} other kinds"]
    else:
        heaviest, rest = present, []
    index = np.full(len(work), len(heaviest))
    index[heaviest] = np.arange(len(heaviest))
    return index[log.kind], [short_label(log.kinds[k]) for k in heaviest] + rest


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str], title: str = "") -> None:
    """A legend above the axes, in which users' names stay text."""
    columns = max(1, min(len(labels), 86 // (max(map(len, labels)) + 7)))
    box = ax.legend(
        handles,
        labels,
        title=title,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        alignment="left",
    )
    for text in box.get_texts():
        text.set_parse_math(False)
