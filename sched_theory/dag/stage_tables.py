"""What was inferred from a log, for its user to check."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .._core.checks import Floats, Ints
from .._core.display import Rows, Summary, Table, counted, listed
from .._core.units import format_duration
from ..logs.kinds import short_label
from ..model.needs import format_memory
from ..timeline.stages import StageGraph

_HOW = {
    "all": "all of {}",
    "item": "its item in {}",
    "ended": "one task of {}",
    "listed": "its parents in {}",
}


def stage_labels(names: Sequence[str]) -> list[str]:
    """The fewest last parts of each name, such as 'a:b:c', that tell it from the others."""
    endings = [[name.split(":", n)[-1] for n in range(name.count(":"), -1, -1)] for name in names]
    uses = Counter(ending for of_stage in endings for ending in of_stage)
    whole = [next((e for e in of_stage if uses[e] == 1), of_stage[-1]) for of_stage in endings]
    brief = [re.sub(":.*:", ":*:", label) for label in whole]
    return [short_label(b if brief.count(b) == 1 else w) for b, w in zip(brief, whole, strict=True)]


def few(labels: Sequence[str], most: int = 3) -> str:
    """a, b and 5 more."""
    return listed(
        labels if len(labels) <= most else [*labels[: most - 1], f"{len(labels) - most + 1} more"]
    )


def gathering(graph: StageGraph) -> list[int]:
    """The stages that run once, after a stage that runs for each item."""
    is_fed = list(graph.grows)
    for link in sorted(graph.links, key=lambda link: link.later):
        is_fed[link.later] |= is_fed[link.earlier]
    return [stage for stage, grows in enumerate(graph.grows) if is_fed[stage] and not grows]


def stage_rows(graph: StageGraph, stage: Ints, resources: Floats) -> Rows:
    """`stage` and `resources` are those of the tasks to come."""
    log, rows = graph.log, []
    for number, name in enumerate(graph.names):
        logged, needs = graph.stage == number, resources[: len(stage)][stage == number]
        # A retry may have asked for more.
        cores, memory, gpus = np.quantile(needs, 0.5, axis=0, method="lower").tolist()
        peak = np.nan if log.peak_memory is None else np.fmax.reduce(log.peak_memory[logged])
        links = [link for link in graph.direct_links if link.later == number]
        rows.append(
            {
                "stage": name,
                "tasks": len(needs),
                "grows": graph.grows[number],
                "cores": int(cores),
                "memory": memory,
                "peak_memory": None if np.isnan(peak) else float(peak),
                "gpus": gpus,
                "mean": float(log.holding[logged].mean()),
                "longest": float(log.holding[logged].max()),
                "waits_for": {graph.names[link.earlier]: link.how for link in links},
            }
        )
    return rows


def describe_stages(graph: StageGraph, rows: Rows, scale: float, handover: float) -> Summary:
    labels = dict(zip(graph.names, stage_labels(graph.names), strict=True))
    shown = [
        {
            "stage": labels[row["stage"]],
            "tasks": f"{row['tasks']:,}",
            "cores": f"{row['cores']:,}",
            "memory": format_memory(row["memory"]) if row["memory"] else "",
            "GPUs": f"{row['gpus']:g}" if row["gpus"] else "",
            "mean": format_duration(row["mean"]),
            "a task waits for": "; ".join(
                words.format(few(awaited[::-1], 2))
                for how, words in _HOW.items()
                if (
                    awaited := [
                        labels[name] for name, link in row["waits_for"].items() if link == how
                    ]
                )
            ),
        }
        for row in rows
    ]
    tasks, log = sum(row["tasks"] for row in rows), graph.log
    title = (
        f"{log.source} is a workflow of {counted(len(rows), 'stage')}: {counted(tasks, 'task')}"
        + f" for {scale:g} times its items" * (scale != 1)
    )
    notes = [
        f"The links come from {graph.basis}. Correct them with --waits-for and --follows.",
        *_growth(graph, rows, scale),
        *[f"Each task takes {format_duration(handover)} more, the gap between tasks in the log."]
        * (handover >= 0.05),
        *[f"The log's {len(graph.retries):,} retries are run again."] * bool(len(graph.retries)),
    ]
    if graph.is_unfinished:
        notes.append("That run had not ended, so the work that it had left is missing here.")
    return [Table.of(shown, title + "."), "\n".join(notes)]


def _growth(graph: StageGraph, rows: Rows, scale: float) -> list[str]:
    if scale == 1:
        return []
    labels, gathers = stage_labels(graph.names), gathering(graph)
    fixed = [label for label, grows in zip(labels, graph.grows, strict=True) if not grows]
    others = f", but for {few(fixed)}" if fixed else ""
    notes = [f"Every stage grows with the items{others}. To keep a stage as it is, give --once."]
    if gathers:
        gathers.sort(key=lambda stage: -rows[stage]["longest"])
        more = (scale - 1) * sum(rows[stage]["longest"] for stage in gathers)
        notes.append(
            f"A stage that gathers ({few([labels[stage] for stage in gathers])}) is assumed to "
            "take the same time and memory as in the log."
            + f" If its time grows in proportion, add up to {format_duration(abs(more))}."
            * (more > 0)
        )
    return notes
