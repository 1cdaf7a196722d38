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
from ..timeline.engines import Engine
from ..timeline.stages import StageGraph
from .replays import Match

_TRACE_FIELDS = (
    "task_id,hash,name,status,exit,hostname,cpus,memory,time,submit,start,complete,realtime,"
    "%cpu,peak_rss"
)
_GRAPH_OPTIONS: dict[str | None, str] = {"nextflow": "-with-dag", "snakemake": "--rulegraph"}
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


def describe_stages(graph: StageGraph, rows: Rows, scale: float) -> Summary:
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
    cached = 0 if log.cached is None else int(log.cached.sum())
    title = (
        f"{log.source} is a workflow of {counted(len(rows), 'stage')}: {counted(tasks, 'task')}"
        + f" for {scale:g} times its items" * (scale != 1)
    )
    notes = [
        f"The links come from {graph.basis}. Correct them with --waits-for and --follows.",
        *_growth(graph, rows, scale),
        *[f"Its {cached:,} cached tasks count, as the next run must do them; see --no-cached."]
        * bool(cached),
        *[f"The log's retries, {len(graph.retries):,} in all, are run again."]
        * bool(len(graph.retries)),
    ]
    if graph.is_unfinished:
        notes.append("That run had not ended, so the work that it had left is missing here.")
    return [Table.of(shown, title + "."), "\n".join(notes)]


def _growth(graph: StageGraph, rows: Rows, scale: float) -> list[str]:
    if scale == 1:
        return []
    labels, gathers = stage_labels(graph.names), graph.gathering
    fixed = [label for label, grows in zip(labels, graph.grows, strict=True) if not grows]
    others = f", but for {few(fixed)}" if fixed else ""
    notes = [f"Every stage grows with the items{others}. To keep a stage as it is, give --once."]
    if gathers:
        gathers.sort(key=lambda stage: -rows[stage]["longest"])
        more = (scale - 1) * sum(rows[stage]["longest"] for stage in gathers)
        notes.append(
            f"A stage that gathers ({few([labels[stage] for stage in gathers])}) is expected to "
            "take the same time and memory as in the log."
        )
        if more > 0:
            notes.append(
                f"A confidence allows up to {format_duration(more)} more, in case its time grows "
                "with the items. If it does not, name it with --once."
            )
    return notes


def describe_match(graph: StageGraph, match: Match, engine: Engine) -> str:
    """How well the replay does, what it takes to do so, and what would tell more."""
    between = {
        f"a task holds its node {format_duration(engine.handover)} more": engine.handover >= 0.05,
        f"a ready task waits {format_duration(engine.lag)}": engine.lag >= 0.05,
        f"launches are {format_duration(engine.gap)} apart": engine.gap >= 0.005,
        f"at most {engine.in_flight:,} are in flight (--in-flight)": engine.in_flight,
        f"nothing runs for {format_duration(match.stalls.sum())}": match.stalls.any(),
    }
    lines = []
    if match.logged and match.replayed and match.bare:
        logged, replayed, bare = map(format_duration, (match.logged, match.replayed, match.bare))
        lines.append(
            f"The log's run took {logged}, and its replay takes {replayed} "
            f"({round(match.replayed / match.logged - 1, 3) + 0:+.1%})"
            + (f", or {bare} with no gaps." if match.bare < 0.95 * match.replayed else ".")
        )
    if shown := [words for words, is_shown in between.items() if is_shown]:
        lines.append(f"Between tasks: {'; '.join(shown)}.")
    if match.rivals:
        lines.append("Other gaps would explain the log too, and a confidence allows for them.")
    return "\n".join([*lines, *_sharper(graph)])


def _sharper(graph: StageGraph) -> list[str]:
    log, lines = graph.log, []
    if log.cores is None and log.busy_cores is not None:
        lines.append(
            "The log does not say what cores were asked for, so they follow from its load."
        )
    fields = {"cpus": log.cores, "memory": log.memory, "hostname": log.host, "submit": log.submit}
    if log.format == "nextflow" and (lacking := [n for n in fields if fields[n] is None]):
        lines.append(
            f"With {listed(lacking)} in the trace, this would be sharper. In nextflow.config, set\n"
            f"trace.fields = '{_TRACE_FIELDS}'"
        )
    elif log.format == "snakemake" and log.start is None:
        lines.append(
            "Benchmarks have no starts, so the gaps between tasks are unknown. Snakemake's own "
            "log, in .snakemake/log, shows them, with the threads and the links."
        )
    if graph.cautious and (option := _GRAPH_OPTIONS.get(log.format)):
        lines.append(
            f"Some links are in doubt. To settle them, give --dag the graph from {option}."
        )
    return lines
